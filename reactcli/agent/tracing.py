"""Enables tracing according to the standard OTEL_ environment variables."""

import os

from reactcli.core.errors import Warn
from reactcli.core.install import format_extra_command
from reactcli.guard.secrets import Mask
from reactcli.loop.tracing import Span


def build_root_span(mask: Mask, warn: Warn) -> Span:
    """Return a Span that exports to OpenTelemetry, or a no-op Span if tracing is disabled or unavailable.

    Only the process environment is read, so that a project's .env cannot choose where traces are sent.
    """
    if not _is_tracing_enabled():
        return Span()
    protocol = _read_variable("EXPORTER_OTLP_TRACES_PROTOCOL") or _read_variable("EXPORTER_OTLP_PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        warn(f"No trace is sent: reactcli exports by http/protobuf, and OTEL_ variables ask for {protocol}.")
        return Span()
    try:
        from reactcli.agent.telemetry import OtelScope
    except ImportError:
        warn(f"No trace is sent: that needs the extra `otel`: {format_extra_command('otel')}")
        return Span()
    capture_mode = _read_variable("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
    return OtelScope(mask, with_content=capture_mode in ("true", "span_only", "span_and_event"))


def _is_tracing_enabled() -> bool:
    if _read_variable("SDK_DISABLED") == "true":
        return False
    if exporters := _read_variable("TRACES_EXPORTER"):
        return "otlp" in exporters
    return bool(_read_variable("EXPORTER_OTLP_TRACES_ENDPOINT") or _read_variable("EXPORTER_OTLP_ENDPOINT"))


def _read_variable(name: str) -> str:
    """Return the value of OTEL_{name} in lower case, or an empty string if it is not set."""
    return os.environ.get(f"OTEL_{name}", "").strip().lower()
