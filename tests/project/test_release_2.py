"""Data stored by version 0.2 loads completely and can be resumed.

The files of fixtures/release-2 are never edited. They contain the placeholders {folder} for the project's
directory, {url} for the model's URL, and {digest} for a digest of that URL.

The jobs were started by `ask -t tools.toml --key KEY QUESTION`. The keys "finished" and "unfinished" asked
"What do oats cost?". The key "refused" asked "Order oats": nobody could be asked to approve `order`, and the
job still ended as answered.
"""

import shutil
from pathlib import Path

import pytest

from tests.support.batches import get_question, read_output_rows
from tests.support.command import run, write
from tests.support.model import call, media_in, results_in
from tests.support.releases import (
    BEFORE_TIDYING,
    Release,
    effects,
    get_stored_directory,
    home_path,
    read_changed_lines,
    read_contents,
    short_digest,
)

STORED = get_stored_directory(2)


@pytest.fixture
def release(workdir, model):
    return Release(2, workdir, model.url)


@pytest.fixture
def shop(release):
    """The project of the stored jobs, batches, eval and trust records. Its tool `order` needs approval."""
    release.restore("shop", ".")


def test_a_waiting_job_loads_completely_and_resumes(release, model):
    release.restore("project", ".")
    text = release.restore("conversation.jsonl", home_path("conversations/any/abc123.jsonl")).read_text()
    assert len(run("history", "export", "abc123", "-f", "json").json["records"]) == text.count("\n") - 1
    assert run("deny", "abc123", "--reason", "Not now").stdout == "Hello.\n"
    assert results_in(model.requests[0])[:2] == ["5", "25"] and len(media_in(model.requests[0])) == 1


def test_an_evals_answers_are_scored_again():
    shutil.copy(STORED / "eval.jsonl", ".")
    report = run("eval", STORED / "orders.csv", "--output", "eval.jsonl", "--rescore", "--json", code=1).json
    assert [(score["passed"], score["total"]) for score in report["models"]] == [(8, 10), (9, 10)]


def test_a_job_that_waits_inside_a_sub_agent_is_approved(shop, release, model):
    release.restore_conversation("jobs/in-sub-agent.jsonl")
    model.script("The oats are ordered.", "Done.")
    assert run("approve", "abc123").stdout == "Done.\n"
    assert effects() == ["order oats"]
    assert list(map(results_in, model.requests)) == [["4", "Ordered oats."], ["The oats are ordered."]]


def test_a_job_that_waits_inside_code_is_approved_and_repeats_no_call(shop, release, model):
    release.restore_conversation("jobs/in-code.jsonl")
    model.script("Done.")
    assert run("approve", "abc123").stdout == "Done.\n"
    assert effects() == ["order oats"]
    assert list(map(results_in, model.requests)) == [["Ordered oats. It cost 4 usd."]]


def test_the_digests_of_shell_are_those_that_the_release_stored(agent):
    """A waiting call and an eval's answers would otherwise be taken for those of another tool."""
    worker = agent("shell")
    assert worker.digest_config(None)["tools"] == "e672a7e261611e50"


def test_a_finished_job_returns_its_stored_answer(shop, release, model):
    release.restore_job("finished")
    done = run("ask", "-t", "tools.toml", "--key", "finished", "What do oats cost?")
    assert done.stdout == "Oats cost 4 usd.\n"
    assert not model.requests and not effects()


def test_an_unfinished_job_resumes_and_repeats_no_call(shop, release, model):
    release.restore_job("unfinished")
    model.script("4 usd")
    for _ in range(2):  # the second run finds the answer of the first
        done = run("ask", "-t", "tools.toml", "--key", "unfinished", "What do oats cost?")
        assert done.stdout == "4 usd\n"
    assert list(map(results_in, model.requests)) == [["4"]] and not effects()


def test_a_conversations_attachments_reach_the_model_again(shop, release, model):
    file = release.restore_conversation("attachments/conversation.jsonl")
    files = Path(f"{file}.files")
    (image,) = files.glob("4e27e1f3*")
    (pdf,) = files.glob("7547ea40*")
    media = [("image/png", image.read_bytes()), ("application/pdf", pdf.read_bytes())]
    model.script(call("read_attachment", id="e2484910", search="Entry 200 "), "It is fine.")
    assert run("ask", "-r", "abc123", "And entry 200?").stdout == "It is fine.\n"
    assert media_in(model.requests[0]) == media
    truncated, found = results_in(model.requests[-1])
    assert "Entry 1 is fine." in truncated and "Entry 200 " not in truncated
    assert "Entry 200 is fine." in found


