"""Data stored by version 0.1 loads completely and can be resumed.

fixtures/release-1 was written by commit 48b19ba. Its files are never edited, except that the project's
directory and the model's URL have been replaced by the placeholders {folder} and {url}.
"""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.batches import get_question, read_output_rows
from tests.support.command import ROOT, run, write
from tests.support.model import call, results_in
from tests.support.releases import short_digest

STORED = ROOT / "tests/fixtures/release-1"


@pytest.fixture(autouse=True)
def restore(workdir, model):
    """Restore the project and its trust record, and return a function that restores another stored file."""

    def restore_file(name, destination=None):
        data = (STORED / name).read_bytes().replace(b"{folder}", bytes(workdir))
        path = Path(os.environ["REACTCLI_HOME"], destination) if destination else Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.replace(b"{url}", model.url.encode()))
        return path

    shutil.copytree(STORED / "project", ".", dirs_exist_ok=True)
    restore_file("trust-record", f"trust/{short_digest(workdir / 'tools.toml')}")
    return restore_file


def test_the_trust_record_is_valid_until_an_edit():
    for _ in range(2):
        assert run("tools", "call", "greet", "name=Ada").stdout == "Hello, Ada\n"
    write("shop.py", "def price(): return 0")
    assert "not trusted" in run("tools", "call", "price", code=2).stderr


def test_the_conversation_loads_completely_and_continues(restore, workdir, model):
    file = restore("conversation.jsonl", f"conversations/{short_digest(workdir)}/abc123.jsonl")
    before = file.read_bytes()
    records = run("history", "export", "-f", "json").json["records"]
    assert len(records) == before.count(b"\n") - 1
    assert {"summary", "undo"} <= {record["type"] for record in records}

    model.script(call("price", item="oats"), "4 usd")
    done = run("ask", "-c", "-y", "And oats?")
    assert done.stdout == "4 usd\n" and "may have partly run" in done.stderr
    wine, interrupted, oats = results_in(model.requests[-1])
    assert (wine, oats) == ("wine costs 4 usd", "oats costs 4 usd") and "interrupted" in interrupted
    assert all(text in model.last for text in ("You keep a shop.", "Bread costs 5 usd."))
    assert "A slip of the pen" not in model.last and not Path("effects").exists()
    assert file.read_bytes().startswith(before)


def test_the_recording_replays(restore):
    assert run("replay", restore("recording.jsonl")).stdout == "ok recording.jsonl: 3 observations compared\n"


@pytest.mark.parametrize("output", ["answers.jsonl", "answers.csv"])
def test_a_half_done_batch_asks_only_what_is_left(restore, model, output):
    model.script("new")
    run("batch", "questions.csv", "--output", restore(output))
    assert list(map(get_question, model.requests)) == ["Two\nlines", "Last"]
    assert [row["answer"] for row in read_output_rows(output)] == [
        "old Café, or tea?",
        "new",
        "old =1+1",
        "new",
    ]


def test_the_conversation_resumes_to_a_pause_and_its_open_call_is_not_run(restore, workdir, model):
    restore("conversation.jsonl", f"conversations/{short_digest(workdir)}/abc123.jsonl")
    write("gated.toml", '[tools.price]\npython = "shop.py:price"\napprove = "ask"')
    model.script(call("price", item="oats"), "4 usd")
    assert "may have partly run" in run("ask", "-c", "--defer", "-t", "gated.toml", code=6).stderr
    assert run("approve").stdout == "4 usd\n" and results_in(model.requests[-1])[-1] == "oats costs 4 usd"
    assert not Path("effects").exists()
