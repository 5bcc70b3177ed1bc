"""What the user can do during and around a run of `chat`, in a real pseudo-terminal."""

import signal
from pathlib import Path

import pytest

from tests.support.command import finish, run, start, wait_until, write
from tests.support.model import FakeReply, call, results_in, user_messages

WAIT = "echo wait''ing; until [ -e go ]; do sleep 0.05; done"
ESC = "\x1b"


def test_a_search_an_edit_and_a_test_run_take_25_lines(chat, model):
    write("calc.py", "def add(a, b):\n    return a - b\n")
    write("test_calc.py", "from calc import add\ndef test_add():\n    assert add(2, 3) == 5\n")
    calls = [
        ("search_files", {"pattern": "add"}),
        ("edit_file", {"path": "calc.py", "old": "    return a - b", "new": "    return a + b"}),
        ("shell", {"command": "pytest"}),
    ]
    model.script(*(FakeReply(thought="On to the next.", calls=[tool_call]) for tool_call in calls), "Fixed.")
    screen = chat("-a code -y")
    screen.enter("fix it", until="4 steps")
    shown = screen.text[screen.text.index("> fix it") : screen.text.index("4 steps")]
    assert len(shown.split("\n")) <= 25 and "1 passed" in shown
    assert [shown.count(title) for title in ("Thought", "Action", "Observation")] == [3, 3, 3]
    assert "\x1b[32m+    return a + b" in screen.raw and "\x1b[31m-    return a - b" in screen.raw


def test_an_approval_shows_the_call_once_and_in_full(chat, model):
    command = "echo first" + " word" * 300 + "\necho last"
    model.script(call("shell", command=command), "Over.")
    screen = chat()
    screen.enter("go")
    screen.expect("Run shell?")
    screen.send("n\r")
    screen.expect("Over.")
    assert [screen.text.count(text) for text in ("echo first", "word", "echo last")] == [1, 300, 1]


def test_a_line_reaches_the_model_at_the_next_step_while_output_shows(chat, model, wire):
    model.script(call("shell", command=WAIT), "Over.")
    screen = chat("-y")
    screen.enter("go")
    screen.expect("│ waiting")
    screen.send("se tabz\x7fs\x1b[Hu\r/usage\rand al")
    screen.expect("> and al")
    write("go", "")
    screen.expect("Context")
    assert len(model.requests) == 2 and model.last.index("waiting") < model.last.index("use tabs")
    wait_until(lambda: screen.text.split("Context")[1].count("> and al"))
    assert screen.text.count("use tabs") == 1 and "/usage" not in model.last


def test_a_line_that_comes_too_late_is_the_next_question(chat, model):
    model.script(reply_when_released("First."), "Second.")
    screen = chat()
    screen.enter("one")
    wait_until(lambda: model.requests)
    screen.send("\x1b[200~two\rlines\x1b[201~\r")
    screen.expect("waiting: two lines")
    write("go", "")
    screen.expect("Second.")
    assert user_messages(model) == ["one", "two\nlines"]


@pytest.mark.parametrize("key", [ESC, "\x03"])
def test_stopping_keeps_the_output_so_far_and_what_was_typed(chat, model, key):
    model.script(call("shell", command=WAIT), "Over.")
    screen = chat("-y")
    screen.enter("go")
    screen.expect("│ waiting")
    screen.send("not that\r")
    screen.expect("waiting: not that")
    screen.send(key)
    screen.expect("> not that")
    screen.send("\r")
    screen.expect("Over.")
    assert results_in(model.requests[-1])[0].endswith("Output so far:\nwaiting")
    assert user_messages(model) == ["go", "not that"] and "Observation (interrupted)" in screen.text


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (FakeReply("On and on. " * 999, pause=0.1), "On and on"),
        (call("shell", command="touch ran"), "Run shell?"),
        (call("nap"), "nap"),
    ],
    ids=["reply", "approval", "python"],
)
def test_esc_stops_the_run_at_any_moment(chat, model, reply, shown):
    write("mine.py", "import time\ndef nap():\n    while True: time.sleep(0.05)")
    write("tools.toml", '[tools.shell]\n[tools.nap]\npython = "mine.py:nap"\ntimeout = 600')
    model.script(reply, "Still here.")
    screen = chat("-t tools.toml")
    screen.enter("go")
    screen.expect(shown)
    screen.send(ESC)
    screen.enter("again", until="Still here.")
    assert "Cancelled." in screen.text and not Path("ran").exists()


def reply_when_released(reply):
    return lambda _: wait_until(Path("go").exists) and reply


