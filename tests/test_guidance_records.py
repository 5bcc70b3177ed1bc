"""The review of drafts when tools take codes, raise errors, and return records and lists."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reactcli.core.messages import Call, Observation, Reply, ToolSpec, User
from reactcli.models.base import Request
from reactcli.models.text.grammar import build_grammar, sum_grammar
from reactcli.models.text.ledger import Ledger
from reactcli.models.text.review import Review
from reactcli.models.text.roles import Roles
from tests.support.engine import scripted
from tests.test_loop import observations

VANS = {
    "V4": {"seats": 9, "load_kg": 700, "depot": "Eastgate"},
    "V-12": {"seats": 3, "load_kg": 1100, "depot": "Millbrook"},
}


def van_record(van: str) -> dict:
    """Give the seats, load and depot of a van."""
    return VANS[van]


def depot_fee(depot: str) -> int:
    """Give the parking fee for one night."""
    return {"Eastgate": 16, "Millbrook": 25}[depot]


def fleet(owner: str) -> list[str]:
    """Name the vans of a firm."""
    return {"Acme": list(VANS)}[owner]


def driver_of(route: str) -> str:
    """Say who drives a route."""
    return {"coast": "Bo"}[route]


def scrap_van(van: str) -> str:
    """Remove a van."""
    return "Done."


@pytest.fixture
def drafts(monkeypatch):
    return scripted(monkeypatch, [van_record, depot_fee, fleet, driver_of, scrap_van, "calculate"])


BOTH_VANS = ["Action: van_record: V4", "Action: van_record: V-12"]
BOTH_FEES = ["Action: depot_fee: Eastgate", "Action: depot_fee: Millbrook"]


@pytest.mark.parametrize(("van", "seats"), [("V4", "9"), ("V-12", "3")])
def test_the_digits_of_a_code_are_no_amount(drafts, van, seats):
    result = drafts(f"How many seats has van {van}?", f"Action: van_record: {van}", f"Answer: {seats}")
    assert result.answer == seats


def test_a_second_code_is_looked_up_and_only_the_asked_field_is_added(drafts):
    first, second = BOTH_VANS
    texts = [first, "Action: calculate: 9 + 12", second, "Action: calculate: 9 + 700 + 3", "Sum: 9 + 3"]
    assert observations(drafts("Add the seats of V4 to those of V-12.", *texts, "Answer: 12"))[-1] == "12"
    assert "I still need V-12." in drafts.grammars[2]
    assert drafts.requests[4].messages[-1].text.startswith("V4: seats 9\nV-12: seats 3\nQuestion: ")


@pytest.mark.parametrize("name", ["V-1", "van"])
def test_a_miscopied_code_or_a_parameters_name_is_not_looked_up(drafts, name):
    result = drafts("Seats in V-12?", f"Action: van_record: {name}", BOTH_VANS[1], "Answer: 3")
    assert len(observations(result)) == 1 and "I still need V-12." in drafts.grammars[1]


def test_a_name_in_a_record_is_followed_and_its_other_fields_are_left_alone(drafts):
    texts = [BOTH_VANS[0], "Answer: 9", BOTH_FEES[0], "Action: calculate: 700 * 16", "Answer: 16"]
    assert observations(drafts("How much is the night's fee for V4?", *texts))[1:] == ["16"]
    assert "Now I look up Eastgate." in drafts.grammars[2]


def test_each_name_of_a_tools_list_is_looked_up(drafts):
    texts = [
        "Action: fleet: Acme",
        BOTH_VANS[0],
        "Answer: 700",
        BOTH_VANS[1],
        "Action: calculate: 700 + 1100",
    ]
    assert drafts("Total load of Acme's fleet?", *texts, "Answer: 1800").answer == "1800"
    assert "I still need V-12." in drafts.grammars[3]


def test_a_list_is_counted_for_the_model_but_recorded_as_it_came(drafts):
    result = drafts("How many are in Acme's fleet?", "Action: fleet: Acme", "Answer: 2")
    assert drafts.requests[1].messages[-1].text.endswith(", 2 in all")
    assert observations(result) == ['["V4", "V-12"]']


def test_an_unknown_name_goes_to_another_tool_but_never_to_one_that_changes_things(drafts):
    texts = ["Action: van_record: Acme", "Answer: There are none.", "Action: fleet: Acme", "Answer: V4, V-12"]
    drafts("Which vans does Acme run?", *texts)
    assert "Action: fleet" in drafts.grammars[2] and "scrap_van" not in drafts.grammars[2]


def test_a_repeated_call_does_not_press_a_tool_that_changes_things(drafts):
    drafts("Which depot has van V4?", BOTH_VANS[0], BOTH_VANS[0], "Answer: Eastgate")
    assert "I have that already." in drafts.grammars[2] and "scrap_van" not in drafts.grammars[2]


def test_giving_up_quotes_the_tool(drafts):
    drafts("Who is on the hill route?", *["Action: driver_of: hill"] * 2, "Answer: Nobody")
    assert "I cannot answer. The tool said: KeyError: 'hill'" in drafts.grammars[2]


def test_a_name_is_not_handed_back_to_the_tool_that_gave_it(drafts):
    result = drafts(
        "Who drives the coast?", "Action: driver_of: coast", "Action: driver_of: Bo", "Answer: Bo"
    )
    assert observations(result) == ["Bo"]


@pytest.mark.parametrize(
    ("question", "thought"),
    [
        ("Which has more seats, V4 or V-12?", "9 is more than 3, so it is V4."),
        ("Which has the bigger load, V4 or V-12?", "1100 is more than 700, so it is V-12."),
        ("Is V4 or V-12 the one with fewer seats?", "3 is less than 9, so it is V-12."),
    ],
)
def test_a_comparison_is_made_for_the_model(drafts, question, thought):
    drafts(question, *BOTH_VANS, "Action: calculate: 9 + 3", "Answer: That one.")
    assert thought in drafts.grammars[3]


def test_a_comparison_that_could_go_either_way_is_left_to_the_model(drafts):
    result = drafts("Which is the more affordable, Eastgate or Millbrook?", *BOTH_FEES, "Answer: Eastgate")
    assert result.answer == "Eastgate"


@pytest.mark.parametrize(
    ("question", "expression", "value"),
    [
        ("What is the average fee of Eastgate and Millbrook?", "(16 + 25) / 2", "20.5"),
        ("What are the fees of Eastgate and Millbrook with 20% off?", "(16 + 25) * 0.8", "32.8"),
        ("I have 90. What is left after the fees of Eastgate and Millbrook?", "90 - (16 + 25)", "49"),
    ],
)
def test_an_unfinished_sum_is_written_afresh_once(drafts, question, expression, value):
    steps = [*BOTH_FEES, "Action: calculate: 16 + 25", "Answer: 41", f"Sum: {expression}"]
    result = drafts(question, *steps, f"Action: calculate: {value} + 41", f"Answer: {value}")
    assert observations(result) == ["16", "25", "41", value]
    assert re.fullmatch(drafts.grammars[4].removeprefix("start: /")[:-1], f"Sum: {expression}")
    assert "41" not in drafts.requests[4].messages[-1].text


@pytest.mark.parametrize("again", ["75", "75 * 5", "75 - 75"])
def test_a_finished_sum_is_not_carried_on(drafts, again):
    texts = ["Action: calculate: (7 + 8) * 5", f"Action: calculate: {again}", "Answer: 75"]
    assert observations(drafts("What is (7 + 8) * 5?", *texts)) == ["75"]


def test_a_sums_grammar_has_only_its_numbers_and_closed_brackets():
    pattern = sum_grammar(["2.5", "40"]).removeprefix("start: /")[:-1]
    sums = ["40 * (2.5 + (40 / 40))", "40", "40 * 215", "(40 * 2.5"]
    assert [bool(re.fullmatch(pattern, f"Sum: {each}")) for each in sums] == [True, False, False, False]


PIECES = [
    "Which has more",
    "How many",
    "average",
    "20%",
    "half",
    " V4",
    " or ",
    " and ",
    "fee",
    "3",
    "Bo",
    "(",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map(" ".join)
RESULTS = TEXTS | st.sampled_from(
    ["[]", '["", "V4"]', "[1]", '{"fee": null, "": 3}', "Unknown", "-3", "1,000"]
)
TOOLS = [
    ToolSpec("fee", "Give a fee.", {"properties": {"van": {"type": "string"}}, "required": ["van"]}),
    ToolSpec("van", "", {}),
    ToolSpec("calculate", "Work out arithmetic.", {"required": ["expression"]}),
]
CALLS = st.builds(
    Call,
    st.sampled_from(["fee", "van", "calculate", "absent"]),
    st.dictionaries(
        st.sampled_from(["van", "expression"]), TEXTS | st.none() | st.integers(0, 9), max_size=2
    ),
)


@given(
    TEXTS, st.lists(st.tuples(CALLS, RESULTS, st.sampled_from(["ok", "failed"])), max_size=5), CALLS | TEXTS
)
def test_any_draft_after_any_results_stands_or_gets_rules_that_allow_a_reply(question, steps, drafted):
    messages = [User(question)]
    for call, result, outcome in steps:
        messages += [Reply(calls=(call,)), Observation(call.id, call.tool, result, outcome)]
    review = Review(Request("", messages, TOOLS), Ledger(messages), Roles(TOOLS, question))
    review.obvious_step()
    draft = Reply(calls=(drafted,)) if isinstance(drafted, Call) else Reply(drafted)
    rules = review.objection(review.unpacked(draft)) or review.rules
    assert (rules.tools or rules.may_answer) and build_grammar(rules).startswith("start: ")
