"""Converts the arguments of Agent and its methods, which accept several forms, to one form each."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from reactcli.agent.resume import Decision
from reactcli.core.errors import UsageError
from reactcli.core.messages import PendingCall
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.approval_requests import ApprovalResponse
from reactcli.spec.loader import FileChoice

File = str | PathLike[str]
Calls = Iterable[str | PendingCall] | str | PendingCall | None


def build_approval(calls: Calls) -> Decision:
    return Decision(ApprovalResponse(True), _get_call_ids(calls))


def build_denial(calls: Calls, reason: str) -> Decision:
    return Decision(ApprovalResponse(False, reason=sanitize_surrogates(reason)), _get_call_ids(calls))


def _get_call_ids(calls: Calls) -> list[str] | None:
    """None means all calls. An empty list means none, so a filter that matches nothing approves nothing."""
    if calls is None:
        return None
    call_ids = [call.id if isinstance(call, PendingCall) else call for call in to_list(calls)]
    if isinstance(calls, Mapping) or not all(isinstance(call_id, str) for call_id in call_ids):
        raise UsageError("Name a call by its `id`, or by its item of `result.pending`.")
    return call_ids


def to_list(value: Any) -> list[Any]:
    """Accept a single name, file or call in place of a list."""
    is_open_file = hasattr(value, "seek")
    if is_open_file or isinstance(value, str | PathLike | PendingCall | bytes | bytearray | memoryview):
        return [value]
    return list(value or ())


def convert_stubs(stubs: object) -> Any:
    """Stubs are stored with the conversation, so a result such as a dataclass is converted now."""
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(stubs)
    except ValueError as error:
        raise UsageError(f"stubs must be data that JSON can hold: {error}.") from None


def split_tools(tools: Any, agent: File | None) -> tuple[FileChoice | None, list[Any]]:
    """Return the agent file, if there is one, and the other tools."""
    file_choices = []
    other_tools = []
    if agent is not None:
        file_choices.append(FileChoice.from_agent(agent))
    for item in to_list(tools):
        if isinstance(item, PathLike) or (isinstance(item, str) and item.endswith(".toml")):
            file_choices.append(FileChoice(Path(item), is_named=True))
        else:
            other_tools.append(item)
    if len(file_choices) > 1:
        raise UsageError("An agent takes one tools.toml or agent file. To build on another, use `extends`.")
    return next(iter(file_choices), None), other_tools
