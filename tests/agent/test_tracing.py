"""Timestamps in events, and OpenTelemetry spans."""

import json
from datetime import UTC, datetime

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.command import run, write
from tests.support.model import failure
from tests.support.server import Response, free_port
from tests.support.shop import TABLES, TOOLS, notify, refund, script_calls, write_shop

API_KEY = "sk-never-in-a-trace-1234567890"


@pytest.fixture(autouse=True)
def agents(workdir, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", API_KEY)
    write("helper.md", "You are the helper.")
    write("helper.toml", f'system = "helper.md"\n{TABLES}')
    write_shop(tables='[tools.helper]\nagent = "./helper.toml"')
    helper = script_calls([notify(f"private {API_KEY}")])
    parent = script_calls([("helper", {"task": "private"}), refund(1)])
    model.script(lambda body: helper(body) if "You are the helper" in json.dumps(body) else parent(body))


@pytest.fixture
def collector(serve, monkeypatch):
    server = serve(lambda _: Response(content_type="application/x-protobuf"))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
    return server


def received_spans(collector):
    sent = [ExportTraceServiceRequest.FromString(request.body) for request in collector.received]
    groups = [
        scope for export in sent for resource in export.resource_spans for scope in resource.scope_spans
    ]
    return sorted(
        (span for group in groups for span in group.spans), key=lambda span: span.start_time_unix_nano
    )


def span_tree(spans, parent=b""):
    return [(span.name, span_tree(spans, span.span_id)) for span in spans if span.parent_span_id == parent]


def read_attributes(span):
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in span.attributes}


def test_events_have_their_time_and_conversation_and_results_their_duration():
    write("shop.py", "import time\ndef notify(text): time.sleep(0.2)\ndef refund(order): pass")
    before = datetime.now(UTC)
    events = run("ask", "--jsonl", *TOOLS, "go", code=7).rows
    times = [datetime.fromisoformat(event["time"]) for event in events]
    assert [before, *times] == sorted([before, *times]) and len(
        {event["conversation"] for event in events}
    ) == 1
    seconds = {event["tool"]: event["seconds"] for event in events if event["type"] == "observation"}
    assert seconds["helper"] >= seconds["notify"] >= 0.2 and seconds["refund"] == 0


def test_a_run_is_one_nested_trace_with_no_api_key_and_no_content(collector, wire):
    result = run("ask", "--json", *TOOLS, f"private {API_KEY}", code=7).json
    spans = received_spans(collector)
    chat = (f"chat {wire.partition(':')[2]}", [])
    helper = ("invoke_agent helper", [chat, ("execute_tool notify", []), chat])
    assert span_tree(spans) == [
        (
            "invoke_agent reactcli",
            [chat, ("execute_tool helper", [helper]), ("execute_tool refund", []), chat],
        )
    ]
    assert len({span.trace_id for span in spans}) == 1
    assert read_attributes(spans[0])["gen_ai.conversation.id"] == result["conversation"]
    assert sum(read_attributes(span).get("gen_ai.usage.input_tokens", 0) for span in spans) == 400
    assert read_attributes(spans[-2])["error.type"] == "denied"
    sent = repr(collector.received)
    assert API_KEY not in sent and "private" not in sent and "reactcli" in sent


def test_content_is_sent_on_request_with_the_api_key_masked(collector):
    run("ask", *TOOLS, "-y", "go", env={"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"})
    (span,) = (
        read_attributes(span) for span in received_spans(collector) if span.name == "execute_tool notify"
    )
    assert span["gen_ai.tool.call.arguments"] == '{"text": "private [key hidden]"}'
    assert span["gen_ai.tool.call.result"].startswith("did notify") and API_KEY not in repr(
        collector.received
    )


def test_a_failed_run_is_exported_as_an_error_and_a_paused_run_is_not(collector, model):
    run("ask", "--defer", *TOOLS, "go", code=6)
    assert not any(span.status.code for span in received_spans(collector))
    collector.received.clear()
    model.script(failure(401, f"Bad key {API_KEY}"))
    run("approve", code=3)
    assert [read_attributes(span).get("error.type") for span in received_spans(collector)] == [
        "error",
        None,
        "AccountError",
    ]


@pytest.mark.parametrize("variables", [{"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_EXPORTER": "none"}, {}])
def test_nothing_is_imported_or_sent_when_tracing_is_off(collector, monkeypatch, variables):
    if not variables:
        monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
        write(".env", f"OTEL_EXPORTER_OTLP_ENDPOINT={collector.url}")
    imports = run("ask", *TOOLS, "-y", "go", env={**variables, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "opentelemetry" not in imports and not collector.received


def test_an_unreachable_collector_does_not_prevent_the_answer():
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "1",
    }
    assert run("ask", *TOOLS, "-y", "go", env=variables).stdout == "Done.\n"
