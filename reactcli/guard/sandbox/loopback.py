"""A private network for one session's sandboxed commands, so that one command can reach another's server."""

import subprocess
import threading

from reactcli.core.errors import ToolError
from reactcli.core.programs import find_program


class SharedLoopback:
    """A Linux network namespace with nothing but a loopback interface.

    Until `start` is called, each command gets a namespace of its own. That makes no difference as long as no
    command outlives its call.
    """

    def __init__(self) -> None:
        self.command_prefix: list[str] = []  # runs a command in the namespace, once that exists
        self._holder: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def start(self, bwrap: str) -> None:
        """Create the namespace if necessary. Raises ToolError if that is not possible."""
        with self._lock:
            if self._holder:
                return
            nsenter = find_program("nsenter")
            if not nsenter:
                raise ToolError(
                    "Not run: a background command in the sandbox needs nsenter, from util-linux."
                )
            # This process only keeps the namespace alive. It ends when its stdin closes, even on `kill -9`.
            options = ["--unshare-user", "--unshare-net", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
            holder = subprocess.Popen(
                [bwrap, *options, "/bin/sh", "-c", "echo $$; read line"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={},
                start_new_session=True,
            )
            assert holder.stdout
            first_line = holder.stdout.readline().decode(errors="replace").strip()
            if not first_line.isdecimal():
                holder.communicate()
                raise ToolError(f"Not run: the sandbox cannot share its loopback: {first_line}")
            namespaces = f"/proc/{first_line}/ns"
            self._holder = holder
            self.command_prefix = [
                nsenter,
                "--preserve-credentials",
                f"--user={namespaces}/user",
                f"--net={namespaces}/net",
            ]

    def close(self) -> None:
        with self._lock:
            self.command_prefix = []
            if self._holder:
                self._holder.communicate(b"\n")
            self._holder = None
