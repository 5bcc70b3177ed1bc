"""Signals, pipes, a full disk and other things that happen to the process."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import finish, run, saved_files, shell, start, wait_until, write
from tests.support.model import call, results_in


def tool(source, keys=""):
    write("mine.py", source)
    write("tools.toml", f'[tools.act]\npython = "mine.py:act"\n{keys}')
    return ["-t", "tools.toml"]


@pytest.mark.untraceable
def test_exit_does_not_wait_for_the_threads_of_a_tool_that_timed_out(model):
    source = """
        import time
        from concurrent.futures import ThreadPoolExecutor
        from threading import Thread
        def act():
            Thread(target=time.sleep, args=(600,), daemon=False).start()
            ThreadPoolExecutor().submit(time.sleep, 600).result()
    """
    model.script(call("act"), "done")
    assert run("ask", *tool(source, "timeout = 0.2"), "hi").stdout == "done\n" and "Timed out" in model.last


@pytest.mark.parametrize("reader", ["subprocess.check_output('cat', text=True)", "sys.stdin.read()"])
def test_a_tool_cannot_eat_the_later_questions(model, reader):
    model.script(call("act"), "one", "two")
    flags = tool(f"import subprocess, sys\ndef act(): return {reader}")
    assert run("chat", *flags, stdin="first\n" + "\n" * 70_000 + "second\n").stdout == "one\ntwo\n"
    assert results_in(model.requests[-1]) == ["(no output)"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("moment", ["import", "call"])
@pytest.mark.untraceable
def test_json_gets_its_object_after_a_signal(model, number, moment):
    stall = "open('began', 'w').close(); import time; time.sleep(600)"
    model.script(call("act"))
    process = start("ask", "--json", *tool(stall if moment == "import" else f"def act(): {stall}"), "hi")
    wait_until(Path("began").exists)
    process.send_signal(number)
    done = finish(process)
    assert (done.returncode, done.json["status"]) == (128 + number, "interrupted")


@pytest.mark.parametrize("command", ["history list", "history list --json", "tools list", "doctor", "--help"])
def test_a_closed_pipe_is_141(model, command):
    run("ask", "hi")
    reading, writing = os.pipe()
    os.close(reading)
    done = finish(start(*command.split(), stdout=writing))
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


def disk_of(size):
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        "env": {"PYTHONDONTWRITEBYTECODE": "1"},
    }


@pytest.mark.parametrize("size", [1, 10, 45])
@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_a_batch_whose_first_line_filled_the_disk_can_be_run_again(model, output, size):
    write("q.txt", "one\ntwo")
    assert output in run("batch", "q.txt", "--output", output, code=2, **disk_of(size)).stderr
    run("batch", "q.txt", "--output", output)
    assert Path(output).read_text().count("Hello.") == 2


@pytest.mark.parametrize("size", [1, 45])
def test_so_can_a_conversation_and_a_recording(model, size):
    assert "not being saved" in run("ask", "--record", "run.jsonl", "hi", code=2, **disk_of(size)).stderr
    run("ask", "-c", "--record", "run.jsonl", "again")
    assert "again" in run("history", "show", saved_files()[0].stem).stdout
    run("replay", "run.jsonl")


def test_a_huge_recording_is_refused_by_its_size():
    with open("run.jsonl", "wb") as sparse:
        sparse.truncate(5 * 10**9)
    assert "1,000 MB" in run("replay", "run.jsonl", code=2).stderr


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("mkdir gone; cd gone; rmdir ../gone; reactcli ask hi", "working folder no longer exists"),
        ("reactcli ask hi >/dev/full", "stdout: No space left"),
        ("touch prompts; reactcli init", "prompts"),
        ("reactcli ask --record gone/run.jsonl hi", "gone/run.jsonl: No such file"),
        ("reactcli ask --schema . hi", "directory"),
    ],
)
def test_an_os_error_names_what_and_why(model, script, complaint):
    done = shell(script)
    assert done.returncode == 2 and complaint in done.stderr


def test_debugging_shows_a_tools_traceback():
    flags = tool("def act():\n    return {}['amount']")
    assert "line 2" not in run("tools", "call", *flags, "act", code=1).stderr
    _, error = start("tools", "call", *flags, "act", env={"REACTCLI_DEBUG": "1"}).communicate()
    assert b'mine.py", line 2, in act' in error


@pytest.mark.parametrize(("source", "code"), [("import yaks.wool", 2), ("def act(): import yaks.wool", 1)])
def test_a_missing_package_comes_with_its_command(source, code):
    assert "-m pip install yaks" in run("tools", "call", *tool(source), "act", code=code).stderr


def test_a_signal_that_lands_inside_a_servers_task_prints_no_traceback():
    program = """
import anyio, signal
from reactcli.cli import lifetime
async def task():
    signal.raise_signal(signal.SIGTERM)
    await anyio.sleep_forever()
async def serve():
    async with anyio.create_task_group() as group:
        group.start_soon(task)
lifetime.run(lambda: lifetime.run_loop(serve()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (143, "")
