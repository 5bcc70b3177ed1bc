"""Exports a run as OpenTelemetry's GenAI spans. It is imported only when the environment asks for that."""

import time
from functools import cache
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from reactcli.core import __version__
from reactcli.core.errors import ReactError
from reactcli.core.events import Result
from reactcli.core.messages import Call, Observation, to_json
from reactcli.guard.secrets import Mask, masked
from reactcli.loop.tracing import Span
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.catalog import ModelName

_FINISH_REASONS = {"done": "stop", "refusal": "content_filter"}


@cache
def _tracer() -> trace.Tracer:
    """Not the global one, to which the SDKs would add spans of their own. It is flushed at exit."""
    named = Resource.create({"service.name": "reactcli", "service.version": __version__})
    provider = TracerProvider(resource=named.merge(OTELResourceDetector().detect()))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("reactcli", __version__)


class Exported(Span):
    """With no `parent`, its spans go under the one that is current in the calling program, if any."""

    def __init__(self, mask: Mask, with_content: bool, parent: Context | None = None) -> None:
        self._mask, self._with_content, self._parent = mask, with_content, parent

    def of_agent(self, name: str, conversation: str | None) -> Span:
        return _AgentSpan(self, name, conversation)

    def under(self, span: trace.Span) -> "Exported":
        return Exported(self._mask, self._with_content, trace.set_span_in_context(span))

    def start(self, operation: str, subject: str, facts: dict[str, Any]) -> trace.Span:
        kind = trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL
        span = _tracer().start_span(self._mask(f"{operation} {subject}"), self._parent, kind)
        self.note(span, {"operation.name": operation, **facts})
        return span

    def note(self, span: trace.Span, facts: dict[str, Any]) -> None:
        for name, value in facts.items():
            is_content = name in ("tool.call.arguments", "tool.call.result")
            if value is not None and (self._with_content or not is_content):
                span.set_attribute(f"gen_ai.{name}", masked(value, self._mask))


class _AgentSpan(Span):
    def __init__(self, place: Exported, name: str, conversation: str | None) -> None:
        self._place, self._name, self._conversation = place, name, conversation
        self._span: trace.Span | None = None
        self._calls: dict[str, tuple[trace.Span, int]] = {}  # with when each began

    def open(self) -> None:
        facts = {"agent.name": self._name, "conversation.id": self._conversation}
        self._span = self._place.start("invoke_agent", self._name, facts)
        self._place = self._place.under(self._span)

    def close(self, result: Result | None = None) -> None:
        if self._span is None:
            return
        status = result.status if result else "interrupted"
        fault = None if status in ("answered", "waiting") else status
        for span, _ in self._calls.values():
            _end(span, fault)
        self._span.set_attribute("reactcli.status", status)
        _end(self._span, fault)
        self._span, self._calls = None, {}

    def of_call(self, call: Call) -> Span:
        if call.id not in self._calls:
            facts = {"tool.name": call.tool, "tool.call.id": call.id}
            facts["tool.call.arguments"] = to_json(call.arguments)
            self._calls[call.id] = self._place.start("execute_tool", call.tool, facts), time.time_ns()
        return self._place.under(self._calls[call.id][0])

    def end_call(self, call: Call, result: Observation) -> None:
        self.of_call(call)  # one that was not run has no span yet
        span, began = self._calls.pop(call.id)
        self._place.note(span, {"tool.call.result": result.text})
        # Of calls that run side by side, a quick one's result waits for those before it.
        ended = min(began + int((result.seconds + 0.001) * 1e9), time.time_ns())
        _end(span, None if result.ok else result.outcome, ended)

    def watching(self, provider: Provider, model: str) -> Provider:
        return _Watched(provider, ModelName.parse(model), self._place, self._conversation)


class _Watched:
    def __init__(self, provider: Provider, model: ModelName, place: Exported, conversation: str | None):
        self._provider, self._model, self._place, self._conversation = provider, model, place, conversation

    def reply(self, request: Request) -> ReplyStream:
        name = self._model.name or self._model.backend
        facts = {"provider.name": self._model.vendor, "request.model": name}
        span = self._place.start("chat", name, {**facts, "conversation.id": self._conversation})
        try:
            reply = yield from self._provider.reply(request)
        except BaseException as error:
            _end(span, type(error).__name__ if isinstance(error, ReactError) else "interrupted")
            raise
        reason = "tool_call" if reply.calls else _FINISH_REASONS.get(reply.stop, reply.stop)
        outcome = {
            "response.finish_reasons": [reason],
            "usage.input_tokens": reply.usage.input_tokens,
            "usage.output_tokens": reply.usage.output_tokens,
            "usage.cache_read.input_tokens": reply.usage.cache_read_tokens,
            "usage.cache_creation.input_tokens": reply.usage.cache_write_tokens,
        }
        self._place.note(span, outcome)
        _end(span, None)
        return reply


def _end(span: trace.Span, fault: str | None, at: int | None = None) -> None:
    """Only the kind of a fault is told, since its message may quote content."""
    if fault:
        span.set_attribute("error.type", fault)
        span.set_status(trace.StatusCode.ERROR)
    span.end(at)
