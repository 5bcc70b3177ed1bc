"""Numbers the calls of one tool that are open at the same time, so that their panels can be told apart."""

from reactcli.core.events import BaseStepEvent, ToolCall, ToolResult


class CallLabels:
    """The first call of a tool keeps its plain name. The others are "search #2", "search #3" and so on."""

    def __init__(self) -> None:
        self._open_calls: dict[tuple[str, ...], tuple[ToolCall, int]] = {}  # with its number, by path of ids

    def open(self, call: ToolCall) -> None:
        path = (*call.parents, call.id)
        if path in self._open_calls:
            return
        numbers = [
            number
            for other, (open_call, number) in self._open_calls.items()
            if other[:-1] == call.parents and open_call.tool == call.tool
        ]
        self._open_calls[path] = (call, max(numbers, default=0) + 1)

    def close(self, result: ToolResult) -> ToolCall | None:
        """Return the result's call."""
        call, _ = self._open_calls.pop((*result.parents, result.id), (None, 1))
        return call

    def label_call(self, event: ToolCall | ToolResult) -> str:
        return self._label(event.tool, (*event.parents, event.id))

    def label_agent(self, event: BaseStepEvent) -> str:
        """Return the event's agent with its numbers, such as "editor #2/checker"."""
        if not event.parents:
            return event.agent
        names = event.agent.split("/")
        return "/".join(self._label(name, event.parents[: depth + 1]) for depth, name in enumerate(names))

    def _label(self, name: str, path: tuple[str, ...]) -> str:
        _, number = self._open_calls.get(path, (None, 1))
        return name if number == 1 else f"{name} #{number}"
