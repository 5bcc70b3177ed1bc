"""A disk cache of the engine's state after a prompt prefix, so that later processes can skip that prefix."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from reactcli.core.errors import ProviderError
from reactcli.core.files import hash_text, make_private_directory
from reactcli.models.embedded.server import LlamaServer

MAX_BYTES = 1e9


class PromptCache:
    """Stores each state in a file named KEY-CHECKSUM.state. It only saves time, so failures are ignored."""

    def __init__(self, server: LlamaServer, directory: Path, model_digest: str) -> None:
        self._server = server
        self._directory = directory
        self._model_digest = model_digest

    def restore_longest(self, prefixes: list[str]) -> int:
        """Load the state of the last prefix that has a usable one. Return how many prefixes it covers."""
        # The shorter prefixes are marked as used too. They take the longest to compute again.
        for prefix in prefixes:
            for path in self._find_states(prefix):
                with suppress(OSError):
                    os.utime(path)
        for count in range(len(prefixes), 0, -1):
            if self._restore(prefixes[count - 1]):
                return count
        return 0

    def _restore(self, prefix: str) -> bool:
        for path in self._find_states(prefix):
            with suppress(OSError, ProviderError):
                if path.name == self._compute_filename(prefix, path):
                    self._server.request("/slots/0?action=restore", {"filename": path.name})
                    return True
                path.unlink()
        return False

    def save(self, prefix: str) -> None:
        """Save the engine's current state as the state for a prefix."""
        temporary = self._directory / f"{uuid4().hex}.partial"
        with suppress(OSError, ProviderError):
            try:
                make_private_directory(self._directory)
                temporary.touch(mode=0o600)
                self._server.request("/slots/0?action=save", {"filename": temporary.name})
                temporary.replace(self._directory / self._compute_filename(prefix, temporary))
            finally:
                temporary.unlink(missing_ok=True)
            self._evict_least_recently_used()

    def _find_states(self, prefix: str) -> list[Path]:
        return list(self._directory.glob(f"{self._compute_key(prefix)}-*.state"))

    def _compute_key(self, prefix: str) -> str:
        return hash_text(f"{self._model_digest} {prefix}")

    def _compute_filename(self, prefix: str, state_file: Path) -> str:
        # The engine validates only a state's header, so a checksum has to catch corrupt data after it.
        checksum = 0
        with state_file.open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
        return f"{self._compute_key(prefix)}-{checksum:08x}.state"

    def _evict_least_recently_used(self) -> None:
        size = 0
        for path in sorted(self._directory.iterdir(), key=os.path.getmtime, reverse=True):
            size += path.stat().st_size
            if size > MAX_BYTES:
                path.unlink()
