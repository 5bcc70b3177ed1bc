"""`eval --inject-faults`."""

from pathlib import Path

from tests.support.batches import get_question, write_rows
from tests.support.command import run, write
from tests.support.model import call, results_in
from tests.support.shop import TOOLS, effects, write_shop

EVAL = ("eval", "q.jsonl", *TOOLS, "--yes", "--inject-faults")


def retry_only_calculate(body):
    """An agent that calculates and then refunds. After an error, it retries only the calculation."""
    results = results_in(body)
    if get_question(body) == "Hi":
        return "Hello."
    if not results or (len(results) == 1 and "unavailable" in results[0]):
        return call("calculate", expression="6 * 7")
    return call("refund", order=42) if results[-1] == "42" else results[-1]


def write_cases():
    write_shop(tables="[tools.calculate]")
    write_rows(
        {"id": "good", "question": "Refund", "expect": "did refund 42"},
        {"id": "bad", "question": "Refund again", "expect": "never"},
        {"id": "plain", "question": "Hi", "expect": "Hello"},
    )


def count_passes(report):
    return {fault["tool"]: (fault["passed"], fault["total"]) for fault in report["models"][0]["faults"]}


def test_each_tool_of_a_passed_case_fails_once_and_no_side_effect_repeats(model):
    write_cases()
    model.script(retry_only_calculate)
    report = run(*EVAL, "--json", "--min-score", "0.5", "--html", "report.html").json
    assert count_passes(report) == {"calculate": (1, 1), "refund": (0, 1)}
    assert (report["models"][0]["passed"], report["models"][0]["total"]) == (2, 3)
    assert effects() == ["refund 42"] * 2  # one for each of the two cases
    page = Path("report.html").read_text()
    assert "with refund failing once" in page and "Observation (stubbed, failed)" in page


def test_saved_answers_get_their_faults_later_and_are_not_asked_twice(model):
    write_cases()
    model.script(retry_only_calculate)
    flags = ("--output", "out.jsonl", "--repeat", "2")
    run(*EVAL[:-1], *flags, code=1)
    shown = run(*EVAL, *flags, code=1, env={"COLUMNS": "100"}).stdout
    assert "calculate" in shown and "2/2 (100%)" in shown and "good, with refund failing: Refund" in shown
    request_count = len(model.requests)
    for extra in ([], ["--rescore"]):
        report = run(*EVAL, *flags, *extra, "--json", code=1).json
        assert count_passes(report) == {"calculate": (2, 2), "refund": (0, 2)}
    assert len(model.requests) == request_count and len(effects()) == 4
    compared = run(*EVAL[:-1], "--baseline", "out.jsonl", "--json").json["baseline"][0]
    assert (compared["questions"], compared["better"], compared["worse"]) == (3, [], [])


def test_a_rerun_can_run_no_tool_with_side_effects_even_a_new_one_or_from_code(model):
    write_shop(tables="[tools.run_code]")
    write_rows({"question": "Go", "expect": "Done"})
    model.script(
        *(call("notify", text="first"), "Done."),
        *(call("notify", text="first"), call("notify", text="reworded")),
        *(call("run_code", code="refund(1)"), "Done."),
    )
    assert count_passes(run(*EVAL, "--json").json) == {"notify": (1, 1)}
    injected, retried, from_code = results_in(model.requests[-1])
    assert "unavailable" in injected and retried == "did notify first" and "not available" in from_code
    assert effects() == ["notify first"]


def test_a_stubbed_tool_gets_its_stub_after_the_fault_and_the_judge_grades_the_rerun(model):
    write_shop()
    write("stubs.json", '{"*": {"result": "paid"}}')
    write_rows({"question": "Go", "expect_judge": "It is paid"})
    refund = call("refund", order=7)
    verdicts = [f'{{"reason": "Because", "passed": {passed}}}' for passed in ("true", "false")]
    model.script(refund, "Paid.", verdicts[0], refund, refund, "Paid at last.", verdicts[1])
    report = run(*EVAL, "--stubs", "stubs.json", "--judge", "openai-chat:judge", "--json").json
    assert count_passes(report) == {"refund": (0, 1)} and results_in(model.requests[-2])[1] == "paid"
    assert not effects()


def test_without_a_tool_there_is_nothing_to_inject(model):
    write_shop()
    write_rows({"question": "Hi", "expect": "Hello"})
    assert "no fault was injected" in run(*EVAL).stdout and len(model.requests) == 1


def test_a_rerun_in_which_the_tool_is_not_called_is_not_scored(model):
    write_shop()
    write_rows({"question": "Go", "expect": "Done"})
    model.script(call("notify", text="a"), "Done.")
    (fault,) = run(*EVAL, "--json").json["models"][0]["faults"]
    assert (fault["total"], fault["unscored"]) == (0, 1) and "was not called" in fault["cases"][0]["fault"]


def test_a_rerun_reads_what_the_first_run_read_and_not_what_it_wrote(model):
    def increment(body):
        results = [result for result in results_in(body) if "unavailable" not in result]
        if not results:
            return call("read_file", path="n.txt")
        return call("write_file", path="n.txt", content="2") if results == ["1"] else f"It was {results[0]}."

    write("n.txt", "1")
    write("tools.toml", "[tools.read_file]\n[tools.write_file]")
    write_rows({"question": "Go", "expect": "It was 1"})
    model.script(increment)
    assert count_passes(run(*EVAL, "--json").json) == {"read_file": (1, 1), "write_file": (1, 1)}
