"""The embedded model itself. Run with `pytest -m model`; the first run downloads 3.4 GB."""

import json
import os

import psutil
import pytest

from reactcli import Agent
from reactcli.providers import local
from tests.support.command import ROOT, run, write

pytestmark = pytest.mark.model
HUB = {"HF_HOME": os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))}
PATIENCE = 1800


@pytest.fixture(autouse=True)
def one_download_and_one_cache(folder, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HF_HOME", HUB["HF_HOME"])
    monkeypatch.setenv("REACTCLI_HOME", str(tmp_path_factory.getbasetemp() / "home"))


def test_the_readmes_question():
    result = run("ask", "-m", "local", "--json", "What is 8317 * 294?", patience=PATIENCE).json
    assert [(call["tool"], call["observation"]) for call in result["steps"][0]["calls"]] == [
        ("calculate", "2445198")
    ]
    assert "2445198" in result["answer"].replace(",", "")


def test_dogs_then_plain_chat_offline_in_bounded_memory(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(local, "CACHE_BYTES", 0)
    agent = Agent("local", [ROOT / "examples/dogs/tools.toml"])
    assert len(agent("hello").steps) == 1
    agent.messages.clear()
    before = psutil.Process().memory_info().rss
    result = agent("I have 2 dogs, a border collie and a scottish terrier. What is their combined weight?")
    assert "57" in result.answer and not result.ungrounded
    assert psutil.Process().memory_info().rss - before < 1e9


def test_a_schema_is_enforced_by_the_grammar():
    schema = {
        "type": "object",
        "properties": {"city": {"type": "string", "maxLength": 20}},
        "required": ["city"],
    }
    write("schema.json", json.dumps(schema | {"additionalProperties": False}))
    done = run(
        "ask",
        "-m",
        "local",
        "--no-tools",
        "--schema",
        "schema.json",
        "What is the capital of France?",
        patience=PATIENCE,
    )
    assert done.json == {"city": "Paris"}
