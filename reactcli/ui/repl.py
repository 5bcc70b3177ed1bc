"""`reactcli chat`: read a line, answer it, repeat."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial

from rich.text import Text

from reactcli.agent.attachments import mentioned_files, size_in_words
from reactcli.core import __version__
from reactcli.core.decoding import decode, encodable, read_stream
from reactcli.core.errors import ReactError, signals_unwrapped
from reactcli.core.prices import show_cost
from reactcli.media.blocks import compose
from reactcli.ui import typed
from reactcli.ui.chat import Chat
from reactcli.ui.plain import safe, stdin

_MOST_NAMED = 5  # of the files that a line attaches


class Repl:
    """`loaded` is called when the slow imports are done. The prompt is shown inside `while_typing`."""

    def __init__(
        self, chat: Chat, loaded: Callable[[], None], while_typing: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._chat, self._loaded, self._while_typing = chat, loaded, while_typing

    def run(self) -> int:
        """The exit code: 0 for a person, and for piped questions that of the last one that failed."""
        chat, is_interactive = self._chat, self._chat.is_interactive
        chat.session.connect()
        if is_interactive:
            chat.say(f"reactcli {__version__} · /help for commands, Ctrl-D to leave")
        chat.begin_conversation()
        if chat.session.spec.resume:
            chat.recap()
        chat.load_embedded_model()
        if chat.session.conversation.pending:
            self._loaded()
            self._reporting(chat.settle)
        code = 0
        for line in self._typed_lines() if is_interactive else self._piped_lines():
            if typed.kind_of(line) == "exit":
                break
            code = self._reporting(partial(self._handle, line)) or code
            if code == 130 and not is_interactive:
                break
        return 0 if is_interactive else code

    def _handle(self, line: str) -> int | None:
        chat = self._chat
        if typed.kind_of(line) == "slash":
            from reactcli.ui.slash import run_command

            return run_command(chat, line.strip())
        if chat.is_interactive and typed.kind_of(line) == "command":  # a pipe's lines are never run
            chat.run_own_command(line.strip()[1:].strip())
        elif line.strip():
            files = mentioned_files(line, chat.say, chat.session.assembly.servers)
            for file in files[:_MOST_NAMED]:
                chat.say(f"Attached {file.name} ({size_in_words(file)}).")
            if files[_MOST_NAMED:]:
                chat.say(f"Attached {len(files) - _MOST_NAMED:,} more.")
            return chat.ask(compose(line.strip("\n"), files, chat.session.context.settings.secrets))
        return None

    def _reporting(self, work: Callable[[], int | None]) -> int | None:
        """A failure is shown, and gives its exit code."""
        try:
            with signals_unwrapped():
                return work()
        except (ReactError, OSError) as error:
            self._chat.complain(str(error))
            return getattr(error, "exit_code", 2)
        except KeyboardInterrupt:
            self._chat.say("Interrupted.")
            return 130

    def _status(self) -> str:
        chat = self._chat
        cost = "cost unknown" if chat.cost is None else show_cost(chat.cost)
        figures = f" · {chat.usage.total:,} tokens · {cost}"
        name, room = chat.session.connect().model.name, max(chat.console.width - len(figures) - 2, 4)
        if len(name) > room:
            name = "…" + name[1 - room :]
        return safe(f" {name}{figures}")

    def _typed_lines(self) -> Iterator[str]:
        from reactcli.ui.prompt import make_prompt

        chat = self._chat

        def load() -> None:
            with suppress(Exception):  # the first question meets the same fault, and reports it
                chat.session.connect().model.load()
            self._loaded()

        def summaries() -> dict[str, str]:
            from reactcli.ui.slash import commands_of

            return {name: command.summary for name, command in commands_of(chat).items()}

        mask = chat.session.context.settings.mask if chat.session.spec.save else None
        prompt = make_prompt(chat.console.file, summaries, lambda: chat.session, self._status, mask)
        loader = threading.Thread(target=load, daemon=True)
        prompt.app.after_render += lambda _: None if loader.ident else loader.start()
        while True:
            while chat.typed_ahead:
                line = chat.typed_ahead.popleft()
                chat.console.print(Text(f"> {safe(line)}", "bold"))
                yield line
            draft, chat.draft = chat.draft, ""
            try:
                with self._while_typing():
                    line = prompt.prompt(default=draft)
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            yield encodable(line)

    def _piped_lines(self) -> Iterator[str]:
        self._loaded()
        source, say = stdin(), self._chat.say
        if b"\0" in source.peek(4)[:4]:  # UTF-16 has no byte to split at, so it is read whole
            lines = iter(read_stream(source, "stdin", say).splitlines())
        else:
            lines = (decode(data, "stdin", say).rstrip("\r\n") for data in iter(source.readline, b""))
        for line in lines:
            if line.strip():
                self._chat.console.print(Text(f"> {safe(line)}", "bold"))
            yield line
