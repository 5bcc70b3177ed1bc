"""Waiting as long as a provider asks, giving up at once where waiting cannot help, and stalled streams."""

import itertools
import time

import pytest

from reactcli.core.deadline import Deadline
from reactcli.models import retry
from reactcli.models.transport import idle
from reactcli.models.transport.endpoint import no_mask
from reactcli.models.transport.errors import classify_error
from tests.support.command import run
from tests.support.model import FakeReply, delta, failure, sse
from tests.support.server import Response


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait between retries. They pass on a simulated clock."""
    seconds = []

    class Clock:
        monotonic = staticmethod(lambda: sum(seconds))

    monkeypatch.setattr(retry, "FIRST_WAIT", 0.5)
    monkeypatch.setattr(retry, "time", Clock)
    monkeypatch.setattr(Deadline, "sleep", lambda _, wait: seconds.append(wait))
    return seconds


@pytest.mark.parametrize(
    ("message", "headers", "seconds"),
    [
        ("Please try again in 3.0s. Visit our page.", {}, 3),
        ("Please try again in 820ms.", {}, 0.82),
        ("Please try again in 7m12.5s.", {}, 432.5),
        ("Please retry after 20 seconds.", {}, 20),
        ("Wait 2 minutes.", {}, 120),
        ("Try again in 1 s.", {"retry-after": "90"}, 90),
        ("Slow down", {"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ("Retry 3 more times", {"retry-after": "soon"}, None),
    ],
)
def test_the_wait_is_read_from_the_headers_or_the_message(message, headers, seconds):
    error = classify_error(429, {"error": {"message": message}}, no_mask, headers)
    assert error.retry_after == pytest.approx(seconds)


@pytest.mark.parametrize("asked", ["3.0s", "20ms"])
def test_a_rate_limit_inside_a_stream_is_waited_for_longer_than_a_minute(agent, model, wire, waits, asked):
    error = {"code": "rate_limit_exceeded", "message": f"Rate limit reached. Please try again in {asked}."}
    event = {"type": "error", **error}
    if asked == "20ms":
        event = {"type": "error", "error": {"type": "invalid_request_error", **error}}
    model.script(lambda _: "Fine." if sum(waits) > 65 else sse(event))
    events = list(agent().stream("go"))
    assert events[-1].answer == "Fine."
    assert min(waits) >= (3 if asked == "3.0s" else 0.02)
    assert f"in {waits[0]:.1f} s" in events[1].text


def test_a_wait_of_several_minutes_is_honoured(agent, model, waits):
    model.script(failure(503, headers={"retry-after": "400"}), "Fine.")
    assert agent()("go").answer == "Fine." and waits == [400]


def test_a_wait_of_more_than_an_hour_is_refused_at_once(agent, model, waits):
    model.script(failure(429, headers={"retry-after": "86400"}))
    result = agent()("go")
    assert result.exit_code == 3 and "24.0 hours" in result.error and not waits


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (failure(400, "You have reached your specified API usage limits."), "quota is spent"),
        (failure(429, "Insufficient balance or no resource package."), "quota is spent"),
        (failure(402, "You requested up to 65536 tokens, but can only afford 12."), "quota is spent"),
        (failure(429, "Rate limit exceeded: free-models-per-day"), "quota is spent"),
        (failure(429, "Your prepayment credits are depleted."), "quota is spent"),
        (failure(400, "Budget has been exceeded!", type="budget_exceeded"), "quota is spent"),
        (failure(400, "Please pass a valid API key"), "reactcli login"),
        (failure(400, "API key expired. Please renew the API key."), "reactcli login"),
        (sse({"type": "error", "error": {"type": "authentication_error"}}), "reactcli login"),
    ],
)
def test_a_wrong_or_spent_key_is_named_and_not_retried(agent, model, error, remedy):
    model.script(error)
    result = agent()("go")
    assert (result.exit_code, len(model.requests)) == (3, 1) and remedy in result.error


@pytest.mark.parametrize("options", [{}, {"max_output_tokens": 60_000}])
def test_low_credit_lowers_the_output_limit_of_that_request(agent, model, wire, options):
    model.script(failure(402, "You requested up to 65536 tokens, but can only afford 30104."), "Fine.")
    worker = agent(options=options)
    assert worker("first").answer == "Fine." and ": 30104" in model.last
    worker("second")
    assert "30104" not in model.last


def test_a_rate_limit_on_output_lowers_the_output_limit(agent, model):
    message = "Request too large on output tokens per minute (OTPM): Limit 1000, Requested 2048"
    model.script(failure(429, message), "Fine.")
    assert agent()("go").answer == "Fine." and model.requests[-1]["max_tokens"] == 1000


def test_low_credit_is_not_retried_for_ever(agent, model):
    model.script(failure(402, "can only afford 500"))
    assert agent()("go").exit_code == 3 and len(model.requests) == 2


def stall(first, repeated):
    def chunks():
        yield first
        for chunk in itertools.repeat(repeated):
            time.sleep(0.01)
            yield chunk

    return lambda _: Response(chunks(), content_type="text/event-stream")


@pytest.mark.parametrize(
    ("name", "first", "repeated"),
    [
        ("openai-chat:m", "", ": PROCESSING\n\n"),
        ("openai-chat:m", "", " "),
        (
            "openai-chat:m",
            sse(delta(content="Hel")).body[0],
            sse(delta(role="assistant", content="")).body[0],
        ),
        ("anthropic:m", sse({"type": "message_start", "message": {}}).body[0], sse({"type": "ping"}).body[0]),
        ("openai-responses:m", "", sse({"type": "response.in_progress"}).body[0]),
        ("openai-responses:m", "", ""),
    ],
)
def test_a_stream_that_makes_no_progress_times_out(agent, model, name, first, repeated):
    model.script(stall(first, repeated), "Fine.")
    events = list(agent(model=name, options={"idle_timeout": 0.5}).stream("go"))
    assert any(event.type == "notice" and "no output for 0.5 s" in event.text for event in events)
    assert events[-1].answer == "Fine." and "idle_timeout" not in model.last


def test_a_long_wait_for_the_reply_is_shown(agent, model, monkeypatch):
    monkeypatch.setattr(idle, "NOTICE_INTERVAL_SECONDS", 0.05)
    model.script(stall("", ": keep-alive\n\n"))
    notice = next(event for event in agent().stream("go") if event.type == "notice")
    assert notice.text.startswith("Waiting for 127.0.0.1") and "300 s" in notice.text


def test_a_slow_reply_that_makes_progress_does_not_time_out(agent, model, wire):
    model.script(FakeReply("x" * 60, chunk_size=1, pause=0.04))
    assert agent(options={"idle_timeout": 2}, retries=0)("go").answer == "x" * 60


@pytest.mark.parametrize("value", ["0", "soon", "true", "1e400"])
def test_a_bad_idle_timeout_is_refused(model, value):
    assert "idle_timeout" in run("ask", "-o", f"idle_timeout={value}", "Hi", code=2).stderr
