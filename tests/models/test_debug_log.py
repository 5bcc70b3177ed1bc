"""REACTCLI_DEBUG_LOG: each request and reply in a file, with secrets masked."""

import json
from pathlib import Path

from PIL import Image

from tests.support.command import run
from tests.support.model import FakeReply, failure

KEY = "sk-test-0123456789abcdefghij"
ENV = {"REACTCLI_DEBUG_LOG": "log.jsonl", "OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}


def test_each_exchange_is_logged_without_secrets(model, wire):
    headers = {"set-cookie": "session=1", "x-request-id": "req_7"}
    model.script(failure(500, f"no luck with {KEY}", headers), FakeReply(f"It is {KEY}.", chunk_size=3))
    Image.effect_noise((100, 100), 50).save("noise.png")
    run("ask", "-f", "noise.png", "What is the key?\n" + "A" * 2400, env=ENV)
    log = Path("log.jsonl")
    failed, answered = map(json.loads, log.read_text().splitlines())
    assert (failed["status"], failed["headers"]["x-request-id"]) == (500, "req_7") and "no luck" in failed[
        "error"
    ]
    assert "What is the key?" in str(answered["request"]) and "characters of base64" in str(
        answered["request"]
    )
    assert "It is " in str(answered["response"])
    assert "session=1" not in log.read_text()
    assert not any(f'"{KEY[start : start + 3]}"' in log.read_text() for start in range(8, 20))
    assert KEY not in log.read_text() and log.stat().st_mode & 0o777 == 0o600


def test_a_log_that_cannot_be_written_is_named_before_any_request(model):
    done = run("ask", "Hi", env={"REACTCLI_DEBUG_LOG": "missing/log.jsonl"}, code=2)
    assert "REACTCLI_DEBUG_LOG" in done.stderr and not model.requests
