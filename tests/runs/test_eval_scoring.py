"""How `eval` scores an answer against the expectations in its row."""

from xml.etree import ElementTree

import pytest

from reactcli.core.argument_matching import argument_matches
from reactcli.core.json_numbers import parse_json_keeping_zeros
from reactcli.runs.evaluation.matchers import contains
from tests.support.batches import answer_by_question, get_question, run_eval, write_rows
from tests.support.command import run, write
from tests.support.model import call, results_in


@pytest.mark.parametrize(
    ("answer", "expect", "matches"),
    [
        ("57.0 lbs", "57", True),
        ("It is **57**.", "57", True),
        ("157", "57", False),
        ("57.5", "57", False),
        ("-57", "57", False),
        ("$1,234", "1234", True),
        ("1234", "1,234", True),
        ("It is NOT  available.", "not available", True),
        ("concatenate", "cat", False),
        ("दिल्ली", "दिल", False),
        ("मेरा दिल।", "दिल", True),
        ("சென்னை", "சென்", False),
        ("كَتَبَ", "كَ", False),
        ("می\u200cخواهم", "می", False),
        ("con\u00adcat", "cat", False),
        ("cafe\u0301", "café", True),
        ("cafe\u0301", "cafe", False),
        ("เมืองหลวงคือกรุงเทพครับ", "กรุงเทพ", True),
        ("น้ำ", "น", False),
        ("首都是北京。", "北京", True),
        ("价格是57元", "57", True),
        ("温度是-5度", "5", False),
        ("Done ✔\ufe0f", "✔", True),
        ("1\u202f200 items", "200", False),
        ("1\u2009200 items", "1", False),
        ("1200", "1\u00a0200", True),
        ("1\u00a0200,50 €", "1200.5", True),
        ("1\u202f200", "1 200", True),
        ("1 200", "1\u00a0200", True),
        ("In 2020 200 came", "200", True),
        ("CHF 1’200", "1200", True),
        ("Rs.12,34,567", "1234567", True),
        ("₹1,00,000", "1", False),
        ("١٬٢٠٠", "1200", True),
        ("[100,200]", "200", True),
        ("1,2,3", "2", True),
        ("Python 3.1", "3.10", False),
        ("3.1", "3.10", False),
        ("Python 3.10", "3.1", False),
        ("use python 3.10.", "3.1", False),
        ("The version is 3.10", "3.1", False),
        ("Python 3.10.", "3.10", True),
        ("2134", "02134", False),
        ("02134", "2134", False),
        ("Boston, 02134", "02134", True),
        ("At 09:30", "9:30", True),
        ("1.2.3", "1.2", False),
        ("1.2.3", "2.3", False),
        ("v1.2.3", "3", False),
        ("pkg -1.2.3", "-1", False),
        ("It is 1.2.3.", "1.2.3", True),
        ("10.0.0.12", "10.0.0.1", False),
        ("$12.50", "12.5", True),
        ("$12.5", "12.50", True),
        ("-$12.50", "-12.5", True),
        ("It weighs 12.50 kg", "12.5", True),
        ("The total is 12.50.", "12.5", True),
        ("It comes to 12.50", "12.5", True),
        ("| tea | 12.50 |", "12.5", True),
        ("Es sind 3,5", "5", False),
        ("Es sind 3,5", "3.5", True),
        ("It is \u20135", "5", False),
        ("10\u201320", "20", True),
        ("57", "57.0", True),
        (".5", "0.5", True),
        ("10-20", "20", True),
    ],
)
def test_expect_matches_on_boundaries(answer, expect, matches):
    assert contains(answer, expect) == matches


@pytest.mark.parametrize("column", ["expect-regex", "Expect Regex", " EXPECT_REGEX"])
def test_column_names_ignore_case_and_separators(model, column):
    write("e.csv", f"question,{column}\na,l.s$")
    model.script(lambda body: "57 lbs")
    assert run("eval", "e.csv", "--json").json["models"][0]["passed"] == 1


