"""/model, /effort and the context meter."""

import pytest

from tests.support.command import run
from tests.support.model import FakeReply


@pytest.mark.parametrize(
    ("keys", "chosen"), [("big\r", "anthropic:claude-big"), ("\x1b[B\r", "openai:small")]
)
def test_the_picker_offers_the_models_that_the_keys_reach(model, chat, keys, chosen):
    def list_models(request):
        is_claude = "anthropic-version" in request.headers
        return {
            "data": [{"id": name} for name in (["claude-big"] if is_claude else ["small", "text-embedding"])]
        }

    model.pages = {"/v1/models": list_models}
    session = chat()
    session.at_prompt()
    session.send("/model\r")
    session.expect("anthropic:claude-big")
    assert "openai:small" in session.text and "embedding" not in session.text
    session.send(keys)
    session.expect(f"Model: {chosen}")
    session.enter("Hi", until="Hello.")
    assert model.requests[-1]["model"] == chosen.partition(":")[2]


def test_a_provider_that_lists_no_models_is_named_and_the_model_stays(model, chat):
    session = chat()
    session.enter("/model", until="openai did not list its models")
    session.enter("Hi", until="Hello.")
    assert model.requests[-1]["model"] == "test"


def test_effort_applies_to_later_questions_and_is_saved(model, wire):
    run("chat", stdin="one\n/effort High\ntwo\n")
    run("chat", "-c", stdin="three\n/effort default\nfour\n")
    assert ["effort': 'high'" in str(body) for body in model.requests] == [False, True, True, False]


def test_an_unknown_effort_is_refused(model):
    assert "Did you mean 'high'?" in run("chat", stdin="/effort hihg\n", code=2).stderr


def test_the_status_bar_shows_how_full_the_context_is(model, chat):
    model.script(FakeReply("Fine.", tokens=49_990))
    session = chat("-m claude-haiku-4-5")
    session.enter("Hi", until="Fine.")
    session.expect("context 25% of 200k")
