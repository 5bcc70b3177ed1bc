"""How far a question has come. It is read off the records, so a run that is carried on knows the same."""

from bisect import bisect
from dataclasses import replace

from reactcli.core.events import Step, StepCall
from reactcli.core.messages import CODE_TOOL, Call, Observation, Reply, User
from reactcli.history.records import Called, Delegated, End, Program, Record, Summary, innermost
from reactcli.tools.toolbox import Toolbox


class RunState:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.steps: list[Step] = []
        self.denied: list[str] = []  # tools, also those of sub-agents
        self.reply: Reply | None = None  # the latest, while nothing but its results has followed it
        self.allowed = self.next = toolbox.flow.start  # by the flow: in that reply, and in the next
        self.tools_answer: str | None = None  # from a `stop` tool of that reply
        self.replies = 0  # for the step limit, which starts afresh after `limit` and `unapproved`
        self.end: End | None = None  # the latest
        self._calls: dict[str, tuple[int, Call]] = {}  # of that reply by id, each with its place
        self._answered: list[int] = []
        self._has_code_moved = False  # the flow, during the call that is open

    def add(self, record: Record) -> None:
        match record:
            case Reply():
                self.steps.append(Step(record.display_thought, []))
                self.reply, self.allowed, self.tools_answer = record, self.next, None
                self._calls = {call.id: (place, call) for place, call in enumerate(record.calls)}
                self._answered = []
                self.replies += 1
            case Program():  # its calls come after it, as far as the flow goes
                self.next = self._toolbox.flow.get_next_step(CODE_TOOL)
            case Called():
                self.add(Reply(calls=record.calls))
            case Observation():
                self._add_result(record)
            case User():
                self.reply = None
                if self.end:  # the question has gone on, so that answer no longer stands
                    self.end = replace(self.end, answer=None)
            case Summary():
                self.reply = None
            case End():
                self.end = record
                if record.status in ("limit", "unapproved"):
                    self.replies = 0
            case Delegated():
                inner = innermost(record)
                self.replies += isinstance(inner, Reply)
                if isinstance(inner, Observation) and inner.outcome == "denied":
                    self.denied.append(inner.tool)
                if self._toolbox.is_code(record.tool):
                    self._follow_code(record.record)

    def _follow_code(self, record: Record) -> None:
        """The flow stands where the code's last call has left it."""
        if isinstance(record, Observation) and record.ok:
            self.next, self._has_code_moved = self._toolbox.flow.get_next_step(record.tool), True

    def _add_result(self, result: Observation) -> None:
        place, call = self._calls[result.call_id]
        position = bisect(self._answered, place)  # results may come in any order
        self._answered.insert(position, place)
        self.steps[-1].calls.insert(position, StepCall(result.tool, call.arguments, result.text, result.ok))
        if result.outcome == "denied":
            self.denied.append(result.tool)
        has_moved, self._has_code_moved = self._has_code_moved, False
        if result.ok and not (has_moved or self._toolbox.is_reader(result.tool)):
            self.next = self._toolbox.flow.get_next_step(result.tool)
            if result.tool in self._toolbox.tools and self._toolbox.tools[result.tool].stop:
                self.tools_answer = result.text
