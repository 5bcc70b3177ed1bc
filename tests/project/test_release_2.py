"""Data stored by version 0.2 loads completely and can be resumed.

The files of fixtures/release-2 are never edited. They contain the placeholders {folder} for the project's
directory, {url} for the model's URL, and {digest} for a digest of that URL.

Names and digests that depend on the directory or the URL are computed here as that release computed them,
and never by reactcli, so that a change to any of them fails a test.
"""

import hashlib
import json
import os
import shutil
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.batches import get_question, read_output_rows
from tests.support.command import ROOT, run, write
from tests.support.mcp_helpers import OAuthServer
from tests.support.model import call, media_in, results_in

STORED = ROOT / "tests/fixtures/release-2"


def short_digest(text):
    return hashlib.sha256(str(text).encode()).hexdigest()[:16]


def home_path(destination):
    return Path(os.environ["REACTCLI_HOME"], destination)


def effects():
    """Return the calls of the shop's tools that have run in this test."""
    return Path("effects").read_text().splitlines() if Path("effects").exists() else []


@pytest.fixture
def restore(workdir, model):
    """Return a function that restores a stored file or directory, with its placeholders filled in."""

    def restore_file(name, destination, **values):
        source = STORED / name
        destination = Path(destination)
        if source.is_dir():
            for child in source.iterdir():
                restore_file(child, destination / child.name, **values)
            return destination
        data = source.read_bytes()
        for key, value in ({"folder": workdir, "url": model.url} | values).items():
            data = data.replace(f"{{{key}}}".encode(), str(value).encode())
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.write_bytes(data)
        return destination

    return restore_file


@pytest.fixture
def shop(restore):
    """The project of the stored jobs, batches, eval and trust records. Its tool `order` needs approval."""
    restore("shop", ".")


@pytest.fixture
def conversation(restore, workdir):
    """Return a function that restores a stored conversation into the working directory's history."""
    return lambda name, id="abc123": restore(
        name, home_path(f"conversations/{short_digest(workdir)}/{id}.jsonl")
    )


@pytest.fixture
def keyed_job(shop, conversation, workdir):
    """Return a function that restores the job of `ask -t tools.toml --key KEY QUESTION` and returns its file.

    The keys "finished" and "unfinished" asked "What do oats cost?". The key "refused" asked "Order oats":
    nobody could be asked to approve `order`, and the job still ended as answered.
    """
    return lambda key: conversation(f"jobs/{key}.jsonl", short_digest(f"{workdir} {key}")[:12])


@pytest.fixture
def row_steps(restore, workdir):
    """Return a function that restores an unfinished row's journal, found by its output's path."""

    def restore_file(name, output, purpose, row):
        owner = f"{workdir / output} {purpose}"
        file = f"{short_digest(f'{owner} {row}')[:12]}.jsonl"
        return restore(name, home_path(f"batches/{short_digest(workdir)}-{short_digest(owner)}/{file}"))

    return restore_file


def test_a_waiting_job_loads_completely_and_resumes(workdir, model):
    shutil.copytree(STORED / "project", ".", dirs_exist_ok=True)
    file = Path(os.environ["REACTCLI_HOME"], "conversations/any/abc123.jsonl")
    shutil.copytree(STORED / "conversation.jsonl.files", f"{file}.files")
    text = (STORED / "conversation.jsonl").read_text()
    file.write_text(text.replace("{folder}", str(workdir)).replace("{url}", model.url))
    assert len(run("history", "export", "abc123", "-f", "json").json["records"]) == text.count("\n") - 1
    assert run("deny", "abc123", "--reason", "Not now").stdout == "Hello.\n"
    assert results_in(model.requests[0])[:2] == ["5", "25"] and len(media_in(model.requests[0])) == 1


def test_an_evals_answers_are_scored_again():
    shutil.copy(STORED / "eval.jsonl", ".")
    report = run("eval", STORED / "orders.csv", "--output", "eval.jsonl", "--rescore", "--json", code=1).json
    assert [(score["passed"], score["total"]) for score in report["models"]] == [(8, 10), (9, 10)]


def test_a_job_that_waits_inside_a_sub_agent_is_approved(shop, conversation, model):
    conversation("jobs/in-sub-agent.jsonl")
    model.script("The oats are ordered.", "Done.")
    assert run("approve", "abc123").stdout == "Done.\n"
    assert effects() == ["order oats"]
    assert list(map(results_in, model.requests)) == [["4", "Ordered oats."], ["The oats are ordered."]]


