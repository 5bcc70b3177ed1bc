"""Resuming work: --key, `ask -c` with no question, --retries, and rerunning a batch."""

import json
import os
import shutil
from pathlib import Path

import pytest

from reactcli import Agent
from reactcli.models import retry
from tests.support.batches import get_question, read_output_rows, write_questions
from tests.support.command import finish, run, saved_files, start, wait_until, write
from tests.support.model import FakeReply, failure, results_in
from tests.support.shop import TABLES, TOOLS, effects, notify, refund, script_calls, write_shop

JOB = ("ask", "--key", "night", "--json", "--retries", "0", *TOOLS)


@pytest.fixture(autouse=True)
def shop(workdir, model):
    write_shop()


def fail_after(count, reply):
    """Return a model script that uses `reply` until there are `count` tool results, and then fails."""
    return lambda body: failure(529) if len(results_in(body)) >= count else reply(body)


def test_a_failed_job_resumes_and_a_finished_job_sends_no_request(model, wire):
    model.script(fail_after(1, script_calls([notify("a")])))
    run(*JOB, "go", code=3)
    model.script(script_calls([notify("a")]))
    done = run(*JOB, "go").json
    request_count = len(model.requests)
    stored = saved_files()[0].read_bytes()
    assert (done["answer"], len(done["steps"]), effects()) == ("Done.", 2, ["notify a"])
    assert run(*JOB, "go").json == done and run("ask", "--key", "night", *TOOLS, "go").stdout == "Done.\n"
    assert len(model.requests) == request_count and saved_files()[0].read_bytes() == stored


def test_a_key_is_bound_to_one_question_in_one_directory(model, tmp_path):
    run(*JOB, "go")
    stored = saved_files()[0].read_bytes()
    assert "another question" in run(*JOB, "stop", code=2).json["error"]
    for flags in (["-c"], ["--no-save"], ["--key", " "]):
        run(*JOB, *flags, "go", code=2)
    assert [file.read_bytes() for file in saved_files()] == [stored] and len(model.requests) == 1
    run("ask", "--key", "night", "stop", cwd=tmp_path)


def test_a_key_returns_its_own_answer_after_later_questions(model):
    model.script("First.", "Second.")
    run(*JOB, "go")
    run("ask", "-c", "more")
    assert run(*JOB, "go").json["answer"] == "First."


def test_a_running_job_is_locked_and_a_killed_job_runs_only_unstarted_calls(model):
    model.script(script_calls([notify("a"), notify("b")]))
    write("hold", "")
    first = start(*JOB, "go")
    wait_until(effects)
    assert "in use" in run(*JOB, "go", code=2).stderr
    first.kill()
    finish(first)
    os.remove("hold")
    assert "may have partly run" in run(*JOB, "go").stderr and effects() == ["notify a", "notify b"]


def test_a_quick_call_in_parallel_with_a_slow_call_keeps_its_result(model):
    write("quick.py", "def quick(): return 'quickly'")
    tables = ['[tools.notify]\npython = "shop.py:notify"', '[tools.quick]\npython = "quick.py:quick"']
    write("tools.toml", "".join(f"{table}\nparallel = true\n" for table in tables))
    model.script(script_calls([notify("slow"), ("quick", {})]))
    write("hold", "")
    first = start(*JOB, "go")
    wait_until(lambda: effects() and any("quickly" in file.read_text() for file in saved_files()))
    first.kill()
    finish(first)
    slow, quick = (item["observation"] for item in run(*JOB, "go").json["steps"][0]["calls"])
    assert results_in(model.requests[-1]) == [slow, quick] and "interrupted" in slow and quick == "quickly"


def test_history_search_finds_a_job_by_its_key_and_its_text(model):
    model.script(script_calls([notify("zebra")]))
    run(*JOB, "go")
    for query in ("night", "zebra", "Done."):
        assert [item["key"] for item in run("history", "list", query, "--json").json] == ["night"]


