"""The input line, the status bar and the terminal's state, in a real pseudo-terminal."""

import base64
import re
import signal
import termios
from pathlib import Path

import pytest

from reactcli.ui.file_index import FileIndex
from tests.support.command import run, shell, wait_until, write
from tests.support.model import FakeReply, call, results_in, user_messages

ESC = "\x1b"
SHIFT_TAB = "\x1b[Z"
WAIT = "echo wait''ing; until [ -e go ]; do sleep 0.05; done"


def test_a_days_work_takes_two_approvals_at_most(chat, model, requires_sandbox):
    write("index.html", "<h1>Helo</h1>\n")
    shell(
        "git init -q . && git config user.name A && git config user.email a@example.com "
        "&& git add . && git commit -qm start"
    )
    fetch = "until curl -s --noproxy '*' 127.0.0.1:8000/index.html; do sleep 0.05; done"
    fix = call("edit_file", path="index.html", old="Helo", new="Hello")
    model.script(
        *(call("read_file", path="index.html"), fix, "Plan: fix the heading."),
        *(
            fix,
            call("shell", command="python -m http.server 8000", background=True),
            call("shell", command=fetch),
        ),
        *(call("shell", command=WAIT.replace("-e go", "-e .git/go")), "Served."),
        *(call("write_file", path="style.css", content="h1 {}"), "Styled."),
        *(call("shell", command="git commit -qam fix", unsandboxed=True), "Committed."),
    )
    screen = chat("-a code --mode plan")
    screen.expect(" plan · ")
    screen.enter("plan the fix", until="Plan: fix")
    assert "Helo" in Path("index.html").read_text()
    screen.enter("/mode auto", until=" auto · ")
    screen.enter("do it")
    screen.expect("│ waiting")
    screen.send("keep it short\r")
    screen.expect("waiting: keep it short")
    write(".git/go", "")
    screen.expect("Served.")
    assert "<h1>Hello</h1>" in model.last and "keep it short" in model.last
    screen.expect("1 running")
    screen.enter("add a style", until="Styled.")
    screen.enter("/rewind 3")
    screen.expect("restore the files")
    screen.send("y\r")
    screen.expect("> add a style", times=2)
    screen.send("\x15commit it\r")
    screen.expect("It runs outside the sandbox.")
    screen.send("y\r")
    screen.expect("Committed.")
    assert shell("git status --short; git log --format=%s").stdout == "fix\nstart\n"
    assert len(re.findall(r"Run \w+\?", screen.text)) == 1 and "add a style" not in model.last


def test_shift_tab_switches_the_mode_at_the_prompt_and_during_a_run(chat, model, requires_sandbox):
    model.script(call("shell", command=WAIT), call("shell", command="touch ran"), "Over.")
    screen = chat()
    screen.expect(" ask · ")
    screen.send(SHIFT_TAB * 2)
    screen.expect(" auto · ")
    screen.enter("go")
    screen.expect("│ waiting")
    screen.send(SHIFT_TAB * 2)
    screen.expect(" plan · ")
    write("go", "")
    screen.expect("Over.")
    assert "the mode is plan" in model.last and not Path("ran").exists()


def test_a_line_during_a_run_has_cursor_keys_and_history(chat, model):
    model.script(call("shell", command=WAIT), "Over.")
    screen = chat("-y")
    screen.enter("use tabs")
    screen.expect("│ waiting")
    screen.send("\x1b[A")
    screen.expect("> use tabs", times=2)
    screen.send("\x1bbfew \x01please \r")
    screen.expect("waiting: please use few tabs")
    write("go", "")
    screen.expect("Over.")
    assert user_messages(model) == ["use tabs", "please use few tabs"]


def test_a_line_typed_while_a_python_tool_runs_steers_the_model(chat, model):
    write(
        "mine.py",
        "import os, time\ndef nap():\n    print('zzz')\n    while not os.path.exists('go'): time.sleep(0.02)",
    )
    write("tools.toml", '[tools.nap]\npython = "mine.py:nap"')
    model.script(call("nap"), "Over.")
    screen = chat("-t tools.toml")
    screen.enter("go")
    screen.expect("zzz")
    screen.send("wake\x1b[Hnow ")
    screen.expect("> now wake")
    screen.send("\r")
    wait_until(lambda: "> now wake" not in screen.text)
    write("go", "")
    screen.expect("Over.")
    assert user_messages(model) == ["go", "now wake"]


