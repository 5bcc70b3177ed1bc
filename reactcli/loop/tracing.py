"""The interface through which the loop reports to a tracer. `agent/telemetry.py` implements it."""

from reactcli.core.events import Result
from reactcli.core.messages import Call, Observation
from reactcli.models.base import Provider


class Span:
    """A position in a trace, under which new spans are nested. This base class records nothing."""

    def for_agent(self, name: str, conversation_id: str | None) -> "Span":
        """Return the span for an agent's run, which lasts from `open` to `close`."""
        return self

    def open(self) -> None: ...

    def close(self, result: Result | None = None) -> None: ...

    def for_call(self, call: Call) -> "Span":
        """Return the span for a tool call. It lasts from the first use of this method to `end_call`."""
        return self

    def end_call(self, call: Call, result: Observation) -> None: ...

    def wrap_provider(self, provider: Provider, model: str) -> Provider:
        """Return the provider, wrapped so that each request gets a span."""
        return provider
