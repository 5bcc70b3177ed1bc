"""The context window that Ollama or llama.cpp really runs a model with."""

import pytest

from tests.support.claude_cache import count_tokens
from tests.support.command import run, write
from tests.support.model import call, delta, results_in, sse
from tests.support.server import Response

TEXT = "".join(f"line {number} of the notes\n" for number in range(900))  # 19,690 characters
CUT = "only the start and the end"


@pytest.fixture
def ollama(model, monkeypatch):
    """Return a function that sets the window with which the server loads a model, when it is asked to."""
    monkeypatch.setenv("OLLAMA_HOST", model.url)
    monkeypatch.setenv("REACTCLI_MODEL", "ollama:qwen3")

    def serve(window):
        loaded = [{"name": "other:latest", "context_length": 999}]

        def load(request):
            assert "prompt" not in request.body
            loaded.append({"name": "qwen3:latest", "context_length": window})
            return {"done": True}

        model.pages = {"/api/ps": {"models": loaded}, "/api/generate": load}

    return serve


def test_ollamas_larger_window_is_used(model, ollama):
    ollama(32_768)
    write("AGENTS.md", TEXT.replace("notes", "rules"))
    run("ask", "-f", write("notes.txt", TEXT), "Read it.")
    assert "line 450 of the notes" in model.last and "line 899 of the rules" in model.last


def test_the_users_setting_cannot_exceed_ollamas_window(model, ollama):
    ollama(4096)
    write("tools.toml", '[models."ollama:qwen3"]\ncontext = 32768\n')
    done = run("ask", "-t", "tools.toml", "-f", write("notes.txt", TEXT), "Read it.")
    assert CUT in model.last and count_tokens(model.requests[-1]) < 4096
    assert "4,096" in done.stderr and "32,768" in done.stderr


def test_the_users_smaller_setting_wins(model, ollama):
    ollama(32_768)
    write("tools.toml", '[models."ollama:qwen3"]\ncontext = 4000\n')
    run("ask", "-t", "tools.toml", "-f", write("notes.txt", TEXT), "Read it.")
    assert CUT in model.last


@pytest.mark.parametrize("page", [None, {"models": None}, {"models": [{"name": "qwen3"}]}, {"models": 3}])
def test_ollamas_default_is_assumed_if_the_server_does_not_say(model, ollama, page):
    model.pages = {"/api/ps": page}
    run("ask", "-f", write("notes.txt", TEXT), "Read it.")
    assert CUT in model.last


def test_ollama_is_not_sent_what_it_would_cut_in_silence(model, ollama):
    ollama(4096)
    done = run("ask", "-s", write("prompt.md", TEXT), "Hi", code=4)
    assert "context of 4,096 tokens" in done.stderr and not model.requests


def test_llama_cpps_window_is_read_before_a_long_request(model):
    model.pages = {"/props": {"default_generation_settings": {"n_ctx": 8192}}}
    model.window = 8192
    run("ask", "-f", write("notes.txt", TEXT * 2), "Read it.")
    assert CUT in model.last and len(model.requests) == 1


def test_llama_cpp_is_recognised_by_its_first_reply_and_the_recording_replays(model):
    model.pages = {"/props": {"default_generation_settings": {"n_ctx": 4096}}}
    function = {"name": "read_file", "arguments": '{"path": "notes.txt"}'}
    events = sse(delta("tool_calls", tool_calls=[{"id": "a", "function": function}]), "[DONE]")
    model.script(
        Response(events.body, content_type=events.content_type, headers={"server": "llama.cpp"}), "ok"
    )
    write("notes.txt", TEXT)
    run("ask", "--record", "run.jsonl", "Read it.")
    assert len(results_in(model.requests[-1])[0]) < 2500
    run("replay", "run.jsonl")


def test_a_short_run_sends_another_server_nothing_else(model):
    model.script(call("calculate", expression="1"), "1")
    run("ask", "Hi")
    assert {request.path for request in model.received} == {"/v1/chat/completions"}
