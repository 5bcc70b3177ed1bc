"""A chat's agent, screen and running totals, which the REPL and its slash commands share."""

import codecs
import sys
from collections import deque
from contextlib import suppress

from rich.text import Text

from reactcli.agent import Agent
from reactcli.agent.session import Session, Task
from reactcli.core.deadline import Deadline
from reactcli.core.errors import WaitingError
from reactcli.core.events import Result
from reactcli.core.messages import Call, Usage, User
from reactcli.core.prices import total_cost
from reactcli.guard.approvals import Approval, Verdict
from reactcli.history.records import End
from reactcli.loop.run import Earlier
from reactcli.media.blocks import without_files
from reactcli.ui import panels, typed
from reactcli.ui.plain import safe, stdout
from reactcli.ui.trace import Trace

FOLD_HINT = "; /last shows all"
RECAP_LINES = 8


class Chat:
    def __init__(self, agent: Agent) -> None:
        self.agent, self._out = agent, stdout()
        # When stdout is piped it gets the answers alone, as with `ask`.
        self.console = panels.make_console(self._out.stream if self._out.is_terminal else sys.stderr)
        self.is_interactive = sys.stdin.isatty()
        self.typed_ahead: deque[str] = deque()  # during a run, and still to be handled
        self.draft = ""  # what the next prompt begins with
        self.usage = Usage()
        self.cost: float | None = 0.0
        self.last_asked: User | None = None

    @property
    def session(self) -> Session:
        return self.agent.session()

    def begin_conversation(self) -> None:
        """Start the totals from what the conversation has used so far."""
        self.last_asked = None
        self.count()

    def close(self) -> None:
        self.agent.close()

    def ask(self, question: User) -> int:
        """Show the steps and the answer. Gives the exit code."""
        self.settle()
        self.last_asked = question
        return self._answer(question)

    def settle(self) -> None:
        """Ask about the calls that an unattended run has left waiting, and carry that run on."""
        conversation = self.session.conversation
        while conversation.pending and conversation.unfinished is not None:
            verdicts = {}
            for call in conversation.pending:
                verdict = self.session.context.approve(
                    Approval(Call(call.tool, call.arguments, call.id), call.preview)
                )
                if not isinstance(verdict, Verdict):
                    return
                verdicts[call.id] = verdict
            if self._answer(Earlier(conversation.unfinished, verdicts)) != WaitingError.exit_code:
                return

    def _answer(self, task: Task) -> int:
        trace, result = self._run(task)
        if result.answer is not None and self._out.is_terminal:
            self.console.print(panels.markdown(result.answer))
        elif result.answer is not None:
            self._out.line(result.answer.rstrip("\n"))
        if result.error:
            self.complain(result.error)
        self.count()
        trace.conclude(result)
        self.console.print()
        if result.exit_code in (129, 143):  # SIGHUP or SIGTERM, which end more than the question
            raise SystemExit(result.exit_code)
        return result.exit_code

    def _run(self, task: Task) -> tuple[Trace, Result]:
        stop, steered = Deadline(), None
        if self.is_interactive and self.console.is_terminal and not self.console.is_dumb_terminal:
            from reactcli.ui.steered import SteeredTrace

            with suppress(OSError):  # no controlling terminal
                steered = SteeredTrace(self.console, FOLD_HINT, self.session, stop)
        with steered or Trace(self.console, FOLD_HINT) as trace:
            if self.is_interactive:
                self.session.steering.go_on = lambda steps: self._wants_more(trace, steps)
            result = self.agent.watch(task, trace.show, stop=stop)
        if steered and result.answer is None:  # they were meant for a run that is over
            self.draft = "\n".join(filter(None, [*steered.unsent, steered.draft]))
        elif steered:
            self.typed_ahead += steered.unsent
            self.draft += steered.draft
        return trace, result

    def _wants_more(self, trace: Trace, steps: int) -> bool:
        """An answer that is neither yes nor no steers the run."""
        answer = trace.ask(f"That is {steps} steps, the limit. Go on?\n[Y]es, [n]o, or what to do next: ")
        if answer is None or answer.lower() in ("n", "no", "stop") or typed.kind_of(answer) == "exit":
            return False
        if answer.lower() not in ("y", "yes"):
            self.agent.steer(answer)
        return True

    def run_own_command(self, command: str) -> None:
        """Show its output as it comes. The model sees it with the next question."""
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        last = "\n"

        def echo(data: bytes) -> None:
            nonlocal last
            if text := safe(decode(data)):
                self.console.out(last := text, end="")

        ending = self.session.run_own_command(command, echo)
        if not last.endswith("\n"):
            self.console.print()
        if ending:
            self.complain(ending)

    def recap(self) -> None:
        """The last question, and how it ended."""
        conversation = self.session.conversation
        self.say(f"Continuing conversation {conversation.id}.")
        if not (question := conversation.last_question):
            return
        self.console.print(Text(f"> {safe(_start_of(without_files(question.text), 2))}", "bold"))
        position = next(at for at in conversation.questions() if conversation.records[at] is question)
        ends = [record for record in conversation.exchange(position) if isinstance(record, End)]
        match ends[-1] if ends else None:
            case End(answer=str(answer)):
                self.console.print(panels.markdown(_start_of(answer, RECAP_LINES)))
            case End(error=str(error)):
                self.say(error)
            case _:
                self.say("That question was not finished.")
        self.console.print()

    def count(self) -> None:
        """Bring the totals up to date."""
        charges = self.session.charges()
        self.usage, self.cost = sum((charge.usage for charge in charges), Usage()), total_cost(charges)

    def say(self, text: str) -> None:
        self.console.print(Text(safe(text), "dim"))

    def complain(self, text: str) -> None:
        self.console.print(Text(safe(self.session.context.settings.mask(text)), "red"))

    def load_embedded_model(self) -> None:
        """It loads in the open, since it may have a download to show."""
        connection = self.session.connect()
        if connection.access is None:
            self.say(f"Loading {connection.name.name or 'the embedded model'}…")
            connection.model.load()


def _start_of(text: str, lines: int) -> str:
    start = "\n".join(text[: lines * 100].split("\n")[:lines])
    return text if start == text else f"{start.rstrip()} …"
