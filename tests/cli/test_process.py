"""How the process handles signals, closed pipes, a full disk and other operating system errors."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import finish, run, saved_files, shell, start, wait_until, write
from tests.support.model import call, results_in


def write_tool(source, config=""):
    """Write a Python tool named `act`, and return the flags that load it."""
    write("mine.py", source)
    write("tools.toml", f'[tools.act]\npython = "mine.py:act"\n{config}')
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
    assert (
        run("ask", *write_tool(source, "timeout = 0.2"), "hi").stdout == "done\n"
        and "Timed out" in model.last
    )


@pytest.mark.parametrize("reader", ["subprocess.check_output('cat', text=True)", "sys.stdin.read()"])
def test_a_tool_cannot_consume_later_questions_from_stdin(model, reader):
    model.script(call("act"), "one", "two")
    flags = write_tool(f"import subprocess, sys\ndef act(): return {reader}")
    assert run("chat", *flags, stdin="first\n" + "\n" * 70_000 + "second\n").stdout == "one\ntwo\n"
    assert results_in(model.requests[-1]) == ["(no output)"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("moment", ["import", "call"])
@pytest.mark.untraceable
def test_the_json_result_is_printed_after_a_signal(model, number, moment):
    stall = "open('began', 'w').close(); import time; time.sleep(600)"
    model.script(call("act"))
    process = start(
        "ask", "--json", *write_tool(stall if moment == "import" else f"def act(): {stall}"), "hi"
    )
    wait_until(Path("began").exists)
    process.send_signal(number)
    done = finish(process)
    assert (done.returncode, done.json["status"]) == (128 + number, "interrupted")


@pytest.mark.parametrize("command", ["history list", "history list --json", "tools list", "doctor", "--help"])
def test_a_closed_pipe_exits_with_141(model, command):
    run("ask", "hi")
    reading, writing = os.pipe()
    os.close(reading)
    done = finish(start(*command.split(), stdout=writing))
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


def limit_file_size(size):
    """Return subprocess options that simulate a full disk by limiting files to `size` bytes."""
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        "env": {"PYTHONDONTWRITEBYTECODE": "1"},
    }


@pytest.mark.parametrize("size", [1, 10, 45])
@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_a_batch_whose_first_line_filled_the_disk_can_be_run_again(model, output, size):
    write("q.txt", "one\ntwo")
    assert output in run("batch", "q.txt", "--output", output, code=2, **limit_file_size(size)).stderr
    run("batch", "q.txt", "--output", output)
    assert Path(output).read_text().count("Hello.") == 2


@pytest.mark.parametrize("size", [1, 45])
def test_a_conversation_and_a_recording_can_resume_after_a_full_disk(model, size):
    assert (
        "not being saved" in run("ask", "--record", "run.jsonl", "hi", code=2, **limit_file_size(size)).stderr
    )
    run("ask", "-c", "--record", "run.jsonl", "again")
    assert "again" in run("history", "show", saved_files()[0].stem).stdout
    run("replay", "run.jsonl")


def test_a_huge_recording_is_refused_by_its_size():
    with open("run.jsonl", "wb") as sparse:
        sparse.truncate(5 * 10**9)
    assert "1,000 MB" in run("replay", "run.jsonl", code=2).stderr


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("mkdir gone; cd gone; rmdir ../gone; reactcli ask hi", "working directory no longer exists"),
        ("reactcli ask hi >/dev/full", "stdout: No space left"),
        ("touch prompts; reactcli init", "prompts"),
        ("reactcli ask --record gone/run.jsonl hi", "gone/run.jsonl: No such file"),
        ("reactcli ask --schema . hi", "directory"),
    ],
)
def test_an_os_error_names_the_file_and_the_cause(model, script, message):
    done = shell(script)
    assert done.returncode == 2 and message in done.stderr


def test_debugging_shows_a_tools_traceback():
    flags = write_tool("def act():\n    return {}['amount']")
    assert "line 2" not in run("tools", "call", *flags, "act", code=1).stderr
    _, error = start("tools", "call", *flags, "act", env={"REACTCLI_DEBUG": "1"}).communicate()
    assert b'mine.py", line 2, in act' in error


@pytest.mark.parametrize(("source", "code"), [("import yaks.wool", 2), ("def act(): import yaks.wool", 1)])
def test_a_missing_package_error_shows_the_install_command(source, code):
    assert "-m pip install yaks" in run("tools", "call", *write_tool(source), "act", code=code).stderr


def test_a_signal_inside_a_servers_task_prints_no_traceback():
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
