"""`chat` and the trace, in a real pseudo-terminal."""

import re
from pathlib import Path

import pytest

from tests.support.command import run, saved_files, shell, wait_until, write
from tests.support.model import FakeModel, FakeReply, call, failure, user_messages


@pytest.mark.parametrize("columns", [80, 40])
def test_panels_answer_footer_and_memory(chat, model, columns):
    model.script(
        FakeReply(thought="Add them.", calls=[("calculate", {"expression": "37 + 20"})]), "**57** lbs", "Yes."
    )
    screen = chat(columns=columns)
    screen.enter("37 and 20?", until="2 steps · 220 tokens")
    assert re.search("Thought.*Add them.*Action: calculate.*Observation.*\n57 lbs", screen.text, re.DOTALL)
    assert all(line.endswith("╮") for line in screen.text.split("\n") if line.startswith("╭"))
    screen.expect("context 110 · cost unknown" if columns < 70 else "context 110 · 220 tokens · cost unknown")
    screen.enter("sure?", until="Yes.")
    assert user_messages(model) == ["37 and 20?", "sure?"]


@pytest.mark.parametrize("keys", ["quit\r", "exit\r", "q\r", "/exit\r", "\x04"])
def test_each_exit_command_ends_the_chat(chat, keys):
    (screen := chat()).at_prompt()
    screen.send(keys)
    assert screen.exit_code() == 0 and not saved_files()


def test_neither_an_error_nor_ctrl_c_ends_the_chat(chat, model):
    model.script(failure(401, "bad [/key]"), call("shell", command="touch started; sleep 600"), "Still here.")
    screen = chat("-y")
    screen.enter("one", until="bad [/key]")
    screen.enter("two")
    screen.expect("sleep 600")
    wait_until(Path("started").exists)
    screen.send("\x03")
    screen.enter("three", until="Still here.")
    assert "may have partly run" in model.last


def test_untrusted_text_is_not_interpreted_as_markup_or_escape_codes(chat, model):
    write("log", "failed [/srv/main.c] in list[int] step 1\x1b[2J\x1b[?25ldone")
    model.script(
        call("[/b]"), call("read_file", path="log"), "Return a Vec<String>, <name> or 2*3*4 &#27;[2J"
    )
    screen = chat(columns=120)
    screen.enter("go", until="3 steps")
    for text in ("Action: [/b]", "[/srv/main.c] in list[int]", r"\x1b[2J", "Vec<String>, <name> or 2*3*4"):
        assert text in screen.text
    assert "\x1b[2J" not in screen.raw and not screen.screen.cursor.hidden


def test_a_tall_answer_is_in_the_scrollback_once(chat, model):
    model.script(FakeReply("".join(f"row {n:02}\n\n" for n in range(1, 61)), chunk_size=8, pause=0.02))
    screen = chat(rows=12)
    screen.enter("go", until="1 step")
    assert re.findall(r"row (\d+)", screen.text) == [f"{n:02}" for n in range(1, 61)]


def test_paste_several_lines_and_the_editor(chat, model):
    editor = write("editor", "#!/bin/sh\necho from the editor >$1\n").absolute()
    editor.chmod(0o755)
    model.script("First.", "Second.", "Third.")
    screen = chat(env={"VISUAL": str(editor)})
    screen.enter("\x1b[200~def f():\n    return 1\n\x1b[201~", until="First.")
    screen.enter("a\\\rb\x1b\rc", until="Second.")
    screen.send("\x18\x05")
    screen.expect("Third.")
    assert user_messages(model) == ["def f():\n    return 1", "a\nb\nc", "from the editor"]


def test_completion_attachments_and_history(chat, model):
    write("notes.txt", "buy oats")
    (screen := chat()).at_prompt()
    for typed, completed in (("/usa", "> /usage"), ("calcu", "> calculate"), ("read @not", "@notes.txt")):
        screen.send(f"\x15{typed}")
        screen.expect(f"> {typed}")
        screen.send("\t")
        screen.expect(completed)
    screen.send("\r")
    screen.expect("Hello.")
    assert "buy oats" in model.last
    (later := chat()).at_prompt()
    later.send("rea")
    later.expect("> read @notes.txt")
    later.send("\x15\x12otes")
    later.expect("I-search backward: otes")


def test_approvals(chat, model):
    model.script(*(call("shell", command=f"touch {name}") for name in "abcde"), "Over.")
    screen = chat()
    screen.enter("go")
    for number, answer in enumerate(["y", "n", "use git", "a"], 1):
        screen.expect("Run shell?", times=number)
        screen.send(f"{answer}\r")
    screen.expect("Over.")
    assert sorted(path.name for path in Path().iterdir()) == ["a", "d", "e"] and "use git" in model.last


def test_approval_comes_from_the_terminal_when_stdin_is_piped(model, terminal):
    model.script(call("shell", command="touch ran"), "Over.")
    screen = terminal("echo y | reactcli ask go")
    screen.expect("Run shell?")
    assert not Path("ran").exists()
    screen.send("y\r")
    assert screen.exit_code() == 0 and Path("ran").exists()


def test_no_color(chat, model):
    model.script(call("calculate", expression="1"), "`one`")
    screen = chat(env={"NO_COLOR": "1"})
    screen.enter("go", until="2 steps")
    assert not re.search(r"\x1b\[(\d+;)*([349][0-8])(;\d+)*m", screen.raw)


def test_long_observations_are_folded_until_slash_last(chat, model):
    model.script(call("shell", command="seq 1000 1100"), "Counted.")
    screen = chat("-y")
    screen.enter("go", until="/last shows all")
    assert "1050" not in screen.text
    screen.enter("/last", until="1050")


def test_piped_questions_give_piped_answers(model):
    model.script("One.", failure(401), "Three.")
    assert run("chat", stdin="a\n\nb\r\nc", code=3).stdout == "One.\nThree.\n"


def test_slash_commands(model):
    write("pirate.md", "Be a pirate.")
    lines = "/help|/tools|one|two|/undo|/retry|/model openai-chat:other"
    lines += "|/system pirate.md|three|/usage|/hlep|/export a.html"
    shown = run("chat", stdin=lines.replace("|", "\n"), code=2).stderr
    assert user_messages(model) == ["one", "two", "three"] and model.requests[-1]["model"] == "other"
    assert "Be a pirate." in model.last and "three" in Path("a.html").read_text()
    assert all(
        text in shown for text in ("/compact", "calculate(expression)", "400 tokens", "Did you mean '/help'")
    )
    (saved,) = saved_files()
    model.script("Hello.", "Hello.", "The gist.", "Hello.")
    shown = run("chat", stdin=f"x\n/new\ny\n/history three\n/resume {saved.stem}\n/compact\nfour").stderr
    (sent,) = user_messages(model)
    assert sent.startswith("Summary of the conversation so far:\nThe gist.") and sent.endswith("\n\nfour")
    assert len(saved_files()) == 3
    assert f"{saved.stem}  " in shown


def test_slash_model_accepts_only_a_base_url(model, cleanup):
    cleanup.callback((other := FakeModel()).close)
    lines = f"/model openai:m -o seed=1\nfirst\n/model openai:m --base-url {other.url}/v1\nsecond\n"
    assert "takes nothing else" in shell(f"printf '{lines}' | reactcli chat").stderr
    assert [sent["model"] for sent in (*model.requests, *other.requests)] == ["test", "m"]


def test_a_retry_that_fails_in_a_pipe_sets_the_exit_code(model):
    model.script("Hello.", failure(400, "odd"))
    run("chat", stdin="hi\n/retry\n", code=3)
