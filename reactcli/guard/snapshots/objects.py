"""The contents of files, in a bare git repository that reactcli reads and writes without git."""

import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from reactcli.core.files import make_private_folder
from reactcli.guard.snapshots.packs import PackWriter, read_entry, read_index
from reactcli.guard.snapshots.versions import blob_name

# The size and ctime of files in the repository, by relative path. While they hold, the contents are there.
Inventory = dict[str, tuple[int, int]]

_GRACE_SECONDS = 24 * 3600  # covers what another process has only just added


class DamagedObjectError(OSError):
    def __init__(self) -> None:
        super().__init__("its saved copy is missing or damaged")


class _Location(NamedTuple):
    file: Path
    span: tuple[int, int] | None  # None for a loose object, which only earlier versions wrote


class Objects:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._packs = path / "objects/pack"
        self._locations: dict[str, list[_Location]] | None = None

    def create(self) -> None:
        make_private_folder(self._packs)
        make_private_folder(self.path / "refs")
        head = self.path / "HEAD"
        if not head.exists() or not head.read_bytes().startswith(b"ref: "):
            head.write_bytes(b"ref: refs/heads/main\n")

    @contextmanager
    def adding(self, inventory: Inventory | None = None) -> Iterator[Callable[[str, bytes], None]]:
        """Gives a function that stores one content under its name. New files are added to the inventory."""
        writer: PackWriter | None = None

        def add(blob: str, content: bytes) -> None:
            nonlocal writer
            if writer is None:
                self.create()
                writer = PackWriter(self._packs, cleanup)
            writer.add(blob, content)

        with ExitStack() as cleanup:
            yield add
            if writer:
                files = writer.finish()
                self._locations = None
                if inventory is not None:
                    inventory.update(self._inventory_of(files))

    def read(self, blob: str) -> bytes:
        """Raises DamagedObjectError rather than return any other content than the one named."""
        return self._find(blob)[1]

    def has(self, blob: str) -> bool:
        try:
            self._find(blob)
        except DamagedObjectError:
            return False
        return True

    def is_unchanged(self, inventory: Inventory) -> bool:
        try:
            return all(_size_and_ctime(f"{self.path}/{name}") == known for name, known in inventory.items())
        except OSError:
            return False

    def verify(self, blobs: Iterable[str]) -> tuple[set[str], Inventory]:
        """Read each blob. Returns those that are intact, and the files that hold them."""
        self._locations = None
        intact, files = set(), set()
        for blob in blobs:
            with suppress(DamagedObjectError):
                files.add(self._find(blob)[0].file)
                intact.add(blob)
        indexes = [file.with_suffix(".idx") for file in files if file.suffix == ".pack"]
        return intact, self._inventory_of([*files, *indexes])

    def keep_only(self, blobs: Iterable[str]) -> None:
        """Move these blobs out of the old files into one new pack, and delete the old files."""
        self._locations = None
        cutoff = time.time() - _GRACE_SECONDS
        old = {file for file in self.path.glob("objects/*/*") if file.stat().st_mtime < cutoff}
        with self.adding() as add:
            for blob in blobs:
                with suppress(DamagedObjectError):
                    location, content = self._find(blob)
                    if location.file in old or location.file.with_suffix(".idx") in old:
                        add(blob, content)
        # An earlier version's ref would name a tree that is about to go.
        for name in ("refs/kept", "packed-refs"):
            (self.path / name).unlink(missing_ok=True)
        for file in old:
            if file.is_dir():
                shutil.rmtree(file)
            else:
                file.unlink(missing_ok=True)
        self._locations = None

    def _find(self, blob: str) -> tuple[_Location, bytes]:
        loose = _Location(self.path / "objects" / blob[:2] / blob[2:], None)
        for location in [*self._packed().get(blob, []), loose]:
            with suppress(FileNotFoundError, zlib.error):
                content = _read(location)
                if blob_name(content) == blob:
                    return location, content
        raise DamagedObjectError

    def _packed(self) -> dict[str, list[_Location]]:
        if self._locations is None:
            locations: dict[str, list[_Location]] = {}
            for pack in self._packs.glob("*.pack"):
                for blob, span in read_index(pack).items():
                    locations.setdefault(blob, []).append(_Location(pack, span))
            self._locations = locations
        return self._locations

    def _inventory_of(self, files: Iterable[Path]) -> Inventory:
        return {str(file.relative_to(self.path)): _size_and_ctime(str(file)) for file in files}


def _read(location: _Location) -> bytes:
    if location.span:
        return read_entry(location.file, *location.span)
    return zlib.decompress(location.file.read_bytes()).partition(b"\0")[2]


def _size_and_ctime(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_ctime_ns
