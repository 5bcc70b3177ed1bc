"""Features that the Python API shares with the commands: API keys, history, files and schemas."""

import io
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from pydantic import BaseModel, field_validator

from reactcli import Agent, ReactError
from reactcli.testing import ScriptedModel
from tests.support.command import run, saved_files, write
from tests.support.documents import make_image
from tests.support.model import CHAT, call, failure

KEY = "sk-given-0123456789"


def test_api_key_is_sent_and_never_shown_or_saved(agent, model, wire, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "sk-exported-0123456789")
    model.script(failure(401, f"{KEY} is wrong"))
    result = agent(api_key=KEY, save=True)("hi")
    headers = str(model.received[0].headers)
    assert KEY in headers and "exported" not in headers
    assert "is wrong" in result.error and KEY not in result.error + saved_files()[0].read_text()


def test_api_key_is_not_sent_to_a_model_that_was_only_guessed(agent, model, monkeypatch):
    monkeypatch.delenv("REACTCLI_MODEL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "x")
    with pytest.raises(ReactError, match="Name the model"):
        agent(api_key=KEY)("hi")
    assert not model.received


def test_a_saved_conversation_passes_between_python_and_the_command(model):
    with Agent(CHAT, system="Be brief.", save=True) as agent:
        name = agent("first").conversation
        with pytest.raises(ReactError, match="in use"):
            Agent(resume=name)
    assert run("ask", "--json", "-c", "second").json["conversation"] == name
    with Agent(resume=name) as agent:
        assert agent("third").conversation == name
    assert all(text in model.last for text in ("Be brief.", "first", "second", "third"))
    before = saved_files()[0].read_bytes()
    Agent(resume=name, save=False)("aside")
    assert "third" in model.last and [path.read_bytes() for path in saved_files()] == [before]


def test_a_recording_from_python_replays(agent, model):
    model.script(call("calculate", expression="1 + 1"), "2")
    with agent("calculate", record="run.jsonl") as recording:
        recording("hi")
    assert run("replay", "-t", write("tools.toml", "[tools.calculate]"), "run.jsonl").stdout.startswith("ok")


def test_files_are_attached_as_the_command_attaches_them(agent, model):
    write("a.txt", "alpha")
    write("docs/b.md", "beta")
    agent()("Read", files=[Path("a.txt"), "docs/*.md"])
    run("ask", "-f", "a.txt", "-f", "docs/*.md", "Read")
    from_python, from_command = (sent["messages"][-1] for sent in model.requests)
    assert (
        from_python == from_command and "alpha" in from_python["content"] and "beta" in from_python["content"]
    )
    with pytest.raises(ReactError, match=r"gone\.txt"):
        agent()("Read", files="gone.txt")


class Invoice(BaseModel):
    total: int

    @field_validator("total")
    @classmethod
    def is_even(cls, total):
        assert total % 2 == 0, "the total is odd"
        return total


@dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("schema", "answer", "value"),
    [
        (Invoice, '```json\n{"total": 2}\n```', Invoice(total=2)),
        (Point, '{"x": 1}', Point(1)),
        (list[int], "[1, 2]", [1, 2]),
        ({"type": "object", "required": ["a"]}, '{"a": 1}', {"a": 1}),
    ],
)
def test_a_schema_produces_a_parsed_value(agent, model, wire, schema, answer, value):
    model.script("not JSON", answer)
    assert agent()("hi", schema=schema).value == value


def test_a_pydantic_validator_makes_the_model_correct_its_answer(agent, model):
    model.script('{"total": 1}', '{"total": 2}', "plain")
    assistant = agent()
    assert assistant("hi", schema=Invoice).value.total == 2 and "the total is odd" in model.last
    assert assistant("again").value is None


@pytest.mark.parametrize("exported", [None, "mine"])
def test_a_tools_variable_lasts_as_long_as_an_agent_that_has_it(model, monkeypatch, exported):
    if exported:
        monkeypatch.setenv("SHOP_TOKEN", exported)
    write(".env", "SHOP_TOKEN=filed")
    path = write("tools.toml", '[tools.x]\npython = "os:getcwd"\nenv = ["SHOP_TOKEN"]')
    first, second = Agent.load(path), Agent.load(path)
    first.close()
    assert os.environ["SHOP_TOKEN"] == (exported or "filed")
    second.close()
    assert os.environ.get("SHOP_TOKEN") == exported


def test_a_cleared_conversation_does_not_come_back(model):
    with Agent(save=True) as agent:
        first = agent("a secret").conversation
        agent.messages.clear()
        second = agent("another").conversation
        agent.messages.pop()
        with pytest.raises(ReactError, match="not edited"):
            agent("more")
    Agent(resume=second)("third")
    assert first != second and "another" in model.last and "a secret" not in model.last


def test_an_abandoned_stream_is_closed_by_the_next_question(agent, model):
    model.script(call("calculate", expression="1"), "Hello.")
    assistant = agent("calculate")
    abandoned = assistant.stream("first")
    next(event for event in abandoned if event.type == "call")
    assert assistant("second").answer == "Hello."
    with pytest.raises(ReactError, match="another question"):
        next(abandoned)
    assert assistant("third").answer == "Hello."


def test_a_blank_api_key_and_a_dict_of_types_are_rejected(agent, model):
    with pytest.raises(ReactError, match="api_key must be a key"):
        agent(api_key=" ")
    with pytest.raises(ReactError, match="JSON Schema"):
        agent()("hi", schema={"name": str})


@pytest.mark.parametrize(
    "wrap", [lambda data: [data], bytearray, io.BytesIO, lambda data: (memoryview(data),)]
)
def test_files_takes_a_files_content(wrap):
    model = ScriptedModel(lambda messages: "Seen.")
    make_image("a.png")
    for data in ("Café 7".encode("utf-16"), Path("a.png").read_bytes()):
        Agent(model)("What is this?", files=wrap(data))
    text, image = (request.messages[0] for request in model.requests)
    assert "Café 7" in text.text and image.attachments[0].media_type == "image/png"


def test_files_takes_an_open_file_and_names_anything_else():
    model = ScriptedModel(["Seen."])
    with write("notes.txt", "oats").open() as file:
        Agent(model)("What is this?", files=file)
    assert '<file name="notes.txt">\noats' in model.requests[0].messages[0].text
    with pytest.raises(ReactError, match="takes paths, bytes and open files, not int"):
        Agent(model)("What is this?", files=[7])
