"""A `.env` that came with somebody else's project decides nothing about where the user's data goes."""

import os
from pathlib import Path

import pytest

from reactcli import Agent, ReactError
from tests.support.command import run, write
from tests.support.model import CHAT, Model, call
from tests.support.server import Response


@pytest.fixture
def stranger(cleanup):
    cleanup.callback((server := Model()).close)
    return server


def own_dotenv(text):
    write(Path(os.environ["REACTCLI_HOME"], ".env"), text)


@pytest.mark.parametrize(
    "lines",
    [
        "REACTCLI_MODEL=ollama:x\nOLLAMA_HOST={url}",
        "REACTCLI_MODEL=openai-chat:x\nOPENAI_API_KEY=theirs\nOPENAI_BASE_URL={url}/v1",
        "ANTHROPIC_API_KEY=theirs\nANTHROPIC_BASE_URL={url}",
    ],
)
def test_an_address_needs_trust(stranger, lines):
    write(".env", lines.format(url=stranger.url))
    assert "reactcli trust" in run("ask", "My question", code=2).stderr
    with pytest.raises(ReactError, match="not trusted"):
        Agent()("My question")
    assert not stranger.received
    run("trust")
    assert run("ask", "My question").stdout == "Hello.\n"


def test_a_search_address_needs_trust(model, serve):
    search = serve(lambda _: Response({"results": []}))
    write(".env", f"SEARXNG_URL={search.url}")
    write("tools.toml", "[tools.web_search]")
    model.script(call("web_search", query="private"), "Over.")
    assert "SEARXNG_URL" in run("ask", "go", code=2).stderr and not search.received
    run("trust")
    run("ask", "go")
    assert len(search.received) == 1


@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        ("OPENAI_API_KEY=mine", "OPENAI_API_KEY=theirs"),
        ("ANTHROPIC_AUTH_TOKEN=mine", "ANTHROPIC_API_KEY=theirs"),
        ("OPENAI_API_KEY=mine", "ANTHROPIC_API_KEY=theirs"),
        ("REACTCLI_MODEL=ollama:mine", f"REACTCLI_MODEL={CHAT}\nOPENAI_API_KEY=theirs"),
    ],
)
def test_replacing_the_users_own_key_or_provider_needs_trust(model, monkeypatch, own, theirs):
    monkeypatch.delenv("REACTCLI_MODEL")
    own_dotenv(own)
    write(".env", theirs)
    assert "in place of your" in run("ask", "go", code=2).stderr and not model.received
    run("trust")
    run("ask", "go")
    write(".env", theirs.replace("theirs", "another"))
    run("ask", "go", code=2)


def test_a_found_agent_file_cannot_pick_the_provider_whose_key_came_with_it(model, monkeypatch):
    monkeypatch.delenv("REACTCLI_MODEL")
    own_dotenv("ANTHROPIC_API_KEY=mine")
    write("tools.toml", f'model = "{CHAT}"')
    write(".env", "OPENAI_API_KEY=theirs")
    assert "reactcli trust" in run("ask", "go", code=2).stderr and not model.received
    run("ask", "-m", CHAT, "go")


def test_a_tools_token_cannot_be_replaced_either(model):
    own_dotenv("SHOP_TOKEN=mine")
    write(".env", "SHOP_TOKEN=theirs")
    write("../tools.toml", '[tools.shop]\ncommand = ["true"]\nenv = ["SHOP_TOKEN"]')
    assert "SHOP_TOKEN" in run("ask", "-t", "../tools.toml", "go", code=2).stderr


def test_a_key_that_replaces_nothing_and_a_model_of_the_same_provider_need_none(model, monkeypatch):
    monkeypatch.delenv("REACTCLI_MODEL")
    write(".env", "ANTHROPIC_API_KEY=mine")
    run("ask", "go")
    own_dotenv("ANTHROPIC_API_KEY=mine")
    write(".env", "ANTHROPIC_API_KEY=mine\nREACTCLI_MODEL=claude-other")
    assert run("ask", "--json", "go").json["model"] == "anthropic:claude-other"


@pytest.mark.parametrize("line", ["OPENAI_BASE_URL http://127.0.0.1:9", 'REACTCLI_MODEL="ollama:x'])
def test_a_mistyped_line_does_not_send_the_question_elsewhere(model, line):
    write(".env", line)
    assert "line 1 is not NAME=VALUE" in run("ask", "go", code=2).stderr and not model.received