def test_eval_compares_models(model):
    write("e.csv", "question,expect,expect_regex,expect_tools\na,57,,\nb,,l.s$,\nc <&>,57,,calculate")
    model.script(lambda body: "57 lbs" if body["model"] == "good" else "157 \x1b")
    models = ["-m", "openai-chat:good", "-m", "openai-chat:bad"]
    report = run("eval", "e.csv", *models, "--junit", "j.xml", code=1).stdout
    assert all(text in report for text in ("2/3 (67%)", "0/3 (0%)", "expected a call to calculate"))
    assert [suite.get("failures") for suite in ElementTree.parse("j.xml").getroot()] == ["1", "3"]
    assert run("eval", "e.csv", *models[:2], "--json", "--min-score", "0.6").json["models"][0]["passed"] == 2
    assert "line 2 has no expect" in run("eval", write("e.csv", "id,question\n1,a"), code=2).stderr


def test_eval_reads_a_list_in_a_cell_and_notices_a_misspelt_column(model):
    model.script("red and blue")
    run("eval", write("e.csv", 'question,expect\na,"[""blue"", ""red""]"'))
    assert (
        "'expect_tools'" in run("eval", write("e.csv", "question,expect,expect_tool\na,red,x"), code=2).stderr
    )


def test_expect_not(model):
    write_rows(*({"question": q, "expect": "Canberra", "expect_not": ["Sydney", "Perth"]} for q in "ab"))
    model.script(answer_by_question(a="Sydney, not Canberra", b="Canberra"))
    assert [case["fault"] for case in run_eval(code=1)] == ["did not expect 'Sydney'", None]
    assert run("eval", write("e.csv", "question,expect_not\nb,sorry")).stdout


@pytest.mark.parametrize(
    ("column", "hint"),
    [
        ("expect_json", "--scorer"),
        ("expect_max_steps", "It knows expect, expect_not"),
        (" Expect Max-Cost", "--scorer"),
        ("expectStatus", "--scorer"),
        ("expect.length", "--scorer"),
        ("expect_note", "Did you mean 'expect_not'?"),
        ("expct", "Did you mean 'expect'?"),
        ("expected_args", "Did you mean 'expect_args'?"),
        ("Expect", "Two columns"),
    ],
)
def test_an_expectation_that_would_be_ignored_is_refused(model, column, hint):
    write_rows({"question": "a", "expect": "hello"}, {"question": "b", "expect": "hello", column: "x"})
    stderr = run("eval", "q.jsonl", code=2).stderr
    assert "line 2" in stderr and hint in stderr and not model.requests


def test_other_columns_are_accepted_without_a_warning(model):
    assert run("eval", write("e.csv", "question,expect,expected_output,note\na,hello,x,y")).stderr == ""


def test_a_number_in_json_keeps_its_trailing_zero(model):
    write(
        "q.jsonl",
        """
        {"question": "a", "expect": 3.10}
        {"question": "a", "expect_not": [3.10]}
        {"question": "b", "expect": "[3.10]"}
        {"question": "b", "expect_not": 3.1}
        """,
    )
    model.script(answer_by_question(a="Python 3.1", b="Python 3.10"))
    cases = run_eval("--output", "out.jsonl", code=1)
    assert [case["fault"] for case in cases] == ["expected '3.10'", None, None, None]


def test_an_argument_keeps_its_trailing_zero():
    expected = parse_json_keeping_zeros('{"version": 3.10}')
    assert argument_matches({"version": "3.10"}, expected) and not argument_matches(
        {"version": "3.1"}, expected
    )


def test_a_pattern_with_catastrophic_backtracking_is_an_error(model):
    patterns = [r"^(\w+\s?)+$", r"^(\w|\w\w|\s)+$", "again!$"]
    write_rows(*({"question": "a", "expect_regex": pattern} for pattern in patterns))
    model.script("The quick brown foxes jumped over the lazy dogs again and " * 4 + "again!")
    cases = run_eval(code=1)
    assert not cases[0]["passed"] and cases[2]["passed"]
    assert cases[1]["passed"] is None and "did not finish" in cases[1]["fault"]


