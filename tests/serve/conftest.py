import asyncio
import os

import acp
import pytest
from acp import schema

from tests.support.command import find_command, write
from tests.support.editor import Editor


@pytest.fixture
def run_editor(model):
    """Return a function that runs an async script against the server, which starts in another directory."""
    write(
        "tools.toml",
        "[tools.shell]\n[tools.edit_file]\n[tools.write_file]\n[tools.calculate]\n[tools.read_file]",
    )

    def drive(script, *flags, choices=(), fs=None):
        async def main():
            command = (find_command(), "serve", "acp", *flags)
            async with acp.spawn_agent_process(editor, *command, env=os.environ, cwd="/") as (
                editor.agent,
                _,
            ):
                await editor.agent.initialize(
                    protocol_version=acp.PROTOCOL_VERSION,
                    client_capabilities=schema.ClientCapabilities.model_validate({"fs": fs or {}}),
                )
                await asyncio.wait_for(script(editor), 60)

        editor = Editor(choices)
        asyncio.run(main())
        return editor

    return drive