def test_a_job_that_waits_inside_code_is_approved_and_repeats_no_call(shop, conversation, model):
    conversation("jobs/in-code.jsonl")
    model.script("Done.")
    assert run("approve", "abc123").stdout == "Done.\n"
    assert effects() == ["order oats"]
    assert list(map(results_in, model.requests)) == [["Ordered oats. It cost 4 usd."]]


def test_the_digests_of_shell_are_those_that_the_release_stored(agent):
    """A waiting call and an eval's answers would otherwise be taken for those of another tool."""
    worker = agent("shell")
    assert worker.digest_config(None)["tools"] == "e672a7e261611e50"


def test_a_finished_job_returns_its_stored_answer(keyed_job, model):
    keyed_job("finished")
    done = run("ask", "-t", "tools.toml", "--key", "finished", "What do oats cost?")
    assert done.stdout == "Oats cost 4 usd.\n"
    assert not model.requests and not effects()


def test_an_unfinished_job_resumes_and_repeats_no_call(keyed_job, model):
    keyed_job("unfinished")
    model.script("4 usd")
    for _ in range(2):  # the second run finds the answer of the first
        done = run("ask", "-t", "tools.toml", "--key", "unfinished", "What do oats cost?")
        assert done.stdout == "4 usd\n"
    assert list(map(results_in, model.requests)) == [["4"]] and not effects()


def test_a_conversations_attachments_reach_the_model_again(shop, conversation, restore, model):
    file = conversation("attachments/conversation.jsonl")
    files = restore("attachments/conversation.jsonl.files", f"{file}.files")
    (image,) = files.glob("4e27e1f3*")
    (pdf,) = files.glob("7547ea40*")
    media = [("image/png", image.read_bytes()), ("application/pdf", pdf.read_bytes())]
    model.script(call("read_attachment", id="e2484910", search="Entry 200 "), "It is fine.")
    assert run("ask", "-r", "abc123", "And entry 200?").stdout == "It is fine.\n"
    assert media_in(model.requests[0]) == media
    truncated, found = results_in(model.requests[-1])
    assert "Entry 1 is fine." in truncated and "Entry 200 " not in truncated
    assert "Entry 200 is fine." in found


@pytest.fixture
def snapshots(restore, conversation, workdir):
    """Restore the files and snapshots that the question "Tidy up" left, and return the conversation's id."""
    restore("snapshots/project", ".")
    for path in workdir.rglob("*"):  # a snapshot holds the modes, which must not depend on the umask
        path.chmod(0o755 if path.is_dir() else 0o644)
    store = restore("snapshots/store", home_path(f"snapshots/{short_digest(workdir)}"))
    with tarfile.open(STORED / "snapshots/git.tar.gz") as archive:  # git cannot track its empty directories
        archive.extractall(store, filter="data")
    # The next question then prunes the store, which must keep what the stored question needs.
    os.utime(store / "pruned", (time.time() - 2 * 24 * 3600,) * 2)
    return conversation("snapshots/conversation.jsonl", "d848e1799c3a").stem


def read_contents():
    """Return the text of each file under the working directory by path, with None for a directory."""
    return {str(path): path.read_text() if path.is_file() else None for path in Path().rglob("*")}


BEFORE_TIDYING = {
    "empty": None,
    "list.txt": "oats\n",
    "notes.txt": "old notes\n",
    "old.sh": "echo old\n",
    "same.txt": "same\n",
    "tools.toml": "[tools.shell]\n[tools.write_file]\n",
}


def test_a_questions_changes_are_shown_and_undone(snapshots):
    lines = run("diff").stdout.splitlines()
    changed = [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]
    assert changed == ["+rye", "+shell", "+new", "-old notes", "+new notes", "-echo old"]
    run("undo")
    assert read_contents() == BEFORE_TIDYING and Path("old.sh").stat().st_mode & 0o777 == 0o755


def test_a_later_question_is_undone_and_then_the_stored_one(snapshots, model):
    tidied = read_contents()
    model.script(call("shell", command="rm same.txt && echo later > notes.txt"), "Done.")
    run("ask", "-y", "-t", "tools.toml", "Go on")
    assert "same.txt" not in read_contents() and read_contents()["notes.txt"] == "later\n"
    run("undo")
    assert read_contents() == tidied
    run("undo", snapshots)
    assert read_contents() == BEFORE_TIDYING


