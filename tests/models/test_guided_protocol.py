"""The guided text protocol for small models, with scripted replies in place of the embedded model."""

import json
from typing import Literal

import pytest
from jsonschema import Draft202012Validator

from reactcli import Agent
from reactcli.core.errors import RejectedError
from reactcli.core.events import Delta
from reactcli.core.messages import Reply, ToolSpec, Usage
from reactcli.models.base import Request
from reactcli.models.embedded.provider import EmbeddedProvider
from reactcli.models.text.grammar import build_reply_grammar
from reactcli.models.text.protocol import describe_tools
from tests.support.tools import observations

HEIGHTS = {"oak": 30, "elm": 21}
OAK = 'Action: tree_height: {"tree": "oak"}'
ELM = 'Action: tree_height: {"tree": "elm"}'


def tree_height(tree: str) -> str:
    """Give the height of a tree."""
    return f"{HEIGHTS[tree]} m" if tree in HEIGHTS else f"Unknown tree: {tree}"


def trees_in(woods: list[str], order: Literal["name", "height"] = "name") -> list[str]:
    """List the trees of some woods."""
    return list(HEIGHTS)


@pytest.fixture
def requests():
    return []


@pytest.fixture
def ask(monkeypatch, requests):
    """Return a function that asks a question while the model writes the given drafts after a Thought."""

    def ask(question, *drafts, agent=None, **options):
        remaining = list(drafts)

        def reply(_, request):
            requests.append(request)
            draft = remaining.pop(0)
            if isinstance(draft, Exception):
                raise draft
            if isinstance(draft, str):
                draft = Reply(f"Thought: So.\n{draft}", usage=Usage(10, 1))
            return draft
            yield  # unreachable; it makes this function a generator that streams nothing

        monkeypatch.setattr(EmbeddedProvider, "reply", reply)
        result = (agent or Agent("local", [tree_height, trees_in, "calculate"], **options))(question)
        assert not remaining
        return result

    return ask


def test_the_prompt_is_append_only_and_repeats_calls_as_the_model_wrote_them(ask, requests):
    ask("How tall are they?", f"{OAK}\n{ELM}", "Answer: 30 m and 21 m")
    first, second = requests
    assert first.system == second.system and second.messages[:-2] == first.messages
    assert [turn.text for turn in second.messages[-2:]] == [
        f"Thought: So.\n{OAK}\n{ELM}",
        "Observation: 30 m\n\nObservation: 21 m\n\n(The question was: How tall are they?)",
    ]


def test_the_prompts_of_two_agents_differ_only_after_the_examples(ask, requests):
    ask("Hello", "Answer: Hi", system="Be a pirate.")
    ask("Hello", "Answer: Hi", system="Be a poet.")
    pirate, poet = requests
    assert (pirate.system, pirate.messages[:-1]) == (poet.system, poet.messages[:-1])
    assert pirate.messages[-1].text == "".join(pirate.preambles) + "Question: Hello"
    (agent_prompt,) = pirate.preambles
    assert agent_prompt.startswith("Be a pirate.")
    assert '- trees_in(woods: string[], order?: "name" | "height")' in agent_prompt


def test_the_date_and_directory_are_cached_apart_from_the_agents_prompt(ask, requests):
    ask("Hello", "Answer: Hi", agent=Agent("local", ["read_file"]))
    agent_prompt, environment_prompt = requests[0].preambles
    assert environment_prompt.startswith("Today is") and "Today is" not in agent_prompt


def test_the_grammar_follows_the_flow(ask, requests):
    ask("Oak?", OAK, "Answer: 30 m", start="tree_height", flow={"tree_height": None})
    first, second = (request.grammar for request in requests)
    assert "tree_height" in first and "trees_in" not in first and "Answer" not in first
    assert "Answer" in second and "Action" not in second


def test_a_truncated_call_is_not_run(ask):
    truncated = Reply(f'Thought: So.\n{OAK}\nAction: tree_height: {{"tree": "el', stop="length")
    first, second = ask("Oak and elm?", truncated, "Answer: 30 m", "Answer: 30 m").steps[0].calls
    assert first.ok and not second.ok


def test_an_answer_with_an_ungrounded_number_is_rewritten(ask, requests):
    result = ask("Wie hoch ist die Eiche?", "Answer: 25 m", OAK, "Answer: 30 m")
    assert (result.answer, result.usage) == ("30 m", Usage(20, 3))
    assert requests[1].messages == requests[0].messages and "No tool has given 25" in requests[1].grammar
    assert not any("25 m" in turn.text for turn in requests[2].messages)


def test_the_second_draft_is_accepted_and_its_ungrounded_number_is_reported(ask, requests):
    result = ask("When did the war end?", "Answer: 1945", "Answer: In 1945")
    assert (result.answer, result.ungrounded, observations(result)) == ("In 1945", ["1945"], [])
    assert "Answer" in requests[1].grammar


