"""Rows that hold a conversation of several turns."""

import csv
import json
from pathlib import Path

import pytest
from xlsxwriter import Workbook

from tests.support.batches import read_output_rows, run_eval, script_by_turn, write_rows
from tests.support.command import run, write
from tests.support.manual import last_result
from tests.support.model import FakeReply, call, failure, user_messages
from tests.support.shop import TOOLS, effects, write_shop

TURNS = ["Hi, it is about order 7", "Please refund it"]


def test_a_row_asks_its_turns_in_one_conversation_and_totals_them(model):
    write_shop()
    write_rows({"turns": TURNS, "note": "mine"}, {"question": "Alone"})
    model.script(call("notify", text="a"), "Noted.", "Refunded.", "Hello.")
    first, second = run("batch", "q.jsonl", *TOOLS).rows
    assert [message["content"] for message in model.requests[2]["messages"][-2:]] == ["Noted.", TURNS[1]]
    assert first["turns"] == TURNS and first["answers"] == ["Noted.", "Refunded."]
    assert first["answer"] == "Refunded." and first["input"] == {"note": "mine"}
    assert len(first["steps"]) == 3 and first["usage"]["input_tokens"] == 300
    assert user_messages(model) == ["Alone"] and "turns" not in second


def test_answers_are_checked_in_the_last_turn_and_tools_in_all(model):
    write_shop()
    model.script(script_by_turn([call("notify", text="a"), "Noted."], ["Refunded."]))
    write_rows(
        {"turns": TURNS, "expect": "refunded", "expect_tools": "notify", "expect_not_tools": "refund"},
        {"turns": TURNS, "expect": "noted"},
        {"turns": TURNS, "expect_not_tools": ["refund", "notify"]},
        {"turns": TURNS, "expect_not_tools": "*"},
    )
    faults = [case["fault"] for case in run_eval(*TOOLS, code=1)]
    assert faults == [None, "expected 'noted'", *["did not expect a call to notify"] * 2]


def test_a_call_that_was_denied_still_breaks_expect_not_tools(model):
    write_shop(tables="[tools.shell]")
    write_rows({"question": "Hi", "expect_not_tools": "shell"})
    model.script(call("shell", command="rm a"), "No.")
    assert run_eval(*TOOLS, "--deny", "shell(rm *)", code=1)[0]["fault"] == "did not expect a call to shell"
    write_rows({"question": "Hi", "expect_not_tools": "refnud"})
    assert "line 1 forbids refnud" in run("eval", "q.jsonl", *TOOLS, code=2).stderr


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_rerun_continues_at_the_turn_that_failed_and_repeats_no_call(model, output):
    write_shop()
    write_rows({"turns": ["yes", "yes", "yes"]})
    model.script(call("notify", text="a"), "One.", failure(400))
    run("batch", "q.jsonl", *TOOLS, "--output", output, code=1)
    model.script("Two.", "Three.")
    run("batch", "q.jsonl", *TOOLS, "--output", output)
    assert read_output_rows(output)[0]["answer"] == "Three." and effects() == ["notify a"]
    assert user_messages(model) == ["yes"] * 3 and len(model.requests) == 5


def test_an_unapproved_turn_ends_the_row_until_it_has_permission(model):
    write_shop()
    write_rows({"turns": ["Refund", "Thanks"]})
    model.script(call("refund", order=7), "I cannot.", call("refund", order=7), "Done.", "Welcome.")
    run("batch", "q.jsonl", *TOOLS, "--output", "out.jsonl", code=7)
    assert read_output_rows("out.jsonl")[0]["answers"] == ["I cannot."]
    run("batch", "q.jsonl", *TOOLS, "--output", "out.jsonl", "--allow", "refund")
    assert read_output_rows("out.jsonl")[0]["answers"] == ["Done.", "Welcome."] and effects() == ["refund 7"]


def test_a_refused_turn_is_asked_again_by_a_rerun(model):
    write_shop()
    write_rows({"turns": ["One", "Two"]})
    model.script(call("notify", text="a"), "1", FakeReply("No.", stop="refusal"), "2")
    run("batch", "q.jsonl", *TOOLS, "--output", "out.jsonl", code=1)
    run("batch", "q.jsonl", *TOOLS, "--output", "out.jsonl")
    assert user_messages(model) == ["One", "Two"] and effects() == ["notify a"]


@pytest.mark.parametrize("name", ["q.csv", "q.tsv", "q.xlsx", "-"])
def test_a_table_holds_turns_and_stubs_as_json(model, name):
    write_shop()
    rows = [["Turns", "stubs"], [json.dumps(TURNS), json.dumps({"refund": {"result": "paid"}})]]
    if name.endswith(".xlsx"):
        with Workbook(name) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    else:
        with open("q.csv" if name == "-" else name, "w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter="\t" if name == "q.tsv" else ",").writerows(rows)
    model.script(script_by_turn(["Hello."], [call("refund", order=7), last_result]))
    stdin = Path("q.csv").read_bytes() if name == "-" else None
    assert run("batch", name, *TOOLS, stdin=stdin).rows[0]["answers"] == ["Hello.", "paid"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"question": ["Hi", "Refund it"]}, "name it 'turns'"),
        ({"Question": [{"role": "user", "content": "Hi"}]}, "name it 'turns'"),
        ({"turns": "Hi"}, "turns must be a list"),
        ({"turns": []}, "turns must be a list"),
        ({"turns": None}, "turns must be a list"),
        ({"turns": ["Hi", " "]}, "Item 2 of turns"),
        ({"turns": [{"role": "user"}]}, "Item 1 of turns"),
        ({"turns": ["Hi"] * 1001}, "the limit is 1,000"),
        ({"turns": ["Hi"], "question": "Hi"}, "both a question and turns"),
    ],
)
@pytest.mark.parametrize("command", ["batch", "eval"])
def test_malformed_turns_name_their_row_before_any_request(model, command, row, message):
    write_rows({"question": "Fine", "expect": "a"}, {**row, "expect": "a"})
    error = run(command, "q.jsonl", code=2).stderr
    assert "q.jsonl, line 2" in error and message in error and not model.requests


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_of_turns_in_a_text_file_is_not_taken_for_questions(model, encoding):
    Path("q.txt").write_text('turns\tstubs\n["Hi"]\t{"calculate": {"result": 1}}\n', encoding)
    assert "Add --format csv" in run("batch", "q.txt", code=2).stderr and not model.requests


def test_a_list_can_still_be_sent_as_text_and_a_count_of_turns_is_data(model):
    write_rows({"question": ["a", "b"]})
    assert run("batch", "q.jsonl", "--template", "{question}").rows[0]["question"] == '["a", "b"]'
    write("q.csv", "question,turns\nHi,3")
    assert run("batch", "q.csv").rows[0]["input"] == {"turns": "3"}


def test_the_judge_and_the_report_see_every_turn(model):
    write_rows({"turns": ["<b>Hi</b>", "Bye"], "expect_judge": "Polite"})
    model.script("Hello.", "Goodbye.", '{"reason": "Yes", "passed": true}')
    run_eval("--judge", "openai-chat:judge", "--html", "report.html")
    question = json.loads(user_messages(model)[0])
    assert question["earlier_turns"] == [{"question": "<b>Hi</b>", "answer": "Hello."}]
    assert (question["question"], question["answer"]) == ("Bye", "Goodbye.")
    page = Path("report.html").read_text()
    assert "<li>&lt;b&gt;Hi&lt;/b&gt;</li><li>Bye</li>" in page
    assert page.index("<pre>Hello.") < page.index("<pre>Bye") < page.index("<pre>Goodbye.")
