"""The engine's state after a prompt's opening, on disk, so that the next process need not read it again."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from reactcli.core.errors import ProviderError
from reactcli.core.files import digest, make_private_folder
from reactcli.models.embedded.server import Server

MAX_BYTES = 1e9


class States:
    """Each file is named KEY-CHECKSUM.state. They only save time, so no fault here is an error."""

    def __init__(self, server: Server, folder: Path, model_key: str) -> None:
        self._server, self._folder, self._model_key = server, folder, model_key

    def restore(self, prefix: str) -> bool:
        for path in self._folder.glob(f"{self._key(prefix)}-*.state"):
            with suppress(OSError, ProviderError):
                if path.name == self._name(prefix, path):
                    self._server.ask("/slots/0?action=restore", {"filename": path.name})
                    with suppress(OSError):
                        os.utime(path)
                    return True
                path.unlink()
        return False

    def save(self, prefix: str) -> None:
        draft = self._folder / f"{uuid4().hex}.partial"
        with suppress(OSError, ProviderError):
            try:
                make_private_folder(self._folder)
                draft.touch(mode=0o600)
                self._server.ask("/slots/0?action=save", {"filename": draft.name})
                draft.replace(self._folder / self._name(prefix, draft))
            finally:
                draft.unlink(missing_ok=True)
            self._drop_oldest()

    def _key(self, prefix: str) -> str:
        return digest(f"{self._model_key} {prefix}")

    def _name(self, prefix: str, content: Path) -> str:
        """The engine checks a state's header, and would take damaged numbers after it as they are."""
        checksum = 0
        with content.open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
        return f"{self._key(prefix)}-{checksum:08x}.state"

    def _drop_oldest(self) -> None:
        size = 0
        for path in sorted(self._folder.iterdir(), key=os.path.getmtime, reverse=True):
            size += path.stat().st_size
            if size > MAX_BYTES:
                path.unlink()