def test_rewriting_an_answer_never_repeats_a_call(ask):
    result = ask("Oak, in feet?", OAK, "Answer: 98 ft", OAK)
    assert (result.answer, result.ungrounded, observations(result)) == ("98 ft", ["98"], ["30 m"])


@pytest.mark.parametrize("answer", ["2 trees", "Room 14", "About 7.3"])
def test_numbers_are_grounded_by_a_list_length_the_system_prompt_or_the_question(ask, answer):
    call = 'Action: trees_in: {"woods": ["north"]}'
    assert ask("Over 7.25?", call, f"Answer: {answer}", system="You are in room 14.").answer == answer


def test_a_draft_that_repeats_a_call_is_rewritten(ask):
    assert observations(ask("Oak and elm?", OAK, OAK, ELM, "Answer: Both.")) == ["30 m", "21 m"]


def test_a_reply_ends_at_its_first_duplicate_call(ask):
    assert observations(ask("Both?", f"{OAK}\n{ELM}\n{OAK}\n{ELM}", "Answer: Tall.")) == ["30 m", "21 m"]


def test_the_engine_is_stopped_when_it_repeats_a_line(monkeypatch):
    written = []

    def reply(_, request):
        if "Observation" in request.messages[-1].text:
            return Reply("Thought: So.\nAnswer: Tall.")
        for line in ["Thought: So.", *[OAK] * 8]:
            written.append(line)
            yield Delta(f"{line}\n")

    monkeypatch.setattr(EmbeddedProvider, "reply", reply)
    assert observations(Agent("local", [tree_height])("Oak?")) == ["30 m"]
    assert len(written) == 3


def test_a_call_that_failed_can_be_tried_once_more(ask, requests):
    bad = 'Action: calculate: {"expression": "oak * 2"}'
    result = ask("Twice the oak?", bad, bad, bad, bad, OAK, "Answer: Tall.")
    assert [step.calls[0].ok for step in result.steps[:3]] == [False, False, True]
    assert ["calculate" in request.grammar for request in requests] == [True] * 4 + [False, True]


def test_a_forced_tool_is_never_blocked():
    forced = Request("", [], [ToolSpec("find", "", {})], must_call=True)
    grammar = build_reply_grammar(forced, "", {"find"})
    assert "find" in grammar and "Answer" not in grammar


def test_a_label_inside_a_thought_stays_there(ask):
    call = Reply(f"Thought: I could. Answer: no\n{OAK}")
    answer = Reply("Thought: I might. Action: tree_height: elm\nAnswer: Tall.")
    result = ask("Oak?", call, answer)
    assert (observations(result), result.answer) == (["30 m"], "Tall.")


def test_many_long_results_of_one_reply_fit_the_context(ask, requests):
    calls = "\n".join(f'Action: tree_height: {{"tree": "{letter * 4000}"}}' for letter in "abcdefgh")
    ask("All?", calls, "Answer: None is known.")
    assert 8000 < len(requests[1].messages[-1].text) < 11_000


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (
            {"properties": {"kind": {}}, "oneOf": [{"properties": {"r": {}}, "required": ["r"]}]},
            {"kind": 1, "r": 2},
        ),
        ({"type": "array", "items": {"properties": {"a": {}}, "additionalProperties": True}}, [{"b": 1}]),
        ({"type": "object"}, {"b": 1}),
    ],
)
def test_the_grammar_allows_the_extra_properties_that_a_schema_allows(field, value):
    tool = ToolSpec("find", "", {"properties": {"shape": field}})
    schema = json.loads(build_reply_grammar(Request("", [], [tool]), "", set()).rpartition("%json ")[2])
    assert Draft202012Validator(schema).is_valid({"shape": value})


@pytest.mark.parametrize("malformed", [{"required": None}, {"required": True}, {"properties": None}])
def test_a_malformed_schema_is_still_described(malformed):
    field = {"type": "object", "properties": {"a": {"type": "string"}}, **malformed}
    assert describe_tools([ToolSpec("find", "", {"properties": {"shape": field}})]).startswith(
        "- find(shape?: {"
    )


def test_a_model_that_keeps_repeating_calls_is_forced_to_answer(ask, requests):
    assert observations(ask("Oak?", f"{OAK}\n{ELM}", OAK, ELM, "Answer: Tall.")) == ["30 m", "21 m"]
    assert "Action" not in requests[-1].grammar


def test_a_long_question_gets_no_reminder(ask, requests):
    ask("Oak? " * 100, OAK, "Answer: 30 m")
    assert requests[1].messages[-1].text == "Observation: 30 m"


def test_a_call_with_the_same_result_can_be_made_three_times(ask):
    assert observations(ask("Measure it thrice.", *[OAK] * 5, "Answer: 30 m")) == ["30 m"] * 3


def test_a_model_that_ignores_the_repetition_warning_is_forced_to_answer(ask, requests):
    result = ask("Oak?", *[OAK] * 6, "Answer: 30 m")
    assert (result.answer, observations(result)) == ("30 m", ["30 m"] * 3)
    assert "Action" not in requests[-1].grammar


