"""The shell tool, command tools, and the cleanup of their child processes."""

import signal
import subprocess
import tracemalloc

import pytest

from reactcli.tools.execution import ToolExecution
from reactcli.tools.output import MAX_STORED_BYTES
from reactcli.tools.process import run_process
from tests.support.command import finish, is_gone, pid_in, run, start, wait_until, write
from tests.support.model import call


def test_a_background_child_does_not_block_the_shell(load):
    result = load("[tools.shell]")("shell", command="echo started; tail -f /dev/null & echo $! >pid")
    assert result.text.startswith("started\n") and wait_until(lambda: is_gone(pid_in("pid")))


def test_a_timeout_returns_the_partial_output(load):
    result = load("[tools.shell]\ntimeout = 1")("shell", command="echo partial; sleep 600")
    assert "Timed out" in result.text and "partial" in result.text


def test_a_failure_returns_stderr_and_the_exit_code(load):
    result = load("[tools.shell]")("shell", command="echo oops >&2; exit 7")
    assert (result.text, result.ok) == ("oops\n[exit code 7]", False)


def test_output_is_bounded_while_it_is_read(load):
    use = load("[tools.shell]")
    text = use("shell", command="seq 1 3000000").text
    assert (
        text.startswith("1\n2\n") and text.endswith("3000000") and "left out" in text and len(text) <= 20_000
    )
    tracemalloc.start()
    use("shell", command="yes | head -c 100000000")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * MAX_STORED_BYTES


def test_a_command_cannot_read_from_the_terminal(terminal):
    screen = terminal("reactcli tools call -y shell 'command=read reply </dev/tty && echo got'")
    assert screen.exit_code() == 1 and "/dev/tty" in screen.text


ECHO = """
[tools.show]
command = ["printf", "<%s>", "{text}", "--n={n}"]
params.text = { type = "string" }
params.n = { type = "integer", required = false }
"""


def test_the_models_text_stays_one_argument(load):
    use = load(ECHO)
    assert use("show", text="a b; $(touch x) {n}", n="3").text == "<a b; $(touch x) {n}><--n=3>"
    assert "option" in use("show", text="--help").text
    assert "Bad arguments" in use("show", text="a", n="many").text
    assert load(ECHO.replace('"{text}"', '"--", "{text}"'))("show", text="-x").text == "<--><-x>"


@pytest.mark.parametrize("ending", ["answer", "timeout", signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("tool", ["shell", "spawn"])
@pytest.mark.untraceable
def test_no_child_outlives_reactcli(model, tool, ending):
    timeout = "timeout = 2" if ending == "timeout" else ""
    write("tools.toml", f'[tools.shell]\n{timeout}\n[tools.spawn]\npython = "spawn.py:spawn"\n{timeout}')
    write("spawn.py", "import subprocess\ndef spawn(command: str):\n    subprocess.run(command, shell=True)")
    write("detach.py", "import os, time\nos.setsid()\nprint(os.getpid(), flush=True)\ntime.sleep(600)")
    detach = "python detach.py >detached 2>&1"
    wait = "until [ -s detached ]; do sleep 0.05; done" if ending == "answer" else "wait"
    model.script(call(tool, command=f"sleep 600 & echo $! >plain; {detach} & {wait}"), "ok")
    process = start("ask", "-y", "-t", "tools.toml", "go")
    children = [pid_in("plain"), pid_in("detached")]
    if not isinstance(ending, str):
        process.send_signal(ending)
    assert finish(process).returncode == (0 if isinstance(ending, str) else 128 + ending)
    wait_until(lambda: all(map(is_gone, children)), lambda: children)


def test_children_get_only_the_variables_they_are_given(model):
    write(".env", "APP_DB=live\nWANTED=yes\n")
    write("tools.toml", '[tools.db]\npython = "os:getcwd"\nenv = ["APP_DB"]\n[tools.shell]\nenv = ["WANTED"]')
    command = "command=echo [$APP_DB] [$OPENAI_API_KEY] [$WANTED]"
    done = run("tools", "call", "-t", "tools.toml", "-y", "shell", command, env={"OPENAI_API_KEY": "short"})
    assert done.stdout == "[] [] [yes]\n"


def test_a_command_that_is_stopped_just_as_it_starts_is_killed(monkeypatch):
    class StoppedAtOnce(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            job.stop()

    monkeypatch.setattr(subprocess, "Popen", StoppedAtOnce)
    job = ToolExecution(lambda: run_process(["/bin/sleep", "30"], {}), 60)
    job.run()
    assert job.text == "[ended by signal 9]"
