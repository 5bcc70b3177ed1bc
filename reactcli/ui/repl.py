"""`reactcli chat`: read a line, answer it, repeat."""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress

from rich.text import Text

from reactcli import __version__
from reactcli.core.decoding import decode, encodable, read_stream
from reactcli.core.errors import ReactError
from reactcli.core.messages import Usage
from reactcli.models.prices import show_cost
from reactcli.session import Session
from reactcli.ui import panels
from reactcli.ui.attachments import mentioned_files, with_attachments
from reactcli.ui.plain import Stdout, safe
from reactcli.ui.slash import COMMANDS, run_command
from reactcli.ui.trace import Trace


class Repl:
    def __init__(self, session: Session, out: Stdout) -> None:
        self.session, self._out = session, out
        # When stdout is piped it gets the answers alone, as with `ask`.
        self.console = panels.make_console(out.stream if out.is_terminal else sys.stderr)
        self.usage = Usage()
        self.cost: float | None = 0.0
        self.last_asked: str | None = None
        self._is_interactive = sys.stdin.isatty()

    def run(
        self, loaded: Callable[[], None], while_typing: Callable[[], AbstractContextManager[None]]
    ) -> int:
        """The exit code: 0 for a person, and for piped questions that of the last one that failed."""
        code = 0
        if self._is_interactive:
            self.say(f"reactcli {__version__} · /help for commands, Ctrl-D to leave")
        if self.session.connection.access is None:
            self.load_model()
        for line in (
            self._typed_lines(loaded, while_typing) if self._is_interactive else self._piped_lines(loaded)
        ):
            if line.strip().lower() in ("quit", "exit", "q", "/exit", "/quit"):
                break
            try:
                if re.match(r"/[a-z]+(\s|$)", line.strip()):
                    run_command(self, line.strip())
                elif line.strip():
                    files = mentioned_files(line, self.say)
                    for name, text in files:
                        self.say(f"Attached {name} ({len(text):,} characters).")
                    code = self.ask(with_attachments(line.strip("\n"), files)) or code
            except (ReactError, OSError) as error:
                self.complain(str(error))
                code = getattr(error, "exit_code", 2)
            except KeyboardInterrupt:
                code = 130
                self.say("Interrupted.")
            if code == 130 and not self._is_interactive:
                break
        return 0 if self._is_interactive else code

    def ask(self, question: str) -> int:
        self.last_asked = question
        with Trace(self.console, fold_hint="; /last shows all") as trace:
            result = self.session.ask(question).watch(trace.show)
        if result.answer is None:
            self.complain(result.error or "")
        elif self._out.is_terminal:
            self.console.print(panels.markdown(result.answer))
        else:
            self._out.line(result.answer.rstrip("\n"))
        cost = self.count(result.usage)
        trace.conclude(result, show_cost(cost) if cost else None)
        self.console.print()
        return result.exit_code

    def count(self, usage: Usage) -> float | None:
        cost = self.session.connection.cost(usage) if usage.total else 0.0
        self.usage += usage
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        return cost

    def say(self, text: str) -> None:
        self.console.print(Text(safe(text), "dim"))

    def complain(self, text: str) -> None:
        self.console.print(Text(safe(text), "red"))

    def load_model(self) -> None:
        """The embedded model loads in the open, since it may have a download to show."""
        self.say(f"Loading {self.session.connection.spec.name}…")
        self.session.connection.model.load()

    def _status(self) -> str:
        figures = f" · {self.usage.total:,} tokens · {'cost ' * (self.cost is None)}{show_cost(self.cost)}"
        name, room = self.session.connection.model.name, max(self.console.width - len(figures) - 2, 4)
        return safe(f" {name if len(name) <= room else '…' + name[1 - room :]}{figures}")

    def _typed_lines(
        self, loaded: Callable[[], None], while_typing: Callable[[], AbstractContextManager[None]]
    ) -> Iterator[str]:
        from reactcli.ui.prompt import make_prompt

        def load() -> None:
            with suppress(Exception):  # the first question meets the same fault, and reports it
                self.session.connection.model.load()
            loaded()

        summaries = {name: command.summary for name, command in COMMANDS.items()}
        mask = self.session.settings.mask if self.session.options.save else None
        prompt = make_prompt(
            self.console.file, summaries, lambda: self.session.toolbox.tools, self._status, mask
        )
        loader = threading.Thread(target=load, daemon=True)
        prompt.app.after_render += lambda _: None if loader.ident else loader.start()
        while True:
            try:
                with while_typing():
                    line = prompt.prompt()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            yield encodable(line)

    def _piped_lines(self, loaded: Callable[[], None]) -> Iterator[str]:
        loaded()
        stdin = sys.stdin.buffer
        if b"\0" in stdin.peek(4)[:4]:  # type: ignore[union-attr]
            # UTF-16 has no byte to split at, so it is read whole.
            lines = iter(read_stream(stdin, "stdin", self.say).splitlines())
        else:
            lines = (decode(data, "stdin", self.say).rstrip("\r\n") for data in iter(stdin.readline, b""))
        for line in lines:
            if line.strip():
                self.console.print(Text(f"> {safe(line)}", "bold"))
            yield line