@pytest.mark.parametrize("asks_first", [False, True])
@pytest.mark.parametrize("escapes", [ESC, ESC * 2])
def test_a_command_after_esc_is_not_swallowed(chat, model, asks_first, escapes):
    screen = chat()
    if asks_first:
        screen.enter("hi", until="1 step")
    screen.at_prompt()
    screen.send(f"{escapes}/cost\r")
    screen.expect("Output")
    assert "Took back" not in screen.text and len(model.requests) == asks_first


def test_clear_and_cost_are_understood(model):
    done = run("chat", stdin="one\n/cost\n/clear\ntwo")
    assert "100 tokens" in done.stderr and user_messages(model) == ["two"]


@pytest.mark.parametrize("keys", ["\t\r", "\r\r"])
def test_at_completes_a_path_by_fuzzy_match(chat, model, keys):
    write("src/components/User Profile.tsx", "profile code")
    write("src/other.ts", "")
    screen = chat()
    screen.at_prompt()
    screen.send("see @usrprof")
    screen.expect("src/components/User Profile.tsx")
    screen.send(keys)
    screen.expect("Hello.")
    assert "profile code" in model.last


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("app", ["app/", "app/app.py", "lib/webapp.js", "app/main.py", "a/p/p.txt"]),
        ("AMN", ["app/main.py"]),
        ("[id]", ["lib/[id].ts"]),
        ("^\\", []),
        ("a" * 5000, []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_fuzzy_matches_put_file_names_first_and_leave_out_ignored_files(query, expected):
    for name in (
        "app/main.py",
        "app/app.py",
        "lib/webapp.js",
        "lib/[id].ts",
        "a/p/p.txt",
        "node_modules/app.js",
        "app.log",
    ):
        write(name, "")
    write(".gitignore", "*.log")
    assert FileIndex().search(query, 10) == expected


def test_the_bell_and_the_title_call_a_user_who_is_away(chat, model):
    model.script("Quick.", call("shell", command="sleep 5.1"), call("shell", command="true"), "Over.")
    screen = chat("--allow 'shell(sleep *)'")
    screen.enter("one", until="Quick.")
    assert "\a" not in screen.raw
    screen.enter("two")
    screen.expect("Run shell?")
    assert screen.raw.count("\a") == 1 and screen.screen.title.startswith("Needs approval")
    screen.send("y\r")
    screen.expect("3 steps")
    assert screen.screen.title.startswith("Done")


def test_copy_uses_a_clipboard_program_or_else_the_terminal(chat, model, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION"):
        monkeypatch.delenv(name, raising=False)
    answer = "Run this:\n\n```sh\nmake \x1b[201~all\n```"
    model.script(answer)
    program = write("../bin/pbcopy", "#!/bin/sh\ntest -e works && cat >copied")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent.resolve()), prepend=":")
    screen = chat()
    screen.enter("/copy", until="no answer to copy")
    screen.enter("go", until="1 step")
    screen.enter("/copy code", until="Sent")
    assert base64.b64decode(re.search(r"\x1b\]52;c;(.*?)\a", screen.raw)[1]) == b"make \\x1b[201~all"
    write("works", "")
    screen.enter("/copy", until="Copied")
    assert Path("copied").read_text().startswith("Run this:\n\n```sh")


