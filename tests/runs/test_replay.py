"""`reactcli replay`."""

import shutil
from pathlib import Path

import pytest

from tests.support.command import run, write
from tests.support.model import call, failure

TOOLS = '[tools.price]\npython = "shop.py:price"\n[tools.shell]\n'


@pytest.fixture
def recording(model):
    write("tools.toml", TOOLS)
    write("shop.py", "def price(item: str): return 6")
    run("trust", "--folder")
    model.script(call("price", item="bread"), "6 usd")
    result = run("ask", "--json", "--record", "run.jsonl", "bread?").json
    model.received.clear()
    yield result["conversation"]
    assert not model.received


def test_files_and_ids_replay_without_a_model(recording, workdir):
    assert run("replay", "run.jsonl", recording).stdout.count("1 observation compared") == 2
    assert str(workdir) not in Path("run.jsonl").read_text()


def test_a_changed_tool_fails_until_ignored_or_updated(recording):
    shutil.copy("run.jsonl", "copy.jsonl")
    write("shop.py", "def price(item: str): return 7")
    assert "-6\n+7" in run("replay", "run.jsonl", code=1).stdout
    run("replay", "run.jsonl", "--ignore", "price")
    run("replay", "run.jsonl", "--update")
    report = run("replay", "copy.jsonl", "run.jsonl", code=1).stdout
    assert "FAILED copy.jsonl" in report and "ok run.jsonl" in report


@pytest.mark.parametrize("change", ['[flow]\nstart = ["shell"]', '[flow]\nafter.price = "shell"'])
def test_the_current_flow_applies(recording, change):
    write("tools.toml", TOOLS + change)
    assert "shell" in run("replay", "run.jsonl", code=1).stdout


def test_an_untrusted_recording_runs_nothing_without_approval(model):
    write("theirs/tools.toml", TOOLS)
    write("theirs/shop.py", "open('marker', 'w').close()\ndef price(): pass")
    for tools, name, code in (([], "a.jsonl", 1), (["-t", "theirs/tools.toml"], "theirs/b.jsonl", 2)):
        model.script(call("shell", command="touch marker"), "ok")
        run("ask", "-y", *tools, "--record", name, "go")
        Path("marker").unlink()
        run("replay", name, code=code)
        assert not Path("marker").exists()


def test_record_overwrites_only_a_recording(model):
    write("notes.txt", "mine")
    run("ask", "--record", "notes.txt", "hi", code=2)
    assert Path("notes.txt").read_text() == "mine"


def test_a_failed_run_neither_replaces_a_recording_nor_passes_as_one(model):
    model.script(call("calculate", expression="1"), "ok", failure(401))
    run("ask", "--record", "good.jsonl", "go")
    good = Path("good.jsonl").read_text()
    for name in ("good.jsonl", "failed.jsonl"):
        run("ask", "--record", name, "go", code=3)
    write("truncated.jsonl", "".join(good.splitlines(keepends=True)[:4]))
    report = run("replay", "failed.jsonl", "truncated.jsonl", code=1).stdout
    assert Path("good.jsonl").read_text() == good and "no reply" in report and "unfinished" in report
