"""What the loop tells a tracer. This one ignores it all; `agent/telemetry.py` has one that exports spans."""

from reactcli.core.events import Result
from reactcli.core.messages import Call, Observation
from reactcli.models.base import Provider


class Span:
    """The place in a trace under which work is done."""

    def of_agent(self, name: str, conversation: str | None) -> "Span":
        """For an agent's run, from `open` to `close`."""
        return self

    def open(self) -> None: ...

    def close(self, result: Result | None = None) -> None: ...

    def of_call(self, call: Call) -> "Span":
        """For a call of this agent, from the first time that it is asked for until `end_call`."""
        return self

    def end_call(self, call: Call, result: Observation) -> None: ...

    def watching(self, provider: Provider, model: str) -> Provider:
        """The provider, with a span for each request."""
        return provider