def test_a_questions_changes_are_shown_and_undone(release):
    release.restore_snapshots("snapshots")
    assert read_changed_lines() == ["+rye", "+shell", "+new", "-old notes", "+new notes", "-echo old"]
    run("undo")
    assert read_contents() == BEFORE_TIDYING and Path("old.sh").stat().st_mode & 0o777 == 0o755


def test_a_later_question_is_undone_and_then_the_stored_one(release, model):
    conversation = release.restore_snapshots("snapshots")
    tidied = read_contents()
    model.script(call("shell", command="rm same.txt && echo later > notes.txt"), "Done.")
    run("ask", "-y", "-t", "tools.toml", "Go on")
    assert "same.txt" not in read_contents() and read_contents()["notes.txt"] == "later\n"
    run("undo")
    assert read_contents() == tidied
    run("undo", conversation)
    assert read_contents() == BEFORE_TIDYING


def test_a_half_done_eval_asks_only_what_is_left(shop, release, model):
    release.restore("eval/cases.csv", "cases.csv")
    release.restore("eval/scores.jsonl", "scores.jsonl")
    row = f"('openai-chat:test -t tools.toml', '{short_digest('Rye?')}-1', 1)"
    release.restore_row("eval/steps.jsonl", "scores.jsonl", "eval", row)
    model.script("3 usd", "6 usd")
    run("eval", "cases.csv", "-t", "tools.toml", "-j", "1", "--output", "scores.jsonl", code=1)
    asked = [(get_question(body), results_in(body)) for body in model.requests]
    assert asked == [("Rye?", ["3"]), ("Millet?", [])] and not effects()
    assert [(row["answer"], row["verdict"]) for row in read_output_rows("scores.jsonl")] == [
        ("4 usd", "passed"),
        ("10 usd", "failed"),
        ("3 usd", "passed"),
        ("6 usd", "passed"),
    ]


@pytest.mark.parametrize(("output", "formula"), [("answers.jsonl", "=2+2"), ("answers.csv", "'=2+2")])
def test_a_batchs_unfinished_row_resumes_from_its_steps(shop, release, model, output, formula):
    release.restore("batch/questions.csv", "questions.csv")
    release.restore(f"batch/{output}", output)
    # The purpose of a batch's output is the digest of its input, which is in each row's `batch` mark.
    steps = release.restore_row(f"batch/{output}.steps", output, "693e3896c9c5", 2)
    model.script("3 usd")
    run("batch", "questions.csv", "-t", "tools.toml", "--output", output)
    assert [(get_question(body), results_in(body)) for body in model.requests] == [("Rye?", ["3"])]
    assert [row["answer"] for row in read_output_rows(output)] == ["4 usd", "3 usd", formula]
    assert not effects() and not steps.exists()


def test_a_tools_file_stays_trusted_until_an_edit(shop, release):
    release.restore_trust("trust/tools-record", "tools.toml")
    assert run("tools", "call", "price", "item=oats").stdout == "4\n"
    write("shop.py", Path("shop.py").read_text() + "# An edit.\n")
    assert "not trusted" in run("tools", "call", "price", "item=oats", code=2).stderr


def test_a_dotenv_stays_trusted_until_its_url_changes(release, model, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-own-key")
    release.restore("trust/dotenv", ".env")
    digest = short_digest(f"({{'OPENAI_BASE_URL': '{model.url}/v1'}}, None)")
    release.restore_trust("trust/dotenv-record", ".env", digest=digest)
    assert run("ask", "--no-tools", "Hi").stdout == "Hello.\n"
    write(".env", f"OPENAI_BASE_URL={model.url}/v2\n")
    assert "reactcli trust" in run("ask", "--no-tools", "Hi", code=2).stderr
    assert [request.headers["authorization"] for request in model.received] == ["Bearer the-users-own-key"]


def test_a_job_marked_answered_without_its_approval_is_unfinished(shop, release, model):
    release.restore_job("refused")
    job = ("ask", "-t", "tools.toml", "--key", "refused", "Order oats")
    assert run(*job, code=7).stdout == "I could not order oats.\n" and not model.requests
    model.script(call("order", item="oats"), "Ordered.")
    assert run(*job, "--allow", "order").stdout == "Ordered.\n" and len(effects()) == 1