def test_a_half_done_eval_asks_only_what_is_left(shop, restore, row_steps, model):
    restore("eval/cases.csv", "cases.csv")
    restore("eval/scores.jsonl", "scores.jsonl")
    row = f"('openai-chat:test -t tools.toml', '{short_digest('Rye?')}-1', 1)"
    row_steps("eval/steps.jsonl", "scores.jsonl", "eval", row)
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
def test_a_batchs_unfinished_row_resumes_from_its_steps(shop, restore, row_steps, model, output, formula):
    restore("batch/questions.csv", "questions.csv")
    restore(f"batch/{output}", output)
    # The purpose of a batch's output is the digest of its input, which is in each row's `batch` mark.
    steps = row_steps(f"batch/{output}.steps", output, "693e3896c9c5", 2)
    model.script("3 usd")
    run("batch", "questions.csv", "-t", "tools.toml", "--output", output)
    assert [(get_question(body), results_in(body)) for body in model.requests] == [("Rye?", ["3"])]
    assert [row["answer"] for row in read_output_rows(output)] == ["4 usd", "3 usd", formula]
    assert not effects() and not steps.exists()


def test_a_tools_file_stays_trusted_until_an_edit(shop, restore, workdir):
    restore("trust/tools-record", home_path(f"trust/{short_digest(workdir / 'tools.toml')}"))
    assert run("tools", "call", "price", "item=oats").stdout == "4\n"
    write("shop.py", Path("shop.py").read_text() + "# An edit.\n")
    assert "not trusted" in run("tools", "call", "price", "item=oats", code=2).stderr


def test_a_dotenv_stays_trusted_until_its_url_changes(restore, workdir, model, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-own-key")
    restore("trust/dotenv", ".env")
    digest = short_digest(f"({{'OPENAI_BASE_URL': '{model.url}/v1'}}, None)")
    restore("trust/dotenv-record", home_path(f"trust/{short_digest(workdir / '.env')}"), digest=digest)
    assert run("ask", "--no-tools", "Hi").stdout == "Hello.\n"
    write(".env", f"OPENAI_BASE_URL={model.url}/v2\n")
    assert "reactcli trust" in run("ask", "--no-tools", "Hi", code=2).stderr
    assert [request.headers["authorization"] for request in model.received] == ["Bearer the-users-own-key"]


def test_an_oauth_token_is_used_and_refreshed_with_no_new_sign_in(restore, cleanup):
    cleanup.callback((server := OAuthServer()).close)
    restore("oauth/tools.toml", "tools.toml", url=server.url)
    # The store is kept as a dump of its database, so that the URL can be filled in.
    digest = hashlib.sha256(json.dumps(["", "user", f"{server.url}/mcp", None]).encode()).hexdigest()
    dump = restore("oauth/oauth.sql", "oauth.sql", url=server.url, digest=digest)
    home_path("oauth").mkdir(0o700, parents=True)
    home_path("oauth/oauth.sqlite3").touch(0o600)
    with closing(sqlite3.connect(home_path("oauth/oauth.sqlite3"))) as database:
        database.executescript(dump.read_text())

    whoami = ("tools", "call", "-y", "-t", "tools.toml", "crm_whoami")
    server.valid["access-1-k9Zq7LmP"] = ""
    assert run(*whoami).stdout == "You are [key hidden]\n" and not server.grants
    server.valid.clear()
    assert run(*whoami).stdout == "You are [key hidden]\n" and server.grants == ["refresh_token"]
    (refresh,) = (request for request in server.received if request.path == "/token")
    assert b"refresh_token=refresh-access-1-k9Zq7LmP" in refresh.body


def test_a_job_marked_answered_without_its_approval_is_unfinished(keyed_job, model):
    keyed_job("refused")
    job = ("ask", "-t", "tools.toml", "--key", "refused", "Order oats")
    assert run(*job, code=7).stdout == "I could not order oats.\n" and not model.requests
    model.script(call("order", item="oats"), "Ordered.")
    assert run(*job, "--allow", "order").stdout == "Ordered.\n" and len(effects()) == 1
