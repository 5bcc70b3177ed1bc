"""Stubs are fixed results that take the place of a tool. This module parses them and chooses between them."""

import threading
from dataclasses import dataclass
from typing import Any, Literal

from reactcli.core.argument_matching import argument_matches
from reactcli.core.errors import UsageError, suggest
from reactcli.core.messages import Call, Json

ANY_TOOL = "*"
EXAMPLE = '{"refund": {"result": "paid"}}'

_OUTCOME_KEYS = ("result", "error", "passthrough")
_KEYS = ("arguments", *_OUTCOME_KEYS, "times")


@dataclass(frozen=True, eq=False)
class Stub:
    arguments: Json | None = None  # those that a call must have, or None for any call
    result: Any = None
    error: str | None = None
    # The real tool runs if it has no side effects. With "nested", it must be a sub-agent or run_code.
    passthrough: bool | Literal["nested"] = False
    times: int | None = None  # how many calls it answers, or None for all

    def matches(self, arguments: Json) -> bool:
        return self.arguments is None or argument_matches(arguments, self.arguments)


NO_MATCH = Stub(error="The tool is stubbed, and no stub matches these arguments.")
# What "*" answers in an exported case, and in a rerun with a fault.
NOT_RECORDED = "This tool is not available."


class Stubs:
    """The stubs of one conversation. `data` is their JSON form, and invalid data raises UsageError."""

    def __init__(self, data: object) -> None:
        if not isinstance(data, dict):
            raise UsageError(f"stubs must be an object such as {EXAMPLE}.")
        self.data: Json = data
        self.by_tool = {name: _parse_entry(name, entry) for name, entry in data.items()}
        self._selected: dict[str, tuple[str, Stub]] = {}  # the tool and its stub, by call id
        self._lock = threading.Lock()

    def select(self, call: Call) -> Stub | None:
        """Return the call's stub, or None if its tool is not stubbed. A call always gets the same one."""
        candidates = self.by_tool.get(call.tool, self.by_tool.get(ANY_TOOL))
        if candidates is None:
            return None
        with self._lock:
            if call.id not in self._selected:
                usable = (stub for stub in candidates if stub.matches(call.arguments))
                stub = next((stub for stub in usable if not self._is_used_up(call.tool, stub)), NO_MATCH)
                self._selected[call.id] = (call.tool, stub)
            return self._selected[call.id][1]

    def release(self, call: Call) -> None:
        """A call that was rejected does not count towards its stub's `times`."""
        with self._lock:
            self._selected.pop(call.id, None)

    def _is_used_up(self, tool: str, stub: Stub) -> bool:
        return stub.times is not None and list(self._selected.values()).count((tool, stub)) >= stub.times


def _parse_entry(tool: object, entry: object) -> list[Stub]:
    if not isinstance(tool, str):
        raise UsageError(f"stubs takes the names of tools as keys, as in {EXAMPLE}.")
    items = entry if isinstance(entry, list) else [entry]
    try:
        return [_parse_stub(item) for item in items]
    except ValueError as error:
        raise UsageError(f"The stub of {tool} {error}") from None


def _parse_stub(data: object) -> Stub:
    if not isinstance(data, dict):
        raise ValueError(
            'must be an object such as {"result": "paid"} or {"error": "down"}, or a list of them.'
        )
    for key in data:
        if key not in _KEYS:
            raise ValueError(f"has the unknown key {key!r}. {suggest(str(key), _KEYS)}")
    if sum(key in data for key in _OUTCOME_KEYS) != 1:
        raise ValueError("must have exactly one of result, error and passthrough.")
    if not isinstance(data.get("arguments"), dict | None):
        raise ValueError("must give its arguments as an object.")
    if not isinstance(data.get("error", ""), str):
        raise ValueError("must give its error as text.")
    passthrough = data.get("passthrough", True)
    if passthrough is not True and passthrough != "nested":
        raise ValueError('can only set passthrough to true or "nested".')
    times = data.get("times", 1)
    if type(times) is not int or times < 1:
        raise ValueError("must give times as a whole number above 0.")
    return Stub(**data)