def test_a_sub_agent_that_declined_just_before_a_kill_is_not_asked_without_its_task(model):
    write("helper.toml", "")
    write("tools.toml", '[tools.helper]\nagent = "./helper.toml"')
    model.script(FakeReply(calls=[("helper", {"task": "x"})]), FakeReply("No.", stop="refusal"), "Done.")
    run(*JOB, "go")
    (file,) = saved_files()
    file.write_text("".join(file.read_text().partition('{"type": "undo"}}\n')[:2]))
    assert run(*JOB, "go").json["answer"] == "Done." and len(model.requests) == 4


def test_a_sub_agent_of_a_failed_job_repeats_nothing(model):
    write("helper.md", "You are the helper.")
    write("helper.toml", f'system = "helper.md"\n{TABLES}')
    write("tools.toml", '[tools.helper]\nagent = "./helper.toml"')

    def script_agents(helper):
        parent = script_calls([("helper", {"task": "x"})])
        return lambda body: helper(body) if "You are the helper" in json.dumps(body) else parent(body)

    model.script(script_agents(fail_after(1, script_calls([notify("a")]))))
    run(*JOB, "go", code=3)
    model.script(script_agents(script_calls([notify("a")], answer="Helped.")))
    run(*JOB, "go")
    assert effects() == ["notify a"] and results_in(model.requests[-1]) == ["Helped."]


def test_a_refused_job_is_asked_again(model):
    model.script(FakeReply("No.", stop="refusal"), "Yes.")
    run(*JOB, "go", code=5)
    assert run(*JOB, "go").json["answer"] == run(*JOB, "go").json["answer"] == "Yes."


@pytest.mark.parametrize("stops", [False, True])
def test_an_answer_that_was_saved_without_its_end_is_not_asked_for_again(model, stops):
    write("shop.py", f"from reactcli import action\n@action(stop={stops})\ndef notify(text): return 'Done.'")
    write("tools.toml", '[tools.notify]\npython = "shop.py:notify"')
    model.script(script_calls([notify("a")]))
    run(*JOB, "go")
    (file,) = saved_files()
    request_count = len(model.requests)
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
    assert run(*JOB, "go").json["answer"] == "Done." and len(model.requests) == request_count


def test_the_flow_resumes_where_it_paused(model):
    write_shop(tables='[flow]\nstart = "notify"\nafter.notify = ["refund"]\nafter.refund = []')
    model.script(script_calls([notify("a")], [refund(1)]))
    run(*JOB, "--defer", "go", code=6)
    run("approve")
    assert effects() == ["notify a", "refund 1"] and model.requests[-1]["tool_choice"] == "none"


def test_ask_with_no_question_resumes_an_unfinished_run(model, wire):
    model.script(script_calls([notify("a")], [notify("b")]))
    run("ask", *TOOLS, "--max-steps", "1", "go", code=4)
    assert run("ask", "-c").stdout == "Done.\n" and effects() == ["notify a", "notify b"]
    assert "no unfinished one" in run("ask", "-c", code=2).stderr


def test_a_truncated_answer_is_requested_again(model, wire):
    model.script(FakeReply("Half", stop="length"), "Whole.")
    run("ask", *TOOLS, "go", code=4)
    assert run("ask", "-c").stdout == "Whole.\n"


def test_a_job_key_works_in_python(model):
    model.script(script_calls([notify("a")]))
    for _ in range(2):
        with Agent(tools="tools.toml", key="night") as agent:
            assert agent("go").answer == "Done."
    assert effects() == ["notify a"] and run(*JOB, "go").json["answer"] == "Done."


@pytest.mark.parametrize("status", [529, 429])
@pytest.mark.parametrize("retries", [0, 8])
def test_retries(model, agent, status, retries):
    model.script(failure(status))
    assert agent(retries=retries)("go").exit_code == 3 and len(model.requests) == retries + 1


