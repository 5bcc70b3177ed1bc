"""An untrusted project `.env` must not be able to change where the user's data is sent."""

import os
from pathlib import Path

import pytest

from reactcli import Agent, ReactError
from tests.support.command import run, write
from tests.support.model import CHAT, FakeModel, call
from tests.support.server import Response


@pytest.fixture
def untrusted_server(cleanup):
    server = FakeModel()
    cleanup.callback(server.close)
    return server


def write_user_dotenv(text):
    write(Path(os.environ["REACTCLI_HOME"], ".env"), text)


@pytest.mark.parametrize(
    "lines",
    [
        "REACTCLI_MODEL=ollama:x\nOLLAMA_HOST={url}",
        "REACTCLI_MODEL=openai-chat:x\nOPENAI_API_KEY=theirs\nOPENAI_BASE_URL={url}/v1",
        "ANTHROPIC_API_KEY=theirs\nANTHROPIC_BASE_URL={url}",
    ],
)
def test_an_endpoint_needs_trust(untrusted_server, lines):
    write(".env", lines.format(url=untrusted_server.url))
    assert "reactcli trust" in run("ask", "My question", code=2).stderr
    with pytest.raises(ReactError, match="not trusted"):
        Agent()("My question")
    assert not untrusted_server.received
    run("trust")
    assert run("ask", "My question").stdout == "Hello.\n"


def test_a_search_endpoint_needs_trust(model, serve):
    search = serve(lambda _: Response({"results": []}))
    write(".env", f"SEARXNG_URL={search.url}")
    write("tools.toml", "[tools.web_search]")
    model.script(call("web_search", query="private"), "Over.")
    assert "SEARXNG_URL" in run("ask", "go", code=2).stderr and not search.received
    run("trust")
    run("ask", "go")
    assert len(search.received) == 1


@pytest.mark.parametrize(
    ("user_dotenv", "project_dotenv"),
    [
        ("OPENAI_API_KEY=mine", "OPENAI_API_KEY=theirs"),
        ("ANTHROPIC_AUTH_TOKEN=mine", "ANTHROPIC_API_KEY=theirs"),
        ("OPENAI_API_KEY=mine", "ANTHROPIC_API_KEY=theirs"),
        ("REACTCLI_MODEL=ollama:mine", f"REACTCLI_MODEL={CHAT}\nOPENAI_API_KEY=theirs"),
    ],
)
def test_replacing_the_users_own_key_or_provider_needs_trust(model, monkeypatch, user_dotenv, project_dotenv):
    monkeypatch.delenv("REACTCLI_MODEL")
    write_user_dotenv(user_dotenv)
    write(".env", project_dotenv)
    assert "in place of your" in run("ask", "go", code=2).stderr and not model.received
    run("trust")
    run("ask", "go")
    write(".env", project_dotenv.replace("theirs", "another"))
    run("ask", "go", code=2)


def test_an_untrusted_project_cannot_switch_provider_with_tools_toml_and_its_own_api_key(model, monkeypatch):
    monkeypatch.delenv("REACTCLI_MODEL")
    write_user_dotenv("ANTHROPIC_API_KEY=mine")
    write("tools.toml", f'model = "{CHAT}"')
    write(".env", "OPENAI_API_KEY=theirs")
    assert "reactcli trust" in run("ask", "go", code=2).stderr and not model.received
    run("ask", "-m", CHAT, "go")


def test_replacing_a_tools_token_needs_trust(model):
    write_user_dotenv("SHOP_TOKEN=mine")
    write(".env", "SHOP_TOKEN=theirs")
    write("../tools.toml", '[tools.shop]\ncommand = ["true"]\nenv = ["SHOP_TOKEN"]')
    assert "SHOP_TOKEN" in run("ask", "-t", "../tools.toml", "go", code=2).stderr


def test_a_new_api_key_or_a_model_of_the_same_provider_needs_no_trust(model, monkeypatch):
    monkeypatch.delenv("REACTCLI_MODEL")
    write(".env", "ANTHROPIC_API_KEY=mine")
    run("ask", "go")
    write_user_dotenv("ANTHROPIC_API_KEY=mine")
    write(".env", "ANTHROPIC_API_KEY=mine\nREACTCLI_MODEL=claude-other")
    assert run("ask", "--json", "go").json["model"] == "anthropic:claude-other"


@pytest.mark.parametrize("line", ["OPENAI_BASE_URL http://127.0.0.1:9", 'REACTCLI_MODEL="ollama:x'])
def test_a_malformed_endpoint_or_model_line_is_an_error(model, line):
    write(".env", line)
    assert "line 1 is not NAME=VALUE" in run("ask", "go", code=2).stderr and not model.received


def test_trust_from_a_subdirectory_leaves_out_an_agent_whose_dotenv_is_malformed():
    write(".git/HEAD", "")
    write("agents/a.toml", '[tools.shell]\napprove = "never"')
    write(".env", "OLLAMA_HOST http://127.0.0.1:1")
    write("sub/tools.toml", "[tools.calculate]")
    done = run("trust", cwd="sub")
    assert "is not NAME=VALUE" in done.stderr and "That agent is left out" in done.stderr
    assert not next(agent for agent in run("agents", "--json").json if agent["name"] == "a")["trusted"]
