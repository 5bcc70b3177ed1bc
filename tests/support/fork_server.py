"""Runs the command in a process that is forked after the slow imports, which take most of a short run.

The command still has a process, a session, streams, an environment and an exit code of its own. The tests
import this file to start the server, which runs the same file as a script.
"""

import atexit
import fcntl
import gc
import marshal
import multiprocessing.connection
import os
import pkgutil
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from unittest import mock

from tests.support.fork_client import (
    NUMBER_WIDTH,
    describe_startup,
    encode_number,
    receive_number,
    request_fork,
)

_LIBRARIES = [
    "genai_prices.data",
    "httpcore2",
    "jsonschema",
    "mcp.client.stdio",
    "psutil",
    "pydantic.type_adapter",
    "typer._click",
]
# These read the environment on import, or start threads.
_NOT_PRELOADED = ("reactcli.models.embedded.", "reactcli.agent.telemetry")


_CLIENT_SCRIPT = """#!{python} -SE
import sys
sys.path[0] = {support!r}
from fork_client import main
main({address!r}, {real_command!r}, {startup!r})
"""


class ForkServer:
    """Starts a server for this process. `bin_directory` has a `reactcli` that uses it."""

    def __init__(self, real_command):
        self.bin_directory = Path(tempfile.mkdtemp(prefix="reactcli-fork-"))
        self.address = str(self.bin_directory / "socket")
        self._startup = describe_startup(os.environ)
        support = Path(__file__).parent
        script = _CLIENT_SCRIPT.format(
            python=sys.executable,
            support=str(support),
            address=self.address,
            real_command=real_command,
            startup=self._startup,
        )
        (self.bin_directory / "reactcli").write_text(script)
        (self.bin_directory / "reactcli").chmod(0o755)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self.address)
            listener.listen(128)
            command = [sys.executable, "-m", __name__, str(listener.fileno())]
            # It exits when its stdin closes, and so never outlives this process.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], cwd=support.parents[1]
            )

    def can_run_with(self, environment):
        return describe_startup(environment) == self._startup

    def close(self):
        self._process.communicate()
        shutil.rmtree(self.bin_directory)


class ForkedProcess(subprocess.Popen):
    """A Popen whose process is forked by the server. It takes `env`, `cwd` and all three streams."""

    def __init__(self, server, args, **options):
        self._server = server
        super().__init__(args, **options)

    def _execute_child(self, args, _executable, _preexec_fn, _close_fds, _pass_fds, cwd, env, *others):
        pipe_ends = others[3:9]
        child_stdin, _, _, child_stdout, _, child_stderr = pipe_ends
        streams = {0: child_stdin, 1: child_stdout, 2: child_stderr}
        environment = {name: os.fspath(value) for name, value in env.items()}
        directory = os.path.abspath(cwd or ".")
        self._connection, self.pid = request_fork(self._server.address, streams, args, environment, directory)
        self._close_pipe_fds(*pipe_ends)

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            if not multiprocessing.connection.wait([self._connection], timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = receive_number(self._connection)
            self._connection.close()
        return self.returncode


# The rest runs in the server.


def _preload():
    """Do the imports and the other slow setup. Return the exit handlers that reactcli's modules register."""
    import reactcli
    from reactcli.models.transport.sdk_loader import import_sdk

    gc.disable()
    assert import_sdk("anthropic").Anthropic and import_sdk("openai").OpenAI
    for name in _LIBRARIES:
        import_module(name)
    exit_handlers = []
    with mock.patch(
        "atexit.register", lambda handler, *arguments: exit_handlers.append((handler, *arguments))
    ):
        for module in pkgutil.walk_packages(reactcli.__path__, "reactcli."):
            if not module.name.startswith(_NOT_PRELOADED):
                import_module(module.name)
    _build_validators(import_module("reactcli.spec.validation").Table)
    gc.freeze()
    gc.enable()
    return exit_handlers


def _build_validators(model):
    for subclass in model.__subclasses__():
        subclass.model_rebuild(raise_errors=False)
        _build_validators(subclass)


def _serve():
    """Fork for each request. This returns only in a child, which is then ready to run the command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the monitors
    listener = socket.socket(fileno=int(sys.argv[1]))
    while sys.stdin not in multiprocessing.connection.wait([listener, sys.stdin]):
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return _monitor(connection)
    os._exit(0)


def _monitor(connection):
    """Fork the command, and report its pid and then its exit code."""
    size, descriptors, _, _ = socket.recv_fds(connection, NUMBER_WIDTH, 64)
    request = marshal.loads(connection.recv(int(size), socket.MSG_WAITALL))
    pid = os.fork()
    if pid == 0:
        connection.close()
        return _become_command(descriptors, *request)
    try:
        for descriptor in descriptors:
            os.close(descriptor)
        connection.sendall(encode_number(pid))
        threading.Thread(target=_kill_when_disconnected, args=(connection, pid), daemon=True).start()
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        connection.sendall(encode_number(exit_code))
    finally:
        os._exit(0)


def _kill_when_disconnected(connection, pid):
    with suppress(OSError):
        connection.recv(1)
        os.kill(pid, signal.SIGKILL)


def _become_command(descriptors, numbers, argv, environment, cwd, takes_terminal, start_time):
    from reactcli.cli import lifetime

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = argv
    sys.path[0] = os.path.dirname(argv[0])
    # They are first moved out of the way, since one may already have the number that another needs.
    moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(numbers) + 1) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for number, descriptor in zip(numbers, moved, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    if takes_terminal:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    lifetime.START_TIME = start_time


def _main():
    exit_handlers = _preload()
    _serve()
    from reactcli.cli import app, lifetime

    def run_app():
        # As in a new interpreter, these come after the handler of `lifetime`, and so run before it.
        for handler in exit_handlers:
            atexit.register(*handler)
        return app.run_app()

    lifetime.run(run_app)


if __name__ == "__main__":
    _main()
