"""The loop of `reactcli chat`, which reads lines and handles each as a question or a command."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial

from rich.text import Text

from reactcli.agent.attachments import format_attachment_size, read_mentioned_files
from reactcli.core import __version__
from reactcli.core.errors import ReactError, unwrap_signals
from reactcli.core.prices import format_cost
from reactcli.core.text_encoding import decode, read_stream, sanitize_surrogates
from reactcli.ui.chat import Chat
from reactcli.ui.context_meter import format_context_status
from reactcli.ui.line_kinds import classify_line
from reactcli.ui.plain import sanitize, stdin

_MAX_LISTED_ATTACHMENTS = 5


class Repl:
    """Calls `on_loaded` when the slow imports are done, and shows each prompt inside `prompt_context()`."""

    def __init__(
        self,
        chat: Chat,
        on_loaded: Callable[[], None],
        prompt_context: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._chat = chat
        self._on_loaded = on_loaded
        self._prompt_context = prompt_context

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
        if chat.agent.get_conversation().pending:
            self._on_loaded()
            self._report_errors(chat.resolve_pending)
        exit_code = 0
        lines = self._read_typed_lines() if is_interactive else self._read_piped_lines()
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
            files = read_mentioned_files(line, chat.show_info, chat.agent.get_tools().mcp_servers)
            for file in files[:_MAX_LISTED_ATTACHMENTS]:
                chat.show_info(f"Attached {file.name} ({format_attachment_size(file)}).")
            if len(files) > _MAX_LISTED_ATTACHMENTS:
                chat.show_info(f"Attached {len(files) - _MAX_LISTED_ATTACHMENTS:,} more.")
            return chat.ask(chat.agent.build_message(line.strip("\n"), files))
        return None

    def _report_errors(self, action: Callable[[], int | None]) -> int | None:
        """Return the result of `action`. If it fails, show the error and return its exit code."""
        try:
            with unwrap_signals():
                return action()
        except (ReactError, OSError) as error:
            self._chat.show_error(str(error))
            return getattr(error, "exit_code", 2)
        except KeyboardInterrupt:
            self._chat.show_info("Interrupted.")
            return 130

    def _format_status_bar(self) -> str:
        chat = self._chat
        cost = "cost unknown" if chat.cost is None else format_cost(chat.cost)
        model = chat.agent.connect().model
        parts = [format_context_status(chat.context_tokens, model.window), cost]
        if chat.console.width >= 70:
            parts.insert(1, f"{chat.usage.total:,} tokens")
        totals = "".join(f" · {part}" for part in parts)
        name = model.name
        name_width = max(chat.console.width - len(totals) - 2, 4)
        if len(name) > name_width:
            name = "…" + name[-(name_width - 1) :]
        return sanitize(f" {name}{totals}")

    def _read_typed_lines(self) -> Iterator[str]:
        from reactcli.ui.prompt import make_prompt

        chat = self._chat

        def load_model() -> None:
            with suppress(Exception):  # The first question hits the same error, and reports it.
                chat.agent.connect().model.load()
            self._on_loaded()

        loader = threading.Thread(target=load_model, daemon=True)

        def start_loader_once(_application: object) -> None:
            if not loader.ident:
                loader.start()

        def summarise_commands() -> dict[str, str]:
            from reactcli.ui.slash import list_commands

            return {name: command.summary for name, command in list_commands(chat).items()}

        mask = chat.agent.mask if chat.agent.get_spec().save else None
        prompt = make_prompt(
            chat.console.file, summarise_commands, lambda: chat.agent, self._format_status_bar, mask
        )
        prompt.app.after_render += start_loader_once  # Loading the model must not delay the first prompt.
        while True:
            while chat.queued_lines:
                line = chat.queued_lines.popleft()
                chat.console.print(Text(f"> {sanitize(line)}", "bold"))
                yield line
            draft = chat.draft
            chat.draft = ""
            try:
                with self._prompt_context():
                    line = prompt.prompt(default=draft)
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            yield sanitize_surrogates(line)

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
                self._chat.console.print(Text(f"> {sanitize(line)}", "bold"))
            yield line
