"""The embedded model itself. Run with `pytest -m model`; the first run downloads 3.4 GB."""

import json
import os
import re

import psutil
import pytest

from reactcli import Agent
from reactcli.core.messages import Call, Observation, Reply, ToolSpec, User
from reactcli.models.base import Request
from reactcli.models.catalog import DEFAULT_LOCAL
from reactcli.models.embedded import engine as embedded
from reactcli.models.text.ledger import Ledger
from reactcli.models.text.rework import rework
from reactcli.models.text.roles import Roles
from reactcli.models.text.working import Working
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
    monkeypatch.setattr(embedded, "CACHE_BYTES", 0)
    agent = Agent("local", [ROOT / "examples/dogs/tools.toml"])
    assert len(agent("hello").steps) == 1
    agent.messages.clear()
    before = psutil.Process().memory_info().rss
    result = agent("I have 2 dogs, a border collie and a scottish terrier. What is their combined weight?")
    assert "57" in result.answer and not result.ungrounded
    assert psutil.Process().memory_info().rss - before < 1e9


def test_a_word_problem_goes_on_from_a_corrected_sum():
    call = Call("calculate", {"expression": "17 * 23"})
    wrong = Reply(thought="The boxes hold 17 * 23 = 381 eggs.", calls=(call,))
    problem = User("Ana has 17 boxes of 23 eggs. She drops 6 eggs. How many eggs are left?")
    messages = [problem, wrong, Observation(call.id, "calculate", "391")]
    calculator = ToolSpec("calculate", "Work out arithmetic.", {"required": ["expression"]})
    engine = embedded.Engine(DEFAULT_LOCAL, {}, print)
    request, roles = Request("", messages, [calculator]), Roles([calculator], problem.text)
    previews = Working(engine, request, Ledger(messages), roles).go_on()
    working = "".join(delta.text for delta in previews)
    assert working.startswith("The boxes hold 17 * 23 = 391") and "385" in working


def test_a_sum_is_written_afresh_from_the_facts():
    call = Call("seed_price", {"plant": "poppy"})
    question = User("I have 50 euros and buy 6 packs of poppy seed. What is left?")
    messages = [question, Reply(calls=(call,)), Observation(call.id, call.tool, "4.5")]
    calculator = ToolSpec("calculate", "Work out arithmetic.", {"required": ["expression"]})
    engine = embedded.Engine(DEFAULT_LOCAL, {}, print)
    previews = rework(engine, Request("", messages, [calculator]), Ledger(messages), calculator)
    assert re.sub("[()]", "", "".join(delta.text for delta in previews)) == "Sum: 50 - 6 * 4.5"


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
