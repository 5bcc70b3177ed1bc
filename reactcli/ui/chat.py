"""The state that the REPL and its slash commands share: the agent, the console and the running totals."""

import codecs
import sys
from collections import deque
from contextlib import suppress

from rich.text import Text

from reactcli.agent import Agent, ResumePoint, Task
from reactcli.core.deadline import Deadline
from reactcli.core.errors import WaitingError
from reactcli.core.events import Result
from reactcli.core.messages import Call, Usage, User
from reactcli.core.prices import sum_costs
from reactcli.guard.approval_requests import ApprovalRequest, ApprovalResponse
from reactcli.history.records import End
from reactcli.media.file_blocks import strip_files
from reactcli.ui import panels
from reactcli.ui.line_kinds import classify_line
from reactcli.ui.plain import sanitize, stdout
from reactcli.ui.trace import Trace

FOLD_HINT = "; /last shows all"
MAX_RECAP_LINES = 8


class Chat:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._out = stdout()
        # A piped stdout receives only the answers, as with `ask`.
        self.console = panels.make_console(self._out.stream if self._out.is_terminal else sys.stderr)
        self.is_interactive = sys.stdin.isatty()
        self.queued_lines: deque[str] = deque()  # Lines typed during a run that are still to be handled.
        self.draft = ""  # The initial text of the next prompt.
        self.usage = Usage()
        self.cost: float | None = 0.0
        self.context_tokens = 0
        self.last_asked: User | None = None

    def begin_conversation(self) -> None:
        """Forget the last question, and reset the totals to what the conversation has used so far."""
        self.last_asked = None
        self.update_totals()

    def close(self) -> None:
        self.agent.close()

    def ask(self, question: User) -> int:
        """Run the question, show its steps and answer, and return the exit code."""
        self.resolve_pending()
        self.last_asked = question
        return self._run_and_show(question)

    def resolve_pending(self) -> None:
        """Ask the user about the calls that an unattended run left waiting, and resume that run."""
        conversation = self.agent.get_conversation()
        while conversation.pending and conversation.unfinished is not None:
            responses = {}
            for call in conversation.pending:
                response = self.agent.get_context().approve(
                    ApprovalRequest(Call(call.tool, call.arguments, call.id), call.preview)
                )
                if not isinstance(response, ApprovalResponse):
                    return
                responses[call.id] = response
            if self._run_and_show(ResumePoint(conversation.unfinished, responses)) != WaitingError.exit_code:
                return

    def _run_and_show(self, task: Task) -> int:
        trace, result = self._run_with_trace(task)
        if result.answer is not None and self._out.is_terminal:
            self.console.print(panels.render_markdown(result.answer))
        elif result.answer is not None:
            self._out.line(result.answer.rstrip("\n"))
        if result.error:
            self.show_error(result.error)
        self.update_totals()
        trace.show_footer(result)
        self.console.print()
        if result.exit_code in (129, 143):  # SIGHUP and SIGTERM end the chat, not just the question.
            raise SystemExit(result.exit_code)
        return result.exit_code

    def _run_with_trace(self, task: Task) -> tuple[Trace, Result]:
        deadline = Deadline()
        steering_trace = None
        if self.is_interactive and self.console.is_terminal and not self.console.is_dumb_terminal:
            from reactcli.ui.steering_trace import SteeringTrace

            with suppress(OSError):  # There is no controlling terminal.
                steering_trace = SteeringTrace(self.console, FOLD_HINT, self.agent, deadline)
        with steering_trace or Trace(self.console, FOLD_HINT) as trace:
            if self.is_interactive:
                self.agent.get_steering().confirm_more_steps = lambda steps: self._ask_to_continue(
                    trace, steps
                )
            result = self.agent.watch(task, trace.show, deadline=deadline)
        if steering_trace and result.answer is None:
            # The unsent lines were meant for the run that stopped, so let the user edit them first.
            lines = [*steering_trace.unsent, steering_trace.draft]
            self.draft = "\n".join(line for line in lines if line)
        elif steering_trace:
            self.queued_lines += steering_trace.unsent
            self.draft += steering_trace.draft
        return trace, result

    def _ask_to_continue(self, trace: Trace, steps: int) -> bool:
        """Ask whether to continue past the step limit. An answer other than yes or no steers the run."""
        answer = trace.ask(
            f"Reached the limit of {steps} steps. Continue?\n[Y]es, [n]o, or what to do next: "
        )
        if answer is None or answer.lower() in ("n", "no", "stop") or classify_line(answer) == "exit":
            return False
        if answer.lower() not in ("y", "yes"):
            self.agent.steer(answer)
        return True

    def run_shell_command(self, command: str) -> None:
        """Run the user's `!command` and stream its output. The model sees it with the next question."""
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        is_at_line_start = True

        def echo(data: bytes) -> None:
            nonlocal is_at_line_start
            text = sanitize(decode(data))
            if text:
                is_at_line_start = text.endswith("\n")
                self.console.out(text, end="")

        exit_message = self.agent.run_user_command(command, echo)
        if not is_at_line_start:
            self.console.print()
        if exit_message:
            self.show_error(exit_message)

    def show_recap(self) -> None:
        """Show the last question of a resumed conversation, and how it ended."""
        conversation = self.agent.get_conversation()
        self.show_info(f"Continuing conversation {conversation.id}.")
        question = conversation.last_question
        if not question:
            return
        self.console.print(Text(f"> {sanitize(_truncate(strip_files(question.text), 2))}", "bold"))
        position = next(index for index in conversation.run_states if conversation.records[index] is question)
        ends = [record for record in conversation.get_question_records(position) if isinstance(record, End)]
        last_end = ends[-1] if ends else None
        match last_end:
            case End(answer=str(answer)):
                self.console.print(panels.render_markdown(_truncate(answer, MAX_RECAP_LINES)))
            case End(error=str(error)):
                self.show_info(error)
            case _:
                self.show_info("That question was not finished.")
        self.console.print()

    def update_totals(self) -> None:
        charges = self.agent.list_charges()
        self.usage = sum((charge.usage for charge in charges), Usage())
        self.cost = sum_costs(charges)
        self.context_tokens = 0
        if charges and self.is_interactive:  # the cost has needed the price list too
            self.agent.connect().model.window.read_price_list()
            self.context_tokens = self.agent.estimate_used_tokens()

    def show_info(self, text: str) -> None:
        self.console.print(Text(sanitize(text), "dim"))

    def show_error(self, text: str) -> None:
        self.console.print(Text(sanitize(self.agent.mask(text)), "red"))

    def load_embedded_model(self) -> None:
        """Load an embedded model in the foreground, since it may need to show download progress."""
        connection = self.agent.connect()
        if connection.credentials is None:
            self.show_info(f"Loading {connection.name.name or 'the embedded model'}…")
            connection.model.load()


def _truncate(text: str, max_lines: int) -> str:
    start = "\n".join(text[: max_lines * 100].split("\n")[:max_lines])
    return text if start == text else f"{start.rstrip()} …"
