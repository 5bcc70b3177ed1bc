"""Comparisons in `eval`: variants, repeats, saved answers, baselines and the HTML report."""

import itertools
import json
import re
import threading
from pathlib import Path
from xml.etree import ElementTree

import lxml.html
import pytest

from reactcli.runs.evaluation.stats import paired_test, sign_test, wilson_interval
from tests.support.batches import answer_by_question, get_question, run_eval, write_rows
from tests.support.command import finish, run, start, wait_until, write
from tests.support.model import FakeReply, call, failure, results_in

OUTPUT_FLAGS = ["--output", "out.jsonl"]
PROMPT_FLAGS = ["-s", "old.md", "-s", "new.md"]


@pytest.fixture(autouse=True)
def prompts(workdir):
    write("old.md", "Old")
    write("new.md", "New")


def expect_yes(questions):
    write_rows(*({"question": str(question), "expect": "yes"} for question in questions))


def answer_correctly(**by_prompt):
    """Return a reply function that answers correctly only the questions listed for its system prompt."""
    return lambda body: "yes" if get_question(body) in by_prompt[body["messages"][0]["content"][:3]] else "no"


@pytest.mark.parametrize(
    ("accuracy", "count", "bounds"), [(0.5, 10, (0.2366, 0.7634)), (1, 3, (0.4385, 1)), (0, 0, (0, 1))]
)
def test_the_wilson_interval(accuracy, count, bounds):
    assert wilson_interval(accuracy, count) == bounds


@pytest.mark.parametrize(
    ("better", "worse", "p"), [(0, 0, 1), (6, 0, 1 / 32), (1, 9, 22 / 1024), (900, 900, 1)]
)
def test_the_sign_test(better, worse, p):
    assert sign_test(better, worse) == p


def test_unequal_repeat_counts_do_not_create_a_difference():
    assert paired_test([-0.1] * 90 + [0.9] * 10) == pytest.approx(1)
    assert paired_test([1] * 6 + [0] * 50) == sign_test(6, 0)


def test_every_combination_runs(model):
    expect_yes("a")
    for name in "xy":
        write(f"agents/{name}.toml", "")
    flags = ["-a", "x", "-a", "y", *PROMPT_FLAGS, "-m", "openai-chat:m", "-m", "openai-chat:n"]
    report = run("eval", "q.jsonl", "--json", *flags, code=1).json
    assert len({score["name"] for score in report["models"]}) == len(model.requests) == 8
    assert {comparison["against"] for comparison in report["comparisons"]} == {"openai-chat:m -a x -s old.md"}


@pytest.mark.parametrize(("new", "is_significant"), [("abc", False), ("abcdefgh", True)])
def test_a_difference_is_tested_for_significance(model, new, is_significant):
    expect_yes("abcdefghij")
    model.script(answer_correctly(Old="a", New=new))
    (compared,) = run("eval", "q.jsonl", *PROMPT_FLAGS, *OUTPUT_FLAGS, "--json", code=1).json["comparisons"]
    assert (compared["better"], compared["significant"]) == (list(range(2, len(new) + 1)), is_significant)
    shown = run("eval", "q.jsonl", *PROMPT_FLAGS, *OUTPUT_FLAGS, code=1).stdout
    assert ("more than chance" in shown, "may be chance" in shown) == (is_significant, not is_significant)


def test_repeats_reveal_flaky_questions_and_do_not_narrow_the_interval(model):
    expect_yes("abc")
    turns = itertools.cycle(["yes", "no"])
    model.script(lambda body: {"a": "yes", "b": "no"}.get(get_question(body)) or next(turns))
    command = ["eval", "q.jsonl", "--repeat", "4", "-j", "3", *OUTPUT_FLAGS]
    (score,) = run(*command, "--json", "--junit", "j.xml", code=1).json["models"]
    assert (score["passed"], score["total"], score["flaky"]) == (6, 12, [3])
    assert score["interval"] == list(wilson_interval(0.5, 3))
    assert len({test.get("name") for test in ElementTree.parse("j.xml").iter("testcase")}) == 12
    assert "flaky, 2 of 4 times" in run(*command, code=1).stdout and len(model.requests) == 12


