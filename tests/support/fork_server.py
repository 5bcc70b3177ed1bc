"""Runs the command in a process that is forked after the slow imports, which take most of a short run.

The command still has a process, a session, streams, an environment and an exit code of its own. This file is
both the client, which the tests import, and the server, which the client starts as a script.
"""

import atexit
import gc
import json
import multiprocessing.connection
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from unittest import mock

_LIBRARIES = [
    "anthropic",
    "anthropic.resources.messages",
    "genai_prices.data",
    "httpcore2",
    "jsonschema",
    "mcp.client.stdio",
    "openai",
    "openai.resources.chat",
    "openai.resources.responses",
    "psutil",
    "pydantic.type_adapter",
    "typer._click",
]
# These read the environment on import, or start threads.
_NOT_PRELOADED = ("reactcli.models.embedded.", "reactcli.agent.telemetry")

_NUMBER_WIDTH = 10  # of the pid and the exit code, as the server sends them

_sending = threading.Lock()


class ForkedProcess(subprocess.Popen):
    """A Popen whose process is forked by the server. It takes `env`, `cwd` and all three streams."""

    def _execute_child(self, args, _executable, _preexec_fn, _close_fds, _pass_fds, cwd, env, *others):
        pipe_ends = others[3:9]
        child_stdin, _, _, child_stdout, _, child_stderr = pipe_ends
        self._channel, servers_end = socket.socketpair()
        with servers_end, _sending:
            socket.send_fds(
                _server(), [b"."], [child_stdin, child_stdout, child_stderr, servers_end.fileno()]
            )
        self._close_pipe_fds(*pipe_ends)
        environment = {name: os.fspath(value) for name, value in env.items()}
        request = {"argv": args, "env": environment, "cwd": os.path.abspath(cwd or ".")}
        self._channel.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._receive_number()

    def _receive_number(self):
        return int(self._channel.recv(_NUMBER_WIDTH, socket.MSG_WAITALL))

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            if not multiprocessing.connection.wait([self._channel], timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._channel:
                self.returncode = self._receive_number()
        return self.returncode


@cache
def _server():
    """Start the server. It exits when the returned socket is closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, cwd="/")
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _preload():
    """Do the imports and the other slow setup. Return the exit handlers that reactcli's modules register."""
    import reactcli
    from reactcli.cli.lazy_imports import defer_openai_types

    defer_openai_types()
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
    return exit_handlers


def _build_validators(model):
    for subclass in model.__subclasses__():
        subclass.model_rebuild(raise_errors=False)
        _build_validators(subclass)


def _serve():
    """Fork for each request. This returns only in a child, which is then ready to run the command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the monitors
    listener = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(listener, 1, 4)[1]:
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return _monitor(descriptors[:3], socket.socket(fileno=descriptors[3]))
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _monitor(streams, channel):
    """Fork the command, and report its pid and then its exit code."""
    with channel.makefile("r") as lines:
        request = json.loads(lines.readline())
    pid = os.fork()
    if pid == 0:
        channel.close()
        return _become_command(request, streams)
    try:
        for descriptor in streams:
            os.close(descriptor)
        channel.sendall(str(pid).rjust(_NUMBER_WIDTH).encode())
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        channel.sendall(str(exit_code).rjust(_NUMBER_WIDTH).encode())
    finally:
        os._exit(0)


def _become_command(request, streams):
    from reactcli.cli import lifetime

    os.setsid()
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv = request["argv"]
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    lifetime.START_TIME = time.time()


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
