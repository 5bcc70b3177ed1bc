"""What a conversation tracks about each question."""

from dataclasses import dataclass, field

from reactcli.core.events import Step
from reactcli.core.messages import Call, Message, Reply, User
from reactcli.history.records import End


@dataclass(frozen=True)
class UnapprovedCall:
    """A call that needed approval when nobody could give it."""

    agent: str  # the path of the sub-agent or code that made the call, such as "editor/checker"
    call: Call
    observation: str  # what the model was told


@dataclass(frozen=True)
class AskedQuestion:
    """A question that has not been undone, with what is needed to go back to before it."""

    message: User
    position: int  # in the conversation's records
    # A summary or an undo replaces this list, and anything else only adds to its end. So it is not copied.
    messages: list[Message] = field(repr=False)
    message_count: int
    user_message_count: int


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
