"""Running the real command, and waiting for what it does."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from functools import cache
from pathlib import Path

import psutil
import pytest

from tests.support.fork_server import ForkedProcess, ForkServer

ROOT = Path(__file__).parents[2]
REAL_COMMAND = os.environ.get("REACTCLI_TEST_COMMAND") or str(Path(sys.executable).with_name("reactcli"))
HANG_TIMEOUT = 60  # never a measure of speed, only a way out of a hang


@cache
def get_fork_server():
    """Return None where the tests need a new interpreter: to test another installation, or for coverage."""
    if {"REACTCLI_TEST_COMMAND", "COVERAGE_PROCESS_START"} & os.environ.keys():
        return None
    server = ForkServer(REAL_COMMAND)
    atexit.register(server.close)
    return server


def find_command():
    """Return the path of the `reactcli` that a test's shell would run."""
    return shutil.which("reactcli")


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]


def start(*arguments, env=None, **options):
    """In a session of its own, so that it has no terminal to ask for approval."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [REAL_COMMAND, *map(str, arguments)]
    environment = os.environ | (env or {})
    server = get_fork_server()
    if "preexec_fn" in options or not (server and server.can_run_with(environment)):
        return subprocess.Popen(command, env=environment, start_new_session=True, **streams | options)
    return ForkedProcess(server, command, env=environment, **streams | options)


def finish(process, stdin=None, timeout=HANG_TIMEOUT):
    try:
        out, err = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout)
    finally:
        process.kill()
    done = Finished(process.args, process.returncode, (out or b"").decode(), (err or b"").decode())
    assert "Traceback" not in done.stderr and "A bug" not in done.stderr, done.stderr
    return done


def run(*arguments, stdin=None, code=0, timeout=HANG_TIMEOUT, **options):
    """Run the command to its end, and check its exit code."""
    piped = {} if stdin is None else {"stdin": subprocess.PIPE}
    done = finish(start(*arguments, **piped, **options), stdin, timeout)
    assert done.returncode == code, done.stderr + done.stdout
    return done


def shell(script, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return finish(subprocess.Popen(["bash", "-c", script], start_new_session=True, **streams, **options))


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def wait_until(condition, explain=str):
    give_up = time.monotonic() + HANG_TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < give_up, f"Waited in vain. {explain()}"
        time.sleep(0.01)
    return result


def pid_in(name):
    return int(wait_until(lambda: Path(name).exists() and Path(name).read_text().strip()))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def saved_files():
    return sorted(Path(os.environ["REACTCLI_HOME"]).glob("conversations/*/*.jsonl"))


def public_data(name):
    """Third-party recordings, which are not part of the project."""
    path = Path(os.environ.get("REACTCLI_TEST_DATA", "missing")) / name
    if not path.exists():
        pytest.skip("REACTCLI_TEST_DATA is not set")
    return path


def save(*records):
    """Put a conversation of these records into history."""
    lines = [{"type": "conversation", "format": 1}, *records]
    return write(
        Path(os.environ["REACTCLI_HOME"], "conversations/x/abc123.jsonl"),
        "".join(f"{json.dumps(each)}\n" for each in lines),
    )
