"""Exports and eval's reports replace only earlier outputs of their own kind."""

from pathlib import Path

import pytest

from tests.support.batches import write_rows
from tests.support.command import ROOT, run, save, shell, write

PYTEST_REPORT = (
    '<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest" errors="0"/></testsuites>'
)
FIRST_RELEASE_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Conversation abc</title>
"""


@pytest.fixture(autouse=True)
def conversation(workdir):
    save({"type": "user", "text": "through"})
    write_rows({"question": "a", "expect": "hello"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", "# My project\n"),
        ("notes.md", "# Conversation notes\n\n## Monday\n\nWe met.\n"),
        ("package.json", '{\n  "format": 1,\n  "id": "mine"\n}\n'),
        ("eval.html", (ROOT / "docs/eval.html").read_text()[:2000]),
    ],
    ids=["readme", "notes", "json", "report"],
)
def test_an_export_replaces_no_other_file(model, name, text):
    write(name, text)
    Path("link").symlink_to(name)
    assert "Give -o another name" in run("history", "export", "abc", "-o", "link", code=2).stderr
    assert "not an earlier export" in run("chat", stdin=f"/export {name}", code=2).stderr
    assert Path(name).read_text() == text


@pytest.mark.parametrize("name", ["a.md", "a.json", "a.html"])
def test_an_export_replaces_an_empty_file_and_an_earlier_export(model, name):
    write(name, "")
    run("history", "export", "abc", "-o", name)
    run("chat", stdin=f"/export {name}\nlater\n/export {name}")
    assert "later" in Path(name).read_text()


@pytest.mark.parametrize(
    "text", [FIRST_RELEASE_PAGE, '{\n  "format": 1,\n  "id": "abc",\n  "records": []\n}\n']
)
def test_an_export_of_the_first_release_is_replaced(text):
    run("history", "export", "abc", "-o", write("old", text))
    assert "through" in Path("old").read_text()


def test_dev_stdout_is_appended_to(model):
    write("log", "before\n")
    shell("reactcli history export abc -o /dev/stdout >>log; reactcli eval q.jsonl --junit /dev/stdout >>log")
    log = Path("log").read_text()
    assert log.startswith("before\n# Conversation") and "<testsuites>" in log and "1/1" in log


@pytest.mark.parametrize(("flag", "text"), [("--junit", PYTEST_REPORT), ("--html", FIRST_RELEASE_PAGE)])
def test_eval_refuses_to_overwrite_another_file_before_any_request(model, flag, text):
    assert f"Give {flag} another" in run("eval", "q.jsonl", flag, write("mine", text), code=2).stderr
    assert Path("mine").read_text() == text and not model.requests


def test_eval_replaces_its_own_reports(model):
    write("r.html", (ROOT / "docs/eval.html").read_text())
    for _ in range(2):
        run("eval", "q.jsonl", "--junit", "r.xml", "--html", "r.html")
    assert "Eval of q.jsonl" in Path("r.html").read_text()
