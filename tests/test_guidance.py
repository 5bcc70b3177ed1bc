"""How the embedded model's drafts are reviewed, with a script in the engine's place."""

from typing import Literal

import pytest

from reactcli import Agent
from reactcli.messages import Reply
from reactcli.providers.local import Engine
from tests.test_loop import observations

HEIGHTS = {"oak": 30, "elm": 21}


def tree_height(tree: str) -> str:
    """Give the height of a tree."""
    return f"{HEIGHTS[tree]} m" if tree in HEIGHTS else f"Unknown tree: {tree}"


def metres_to_feet(metres: float, style: Literal["short", "long"] = "short") -> float:
    """Convert metres to feet."""
    return metres * 3


def fell_tree(tree: str) -> str:
    """Remove a tree."""
    return f"Unknown tree: {tree}"


@pytest.fixture
def drafts(monkeypatch):
    """Asks a question of an engine that writes these drafts. `grammars` holds what each was allowed."""

    def ask(question, *texts):
        waiting, ask.grammars, ask.requests = list(texts), [], []

        def reply(_, request):
            ask.grammars.append(request.grammar)
            ask.requests.append(request)
            yield from ()
            return Reply(waiting.pop(0))

        monkeypatch.setattr(Engine, "reply", reply)
        result = Agent("local", [tree_height, metres_to_feet, fell_tree, "calculate"])(question)
        assert not waiting
        return result

    return ask


def test_the_grammar_types_each_input_and_the_prompt_only_grows(drafts):
    drafts("What is 4 metres in feet?", 'Action: metres_to_feet: {"metres": 4}', "Answer: 12 feet")
    assert '"Action: tree_height: " (LINE)' in drafts.grammars[0]
    assert '"required": ["metres", "style"]' in drafts.grammars[0]
    first, second = drafts.requests
    assert first.system == second.system and second.messages[: len(first.messages)] == first.messages


def test_small_talk_can_only_be_answered(drafts):
    assert drafts("Hello there!", "Answer: Hi.").answer == "Hi." and "Action" not in drafts.grammars[0]


def test_a_lookup_that_has_nothing_to_do_with_the_question_is_dropped(drafts):
    assert observations(drafts("Who wrote Emma?", "Action: tree_height: oak", "Answer: Austen")) == []


def test_a_guess_is_sent_to_the_tools(drafts):
    result = drafts("Oak's height?", "Answer: 25 m", "Action: tree_height: oak", "Answer: 30 m")
    assert result.answer == "30 m" and "Answer" not in drafts.grammars[1]


def test_packed_items_head_arithmetic_and_a_miscopied_result(drafts):
    result = drafts(
        "How much is the height of an oak above that of an elm?",
        "Action: tree_height: oak, elm",
        "Action: tree_height: oak, elm",
        "Answer: 8 m",
        "Action: calculate: 30 - 21",
        "Answer: 23 m",
        "Answer: 9 m",
    )
    assert (observations(result), result.answer) == (["30 m", "21 m", "9"], "9 m")
    assert "(21|30)" in drafts.grammars[3] and "tree_height" not in drafts.grammars[3]
    assert "(9)" in drafts.grammars[5] and "Action" not in drafts.grammars[5]


def test_a_simpler_name_is_tried_without_the_model(drafts):
    result = drafts("Height of oak trees?", "Action: tree_height: the oak trees", "Answer: 30 m")
    assert observations(result) == ["Unknown tree: the oak trees", "30 m"]


def test_a_tool_that_changes_things_is_never_tried_with_another_name(drafts):
    assert len(observations(drafts("Fell the oaks", "Action: fell_tree: oaks", "Answer: Unknown tree."))) == 1


def test_no_amount_is_invented_after_a_miss(drafts):
    texts = ["Action: tree_height: yew", "Action: metres_to_feet: 15", "Answer: Unknown tree."]
    assert observations(drafts("A yew's height in feet?", *texts)) == ["Unknown tree: yew"]


def test_a_question_that_keeps_missing_must_end(drafts):
    drafts("A yew's height?", *(f"Action: tree_height: {name}" for name in "abcde"), "Answer: Unknown tree.")
    assert "Action" in drafts.grammars[-2] and "Action" not in drafts.grammars[-1]


@pytest.mark.parametrize(
    ("question", "is_left_over"),
    [
        ("I have 2 trees, an oak and an elm. What is their combined height?", False),
        ("What is the height of both trees: oak and elm?", False),
        ("What is the combined height of 2 oaks and an elm?", True),
    ],
)
def test_a_number_that_only_counts_the_items_is_not_worked_into_the_sum(drafts, question, is_left_over):
    steps = ["Action: tree_height: oak", "Action: tree_height: elm", "Action: calculate: 30 + 21"]
    drafts(question, *steps, "Answer: 102 m", "Answer: 51 m")
    assert ("Action: calculate" in drafts.grammars[-1]) == is_left_over


def test_a_listed_item_is_not_forgotten(drafts):
    texts = ["Action: tree_height: oak", "Answer: 30 m", "Action: tree_height: elm", "Answer: The oak."]
    assert observations(drafts("Which has more height, an oak and an elm?", *texts)) == ["30 m", "21 m"]
    assert "I still need an elm." in drafts.grammars[2]


@pytest.mark.parametrize("question", ["An oak's height in metres?", "What height has an oak?"])
def test_a_conversion_that_nobody_asked_for_is_dropped(drafts, question):
    texts = ["Action: tree_height: oak", "Action: metres_to_feet: 30", "Answer: 30 m"]
    assert observations(drafts(question, *texts)) == ["30 m"]


@pytest.mark.parametrize("unit", ["feet", "ft"])
def test_an_amount_is_converted_once(drafts, unit):
    texts = ["Action: tree_height: oak", "Action: metres_to_feet: 30", "Action: metres_to_feet: 90"]
    result = drafts(f"An oak's height in {unit}?", *texts, "Answer: 90 feet")
    assert observations(result) == ["30 m", "90.0"]


def test_redrafts_are_bounded(drafts):
    result = drafts("Oak's height?", "Action: tree_height: oak", "Answer: 25 m", "Answer: 26 m")
    assert (result.answer, result.ungrounded) == ("26 m", ["26"])
