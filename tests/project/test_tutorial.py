"""Runs every example of the tutorial and of the page on hooks, in order and exactly as written."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.command import shell
from tests.support.manual import find_code_blocks, last_result
from tests.support.model import call, results_in, user_messages


def paste(block, code=0):
    """Run a shell block, stopping at the first command that fails, and check its exit code."""
    done = shell(f"set -eo pipefail\n{block}")
    assert done.returncode == code, done.stderr + done.stdout
    return done


def refund_desk(body):
    """A scripted model that looks an order up, refunds it if asked to, and repeats the results."""
    question = next(turn["content"] for turn in body["messages"] if turn["role"] == "user")
    order_id = int(question.rstrip("?").split()[-1])
    results = results_in(body)
    if not results:
        return call("lookup_order", order_id=order_id)
    if len(results) == 1 and question.startswith("Refund"):
        return call("refund", order_id=order_id, amount=json.loads(results[0])["paid"])
    return " ".join(results)


def test_the_tutorial(model, monkeypatch):
    write_tool, ask, defer, approve, add_hook, evaluate = find_code_blocks("docs/tutorial.md")
    refunds = Path("refunds.log")
    model.script(refund_desk)

    assert paste(write_tool).stdout.endswith('{"item": "kettle", "paid": 35}\n')
    assert not model.requests
    monkeypatch.chdir("refund-desk")  # The reader's shell stays there after the first block.

    assert "kettle" in paste(ask).stdout
    assert "You run a refund desk." in model.last

    assert '{"order_id": 1, "amount": 35}' in paste(defer, code=6).stderr
    assert not refunds.exists()

    assert paste(approve).stdout.endswith("Refunded.\n1 35.0\n")

    paste(add_hook)
    assert refunds.read_text() == "1 35.0\n2 12.0\n"
    assert "Refunds of 50 USD or more need a manager." in last_result(model.requests[-1])

    assert "3/3" in paste(evaluate).stdout
    assert refunds.read_text() == "1 35.0\n2 12.0\n4 28.0\n"
    assert "teapot" in Path("report.html").read_text()


def test_the_hooks_pages_commands(model):
    before_call, after_call, check = find_code_blocks("docs/hooks.md")

    model.script(
        call("write_file", path="haiku.txt", content="Rain\n"),
        call("write_file", path="haiku.md", content="Rain\n"),
        "Done.",
    )
    paste(before_call)
    assert "Write only Markdown files." in results_in(model.requests[-1])[0]
    assert not Path("haiku.txt").exists()
    assert Path("haiku.md").read_text() == "Rain\n"

    model.script(
        call("write_file", path="limerick.md", content="There once \n"),
        call("write_file", path="limerick.md", content="There once\n"),
        "Done.",
    )
    paste(after_call)
    with_space, without_space = results_in(model.requests[-1])
    assert "limerick.md:1:There once" in with_space
    assert "limerick.md:1:" not in without_space

    model.script("Too early.")
    assert "The check `test -s NOTES.md` sent the last answer back" in paste(check, code=4).stderr

    model.script("Too early.", call("write_file", path="NOTES.md", content="Hooks\n"), "Done.")
    assert paste(check).stdout == "Done.\n"
    assert "the check `test -s NOTES.md` failed" in model.last
    assert Path("NOTES.md").read_text() == "Hooks\n"


def test_the_hooks_pages_program(model):
    (program,) = find_code_blocks("docs/hooks.md", "python")
    model.script("A file format.", "See https://toml.io")
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "See https://toml.io\n"
    assert "Cite a URL." in user_messages(model)[-1]
