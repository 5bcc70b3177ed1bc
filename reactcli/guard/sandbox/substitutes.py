"""Files and directories that a command finds in place of the user's own."""

import os
import tempfile
from pathlib import Path

from reactcli.guard.secrets import without_credentials


class Substitutes:
    """They lie side by side in a directory that no command can write to, so none can become a symlink."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._files: dict[bytes, Path] = {}

    def directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._parent))

    def file(self, content: bytes) -> Path:
        if content not in self._files:
            descriptor, name = tempfile.mkstemp(dir=self._parent)
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(content)
            self._files[content] = Path(name)
        return self._files[content]

    def without_credentials(self, settings: Path) -> Path:
        return self.file(os.fsencode(without_credentials(os.fsdecode(settings.read_bytes()))))
