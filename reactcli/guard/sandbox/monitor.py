"""Notices when the sandbox of a background process no longer protects what it should.

A sandbox can only cover the files that exist when it starts, and stops covering a file that is replaced.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reactcli.guard.sandbox.quarantine import Quarantine
from reactcli.guard.sandbox.secret_scan import SecretScan
from reactcli.guard.secrets import is_dotenv


@dataclass(frozen=True)
class Findings:
    renamed: dict[Path, Path]  # the protected files that were quarantined, with their new names
    kept: list[Path]  # the new or replaced files that were left in place


class SandboxMonitor:
    """Nothing tells whether the user or the process made a file, so either way the process has to stop."""

    def __init__(self, quarantine: Quarantine, covered_paths: Iterable[Path], scan: SecretScan) -> None:
        self._quarantine = quarantine
        self._scan = scan
        self._known_secrets = scan.list_secrets()
        self._inodes = {path: _read_inode(path) for path in covered_paths}
        self._accepted: list[Path] = []

    def accept_new_files(self) -> None:
        """Leave the protected files that have appeared so far in place, since an approved call made them."""
        self._accepted += self._quarantine.accept_new_files()

    def check(self) -> Findings:
        # People often add a .env while a server runs. Under another name, git would no longer ignore it.
        self._accepted += self._quarantine.accept_new_files(lambda path: is_dotenv(path.name))
        new_secrets = sorted(self._scan.list_secrets() - self._known_secrets)
        replaced = [path for path, inode in self._inodes.items() if _read_inode(path) not in (inode, None)]
        kept = list(dict.fromkeys([*self._accepted, *new_secrets, *replaced]))
        return Findings(self._quarantine.rename_new_files(), kept)


def _read_inode(path: Path) -> int | None:
    with suppress(OSError):
        return os.lstat(path).st_ino
    return None