@pytest.mark.parametrize(("draft", "answer"), [("y", "n"), ("also check th", "y")])
def test_a_draft_never_answers_an_approval_and_comes_back_afterwards(chat, model, draft, answer):
    model.script(reply_when_released(call("shell", command="touch ran")), "Over.")
    screen = chat()
    screen.enter("go")
    wait_until(lambda: model.requests)
    screen.send(draft)
    screen.expect(f"> {draft}")
    write("go", "")
    screen.expect("[y]es, [n]o")
    assert f"> {draft}" not in screen.text
    screen.send(f"{answer}\r")
    screen.expect("2 steps")
    screen.expect(f"> {draft}")
    assert Path("ran").exists() == (answer == "y") and user_messages(model) == ["go"]


def test_an_approval_waits_while_the_user_is_still_typing(chat, model):
    model.script(reply_when_released(call("shell", command="touch ran")), "Over.")
    screen = chat()
    screen.enter("go")
    wait_until(lambda: model.requests)
    screen.send("actuall")
    screen.expect("> actuall")
    write("go", "")
    # Moving the cursor counts as typing.
    wait_until(lambda: screen.send("\x1b[C") or "a question is waiting" in screen.text)
    screen.send("y\r")
    screen.expect("waiting: actually")
    screen.expect("[y]es")
    screen.send("you should use staging\r")
    screen.expect("Over.")
    assert user_messages(model) == ["go", "actually"] and not Path("ran").exists()
    assert "They said: you should use staging" in model.last


def test_the_end_of_a_draft_neither_saves_a_rule_nor_denies_the_call(chat, model):
    model.script(reply_when_released(call("shell", command="touch ran")), "Over.")
    screen = chat()
    screen.enter("go")
    wait_until(lambda: model.requests)
    screen.send("update the test")
    screen.expect("> update the test")
    write("go", "")
    screen.expect("[y]es")
    screen.send("s\r")
    screen.expect("write the whole word")
    screen.send("\x15\r")
    screen.expect("waiting: update the test")
    screen.send("/tmp is the place\r")
    screen.expect("Over.")
    assert "They said: /tmp is the place" in model.last and user_messages(model) == ["go", "update the test"]
    assert not Path("ran").exists()


def test_ask_shows_what_was_typed_before_an_approval(model, terminal):
    model.script(call("shell", command="touch ran"), "Over.")
    screen = terminal("reactcli ask -q go")
    screen.send("y\r")
    screen.expect("Run shell?")
    screen.send("n\r")
    assert screen.exit_code() == 0 and not Path("ran").exists()
    assert "not its answer: y" in screen.text and "touch ran" in screen.text


def test_a_python_tool_that_asks_gets_the_keyboard(chat, model):
    write(
        "mine.py", "import getpass\ndef login():\n    return input('Name? '), len(getpass.getpass('Word? '))"
    )
    write("tools.toml", '[tools.login]\npython = "mine.py:login"')
    model.script(call("login"), "Over.")
    screen = chat("-t tools.toml")
    screen.enter("go")
    for prompt, answer in (("Name?", "Ada"), ("Word?", "hunter2")):
        screen.expect(prompt)
        screen.send(f"{answer}\r")
    screen.expect("Over.")
    assert results_in(model.requests[-1]) == ['["Ada", 7]'] and "hunter2" not in model.last + screen.text


@pytest.mark.parametrize("key", [ESC, "\x03"])
@pytest.mark.untraceable
def test_a_tool_that_is_stopped_while_it_asks_releases_the_keyboard(chat, model, key):
    write("mine.py", "def login():\n    return input('Name? ')")
    write("tools.toml", '[tools.login]\npython = "mine.py:login"')
    model.script(call("login"), "Still here.")
    screen = chat("-t tools.toml")
    screen.enter("go")
    screen.expect("Name?")
    screen.send(key)
    screen.enter("again", until="Still here.")
    assert user_messages(model) == ["go", "again"]


def test_steering_works_after_ctrl_z_and_takes_attachments(model, terminal):
    write("notes.txt", "buy oats")
    model.script(call("shell", command=WAIT), "Over.")
    screen = terminal("PS1='$ ' exec bash --norc -i")
    screen.send("reactcli chat -y\r")
    screen.enter("go")
    screen.expect("│ waiting")
    screen.send("\x1a")
    screen.expect("Stopped")
    assert not screen.screen.cursor.hidden
    screen.send("fg\r")
    screen.expect("│ waiting")
    screen.send("see @notes.txt")
    screen.expect("> see @notes.txt")
    screen.send("\r")
    screen.expect("waiting: see")
    write("go", "")
    screen.expect("Over.")
    assert "buy oats" in model.last and "buy oats" not in screen.text
    screen.enter("/exit")


