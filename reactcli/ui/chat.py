"""The state that the REPL and its slash commands share: the agent, the console and the running totals."""

import codecs
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from rich.text import Text

from reactcli.agent import Agent, ResumePoint, Task
from reactcli.agent.attachments import format_attachment_size, read_mentioned_files
from reactcli.core.attachment import Attachment
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, WaitingError
from reactcli.core.events import Event, Result, ToolResult
from reactcli.core.messages import Call, Usage, User
from reactcli.core.prices import sum_costs
from reactcli.guard.approval_requests import ApprovalRequest, ApprovalResponse
from reactcli.guard.modes import Mode
from reactcli.history.export import format_code_block
from reactcli.history.records import End
from reactcli.media.file_blocks import strip_files
from reactcli.ui import panels
from reactcli.ui.line_kinds import classify_line
from reactcli.ui.plain import sanitize, stdout, warn
from reactcli.ui.trace import Trace

if TYPE_CHECKING:
    from reactcli.ui.alerts import Alerts
    from reactcli.ui.input_line import InputLine

MAX_LISTED_ATTACHMENTS = 5
FOLD_HINT = "; /last shows all"
MAX_RECAP_LINES = 8
# Each press applies at once, so the way to `plan` must not lead through `auto`.
_NEXT_MODE: dict[Mode, Mode] = {"ask": "plan", "plan": "auto", "auto": "ask"}


class Chat:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._out = stdout()
        # A piped stdout receives only the answers, as with `ask`.
        self.console = panels.make_console(self._out.stream if self._out.is_terminal else sys.stderr)
        self.is_interactive = sys.stdin.isatty()
        self.queued_lines: deque[str] = deque()  # Lines typed during a run that are still to be handled.
        self.confirm = agent.get_context().confirm if self.is_interactive else None
        self.usage = Usage()
        self.cost: float | None = 0.0
        self.context_tokens = 0
        self.last_asked: User | None = None
        self._input_line: InputLine | None = None  # There is none in a pipe or a dumb terminal.
        self._alerts: Alerts | None = None
        self._is_command: Callable[[str], bool] = lambda name: False
        self._earlier_agents = ExitStack()

    def use_input_line(self, line: "InputLine", is_command: Callable[[str], bool]) -> None:
        from reactcli.ui.alerts import Alerts

        self._input_line = line
        self._is_command = is_command
        self._alerts = Alerts(line)

    def prefill(self, text: str) -> None:
        """Put text in the input line, for the user to edit."""
        if self._input_line:
            self._input_line.prefill(text)

    def switch_agent(self, agent: Agent) -> None:
        """Continue with another agent. Background processes keep running, and need their agent's sandbox."""
        old_agent = self.agent
        self.agent = agent
        if old_agent.count_running_processes():
            agent.get_processes().take_over(old_agent.get_processes())
            old_agent.switch_conversation(None)  # This unlocks its conversation.
            self._earlier_agents.enter_context(old_agent)
        else:
            old_agent.close()
        self.begin_conversation()

    def switch_to_next_mode(self) -> None:
        """If `auto` has no sandbox, say why and skip it."""
        try:
            self.agent.set_mode(_NEXT_MODE[self.agent.get_mode()])
        except UsageError as error:
            warn(str(error))
            self.agent.set_mode("ask")

    def require_saved_id(self) -> str:
        conversation_id = self.agent.get_conversation().id
        if not (self.agent.get_spec().save and conversation_id):
            raise UsageError("With --no-save there are no snapshots.")
        return conversation_id

    def read_mentioned_files(self, line: str) -> list[Attachment]:
        """Return the attachments that the line names with `@`, and list them."""
        files = read_mentioned_files(line, self.show_info, self.agent.get_tools().mcp_servers)
        for file in files[:MAX_LISTED_ATTACHMENTS]:
            self.show_info(f"Attached {file.name} ({format_attachment_size(file)}).")
        if len(files) > MAX_LISTED_ATTACHMENTS:
            self.show_info(f"Attached {len(files) - MAX_LISTED_ATTACHMENTS:,} more.")
        return files

    def begin_conversation(self) -> None:
        """Forget the last question, and reset the totals to what the conversation has used so far."""
        self.last_asked = None
        self.update_totals()

    def close(self) -> None:
        with self._earlier_agents:
            self.agent.close()
        if self._alerts:
            with suppress(OSError):  # The terminal has been closed.
                self._alerts.close()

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
            answer = format_code_block(result.answer) if result.has_schema else result.answer
            panels.print_markdown(self.console, answer)
        elif result.answer is not None:
            self._out.line(result.answer.rstrip("\n"))
        if result.error:
            self.show_error(result.error)
        self.update_totals()
        trace.show_footer(result, self.agent.get_spec())
        self.console.print()
        if result.exit_code in (129, 143):  # SIGHUP and SIGTERM end the chat, not just the question.
            raise SystemExit(result.exit_code)
        return result.exit_code

    def _run_with_trace(self, task: Task) -> tuple[Trace, Result]:
        deadline = Deadline()
        if not (self._input_line and self._alerts):
            with Trace(self.console, FOLD_HINT) as trace:
                return trace, self._watch(task, trace, deadline)
        from reactcli.ui.steering_trace import SteeringTrace

        self._alerts.working()
        with SteeringTrace(
            self.console, FOLD_HINT, self.agent, deadline, self._input_line, self._alerts, self._is_command
        ) as trace:
            result = self._watch(task, trace, deadline)
        self._alerts.finished(is_answered=result.answer is not None)
        if result.answer is None:
            # The unsent lines were meant for the run that stopped, so let the user edit them first.
            self.prefill("\n".join(trace.unsent))
        else:
            self.queued_lines += trace.unsent
        return trace, result

    def _watch(self, task: Task, trace: Trace, deadline: Deadline) -> Result:
        def on_event(event: Event) -> None:
            trace.show(event)
            if self._input_line and isinstance(event, ToolResult):
                self._update_cost()

        if self.is_interactive:
            self.agent.get_steering().confirm_more_steps = lambda steps: self._ask_to_continue(trace, steps)
        return self.agent.watch(task, on_event, deadline=deadline)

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
        if not conversation.questions:
            return
        question = conversation.questions[-1].message
        self.console.print(Text(f"> {sanitize(_truncate(strip_files(question.text), 2))}", "bold"))
        position = conversation.questions[-1].position
        ends = [record for record in conversation.get_question_records(position) if isinstance(record, End)]
        last_end = ends[-1] if ends else None
        match last_end:
            case End(answer=str(answer)):
                panels.print_markdown(self.console, _truncate(answer, MAX_RECAP_LINES))
            case End(error=str(error)):
                self.show_info(error)
            case _:
                self.show_info("That question was not finished.")
        self.console.print()

    def _update_cost(self) -> None:
        charges = self.agent.list_charges()
        self.usage = sum((charge.usage for charge in charges), Usage())
        self.cost = sum_costs(charges)

    def update_totals(self) -> None:
        self._update_cost()
        self.context_tokens = 0
        # The price list is slow to load, so wait until a request has loaded it.
        if self.is_interactive and self.agent.list_charges():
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