def test_a_rerun_asks_only_new_questions_and_those_with_a_provider_error(model):
    expect_yes("abc")
    model.script(answer_by_question(a="no", b=failure(400, "odd"), c=call("calculate", expression="1")))
    flags = [*OUTPUT_FLAGS, "--max-steps", "1"]
    run_eval(*flags, code=1)
    before = len(model.requests)
    expect_yes("dcba")
    model.script("yes")
    assert [case["passed"] for case in run_eval(*flags, code=1)] == [True, False, True, False]
    assert sorted(map(get_question, model.requests[before:])) == ["b", "d"]
    assert len(Path("out.jsonl").read_text().splitlines()) == 4


def test_after_a_kill_no_call_is_repeated_and_the_trace_is_complete(model):
    write("tools.toml", '[tools.note]\npython = "t.py:note"')
    write("t.py", "def note():\n    with open('log', 'a') as log:\n        log.write('x')")
    write_rows(*({"question": q, "expect_tools": "note"} for q in "ab"))
    killed = threading.Event()

    def reply(body):
        if results_in(body) and get_question(body) == "b":
            killed.wait(30)
        return "yes" if results_in(body) else call("note")

    model.script(reply)
    process = start("eval", "q.jsonl", "-t", "tools.toml", *OUTPUT_FLAGS)
    wait_until(lambda: len(model.requests) == 4)
    process.kill()
    finish(process)
    killed.set()
    with open("out.jsonl", "a") as output:
        output.write('{"eval": 1, "vari')
    assert [case["passed"] for case in run_eval("-t", "tools.toml", *OUTPUT_FLAGS)] == [True, True]
    assert Path("log").read_text() == "xx" and len(model.requests) == 5


def test_saved_answers_are_scored_again_with_no_model_and_no_tools(model, monkeypatch):
    expect_yes("ab")
    model.script(answer_correctly(Old="a", New="ab"))
    run("eval", "q.jsonl", *PROMPT_FLAGS, *OUTPUT_FLAGS, code=1)
    monkeypatch.delenv("REACTCLI_MODEL")
    write("tools.toml", "broken")
    write_rows({"question": "b", "expect": "no"}, {"question": "c", "expect": "no"})
    scores = run("eval", "q.jsonl", *OUTPUT_FLAGS, "--rescore", "--json", code=1).json["models"]
    assert [(score["passed"], score["total"], score["unfinished"]) for score in scores] == [
        (1, 1, 1),
        (0, 1, 1),
    ]
    assert len(model.requests) == len(Path("out.jsonl").read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("part", "file", "text"),
    [
        ("prompt", "old.md", "Older"),
        ("tools", "t.py", "def f(): return 2"),
        ("limits", "a.toml", "max_steps = 2"),
        ("flow", "a.toml", "flow.start = 'f'"),
        ("rules", "a.toml", "tools.f.approve = 'ask'"),
    ],
)
def test_answers_saved_before_a_config_change_are_refused(model, part, file, text):
    write("t.py", "def f(): return 1")
    write("tools.toml", 'extends = "a.toml"\n[tools.f]\npython = "t.py:f"')
    write("a.toml", "")
    expect_yes("a")
    command = ["eval", "q.jsonl", "-s", "old.md", "-t", "tools.toml", *OUTPUT_FLAGS]
    run(*command, code=1)
    before = Path("out.jsonl").read_bytes()
    write(file, text)
    assert f"a change to its {part}." in run(*command, code=2).stderr
    assert Path("out.jsonl").read_bytes() == before and len(model.requests) == 1


