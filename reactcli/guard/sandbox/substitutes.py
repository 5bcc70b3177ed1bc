"""Files and directories that a sandboxed command sees in place of the real ones."""

import os
import tempfile
from pathlib import Path

from reactcli.guard.secrets import strip_credentials


class Substitutes:
    """Creates substitute files and directories.

    They are all direct children of a directory that no command can write to, so a command cannot replace one
    with a symlink.
    """

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._files: dict[bytes, Path] = {}

    def create_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._parent))

    def create_file(self, content: bytes) -> Path:
        if content not in self._files:
            descriptor, name = tempfile.mkstemp(dir=self._parent)
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(content)
            self._files[content] = Path(name)
        return self._files[content]

    def copy_without_credentials(self, config_file: Path) -> Path:
        return self.create_file(os.fsencode(strip_credentials(os.fsdecode(config_file.read_bytes()))))
