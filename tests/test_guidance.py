"""How the embedded model's drafts are reviewed, with a script in the engine's place."""

from typing import Literal

import pytest

from tests.support.engine import scripted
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


def search_almanac(topic: str) -> str:
    """Find an article."""
    raise OSError("Name or service not known. The network may be offline.")


@pytest.fixture
def drafts(monkeypatch):
    return scripted(monkeypatch, [tree_height, metres_to_feet, fell_tree, search_almanac, "calculate"])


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
        "Sum: 30 - 21",
        "Answer: 23 m",
        "Answer: 9 m",
    )
    assert (observations(result), result.answer) == (["30 m", "21 m", "9"], "9 m")
    assert "(30|21)" in drafts.grammars[3] and "tree_height" not in drafts.grammars[3]
    assert "(9)" in drafts.grammars[5] and "Action" not in drafts.grammars[5]


def test_a_simpler_name_is_tried_without_the_model(drafts):
    result = drafts("Height of oak trees?", "Action: tree_height: the oak trees", "Answer: 30 m")
    assert observations(result) == ["Unknown tree: the oak trees", "30 m"]


def test_a_tool_that_changes_things_is_never_tried_with_another_name(drafts):
    assert len(observations(drafts("Fell the oaks", "Action: fell_tree: oaks", "Answer: Unknown tree."))) == 1


def test_a_tool_that_is_offline_is_not_tried_with_another_name(drafts):
    result = drafts(
        "Search the almanac for owls", "Action: search_almanac: the owls", "Answer: It is offline."
    )
    assert len(observations(result)) == 1


def test_no_amount_is_invented_after_a_miss(drafts):
    texts = ["Action: tree_height: yew", "Action: metres_to_feet: 15", "Answer: Unknown tree."]
    assert observations(drafts("A yew's height in feet?", *texts)) == ["Unknown tree: yew"]


def test_a_question_that_keeps_missing_must_end(drafts):
    lookups = (f"Action: tree_height: {name}" for name in ("yew", "ash", "fir", "box", "bay"))
    drafts("The heights of yew, ash, fir, box, bay and fig?", *lookups, "Answer: Unknown tree.")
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
    ending = ["Sum: 2 * 30 + 21", "Answer: 81 m"] if is_left_over else ["Answer: 51 m"]
    result = drafts(question, *steps, "Answer: 102 m", *ending)
    assert observations(result)[-1] == ("81" if is_left_over else "51")


def test_a_listed_item_is_not_forgotten(drafts):
    texts = ["Action: tree_height: oak", "Answer: 30 m", "Action: tree_height: elm", "Answer: The oak."]
    assert observations(drafts("Which has the height for a mast, an oak and an elm?", *texts)) == [
        "30 m",
        "21 m",
    ]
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


EGGS = "Ana has 17 boxes of 23 eggs. She drops 6. How many are left?"
HASTY = "Action: calculate: 17 - 6"


def test_a_word_problem_is_worked_out_and_each_sum_is_checked(drafts):
    working = "She has 17 boxes * 23 eggs = 391 eggs.\nThen 391 - 6 = 385.\nAnswer: So 385 are left."
    result = drafts(EGGS, HASTY, working)
    assert (result.steps[0].thought, observations(result)) == (working, ["391", "385"])
    assert (result.answer, result.ungrounded) == ("So 385 are left.", [])
    assert [turn.text for turn in drafts.requests[1].messages] == [EGGS]


def test_a_working_is_written_again_from_its_first_wrong_sum(drafts):
    wrong, right = (
        "17 * 23 = 381. Then 381 - 6 = 375 are left.",
        "17 * 23 = 391. Then 391 - 6 = 385 are left.",
    )
    result = drafts(EGGS, HASTY, wrong, right)
    assert drafts.grammars[2].startswith('start: "17 * 23 = 391" ')
    assert (observations(result), result.answer) == (["391", "375", "385"], "Then 391 - 6 = 385 are left.")


def test_a_wrong_last_sum_needs_no_further_call(drafts):
    result = drafts(EGGS, HASTY, "17 * 23 - 6 = 380.\n#### 380", "17 * 23 - 6 = 385.\n#### 385")
    assert (observations(result), result.answer) == (["385"], "385")


def test_a_sum_that_the_calculator_refuses_is_left_as_written_and_marked(drafts):
    result = drafts(EGGS, HASTY, "17 / 0 = 40.\nStep 2: So 40 are left.")
    assert (result.answer, result.ungrounded) == ("So 40 are left.", ["40"])


def test_a_search_for_a_word_problems_own_amount_is_set_aside(drafts):
    assert observations(drafts(EGGS, "Action: search_almanac: 23 eggs", "17 * 23 - 6 = 385")) == ["385"]


def test_a_search_for_a_name_in_a_story_of_three_amounts_is_set_aside(drafts):
    assert observations(drafts(EGGS, "Action: search_almanac: Ana", "17 * 23 - 6 = 385")) == ["385"]


def test_a_later_working_is_shown_the_answers_but_not_the_steps(drafts):
    drafts(EGGS, HASTY, "17 * 23 - 6 = 385. So 385 are left.")
    question = "She sells 5. Then she buys 12. How many now?"
    assert drafts(question, "Action: calculate: 385 - 5", "385 - 5 + 12 = 392").answer == "385 - 5 + 12 = 392"
    assert [turn.text for turn in drafts.requests[1].messages] == [EGGS, "So 385 are left.", question]


def test_a_percentage_may_be_written_as_a_share(drafts):
    question = "A hat is $80. It is 15% off. What do I pay?"
    assert observations(drafts(question, "Action: calculate: 80 - 15", "$80 * 0.85 = $68")) == ["68"]


@pytest.mark.parametrize("working", ["About 400.", "A box holds 30, so 17 * 30 = 510."])
def test_a_working_with_no_sum_or_with_a_guess_gives_way_to_the_draft(drafts, working):
    result = drafts(EGGS, "Action: calculate: 17 * 23 - 6", working, "Answer: 385")
    assert (observations(result), result.answer) == (["385"], "385")


@pytest.mark.parametrize("question", ["What is 17 times 23?", "I have 17 rods of 23 metres. And in feet?"])
def test_a_bare_sum_and_a_story_for_another_tool_are_not_worked_out(drafts, question):
    drafts(question, "Action: calculate: 17 * 23", "Answer: 391")
    assert all(drafts.grammars)
