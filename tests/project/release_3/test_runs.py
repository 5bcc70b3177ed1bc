"""The outputs of `batch` and `eval`, and exported cases."""

from pathlib import Path

import pytest

from tests.support.batches import get_question, read_output_rows, script_by_turn
from tests.support.command import run
from tests.support.model import CHAT, call, results_in
from tests.support.releases import effects

pytestmark = pytest.mark.usefixtures("shop")

EVAL = ("eval", "cases.jsonl", "-t", "tools.toml", "-j", "1", "--json")
# The cases have two turns with a stub, a wrong answer, and a judge. The first has two reruns with a fault.
FULL_EVAL = (*EVAL, "--judge", CHAT, "--inject-faults")


def summarise(report):
    (score,) = report["models"]
    faults = {fault["tool"]: (fault["passed"], fault["total"]) for fault in score["faults"]}
    return [case["passed"] for case in score["cases"]], faults


@pytest.mark.parametrize(("output", "formula"), [("answers.jsonl", "=2+2"), ("answers.csv", "'=2+2")])
def test_a_batch_resumes_a_second_turn_and_collects_an_approved_row(release, model, output, formula):
    release.restore("batch/questions.jsonl", "questions.jsonl")
    # The purpose of a batch's output is the digest of its input, which is in each row's `batch` mark.
    failed, waiting = (
        release.restore_row(f"batch/{output}.row{n}", output, "14d0efc3bbbf", n) for n in (2, 3)
    )
    release.restore(f"batch/{output}", output, row3=waiting.stem)
    model.script("Ordered.", "3 usd")
    run("approve", read_output_rows(output)[2]["conversation"])
    run("batch", "questions.jsonl", "-t", "tools.toml", "--attach", "photo", "--defer", "--output", output)
    asked = [(get_question(body), results_in(body)) for body in model.requests]
    assert asked == [("Order millet", ["Ordered millet."]), ("Oats?", ["4", "3"])]
    assert [row["answer"] for row in read_output_rows(output)] == [formula, "3 usd", "Ordered.", "Pretended."]
    assert effects() == ["order millet"] and not failed.exists() and not waiting.exists()


@pytest.mark.parametrize("flags", [(), ("--rescore",)], ids=["rerun", "rescore"])
def test_a_finished_eval_is_reported_again_without_a_request(release, model, flags):
    release.restore("eval/cases.jsonl", "cases.jsonl")
    output = release.restore("eval/finished.jsonl", "scores.jsonl")
    report = run(*FULL_EVAL, "--output", output, *flags, code=1).json
    assert summarise(report) == ([True, False, True], {"price": (1, 1), "order": (0, 1)})
    assert not model.requests and not effects()


def test_an_unfinished_rerun_with_a_fault_resumes_from_its_steps(release, model):
    release.restore("eval/cases.jsonl", "cases.jsonl")
    release.restore("eval/unfinished.jsonl", "scores.jsonl")
    row = (f"{CHAT} -t tools.toml", "b1bfd76ed877f655-1:order", 1)
    release.restore_row("eval/unfinished.jsonl.steps", "scores.jsonl", "eval", row)
    model.script(call("order", item="oats"), "Ordered.")
    report = run(*FULL_EVAL, "--output", "scores.jsonl", code=1).json
    assert summarise(report) == ([True, False, True], {"price": (1, 1), "order": (1, 1)})
    price, fault, retry = results_in(model.requests[-1])
    assert (price, retry) == ("4", "Only a stub.") and "temporarily unavailable" in fault
    assert len(model.requests) == 2 and not effects()


@pytest.mark.parametrize("name", ["finished.jsonl", "report.json"])
def test_an_evals_output_or_report_is_a_baseline(release, model, name):
    Path("cases.jsonl").write_bytes(release.read("eval/cases.jsonl").splitlines()[1])
    model.script("6 usd")
    (comparison,) = run(*EVAL, "--baseline", release.restore(f"eval/{name}", name)).json["baseline"]
    assert (comparison["questions"], len(comparison["better"]), comparison["worse"]) == (1, 1, [])


def test_an_evals_reports_are_replaced_by_later_ones(release):
    Path("cases.jsonl").write_text('{"question": "Spelt?", "expect": "Hello"}\n')
    junit, html = (release.restore(f"eval/{name}", name) for name in ("junit.xml", "report.html"))
    run(*EVAL, "--junit", junit, "--html", html)
    assert "Spelt?" in junit.read_text() and "Spelt?" in html.read_text()


def test_an_exported_case_passes_with_no_real_call_and_another_is_added(release, model):
    cases = release.restore("exports/cases.jsonl", "cases.jsonl")
    model.script(script_by_turn([call("price", item="oats"), "4 usd"], [call("order", item="oats"), "Done."]))
    assert run(*EVAL).json["passed"]
    assert results_in(model.requests[-1]) == ["4", "Ordered oats."] and not effects()

    release.restore_conversation("conversations/stubbed.jsonl")
    run("history", "export", "-o", cases)
    turns = [case["turns"] for case in read_output_rows("cases.jsonl")]
    assert turns == [["What do oats cost?", "Order them."], ["Order oats"]]
