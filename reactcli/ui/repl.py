"""The loop of `reactcli chat`, which reads lines and handles each as a question or a command."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from reactcli.core import __version__
from reactcli.core.errors import ReactError, format_os_error, unwrap_signals
from reactcli.core.text_encoding import decode, read_stream
from reactcli.ui.chat import Chat
from reactcli.ui.line_kinds import classify_line
from reactcli.ui.plain import sanitize, stdin

if TYPE_CHECKING:
    from reactcli.ui.file_index import FileIndex
    from reactcli.ui.input_line import InputLine


class Repl:
    """Calls `on_loaded` when the slow imports are done."""

    def __init__(self, chat: Chat, on_loaded: Callable[[], None]) -> None:
        self._chat = chat
        self._on_loaded = on_loaded

    def run(self) -> int:
        """Return the exit code: 0 for an interactive chat, and that of the last failure for piped input."""
        chat = self._chat
        is_interactive = chat.is_interactive
        chat.agent.connect()
        if is_interactive:
            chat.show_info(f"reactcli {__version__} · /help for commands, Ctrl-D to leave")
        chat.begin_conversation()
        if chat.agent.get_spec().resume:
            chat.show_recap()
        chat.load_embedded_model()
        lines = self._open_input()
        if chat.agent.get_conversation().pending:
            self._on_loaded()
            self._report_errors(chat.resolve_pending)
        exit_code = 0
        for line in lines:
            if classify_line(line) == "exit":
                break
            exit_code = self._report_errors(partial(self._handle_line, line)) or exit_code
            if exit_code == 130 and not is_interactive:  # Ctrl-C.
                break
        return 0 if is_interactive else exit_code

    def _handle_line(self, line: str) -> int | None:
        chat = self._chat
        kind = classify_line(line)
        if kind == "slash":
            from reactcli.ui.slash import run_command

            return run_command(chat, line.strip())
        if kind == "shell" and chat.is_interactive:  # Piped lines are never run as shell commands.
            chat.run_shell_command(line.strip()[1:].strip())
        elif line.strip():
            files = chat.read_mentioned_files(line)
            return chat.ask(chat.agent.build_message(line.strip("\n"), files))
        return None

    def _report_errors(self, action: Callable[[], int | None]) -> int | None:
        """Return the result of `action`. If it fails, show the error and return its exit code."""
        try:
            with unwrap_signals():
                return action()
        except ReactError as error:
            self._chat.show_error(str(error))
            return error.exit_code
        except OSError as error:
            self._chat.show_error(format_os_error(error))
            return 2
        except KeyboardInterrupt:
            self._chat.show_info("Interrupted.")
            return 130

    def _open_input(self) -> Iterator[str]:
        """Return the user's lines."""
        chat = self._chat
        if not chat.is_interactive:
            return self._read_piped_lines()
        if not chat.console.is_terminal or chat.console.is_dumb_terminal:
            return self._read_plain_lines()
        from prompt_toolkit.history import InMemoryHistory

        from reactcli.ui.completion import ChatCompleter
        from reactcli.ui.input_line import InputLine
        from reactcli.ui.prompt_history import PrivateHistory
        from reactcli.ui.status_bar import format_status_bar

        def summarise_commands() -> dict[str, str]:
            from reactcli.ui.slash import list_commands

            return {name: command.summary for name, command in list_commands(chat).items()}

        def is_command(name: str) -> bool:
            from reactcli.ui.slash import is_built_in

            return is_built_in(name) or name in summarise_commands()

        completer = ChatCompleter(summarise_commands, lambda: chat.agent)
        history = PrivateHistory(chat.agent.mask) if chat.agent.get_spec().save else InMemoryHistory()
        get_status = partial(format_status_bar, chat)
        input_line = InputLine(chat.console.file, completer, history, get_status, chat.switch_to_next_mode)
        chat.use_input_line(input_line, is_command)
        return self._read_typed_lines(input_line, completer.file_index)

    def _read_typed_lines(self, input_line: "InputLine", file_index: "FileIndex") -> Iterator[str]:
        chat = self._chat

        def load() -> None:
            with suppress(Exception):  # The first question hits the same error, and reports it.
                chat.agent.connect().model.load()
            self._on_loaded()

        loader = threading.Thread(target=load, daemon=True)

        def start_loader_once(_application: object) -> None:
            if not loader.ident:
                file_index.refresh()
                loader.start()

        input_line.app.after_render += start_loader_once  # Loading must not delay the first prompt.
        while True:
            try:
                line = chat.queued_lines.popleft() if chat.queued_lines else input_line.read()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            self._echo(line)
            yield line
            file_index.refresh_if_quick()  # The line may have made new files.

    def _read_plain_lines(self) -> Iterator[str]:
        self._on_loaded()
        while True:
            self._chat.console.print("> ", end="")
            try:
                data = stdin().readline()
            except KeyboardInterrupt:
                self._chat.console.print()
                continue
            if not data:
                return
            yield data.decode(errors="replace").rstrip("\r\n")

    def _echo(self, line: str) -> None:
        text = sanitize(line).replace("\n", "\n  ")
        self._chat.console.print(Text(f"> {text}", "bold"), soft_wrap=True)

    def _read_piped_lines(self) -> Iterator[str]:
        self._on_loaded()
        source = stdin()
        warn = self._chat.show_info
        if b"\0" in source.peek(4)[:4]:  # UTF-16 cannot be split at a newline byte, so read all of it first.
            lines = iter(read_stream(source, "stdin", warn).splitlines())
        else:
            lines = (decode(data, "stdin", warn).rstrip("\r\n") for data in iter(source.readline, b""))
        for line in lines:
            if line.strip():
                self._echo(line)
            yield line
