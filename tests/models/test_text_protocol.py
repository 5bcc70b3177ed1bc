"""The text protocol: tool calling in plain text."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reactcli.core.messages import Call, ToolSpec
from reactcli.models.text.actions import format_action
from reactcli.models.text.parser import parse_reply
from reactcli.models.text.stream import StreamParser
from tests.support.command import public_data, run, saved_files
from tests.support.model import FakeReply


def spec(name, **parameters):
    properties = {key: {"type": kind} for key, kind in parameters.items()}
    return ToolSpec(name, "", {"type": "object", "properties": properties, "required": list(parameters)})


TOOLS = [
    *(spec(name, text="string") for name in ("calculate", "read_file", "shell", "Search", "Lookup")),
    spec("save_note", title="string", meta="object"),
    spec("now"),
]
ACTIONS = [
    (
        "Thought: x\nAction: calculate: 37 * 41\nPAUSE\nObservation: 1499\nAnswer: 1499",
        "calculate",
        "37 * 41",
    ),
    ("Thought: Better check.\nAction: read_file: a.txt\nAnswer: A shopping list.", "read_file", "a.txt"),
    ("**Thought:** I should look.\n**Action:** **read_file**: a.txt\n**PAUSE**", "read_file", "a.txt"),
    ("**Action:** `calculate`: 2 ** 8", "calculate", "2 ** 8"),
    ("Action: shell: ls *.py *", "shell", "ls *.py *"),
    ('Action: shell: grep -c todo "my notes.txt"\nPAUSE', "shell", 'grep -c todo "my notes.txt"'),
    ('Action: shell: "a" && "b"', "shell", '"a" && "b"'),
    ('Action: read_file: "my notes.txt"', "read_file", "my notes.txt"),
    ("<think>\nAction: shell: rm a\nNo.\n</think>\nAction: read_file: a\nPAUSE", "read_file", "a"),
    ("Action: shell: rm a\nNo, look first.\n</think>\nAction: read_file: a\nPAUSE", "read_file", "a"),
    ("Thought 2: x\nAction 2: Search[Paramore (band)]", "Search", "Paramore (band)"),
    ("Action: calculate\nAction Input: 1 + 1\nObserv", "calculate", "1 + 1"),
    ("思考：算一下\n行动：calculate：1+1", "calculate", "1+1"),
    ("Thought: x\r\nAction: calculate: 1 + 1\r\nPAUSE\r\n", "calculate", "1 + 1"),
    ("Thought: I will add. Action: calculate: 1 + 1 PAUSE", "calculate", "1 + 1"),
    ("```\nAction: calculate: 1 + 1\n```", "calculate", "1 + 1"),
    (
        "Action: shell: ```sh\nfor f in *; do\n  wc $f\ndone\n```\nPAUSE",
        "shell",
        "for f in *; do\n  wc $f\ndone",
    ),
    ('Action: read_file(text="a.txt")', "read_file", "a.txt"),
    ('Action: calculate(text: "8317 * 294")', "calculate", "8317 * 294"),
    ("Action: calculate(text: 8317 * 294)", "calculate", "8317 * 294"),
    ('Action: read_file: text: "a, text: b"', "read_file", "a, text: b"),
    ('Action: read_file: text="a.txt"', "read_file", "a.txt"),
    ("Action: shell: text=a; echo $text", "shell", "text=a; echo $text"),
    ("Action: Search: note: milk", "Search", "note: milk"),
    ('calculate("(8317 * 294)")', "calculate", "(8317 * 294)"),
    ('Action 1: Search["Exact Title"]', "Search", '"Exact Title"'),
    ("Action: shell: echo ```\nPAUSE", "shell", "echo ```"),
    ("Thought: x\n```\nAction: shell: ls\n```", "shell", "ls"),
    ("Action: Search: a\n</think>\nb\nPAUSE", "Search", "a\n</think>\nb"),
    ("Action: Read File: a.txt\nPAU", "read_file", "a.txt"),
]
ANSWERS = [
    ("Answer: Lisbon", "Lisbon"),
    ("Lisbon", "Lisbon"),
    ("Thought: No tool helps.\nAction: None\nAnswer: Six.", "Six."),
    ("Action: N/A\n**Final Answer:** Six.", "Six."),
    ("Thought: x\nAnswer: End with\n</think>\nand go on.", "End with\n</think>\nand go on."),
    ("Write:\n```\n</think>\n```", "Write:\n```\n</think>\n```"),
    ("Answer: A fence opens with ```", "A fence opens with ```"),
    ("```\nThought: x\nAnswer: Six.\n```", "Six."),
    ("Action 3: Finish[yes]", "yes"),
    ("Answer: Write\nAction: calculate: 1\nObservation: 1", "Write\nAction: calculate: 1\nObservation: 1"),
    ("Thought: Secret musing.\nAction: None", ""),
    ("<think>never closed\nAction: shell: rm a", ""),
]


@pytest.mark.parametrize(("text", "tool", "tool_input"), ACTIONS)
def test_actions(text, tool, tool_input):
    reply = parse_reply(text, TOOLS)
    assert [(call.tool, call.arguments) for call in reply.calls] == [(tool, {"text": tool_input})]
    assert reply.text == ""


@pytest.mark.parametrize(("text", "answer"), ANSWERS)
def test_answers(text, answer):
    reply = parse_reply(text, TOOLS)
    assert (reply.text, reply.calls) == (answer, ())


def test_json_input_over_several_lines():
    text = 'Action: save_note: {\n  "title": "braces }",\n  "meta": {"tags": ["x"]}\n}\nPAUSE\nI will wait.'
    assert parse_reply(text, TOOLS).calls[0].arguments == {"title": "braces }", "meta": {"tags": ["x"]}}


def test_arguments_may_use_the_syntax_of_the_tool_list():
    (call,) = parse_reply('Action: save_note(title: "a", meta: {"title": 1})', TOOLS).calls
    assert call.arguments == {"title": "a", "meta": {"title": 1}}


def test_a_truncated_action_has_a_problem():
    reply = parse_reply("Action: shell: rm -r build/te", TOOLS, is_truncated=True)
    assert "token limit" in reply.calls[0].problem


def parse_streamed(chunks):
    parser = StreamParser()
    shown = [delta for chunk in chunks for delta in parser.feed(chunk)]
    reply = parse_reply(parser.text, TOOLS)
    return reply.text, reply.thought, [(call.tool, call.arguments) for call in reply.calls], shown


LINES = sorted({line for text, *_ in ACTIONS + ANSWERS for line in text.split("\n")})


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=12), max_size=8).map("\n".join), st.data())
def test_any_chunking_gives_the_same_reply(text, data):
    offsets = [0, *sorted(data.draw(st.lists(st.integers(0, len(text))))), len(text)]
    chunks = [text[start:end] for start, end in pairwise(offsets)]
    assert parse_streamed(chunks)[:3] == parse_streamed([text])[:3] == parse_streamed(text)[:3]


@pytest.mark.parametrize("text", [text for text, *_ in ACTIONS])
def test_streaming_finds_the_same_action(text):
    (call,) = parse_reply(text, TOOLS).calls
    assert parse_streamed(text)[2] == [(call.tool, call.arguments)]


def test_an_invented_observation_is_never_previewed():
    assert "1499" not in "".join(delta.text for delta in parse_streamed(ACTIONS[0][0])[3])


@given(st.text(min_size=1))
def test_a_formatted_action_parses_back_to_the_same_call(value):
    (call,) = parse_reply(format_action(Call("shell", {"text": value}), TOOLS) + "\nPAUSE", TOOLS).calls
    assert call.arguments == {"text": value}


def test_the_steps_from_the_react_paper_parse_to_their_actions():
    episodes = map(json.loads, public_data("react_fever.jsonl").read_text().rstrip().split("\n"))
    steps = [step for episode in episodes for step in episode["steps"] if step["action_name"]]
    assert len(steps) > 1000
    for step in steps:
        reply = parse_reply(f"Thought 1: {step['thought']}\nAction 1: {step['action_raw']}", TOOLS)
        actions = [(call.tool, call.arguments.get("text", "")) for call in reply.calls]
        if not actions:
            actions = [("Finish", reply.text)]
        assert actions == [(step["action_name"], step["action_input"].strip())]


def test_an_invented_observation_is_neither_shown_nor_kept(model, wire):
    # A word, since a number could also turn up in the saved port, ids or times.
    invented = ACTIONS[0][0].replace("1499", "kestrel")
    model.script(FakeReply(invented, chunk_size=3), "Answer: 1517")
    done = run("ask", "-v", "--protocol", "text", "37 * 41?")
    assert done.stdout == "1517\n" and "Observation: 1517" in model.last
    assert "kestrel" not in done.stderr + model.last + saved_files()[0].read_text()


@pytest.mark.parametrize("reply", ["Answer: Lisbon", "Lisbon"])
def test_an_answer_needs_no_thought(agent, model, reply):
    model.script(reply)
    assert (agent("calculate", protocol="text")("capital?").answer, len(model.requests)) == ("Lisbon", 1)


def test_a_reply_with_no_action_and_no_answer_is_retried_once(agent, model):
    model.script("Thought: Musing.\nAction: None", "Answer: Six.")
    assert agent("calculate", protocol="text", system="Be a pirate.")("sides?").answer == "Six."
    system = model.requests[0]["messages"][0]["content"]
    assert system.startswith("Be a pirate.") and "calculate(expression: string)" in system


def test_blank_lines_do_not_make_the_stream_parser_rescan_the_reply(monkeypatch):
    monkeypatch.setattr(StreamParser, "text", property(lambda _: pytest.fail("joined at each line")))
    shown = list(StreamParser().feed("\n" * 50_000 + "<think>\nHm.\n"))
    assert (shown[-1].text, shown[-1].kind) == ("Hm.\n", "thought")
