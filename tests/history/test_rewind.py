"""`/rewind`, `/undo` and `history fork`."""

import re
from pathlib import Path

import pytest

from tests.support.command import run, saved_files, write
from tests.support.model import call, user_messages


def ask_three(model):
    model.script("A1.", "A2.", "A3.", "Hello.")
    run("chat", stdin="one\ntwo\nthree")
    return saved_files()[0]


def test_rewind_goes_back_and_the_abandoned_branch_can_be_continued(model):
    file = ask_three(model)
    before = file.read_bytes()
    done = run("chat", "-c", stdin="/rewind 2")
    run("ask", "-c", "other")
    assert user_messages(model) == ["one", "other"] and "A2." not in model.last
    assert file.read_bytes().startswith(before) and "A3." in run("history", "show", file.stem).stdout
    run("ask", "-r", re.search(r"/resume (\w+)", done.stderr)[1], "four")
    assert user_messages(model) == ["one", "two", "three", "four"]


@pytest.mark.parametrize("number", ["0", "4", "two", "-1", "²", "9" * 5000])
def test_rewind_refuses_a_question_that_does_not_exist(model, number):
    ask_three(model)
    assert "from 1 to 3" in run("chat", "-c", stdin=f"/rewind {number}", code=2).stderr
    assert len(saved_files()) == 1


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("/compact\n/undo", ["one", "next"]),
        ("/compact\n/rewind 1", ["next"]),
        ("/compact\n/retry", ["one", "two", "next"]),
        ("/compact\nthree\n/undo\n/undo", ["one", "next"]),
    ],
)
@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_summary_does_not_stand_in_the_way(model, commands, expected, is_resumed):
    model.script("A1.", "A2.", "The gist.", "Hello.")
    if is_resumed:
        run("chat", stdin=f"one\ntwo\n{commands}")
        run("ask", "-c", "next")
    else:
        run("chat", "--no-save", stdin=f"one\ntwo\n{commands}\nnext")
    assert user_messages(model) == expected and "gist" not in model.last


def test_an_earlier_summary_stays(model):
    model.script("A1.", "The gist.", "Hello.")
    run("chat", stdin="one\n/compact\ntwo\n/undo\nnext")
    assert "The gist." in model.last and "two" not in str(user_messages(model))


def test_rewind_restores_several_questions_files_but_not_over_the_users_edit(chat, model):
    write("b", "original\n")
    lines = ["echo 1 >a", "echo 2 >a; echo 2 >b; echo 2 >c", "echo 3 >a; echo 3 >b"]
    model.script(
        *(reply for n, line in enumerate(lines) for reply in (call("shell", command=line), f"Done {n}."))
    )
    screen = chat("-y")
    for number, question in enumerate(["one", "two", "three"]):
        screen.enter(question, until=f"Done {number}.")
    write("b", "mine\n")
    screen.send("\x1b\x1b")
    screen.expect("Go back to before which?")
    screen.send("\x1b[A\r")
    screen.expect("restore the files that they changed (a, b, c)?")
    screen.send("y\r")
    screen.expect("> two", times=2)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a": "1\n", "b": "mine\n"}
    model.script("Again.")
    screen.send(", but better\r")
    screen.expect("Again.")
    assert user_messages(model) == ["one", "I have undone your changes to: a, c\n\ntwo, but better"]
    assert "Left b alone" in screen.text


def test_fork_copies_up_to_before_a_question(model):
    file = ask_three(model)
    before = file.read_bytes()
    for flags, expected in (
        ([], ["one", "two", "three"]),
        (["--before", "3"], ["one", "two"]),
        (["--before", "1"], []),
    ):
        copy = run("history", "fork", file.stem[:6], *flags).stdout
        assert re.fullmatch(r"\w{12}\n", copy) and "damaged" not in run("history", "list").stdout
        run("ask", "-r", copy.strip(), "next")
        assert user_messages(model) == [*expected, "next"]
    assert "has 3 questions" in run("history", "fork", file.stem, "--before", "4", code=2).stderr
    assert file.read_bytes() == before and {path.stat().st_mode & 0o777 for path in saved_files()} == {0o600}


def test_a_fork_keeps_its_attachments_when_the_original_is_deleted(model):
    write("big.txt", "needle\n" + "hay\n" * 400_000)
    original = run("ask", "--json", "-f", "big.txt", "go").json["conversation"]
    copy = run("history", "fork").stdout.strip()
    run("history", "delete", original)
    model.script(call("read_attachment", id="big.txt", search="needle"), "Found.")
    assert run("ask", "--json", "-r", copy, "find").json["steps"][0]["calls"][0]["ok"]


def test_a_fork_takes_neither_a_jobs_waiting_call_nor_its_key(model):
    model.script(call("shell", command="touch ran"), "Over.")
    original = run("ask", "--defer", "--key", "night", "--json", "go", code=6).json["conversation"]
    copy = run("history", "fork").stdout.strip()
    run("approve", copy, code=2)
    assert [item["id"] for item in run("history", "list", "--waiting", "--json").json] == [original]
    assert not Path("ran").exists()
