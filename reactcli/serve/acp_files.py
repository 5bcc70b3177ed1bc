"""Gives the file tools the unsaved buffers of an editor that is connected over ACP."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import acp
from acp import schema

from reactcli.core.errors import ToolError
from reactcli.core.text_encoding import MAX_TEXT_BYTES

RELOAD_SECONDS = 1.5
# A request to the editor raises these if it is refused, gets an invalid response, or the editor has gone.
EDITOR_ERRORS = (acp.RequestError, ValueError, ConnectionError)

# Takes the name of one of the editor's methods and its arguments, and waits for the response.
Request = Callable[..., Any]


class AcpBuffers:
    def __init__(self, request: Request, capabilities: schema.FileSystemCapabilities) -> None:
        self._request = request
        self._can_write = bool(capabilities.write_text_file)

    def read_unsaved(self, file: Path) -> str | None:
        """After a change on disk, an editor takes a moment to reload. Its old text is not an unsaved edit."""
        # Wait a little longer than one reload, and no more: the file may keep changing, as a log does.
        give_up_at = time.monotonic() + RELOAD_SECONDS + 0.2
        while (saved := _read_utf8(file)) is not None:
            text = self._read_buffer(file)
            if text is None or _normalize(text) == _normalize(saved):
                return None
            if not _was_just_written(file):
                return text
            if time.monotonic() > give_up_at:
                break
            time.sleep(0.1)
        return None

    def _read_buffer(self, file: Path) -> str | None:
        try:
            response = self._request("read_text_file", path=str(file))
        except EDITOR_ERRORS:  # an editor may only know its own project
            return None
        return None if response is None else str(response.content)

    def write(self, file: Path, text: str) -> None:
        if not self._can_write:
            raise ToolError(f"Not written: {file.name} has unsaved changes. Ask the user to save it first.")
        try:
            self._request("write_text_file", path=str(file), content=text)
        except EDITOR_ERRORS as error:
            raise ToolError(f"The editor did not write {file.name}: {error}") from None


def _read_utf8(file: Path) -> str | None:
    """Return "" for a missing file, and None for a file that an editor would not decode as we do."""
    if not file.exists():
        return ""
    with suppress(OSError, UnicodeDecodeError):
        if file.is_file() and file.stat().st_size <= MAX_TEXT_BYTES:
            return file.read_bytes().decode()
    return None


def _was_just_written(file: Path) -> bool:
    with suppress(OSError):
        return 0 <= time.time() - file.stat().st_mtime < RELOAD_SECONDS
    return False


def _normalize(text: str) -> str:
    """An editor may drop the byte order mark, convert the line endings, and add or hide the last one."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n")
