"""The progress of one question."""

from dataclasses import dataclass, field

from reactcli.core.events import Step
from reactcli.core.messages import Reply
from reactcli.history.records import End


@dataclass
class RunState:
    """Conversation derives this from its records, so a resumed run sees the same state as a live one."""

    steps: list[Step] = field(default_factory=list)
    denied_tools: list[str] = field(default_factory=list)  # including those of sub-agents and code
    reply: Reply | None = None  # the latest reply, as long as nothing but its results has followed it
    step_count: int = 0  # the replies that count towards the step limit, including those of sub-agents
    succeeded_tools: list[str] = field(default_factory=list)  # in order, to find the position in the flow
    succeeded_before_reply: int = 0  # how many of them had succeeded when the latest reply arrived
    end: End | None = None  # how the latest attempt ended

    @property
    def tools_before_reply(self) -> list[str]:
        return self.succeeded_tools[: self.succeeded_before_reply]
