"""What scripts rely on in `reactcli ask`: stdout, stderr, stdin and exit codes."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.command import finish, run, shell, start, wait_until, write
from tests.support.model import FakeReply, call, failure


def last_question(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_stdout_is_the_exact_answer(model, wire):
    answer = json.dumps({"text": "lorem **é** [b] " * 40})
    model.script(FakeReply(thought="Hm.", calls=[("calculate", {"expression": "37 + 20"})]), answer)
    done = run("ask", "give", "json", env={"LC_ALL": "C", "FORCE_COLOR": "1"})
    assert (done.stdout, done.stderr) == (f"{answer}\n", "")


def test_json(model):
    model.script(FakeReply(thought="Add.", calls=[("calculate", {"expression": "37 + 20"})]), "57 lbs")
    result = run("ask", "--json", "sum?").json
    expected_call = {
        "tool": "calculate",
        "arguments": {"expression": "37 + 20"},
        "observation": "57",
        "ok": True,
    }
    assert result["steps"] == [{"thought": "Add.", "calls": [expected_call]}, {"thought": "", "calls": []}]
    assert [result[key] for key in ("status", "answer", "error", "denied")] == [
        "answered",
        "57 lbs",
        None,
        [],
    ]
    assert result["usage"]["input_tokens"] == 200 and result["model"] and result["conversation"]


def test_jsonl_and_the_trace(model):
    model.script(
        failure(500), FakeReply(thought="Add.", calls=[("calculate", {"expression": "1+1"})]), "2 or 99"
    )
    done = run("ask", "--jsonl", "-v", "sum?")
    assert [row["type"] for row in done.rows] == [
        "question",
        "notice",
        "thought",
        "call",
        "observation",
        "result",
    ]
    for shown in ("Thought", "Action: calculate", "Observation", "Not from the question or a tool: 99"):
        assert shown in done.stderr


@pytest.mark.parametrize(
    ("reply", "flags", "code", "status"),
    [
        (failure(500, headers={"retry-after": "0"}), [], 3, "error"),
        (failure(401), [], 3, "error"),
        (call("calculate", expression="1"), ["--max-steps", "2"], 4, "limit"),
        (FakeReply("No.", stop="refusal"), [], 5, "refused"),
        ("", ["--max-steps", "0"], 2, "error"),
        ("", ["--no-such-flag"], 2, "error"),
        ("", ["-m", "olama:x"], 2, "error"),
        ("", ["-f", "missing.txt"], 2, "error"),
    ],
)
def test_failures_leave_stdout_empty(model, reply, flags, code, status):
    model.script(reply)
    done = run("ask", "hi", *flags, code=code)
    assert done.stdout == "" and done.stderr.startswith("reactcli: ")
    result = run("ask", "hi", "--json", *flags, code=code).json
    assert (result["status"], result["answer"], type(result["error"])) == (status, None, str)


@pytest.mark.parametrize(
    "reply", [FakeReply("slow " * 10_000, pause=0.1), failure(429, headers={"retry-after": "60"})]
)
def test_ctrl_c(model, reply):
    model.script(reply)
    process = start("ask", "--json", "hi")
    wait_until(lambda: model.requests)
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.returncode, done.json["status"]) == (130, "interrupted")


def test_ctrl_c_during_exit_prints_no_traceback(model):
    write("tools.toml", '[tools.late]\npython = "late.py:late"')
    write("late.py", "import atexit, signal\natexit.register(signal.raise_signal, 2)\ndef late(): ...")
    done = run("ask", "-t", "tools.toml", "hi")
    assert (done.stdout, done.stderr) == ("Hello.\n", "")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("module", ["genai_prices", "jsonschema", "typer"])
def test_a_signal_wrapped_in_an_import_error_keeps_its_exit_code(model, module, signal_number):
    write("tools.toml", '[tools.now]\ncommand = ["date"]')
    write(
        f"slow/{module}.py",
        f"""
        import signal
        try:
            signal.raise_signal({signal_number:d})
        except BaseException as stop:  # Python 3.11 wraps it like this while creating a class
            raise RuntimeError("Error calling __set_name__") from stop
        """,
    )
    model.script(call("now"), "Done.")
    run(
        "ask", "--jsonl", "-y", "-t", "tools.toml", "hi", env={"PYTHONPATH": "slow"}, code=128 + signal_number
    )


def test_with_no_model_the_error_lists_three_ways_to_set_one():
    message = run("ask", "hi", code=2).stderr
    assert all(
        hint in message for hint in ("ANTHROPIC_API_KEY", "-m ollama:", "-m local", f"{Path.cwd()}/.env")
    )


def test_stdin_is_the_question_or_an_attachment(model):
    assert (run("ask", stdin="why?\n").stderr, last_question(model)) == ("", "why?")
    write("a.txt", "from a file")
    assert "Attached stdin" in run("ask", "why?", "-f", "a.txt", stdin="piped").stderr
    assert all(part in last_question(model) for part in ("why?", "from a file", "piped"))
    assert "no question" in run("ask", code=2).stderr


def test_a_slow_pipe_is_waited_for_with_a_hint(model):
    process = start("ask", "say hi", stdin=subprocess.PIPE)
    assert b"-n" in process.stderr.readline()
    assert finish(process, "late").stdout == "Hello.\n" and "late" in last_question(model)


def test_a_silent_socket_is_skipped(model):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        done = finish(start("ask", "hi", stdin=theirs))
    assert done.stdout == "Hello.\n" and "socket" in done.stderr


@pytest.mark.parametrize(
    "loop",
    [
        'cat trees | while read -r t; do reactcli ask -n "define $t"; done',
        'while read -r t; do reactcli ask "define $t"; done <trees',
    ],
)
def test_ask_does_not_consume_the_input_of_a_shell_read_loop(model, loop):
    write("trees", "oak\nelm\nash\n")
    assert shell(loop).stdout == "Hello.\n" * 3 and last_question(model) == "define ash"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_input_reads_the_same_in_any_locale(model, encoding):
    run("ask", stdin="crème brûlée".encode(encoding), env={"LC_ALL": "C"})
    assert last_question(model) == "crème brûlée"


def test_binary_and_endless_input_are_refused(model):
    assert "binary" in run("ask", "hi", stdin=b"\x7fELF\2\1\1\0\0\0\0\0", code=2).stderr
    assert "limit of 200 MB" in shell("yes | reactcli ask hi").stderr
    assert not model.requests


def test_broken_pipes_closed_streams_and_a_full_disk(model):
    model.script(FakeReply("line\n" * 100_000, chunk_size=50_000))
    done = shell("reactcli ask hi | head -1; echo ${PIPESTATUS[0]}")
    assert (done.stdout, done.stderr) == ("line\n141\n", "")
    model.script("Hello.")
    assert shell("reactcli ask hi <&- 2>&-").stdout == "Hello.\n"
    if os.path.exists("/dev/full"):
        assert "Cannot write to stdout" in shell("reactcli ask hi >/dev/full").stderr


def test_what_tools_print_stays_out_of_stdout_and_their_files_are_flushed(model):
    write("tools.toml", '[tools.noisy]\npython = "noisy.py:noisy"')
    write(
        "noisy.py",
        """
        import atexit, os
        print("loading")
        log = open("log.txt", "w")
        atexit.register(print, "leaving")
        def noisy():
            print("busy")
            log.write("unflushed")
            os.system("echo child")
        """,
    )
    model.script(call("noisy"), "ok")
    done = run("ask", "-t", "tools.toml", "use it")
    assert (done.stdout, done.stderr.split()) == ("ok\n", ["loading", "busy", "child", "leaving"])
    assert Path("log.txt").read_text() == "unflushed"


def test_with_no_terminal_a_call_that_needs_approval_is_denied(model):
    model.script(call("shell", command="touch ran"), "ok")
    done = run("ask", "--json", "go", stdin="y\nyes\n", code=7)
    assert done.json["denied"] == ["shell"] and done.stderr.count("Permit shell with --allow shell") == 1
    assert "needs approval" in model.last and not Path("ran").exists()
    model.script(call("shell", command="touch ran"), "ok")
    run("ask", "--allow", "shell", "go")
    assert Path("ran").exists()


def test_system_prompts_and_options(model):
    write("prompts/pirate.md", "Be a pirate.")
    run(
        "ask",
        "-s",
        "pirate",
        "--no-tools",
        "-o",
        "temperature=0.2",
        "-o",
        "effort=low",
        "-o",
        "user=me",
        "hi",
    )
    sent = model.requests[0]
    assert sent["messages"][0]["content"] == "Be a pirate." and "tools" not in sent
    assert (sent["temperature"], sent["reasoning_effort"], sent["user"]) == (0.2, "low", "me")
    assert "Did you mean 'pirate'?" in run("ask", "-s", "pirat", "hi", code=2).stderr
