"""The events that `Agent.stream` yields. A type checker narrows an `Event` by its `type`."""

from reactcli.core.events import (
    Delta,
    Event,
    Notice,
    Output,
    Progress,
    Question,
    Result,
    SteeringMessage,
    Step,
    StepCall,
    Thought,
    ToolCall,
    ToolResult,
)
from reactcli.core.events import event_to_dict as to_dict
from reactcli.core.messages import PendingCall, Usage

__all__ = [
    "Delta",
    "Event",
    "Notice",
    "Output",
    "PendingCall",
    "Progress",
    "Question",
    "Result",
    "SteeringMessage",
    "Step",
    "StepCall",
    "Thought",
    "ToolCall",
    "ToolResult",
    "Usage",
    "to_dict",
]