def test_many_masked_secrets_in_a_saved_row_do_not_hang_a_rescore(model):
    write_rows({"question": "a", "expect": "hello", "note": "[key hidden]" * 30})
    run_eval("--output", "out.jsonl")
    write_rows({"question": "a", "expect": "hello", "note": "x" * 2000 + " y"})
    assert run_eval("--output", "out.jsonl", "--rescore")[0]["passed"]


@pytest.mark.parametrize(
    ("actual", "expected", "matches"),
    [
        ({"a": 1, "b": 2}, {"a": 1.0}, True),
        ({"a": 1}, {"b": None}, False),
        (" TEA", "tea", True),
        ("teapot", "tea", False),
        ("7.0", 7, True),
        (7, "7", True),
        ("007", "7", False),
        ("02134", 2134, False),
        (2134, "02134", False),
        ("3.10", 3.1, False),
        (3.1, "3.10", False),
        ("3.1", 3.1, True),
        (1, True, False),
        ("True", True, True),
        ([1, {"a": 1, "b": 2}], [1, {"a": 1}], True),
        ([2, 1], [1, 2], False),
        ([1], [1, 2], False),
    ],
)
def test_arguments_match_by_value(actual, expected, matches):
    assert argument_matches(actual, expected) == matches


def test_expected_arguments_must_match_a_successful_call(model):
    def reply(body):
        return "done" if results_in(body) else call("calculate", expression=get_question(body))

    model.script(reply)
    write_rows(
        {"question": "1 + 1", "expect_args": {"calculate": {"expression": "1 + 1"}}},
        {"question": "2", "expect_args": '{"calculate": [{"expression": 2}, {"expression": 3}]}'},
        {"question": "1 / 0", "expect_args": {"calculate": {"expression": "1 / 0"}}},
    )
    assert [case["fault"] for case in run_eval(code=1)] == [
        None,
        'expected a call to calculate with {"expression": 3}, not {"expression": "2"}',
        "expected a call to calculate",
    ]


def test_calls_made_by_code_count(model):
    write("tools.toml", "[tools.calculate]\n[tools.run_code]")
    model.script(call("run_code", code="calculate(expression='2 + 2')"), "4")
    write_rows({"question": "a", "expect_args": {"calculate": {"expression": "2 + 2"}}})
    assert run_eval("-t", "tools.toml")[0]["passed"]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("expect_regex", "(", "line 2: expect_regex"),
        ("expect_regex", "a{99999999999999}", "line 2: expect_regex"),
        ("expect_regex", "((a{999}){999}){999}", "line 2: expect_regex"),
        ("expect_regex", "(?a)(?u)x", "line 2: expect_regex"),
        ("expect_regex", ["^yes$", "approved"], "line 2: expect_regex takes one pattern"),
        ("expect_args", {"price": []}, "name the tool"),
        ("expect_args", "{item: tea}", "line 2: expect_args"),
        ("expect_args", {"item": "tea"}, "name the tool"),
        ("expect_args", ["price"], "expect_args must be"),
        ("expect_tools", "price(item=tea)", "expect_args"),
        ("expect_judge", "Is polite", "--judge"),
    ],
)
def test_a_broken_expectation_is_refused_before_any_request(model, column, cell, message):
    write_rows({"question": "a", "expect": "x"}, {"question": "b", column: cell})
    assert message in run("eval", "q.jsonl", code=2).stderr and not model.requests


@pytest.mark.parametrize(
    "expectation", [{"expect_tools": "shell, calculat"}, {"expect_args": {"calculat": {"expression": "1"}}}]
)
def test_a_tool_that_no_variant_has_is_refused_before_any_request(model, expectation):
    write_rows({"question": "a", **expectation})
    stderr = run("eval", "q.jsonl", code=2).stderr
    assert (
        "line 1" in stderr
        and "there is no such tool. Did you mean 'calculate'?" in stderr
        and not model.requests
    )


def test_a_tool_that_only_one_variant_has_can_be_compared(model):
    write_rows({"question": "a", "expect_tools": "calculate"})
    flags = ["-t", write("a.toml", "[tools.calculate]"), "-t", write("b.toml", "[tools.get_current_date]")]
    assert len(run("eval", "q.jsonl", "--json", *flags, code=1).json["models"]) == 2