@pytest.mark.parametrize("ending", ["ctrl-c", "sigterm", "sigterm at the prompt", "crash"])
def test_the_terminal_is_restored(model, terminal, ending):
    crash = "import reactcli.ui.steps as s; s.render_thought = None" if ending == "crash" else ""
    write(
        "main.py",
        f"import os; open('pid', 'w').write(str(os.getpid()))\n{crash}\n"
        "from reactcli.__main__ import main; main()",
    )
    model.script(FakeReply(thought="Hm.", calls=[("shell", {"command": WAIT})]))
    screen = terminal("trap : INT; python main.py chat -y; echo gone; sleep 600")
    screen.at_prompt()
    if ending != "sigterm at the prompt":
        screen.send("go\r")
    if ending in ("ctrl-c", "sigterm"):
        screen.expect("│ waiting")
    if ending == "ctrl-c":
        screen.send("\x03")
        screen.enter("/exit")
    elif ending != "crash":
        shell(f"kill -{signal.SIGTERM.value} $(cat pid)")
    screen.expect("gone")
    flags = termios.tcgetattr(screen.child.child_fd)[3]
    assert flags & termios.ECHO and flags & termios.ICANON and flags & termios.ISIG
    assert not screen.screen.cursor.hidden and screen.raw.rfind("?2004l") > screen.raw.rfind("?2004h")


def test_a_dumb_terminal_gets_a_plain_prompt(chat, model):
    screen = chat(env={"TERM": "dumb"})
    screen.enter("hi", until="Hello.")
    assert ESC not in screen.raw


@pytest.mark.parametrize("busy", ["go", f"!{WAIT}"], ids=["python tool", "shell command"])
def test_a_paste_while_the_line_is_hidden_becomes_a_draft(chat, model, busy):
    write(
        "mine.py",
        "import os, time\ndef nap():\n    print('waiting', end='', flush=True)\n"
        "    while not os.path.exists('go'): time.sleep(0.02)",
    )
    write("tools.toml", '[tools.nap]\npython = "mine.py:nap"')
    model.script(call("nap"), "Over.")
    screen = chat("-t tools.toml")
    screen.enter(busy)
    screen.expect("\nwaiting")
    screen.send("see this:\r!touch ran\r/clear\r")
    write("go", "")
    screen.expect("> see this:\n  !touch ran\n  /clear")
    assert (
        not Path("ran").exists() and "New conversation" not in screen.text and "waiting├" not in screen.text
    )


@pytest.mark.parametrize("keys", ["да нет", "\x1b[200~да нет\x1b[201~"], ids=["typed", "pasted"])
def test_text_closes_the_rewind_menu_and_goes_to_the_prompt(chat, model, keys):
    screen = chat()
    screen.enter("one", until="1 step")
    screen.send(ESC * 2)
    screen.expect("Go back")
    screen.send(f"{keys}\r")
    screen.expect("1 step", times=2)
    assert user_messages(model) == ["one", "да нет"]


def test_parallel_tools_ask_in_turn_and_a_password_never_joins_the_draft(chat, model):
    write(
        "mine.py",
        """
        import os, time
        from getpass import getpass
        def login():
            print("started")
            while not os.path.exists("go"): time.sleep(0.02)
            return len(getpass("Word? "))
        """,
    )
    write("tools.toml", '[tools.login]\npython = "mine.py:login"\nparallel = true')
    model.script(FakeReply(calls=[("login", {})] * 2), "Over.")
    screen = chat("-t tools.toml")
    screen.enter("go")
    screen.expect("started", times=2)
    screen.send("draft\x1b[C")
    screen.expect("> draft")
    write("go", "")
    for times in (1, 2):
        screen.expect("Word?", times=times)
        screen.send("hunter 2\r")
    screen.expect("Over.")
    screen.expect("> draft")
    assert results_in(model.requests[-1]) == ["8", "8"] and "hunter" not in screen.raw
    assert "hunter" not in Path("../home/prompt-history").read_text()


def test_ctrl_c_at_any_moment_between_python_tools_returns_to_the_prompt(chat, model):
    write("mine.py", "def ping(n: int):\n    return n")
    write("tools.toml", '[tools.ping]\npython = "mine.py:ping"')
    model.script(lambda _: call("ping", n=len(model.received)))
    screen = chat("-t tools.toml --max-steps 10000")
    for times in range(1, 9):
        asked = len(model.received)
        screen.enter("go")
        wait_until(lambda asked=asked: screen.text and len(model.received) > asked + 1)
        screen.send("\x03")
        screen.expect("Interrupted.", times=times)
    screen.enter("/exit")
    assert screen.exit_code() == 0
