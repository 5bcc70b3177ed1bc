"""Serves each additional directory in a child process, since a process has only one working directory."""

import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import acp

from reactcli.serve.common import MAX_MESSAGE_BYTES

SHUTDOWN_SECONDS = 10.0  # a child has MCP servers and background processes to stop


class DirectoryServers:
    """Starts this same command again. Create it before the process changes its directory or environment."""

    def __init__(self) -> None:
        # -P keeps Python from importing a project's own modules in place of reactcli's.
        self._command = [sys.executable, "-P", "-m", "reactcli", *sys.argv[1:]]
        self._environment = dict(os.environ)
        self._start_directory = Path.cwd()
        self._servers: dict[Path, tuple[Any, Any]] = {}  # the connection and the process
        self._cleanup = AsyncExitStack()

    async def connect(self, directory: Path, editor: Any, capabilities: Any) -> Any:
        """Return the connection to a directory's server. Its own requests go straight to the editor."""
        if directory in self._servers:
            server, process = self._servers[directory]
            if process.returncode is None:
                return server
        server, process = await self._cleanup.enter_async_context(
            acp.spawn_agent_process(
                lambda _server: editor,
                *self._command,
                env=self._environment,
                cwd=self._start_directory,
                transport_kwargs={
                    "limit": MAX_MESSAGE_BYTES,
                    "stderr": None,
                    "shutdown_timeout": SHUTDOWN_SECONDS,
                },
            )
        )
        await server.initialize(protocol_version=acp.PROTOCOL_VERSION, client_capabilities=capabilities)
        self._servers[directory] = (server, process)
        return server

    async def close(self) -> None:
        await self._cleanup.aclose()