def test_the_same_question_about_another_file_is_another_question(model):
    write("page.txt", "first")
    write_rows({"question": "a", "expect": "hello", "file": "page.txt"})
    run_eval("--attach", "file", *OUTPUT_FLAGS)
    write("page.txt", "second")
    run_eval("--attach", "file", *OUTPUT_FLAGS)
    assert "second" in model.last


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output", "mine.jsonl"], "not written by eval"),
        (["--output", "q.jsonl"], "would overwrite the questions"),
        (["--output", "out.csv"], ".jsonl"),
        (["--html", "no/page.html"], "no directory"),
        (["--html", "."], "is a directory"),
        (["--baseline", "mine.jsonl", "--junit", "mine.jsonl"], "would overwrite --baseline"),
        (["--baseline", "mine.jsonl"], "neither"),
        (["--baseline", "none.jsonl"], "none.jsonl"),
        (["--max-worse", "1"], "--baseline"),
        (["--rescore"], "--output"),
        (["--repeat", "0"], "--repeat"),
    ],
)
def test_a_wrong_file_is_refused_before_any_request(model, flags, message):
    expect_yes("a")
    write("mine.jsonl", '{"mine": 1}')
    assert message in run("eval", "q.jsonl", *flags, code=2).stderr and not model.requests
    assert Path("mine.jsonl").read_text() == '{"mine": 1}'


@pytest.mark.parametrize("baseline", ["out.jsonl", "report.json"])
def test_a_baseline_lists_what_got_better_and_worse(model, baseline):
    expect_yes("abcd")
    model.script(answer_correctly(Old="ab", New="ace"))
    report = run("eval", "q.jsonl", "-s", "old.md", *OUTPUT_FLAGS, "--json", code=1).json
    Path("report.json").write_text(json.dumps(report, indent=2), "utf-16")
    expect_yes("edcba")
    command = ["eval", "q.jsonl", "--baseline", baseline]
    shown = run(*command, "-s", "new.md", code=1).stdout
    assert re.findall(r"(better|worse) +\d: (\w)", shown) == [("better", "c"), ("worse", "b")]
    (compared,) = run(*command, "-s", "new.md", "--max-worse", "1", "--json").json["baseline"]
    assert (compared["questions"], compared["better"], compared["worse"]) == (4, [3], [4])
    run(*command, "-s", "old.md")
    run(*command, "-s", "old.md", "--min-score", "50%", code=1)


def test_a_baseline_matches_a_reworded_question_by_id_and_not_by_position(model):
    model.script("yes", "yes", "no")
    write_rows({"id": 101, "question": "a", "expect": "yes"}, {"question": "b", "expect": "yes"})
    run_eval(*OUTPUT_FLAGS)
    write_rows({"id": 101, "question": "A?", "expect": "yes"}, {"question": "c", "expect": "yes"})
    report = run("eval", "q.jsonl", "--baseline", "out.jsonl", "--json", code=1).json
    assert report["baseline"][0]["worse"] == [101]
    expect_yes("xy")
    assert "no verdict" in run("eval", "q.jsonl", "--baseline", "out.jsonl", code=2).stderr


def test_a_baseline_of_several_variants_is_matched_by_name(model):
    expect_yes("ab")
    model.script(answer_correctly(Old="a", New="ab"))
    run("eval", "q.jsonl", *PROMPT_FLAGS, *OUTPUT_FLAGS, code=1)
    run("eval", "q.jsonl", *PROMPT_FLAGS, "--baseline", "out.jsonl")
    assert "several variants" in run("eval", "q.jsonl", "--baseline", "out.jsonl", code=2).stderr


def test_a_report_of_the_first_release_is_a_baseline(model):
    expect_yes("a")
    case = {"id": 1, "question": "a", "answer": "yes", "passed": True, "fault": None}
    write("report.json", json.dumps({"passed": True, "models": [{"model": "m", "cases": [case]}]}))
    assert "worse  1: a (100% to 0%)" in run("eval", "q.jsonl", "--baseline", "report.json", code=1).stdout


