"""Exports runs as OpenTelemetry GenAI spans. This module is imported only when tracing is enabled."""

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
from reactcli.guard.secrets import Mask, mask_json
from reactcli.loop.tracing import Span
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.catalog import ModelName

_FINISH_REASONS = {"done": "stop", "refusal": "content_filter"}


@cache
def _get_tracer() -> trace.Tracer:
    """Return a private tracer, which is flushed at exit.

    The global tracer is not used, because the providers' SDKs would add their own spans to it.
    """
    resource = Resource.create({"service.name": "reactcli", "service.version": __version__})
    provider = TracerProvider(resource=resource.merge(OTELResourceDetector().detect()))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("reactcli", __version__)


class OtelScope(Span):
    """Starts OpenTelemetry spans under a parent span.

    With no `parent`, the spans go under the calling program's current span, if it has one.
    """

    def __init__(self, mask: Mask, with_content: bool, parent: Context | None = None) -> None:
        self._mask = mask
        self._with_content = with_content
        self._parent = parent

    def for_agent(self, name: str, conversation_id: str | None) -> Span:
        return _AgentSpan(self, name, conversation_id)

    def with_parent(self, span: trace.Span) -> "OtelScope":
        return OtelScope(self._mask, self._with_content, trace.set_span_in_context(span))

    def start_span(self, operation: str, subject: str, attributes: dict[str, Any]) -> trace.Span:
        kind = trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL
        span = _get_tracer().start_span(self._mask(f"{operation} {subject}"), self._parent, kind)
        self.set_attributes(span, {"operation.name": operation, **attributes})
        return span

    def set_attributes(self, span: trace.Span, attributes: dict[str, Any]) -> None:
        """Set `gen_ai.*` attributes, with secrets masked. Content is only included if the user opted in."""
        for name, value in attributes.items():
            is_content = name in ("tool.call.arguments", "tool.call.result")
            if value is not None and (self._with_content or not is_content):
                span.set_attribute(f"gen_ai.{name}", mask_json(value, self._mask))


class _AgentSpan(Span):
    """The span of one agent's run, under which its requests and tool calls are nested."""

    def __init__(self, scope: OtelScope, name: str, conversation_id: str | None) -> None:
        self._scope = scope
        self._name = name
        self._conversation_id = conversation_id
        self._span: trace.Span | None = None
        self._calls: dict[str, tuple[trace.Span, int]] = {}  # call id -> (span, start time in nanoseconds)

    def open(self) -> None:
        attributes = {"agent.name": self._name, "conversation.id": self._conversation_id}
        self._span = self._scope.start_span("invoke_agent", self._name, attributes)
        self._scope = self._scope.with_parent(self._span)

    def close(self, result: Result | None = None) -> None:
        if self._span is None:
            return
        status = result.status if result else "interrupted"
        error_type = None if status in ("answered", "waiting") else status
        for span, _ in self._calls.values():
            _end_span(span, error_type)
        self._span.set_attribute("reactcli.status", status)
        _end_span(self._span, error_type)
        self._span = None
        self._calls = {}

    def for_call(self, call: Call) -> Span:
        if call.id not in self._calls:
            attributes = {
                "tool.name": call.tool,
                "tool.call.id": call.id,
                "tool.call.arguments": to_json(call.arguments),
            }
            span = self._scope.start_span("execute_tool", call.tool, attributes)
            self._calls[call.id] = (span, time.time_ns())
        return self._scope.with_parent(self._calls[call.id][0])

    def end_call(self, call: Call, result: Observation) -> None:
        self.for_call(call)  # A call that never ran has no span yet.
        span, start_ns = self._calls.pop(call.id)
        self._scope.set_attributes(span, {"tool.call.result": result.text})
        # The result of a fast parallel call is held until the calls before it end, so use its own duration.
        end_ns = min(start_ns + int((result.seconds + 0.001) * 1e9), time.time_ns())
        _end_span(span, None if result.ok else result.outcome, end_ns)

    def wrap_provider(self, provider: Provider, model: str) -> Provider:
        return _TracedProvider(provider, ModelName.parse(model), self._scope, self._conversation_id)


class _TracedProvider:
    """Wraps a provider, and records a span for each request."""

    def __init__(self, provider: Provider, model: ModelName, scope: OtelScope, conversation_id: str | None):
        self._provider = provider
        self._model = model
        self._scope = scope
        self._conversation_id = conversation_id

    def reply(self, request: Request) -> ReplyStream:
        name = self._model.name or self._model.backend
        request_attributes = {
            "provider.name": self._model.vendor,
            "request.model": name,
            "conversation.id": self._conversation_id,
        }
        span = self._scope.start_span("chat", name, request_attributes)
        try:
            reply = yield from self._provider.reply(request)
        except BaseException as error:
            _end_span(span, type(error).__name__ if isinstance(error, ReactError) else "interrupted")
            raise
        finish_reason = "tool_call" if reply.calls else _FINISH_REASONS.get(reply.stop, reply.stop)
        response_attributes = {
            "response.finish_reasons": [finish_reason],
            "usage.input_tokens": reply.usage.input_tokens,
            "usage.output_tokens": reply.usage.output_tokens,
            "usage.cache_read.input_tokens": reply.usage.cache_read_tokens,
            "usage.cache_creation.input_tokens": reply.usage.cache_write_tokens,
        }
        self._scope.set_attributes(span, response_attributes)
        _end_span(span, None)
        return reply


def _end_span(span: trace.Span, error_type: str | None, end_ns: int | None = None) -> None:
    """End the span. Only the type of an error is exported, because its message may quote content."""
    if error_type:
        span.set_attribute("error.type", error_type)
        span.set_status(trace.StatusCode.ERROR)
    span.end(end_ns)
