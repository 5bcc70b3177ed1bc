"""The review of drafts when tools answer in words, where "no" and "error" may be what they found."""

import pytest

from tests.support.engine import scripted
from tests.test_loop import observations


@pytest.fixture
def drafts(monkeypatch):
    def ask(result, question, *texts):
        def job_report(job: str) -> str:
            """Give the report of a job."""
            return result

        def uptime() -> str:
            """Say when the host was started."""
            return "Monday"

        script = scripted(monkeypatch, [job_report, uptime, "calculate"])
        outcome = script(question, "Action: job_report: backup", *texts)
        ask.grammars, ask.requests = script.grammars, script.requests
        return outcome

    return ask


@pytest.mark.parametrize(
    "result", ["Passed with no warnings", "ERROR disk full", "Users cannot log in", "It doesn't start"]
)
def test_a_negative_finding_may_be_put_in_other_words(drafts, result):
    assert drafts(result, "What came of the backup job?", "Answer: So it went.").answer == "So it went."


@pytest.mark.parametrize("result", ["No errors found", "Unknown job", "Error: bad name", "Not available"])
def test_what_may_be_a_miss_is_quoted_without_a_verdict(drafts, result):
    drafts(result, "What came of the backup job?", "Answer: So it went.", "Answer: ...")
    assert f'"Answer: " "The tool said: {result}"' in drafts.grammars[2]


def test_any_denial_is_a_miss_when_an_amount_is_wanted(drafts):
    drafts("It has not run", "How long did the backup job take?", "Answer: A while.", "Answer: ...")
    assert "I cannot answer. The tool said: It has not run" in drafts.grammars[2]


@pytest.mark.parametrize("draft", ["Answer: 45 GB", "Action: calculate: 45 * 3"])
def test_no_number_is_invented_after_a_negative_finding(drafts, draft):
    drafts("It has not run", "What is the size of the backup job?", draft, "Answer: ...")
    assert "The tool said: It has not run" in drafts.grammars[2]


def test_an_unrelated_tool_is_not_tried_once_the_answer_is_in(drafts):
    result = drafts("Passed", "What came of the backup job?", "Action: uptime", "Answer: It passed.")
    assert observations(result) == ["Passed"] and "uptime" not in drafts.grammars[2]


@pytest.mark.parametrize(
    ("result", "question"),
    [("Passed", "Give the backup job's report and the uptime"), ("Made in 2019", "Is the backup job old?")],
)
def test_a_tool_with_no_input_may_follow_if_it_is_asked_for_or_a_number_waits(drafts, result, question):
    assert observations(drafts(result, question, "Action: uptime", "Answer: Yes.")) == [result, "Monday"]


@pytest.mark.parametrize(
    ("result", "shown"),
    [("a.txt\n2024.log\nsrc/", "src/, 3 in all"), ("apples: 3\npears: 4", "pears: 4"), ("3\n4", "3\n4")],
)
def test_only_lines_that_are_names_are_counted(drafts, result, shown):
    drafts(result, "How many are in the backup job?", "Answer: 3")
    assert drafts.requests[1].messages[-1].text.endswith(shown)