def test_retry_delays_grow_with_jitter_up_to_a_cap_and_within_the_timeout(model, agent, monkeypatch):
    waits = []
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.5)
    monkeypatch.setattr("reactcli.core.deadline.Deadline.sleep", lambda _, seconds: waits.append(seconds))
    model.script(failure(529))
    agent(retries=12)("go")
    assert waits[:7] == sorted(waits[:7]) and len(set(waits)) == 12 and 45 <= max(waits) <= 60
    result = agent(retries=10_000, timeout=20)("go")
    assert result.status == "limit" and "HTTP 529" in result.error and max(waits[12:]) < 20


def script_rows(*replies):
    """Return a model script for a batch. Each of `replies` maps a row's question to one reply's calls."""
    return lambda body: script_calls(*(reply(get_question(body)) for reply in replies))(body)


def batch_directories():
    return list(Path(os.environ["REACTCLI_HOME"]).glob("batches/*"))


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_failed_row_resumes_from_its_last_step(model, output):
    asked = write_questions(3)
    batch = ["batch", "q.txt", *TOOLS, "--retries", "0", "--output", output]
    notifying = script_rows(lambda question: [notify(question)])
    model.script(fail_after(1, notifying))
    run(*batch, code=1)
    assert run("history", "list", "--json").json == []
    model.script(notifying)
    run(*batch)
    assert effects() == [f"notify {question}" for question in asked] and not batch_directories()
    assert {row["answer"] for row in read_output_rows(output)} == {"Done."}


def test_a_batch_whose_output_was_removed_restarts(model):
    write_questions(1)
    model.script(fail_after(1, script_calls([notify("a")])))
    for _ in range(2):
        run("batch", "q.txt", *TOOLS, "--retries", "0", "--output", "out.jsonl", code=1)
        os.remove("out.jsonl")
    assert effects() == ["notify a"] * 2


def test_a_batch_with_no_home_to_write_to_runs_only_without_an_output(model):
    write_questions(1)
    shutil.rmtree(os.environ["REACTCLI_HOME"], ignore_errors=True)
    write(os.environ["REACTCLI_HOME"], "a file")
    model.script(script_calls([notify("a")]))
    assert "REACTCLI_HOME" in run("batch", "q.txt", *TOOLS, "--output", "out.jsonl", code=2).stderr
    run("batch", "q.txt", *TOOLS)
    assert effects() == ["notify a"]


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_rows_wait_and_a_rerun_collects_their_answers(model, output):
    write_questions(3)
    batch = ["batch", "q.txt", *TOOLS, "--defer", "-j", "2", "--output", output]
    model.script(
        script_rows(lambda question: [notify("free") if question == "q1" else refund(int(question[1]))])
    )
    assert "1 answered, 0 failed, 2 waiting" in run(*batch, code=6).stderr
    first, _, last = read_output_rows(output)
    waiting = {item["id"] for item in run("history", "list", "--waiting", "--json").json}
    assert first["status"] == "waiting" and waiting == {first["conversation"], last["conversation"]}
    assert run("approve", first["conversation"]).stdout == "Done.\n"
    run(*batch, code=6)
    run("deny")
    request_count = len(model.requests)
    run(*batch)
    assert [row["answer"] for row in read_output_rows(output)] == ["Done."] * 3 and len(
        model.requests
    ) == request_count
    assert effects() == ["notify free", "refund 0"] and not batch_directories() and not saved_files()


def test_a_waiting_row_is_found_from_any_directory_and_never_silently_restarted(model, workdir, tmp_path):
    write_questions(1)
    model.script(script_calls([refund(1)]))
    batch = ["batch", workdir / "q.txt", "-t", workdir / "tools.toml", "--defer", "--output"]
    for directory in (workdir, tmp_path):
        run(*batch, workdir / "out.jsonl", cwd=directory, code=6)
    os.rename("out.jsonl", "moved.jsonl")
    assert "was moved" in run(*batch, "moved.jsonl", code=2).stderr and len(model.requests) == 1
