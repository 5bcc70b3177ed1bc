"""Decides from the standard OTEL_ variables whether runs are traced."""

import os

from reactcli.core.errors import Warn
from reactcli.core.install import command_for_extra
from reactcli.guard.secrets import Mask
from reactcli.loop.tracing import Span


def root_span(mask: Mask, warn: Warn) -> Span:
    """Only exported variables count: a project's .env must not say where a run is reported."""
    if not _is_wanted():
        return Span()
    protocol = _variable("EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("EXPORTER_OTLP_PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        warn(f"No trace is sent: reactcli exports by http/protobuf, and OTEL_ variables ask for {protocol}.")
        return Span()
    try:
        from reactcli.agent.telemetry import Exported
    except ImportError:
        warn(f"No trace is sent: that needs the extra `otel`: {command_for_extra('otel')}")
        return Span()
    content = _variable("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
    return Exported(mask, with_content=content in ("true", "span_only", "span_and_event"))


def _is_wanted() -> bool:
    if _variable("SDK_DISABLED") == "true":
        return False
    if exporters := _variable("TRACES_EXPORTER"):
        return "otlp" in exporters
    return bool(_variable("EXPORTER_OTLP_TRACES_ENDPOINT") or _variable("EXPORTER_OTLP_ENDPOINT"))


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()