def test_the_output_of_a_users_shell_command_is_shown_to_the_model(chat, model):
    screen = chat()
    screen.enter("!echo $((6 * 7)); exit 3", until="[exit code 3]")
    assert "\n42\n" in screen.text and not model.requests
    screen.enter("why?", until="Hello.")
    assert user_messages(model)[0].endswith("42\n[exit code 3]\n\nwhy?")
    assert run("history", "list", "--json").json[0]["question"] == "why?"
    run("chat", stdin="!touch ran")
    assert not Path("ran").exists()


def test_chat_offers_to_continue_at_the_step_limit(chat, model):
    model.script(*(call("calculate", expression=str(number)) for number in range(9)))
    screen = chat("--max-steps 2")
    screen.enter("go")
    for steps, answer in ((2, ""), (4, "try sums"), (6, "n")):
        screen.expect(f"Reached the limit of {steps} steps")
        screen.send(f"{answer}\r")
    screen.expect("Stopped at the limit of 6 steps")
    assert len(model.requests) == 6 and user_messages(model) == ["go", "try sums"]


def test_the_recap_the_totals_and_the_picker(chat, model):
    model.script("About cats.", "About dogs.", "About fish.", "Hello.")
    for question in ("Cats?", "Dogs?", "Fish?"):
        run("ask", question)
    screen = chat("-c")
    screen.expect("> Fish?\nAbout fish.")
    screen.enter("/usage", until="100 tokens")
    screen.enter("/resume")
    screen.expect("Cats?")
    screen.send(ESC)
    screen.enter("/resume")
    screen.expect("Cats?", times=2)
    screen.send("\x1b[B\r")
    screen.expect("> Cats?\nAbout cats.")
    screen.enter("more", until="Hello.")
    assert user_messages(model) == ["Cats?", "more"]


def test_diff_and_undo_in_chat(chat, model):
    model.script(
        *(reply for n in "12" for reply in (call("shell", command=f"echo {n} >a"), f"Done {n}.")), "Hi."
    )
    screen = chat("-y")
    screen.enter("one", until="Done 1.")
    screen.enter("two", until="Done 2.")
    screen.enter("/diff", until="-1\n+2")
    screen.enter("hello", until="Hi.")
    screen.enter("/undo", until="is not undone")
    screen.enter("/undo")
    screen.expect("Also restore the files")
    screen.send("y\r")
    screen.expect("Restored a.")
    assert Path("a").read_text() == "1\n"
    screen.enter("/undo files", until="Removed a.")
    assert not Path("a").exists()


def test_a_long_path_in_a_table_is_wrapped(chat, model):
    path = "src/" + "deeply/" * 12 + "file.py"
    model.script(f"| File | Lines |\n| --- | --- |\n| {path} | 7 |")
    screen = chat(columns=60)
    screen.enter("go", until="1 step")
    assert "…" not in screen.text and screen.text.count("/") >= 13 and ".py" in screen.text


def test_numbers_in_the_models_own_code_are_not_flagged_as_ungrounded(model):
    # The numbers are over 31, since those of today's date count as known.
    model.script(
        call("shell", command="echo 'add(52,63)' >a"), "I wrote add(52,63), as in `f(41)`. It takes 97 s."
    )
    done = run("ask", "-v", "-y", "--json", "go")
    assert "Not from the question or a tool: 97\n" in done.stderr
    assert done.json["ungrounded"] == ["52", "63", "41", "97"]


def test_ask_keeps_the_output_so_far_after_ctrl_c(model):
    model.script(call("shell", command="echo half; touch started; sleep 600"))
    process = start("ask", "-y", "--json", "go")
    wait_until(Path("started").exists)
    process.send_signal(signal.SIGINT)
    assert finish(process).json["steps"][0]["calls"][0]["observation"].endswith("so far:\nhalf")


@pytest.mark.parametrize(("key", "code"), [("polled = true", 0), ("", 4)])
def test_a_polled_tool_may_repeat(model, key, code):
    write("tools.toml", f"[tools.shell]\n{key}")
    model.script(*[call("shell", command="echo pending")] * 6, "Ready.")
    assert ("repeating" in run("ask", "-y", "go", code=code).stderr) == bool(code)


def test_a_program_can_steer(agent, model):
    model.script(call("shell", command="echo a; sleep 0.3"), "Over.")
    worker, types = agent("shell", allow="shell"), []
    for event in worker.stream("go"):
        types.append(event.type)
        if event.type == "call":
            worker.steer("be brief")
    assert types[:4] == ["question", "call", "observation", "steering"] and user_messages(model) == [
        "go",
        "be brief",
    ]