def test_a_call_with_changing_results_can_be_repeated(ask):
    rolls = iter("135")

    def roll() -> str:
        return next(rolls)

    result = ask("Thrice.", *["Action: roll: {}"] * 5, "Answer: Done.", agent=Agent("local", [roll]))
    assert observations(result) == ["1", "3", "5"]


def test_a_call_with_an_invented_number_is_rewritten(ask, requests):
    invented = 'Action: calculate: {"expression": "2 * 25.5"}'
    assert observations(ask("Two oaks?", invented, OAK, "Answer: Tall.")) == ["30 m"]
    assert "Nothing has given 25.5" in requests[1].grammar


@pytest.mark.parametrize("expression", ["30 * 0.85", "30 * 15 / 100", "30 * 40", "30 / 3"])
def test_numbers_from_results_percentages_words_and_counts_are_not_invented(ask, expression):
    calculation = f'Action: calculate: {{"expression": "{expression}"}}'
    result = ask("Forty oaks, less 15%?", OAK, calculation, "Answer: Hm.")
    assert result.steps[1].calls[0].arguments == {"expression": expression}


def test_an_answer_that_gives_up_at_the_first_failure_is_rewritten_once(ask, requests):
    bad = 'Action: calculate: {"expression": "oak"}'
    worse = 'Action: calculate: {"expression": "elm"}'
    assert ask("Oak?", bad, "Answer: No.", worse, "Answer: Unknown.").answer == "Unknown."
    assert ["another tool" in request.grammar for request in requests] == [False, False, True, False]


def test_an_invented_number_is_not_passed_if_the_second_draft_only_repeats_a_lookup(ask):
    invented = 'Action: calculate: {"expression": "30 * 17"}'
    assert observations(ask("All the oaks?", OAK, invented, OAK, "Answer: Unknown.")) == ["30 m"]


def test_the_question_is_not_repeated_once_the_user_has_steered(ask, requests):
    def tree_height(tree: str) -> str:
        if tree == "oak":
            agent.steer("No, the elm.")
        return "Tall."

    agent = Agent("local", [tree_height])
    ask("Oak?", OAK, ELM, "Answer: Tall.", agent=agent)
    assert requests[-1].messages[-1].text == "Observation: Tall."


def test_a_denied_call_is_not_worked_around(ask):
    agent = Agent("local", ["shell", "calculate"], approve=lambda tool, preview: False)
    assert ask("List.", 'Action: shell: {"command": "ls"}', "Answer: No.", agent=agent).answer == "No."


def test_nested_parameters_are_shown_as_a_signature_and_take_no_other_fields():
    size = {"type": "object", "properties": {"low": {"type": "number", "description": "In m."}}}
    fields = {"sizes": {"type": "array", "items": size}, "note": True}
    tool = ToolSpec("find", "Find trees.", {"type": "object", "properties": fields, "required": ["sizes"]})
    assert (
        describe_tools([tool]) == "- find(sizes: {low?: number}[], note?: any): Find trees. sizes.low: In m."
    )
    assert build_reply_grammar(Request("", [], [tool]), "", set()).count('"additionalProperties": false') == 2


def test_a_brief_description_leaves_out_string_types_and_the_null_of_an_optional_parameter():
    number_or_null = {"anyOf": [{"type": "number"}, {"type": "null"}]}
    fields = {"name": {"type": "string"}, "low": number_or_null, "high": number_or_null}
    tool = ToolSpec("find", "Find trees.\n\nMore.", {"properties": fields, "required": ["name", "low"]})
    assert (
        describe_tools([tool], brief=True) == "- find(name, low: number | null, high?: number): Find trees."
    )


def test_a_call_that_both_drafts_repeat_is_run_again(ask):
    assert observations(ask("Measure the oak twice.", OAK, OAK, OAK, "Answer: Done.")) == ["30 m", "30 m"]


def test_a_later_question_may_repeat_a_call(ask):
    agent = Agent("local", [tree_height])
    for _ in range(2):
        assert observations(ask("Oak?", OAK, "Answer: 30 m", agent=agent)) == ["30 m"]


def test_only_the_models_own_calls_run(ask):
    result = ask("Height of the oaks?", 'Action: tree_height: {"tree": "the oaks"}', "Answer: Unknown.")
    assert observations(result) == ["Unknown tree: the oaks"]


def test_a_reply_is_parsed_leniently_if_the_grammar_is_rejected(ask, requests):
    loose = "Action: tree_height[oak]\nObservation: 99 m"
    assert observations(ask("Oak?", RejectedError("grammar"), loose, "Answer: 30 m")) == ["30 m"]
    assert requests[1].grammar is None


def test_without_tools_there_are_no_examples(ask, requests):
    assert ask("Hello", Reply("Hi 5"), agent=Agent("local")).answer == "Hi 5"
    assert [turn.text for turn in requests[0].messages] == ["Hello"]