def test_the_html_report_has_every_trace_and_escapes_markup(model):
    markup = '"></button></pre><script>alert(1)</script><img src=x onerror=alert(1)>'
    write("tools.toml", 'models."openai-chat:test".price = { input = 3, output = 15 }\n[tools.calculate]')
    write("<b>.md", "New")
    write_rows(
        {"id": markup, "question": markup, "expect": markup, markup: markup},
        {"question": "b", "expect": "yes"},
    )
    step = FakeReply(calls=[("calculate", {"expression": markup})], thought=f"{markup}\u202e")
    model.script(lambda body: markup if results_in(body) else step)
    flags = ["-t", "tools.toml", "-s", "old.md", "-s", "<b>.md", "--repeat", "2", "--html", "page.html"]
    run("eval", "q.jsonl", *flags, code=1)
    page = lxml.html.parse("page.html")
    assert not page.xpath("//script | //img | //link | //*[@src or @href or @onerror]")
    cells = page.xpath("//td/button")
    assert [cell.get("class") for cell in cells] == ["passed", "passed", "failed", "failed"]
    for cell in cells:
        (trace,) = page.xpath("//div[@id=$name]", name=cell.get("popovertarget"))
        steps = ["Question", "Thought", "Action", "Observation (failed)", "Answer"]
        assert trace.xpath(".//h2/text()") == steps * 2 and trace.xpath(".//pre/text()")[-1] == markup
    assert page.xpath("//section[@class='thought']/pre/text()")[0].endswith(r"\u202e")
    assert len(page.xpath("//circle")) == 2 and "in usd" in Path("page.html").read_text()


def test_a_variant_keeps_its_answers_and_time_when_another_is_added(model):
    expect_yes("ab")
    model.script("yes")
    (alone,) = run("eval", "q.jsonl", "-s", "old.md", *OUTPUT_FLAGS, "-j", "2", "--json").json["models"]
    first, _ = run("eval", "q.jsonl", *PROMPT_FLAGS, *OUTPUT_FLAGS, "--json").json["models"]
    assert len(model.requests) == 4 and first == alone | {"name": "openai-chat:test -s old.md"}
    run("eval", "q.jsonl", "-s", "new.md", "--baseline", "out.jsonl")


def test_a_rerun_does_not_retry_a_schema_violation(model):
    expect_yes("a")
    flags = [*OUTPUT_FLAGS, "--schema", write("schema.json", '{"type": "string"}')]
    assert run_eval(*flags, code=1) == run_eval(*flags, code=1) and len(model.requests) == 3


def test_answers_from_before_a_fatal_error_are_scored_and_shown(model):
    expect_yes("abc")
    model.script("yes", failure(401, "bad key"))
    (score,) = run("eval", "q.jsonl", "--json", *OUTPUT_FLAGS, "--html", "page.html", code=3).json["models"]
    assert (score["passed"], score["unfinished"]) == (1, 2) and Path("page.html").exists()
    assert json.loads(Path("out.jsonl").read_text())["verdict"] == "passed"


@pytest.mark.parametrize("baseline", ["out.jsonl", "report.json"])
def test_a_run_during_an_outage_is_refused_as_a_baseline(model, baseline):
    expect_yes("a")
    model.script(failure(400, "down"), "no")
    write("report.json", run("eval", "q.jsonl", *OUTPUT_FLAGS, "--json", code=1).stdout)
    assert "no verdict" in run("eval", "q.jsonl", "--baseline", baseline, code=2).stderr


def test_each_files_cost_limit_counts_only_its_own_earlier_answers(model):
    for name in "xy":
        write(
            f"agents/{name}.toml",
            'max_cost = 0.5\nmodels."openai-chat:test".price = { input = 0, output = 30000 }',
        )
    flags = ["-a", "x", "-a", "y", *OUTPUT_FLAGS, "-o", "max_output_tokens=10"]
    expect_yes("a")
    model.script("yes")
    run_eval(*flags)
    expect_yes("ab")
    assert "$0.3000 is spent" in run("eval", "q.jsonl", *flags, code=4).stderr


@pytest.mark.parametrize(
    "damage", [(', "cost": null', ', "cost": NaN'), ("}\n", "},\n"), ('"text"', '"txet"')]
)
def test_a_damaged_last_line_is_not_mistaken_for_a_partial_write(model, damage):
    expect_yes("ab")
    run_eval(*OUTPUT_FLAGS, code=1)
    first, last = Path("out.jsonl").read_text().splitlines(keepends=True)
    Path("out.jsonl").write_text(first + last.replace(*damage))
    for flag in ("--output", "--baseline"):
        assert "damaged" in run("eval", "q.jsonl", flag, "out.jsonl", code=2).stderr
