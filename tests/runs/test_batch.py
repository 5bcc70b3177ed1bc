"""`reactcli batch`."""

import random
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.support.batches import get_question, read_output_rows, write_questions
from tests.support.command import finish, run, saved_files, start, wait_until, write
from tests.support.model import FakeReply, call, failure, results_in


def echo(body):
    return FakeReply(f"re {get_question(body)}", pause=random.Random(get_question(body)).uniform(0, 0.01))


def test_rows_come_in_order_with_fresh_state_and_stay_out_of_history(model):
    write("tools.toml", '[tools.counter]\npython = "c.py:Counter"')
    write(
        "c.py",
        """
        from reactcli import action
        class Counter:
            n = 0
            @action
            def count(self):
                self.n += 1
                return self.n
        """,
    )
    barrier = threading.Barrier(4, timeout=30)
    model.script(lambda body: echo(body) if results_in(body) else (barrier.wait(), call("count"))[1])
    table = "id,question,tag\n" + "".join(f"r{n},q{n},t\n" for n in range(12))
    done = run("batch", "-", "-j", "4", "-t", "tools.toml", stdin=table)
    assert [(row["id"], row["answer"], row["input"]) for row in done.rows] == [
        (f"r{n}", f"re q{n}", {"tag": "t"}) for n in range(12)
    ]
    assert {row["steps"][0]["calls"][0]["observation"] for row in done.rows} == {"1"}
    assert "12 answered, 0 failed; 2,640 tokens" in done.stderr and not saved_files()


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_rerun_asks_only_what_failed(model, output):
    expected = write_questions(4)
    model.script(lambda body: failure(400, "odd") if get_question(body) == "q1" else echo(body))
    assert "3 answered, 1 failed" in run("batch", "q.txt", "--output", output, code=1).stderr
    model.script(echo)
    run("batch", "q.txt", "--output", output)
    assert len(model.requests) == 5 and [row["answer"] for row in read_output_rows(output)] == [
        f"re {q}" for q in expected
    ]
    before = Path(output).read_bytes()
    write_questions(5)
    assert "input has changed" in run("batch", "q.txt", "--output", output, code=2).stderr
    assert Path(output).read_bytes() == before


@pytest.mark.parametrize(
    ("name", "text"), [("a.jsonl", '{"mine": 1}\n'), ("a.jsonl", "mine"), ("a.csv", "question\nmine")]
)
def test_an_output_file_that_batch_did_not_write_is_not_overwritten(model, name, text):
    write_questions(1)
    write(name, text)
    run("batch", "q.txt", "--output", name, code=2)
    assert Path(name).read_text() == text and not model.requests


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 12))])
def test_after_kills_each_question_is_there_once_and_only_those_in_flight_were_repeated(model, seed):
    rng, expected, output, jobs = (
        random.Random(seed),
        write_questions(120),
        ["out.jsonl", "out.csv"][seed % 2],
        4,
    )
    command = ["batch", "q.txt", "-j", jobs, "--output", output]
    model.script(echo)
    for _ in range(3):
        process, kill_at = start(*command), len(model.requests) + rng.randint(1, 25)
        wait_until(lambda kill_at=kill_at: len(model.requests) >= kill_at)
        time.sleep(rng.uniform(0, 0.02))
        process.kill()
        finish(process)
    run(*command)
    assert [(row["question"], row["answer"]) for row in read_output_rows(output)] == [
        (q, f"re {q}") for q in expected
    ]
    assert (Counter(map(get_question, model.requests)) - Counter(expected)).total() <= 3 * jobs


def test_a_bad_api_key_stops_the_batch(model):
    write_questions(50)
    model.script(failure(401, "bad key"))
    assert "bad key" in run("batch", "q.txt", "-j", "3", code=3).stderr and len(model.requests) <= 3


def test_one_429_pauses_every_worker(model):
    write_questions(6)
    arrivals = []
    lock = threading.Lock()

    def reply(body):
        with lock:
            arrivals.append(time.monotonic())
            number = len(arrivals)
        if number == 1:
            return failure(429, headers={"retry-after": "2"})
        if number == 2:
            time.sleep(1)  # so that the 429 is handled before this worker takes its next question
        return "ok"

    model.script(reply)
    run("batch", "q.txt", "-j", "2")
    assert arrivals[2] - arrivals[0] >= 2


def test_a_terminal_gets_a_progress_bar_and_no_approval_prompt(model, terminal):
    write_questions(1)
    model.script(call("shell", command="touch ran"), "ok")
    screen = terminal("reactcli batch q.txt --output out.jsonl")
    assert (
        screen.exit_code() == 7
        and read_output_rows("out.jsonl")[0]["denied"] == ["shell"]
        and "0/1" in screen.raw
    )


def test_cells_are_never_formulas(model):
    write("q.csv", "question,=note\n@ask,+1")
    model.script("=HYPERLINK(1)")
    run("batch", "q.csv", "--output", "out.csv")
    (row,) = read_output_rows("out.csv")
    assert (row["question"], row["input.=note"], row["answer"]) == ("'@ask", "'+1", "'=HYPERLINK(1)")


def test_shards_partition_the_file(model):
    write_questions(5)
    assert [[row["id"] for row in run("batch", "q.txt", "--shard", f"{k}/2").rows] for k in (1, 2)] == [
        [1, 3, 5],
        [2, 4],
    ]
    run("batch", "q.txt", "--shard", "3/2", code=2)


def test_a_schema_applies_to_each_answer(model):
    write_questions(2)
    write("schema.json", '{"type": "integer"}')
    model.script(lambda body: "7" if get_question(body) == "q0" else "seven")
    assert [row["answer"] for row in run("batch", "q.txt", "--schema", "schema.json", code=1).rows] == [
        "7",
        None,
    ]
