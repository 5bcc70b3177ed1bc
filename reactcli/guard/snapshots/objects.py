"""Stores file contents in a bare git repository, which reactcli reads and writes without running git."""

import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from reactcli.core.files import make_private_directory
from reactcli.guard.snapshots.packs import PackWriter, read_entry, read_index
from reactcli.guard.snapshots.versions import hash_blob

# Maps the relative path of each object file to its size and ctime. If these are unchanged, the blobs in the
# file are known to be intact without reading them.
Inventory = dict[str, tuple[int, int]]

_GRACE_SECONDS = 24 * 3600  # protects objects that another process has just added


class DamagedObjectError(OSError):
    def __init__(self) -> None:
        super().__init__("its saved copy is missing or damaged")


class _Location(NamedTuple):
    file: Path
    span: tuple[int, int] | None  # None for a loose object, which only earlier versions wrote


class ObjectStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._packs = path / "objects/pack"
        self._locations: dict[str, list[_Location]] | None = None

    def create(self) -> None:
        make_private_directory(self._packs)
        make_private_directory(self.path / "refs")
        head = self.path / "HEAD"
        if not head.exists() or not head.read_bytes().startswith(b"ref: "):
            head.write_bytes(b"ref: refs/heads/main\n")

    @contextmanager
    def open_writer(self, inventory: Inventory | None = None) -> Iterator[Callable[[str, bytes], None]]:
        """Yield a function that stores content under its blob id. New pack files are added to `inventory`."""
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
                    inventory.update(self._build_inventory(files))

    def read(self, blob: str) -> bytes:
        """Return a blob's content. Raises DamagedObjectError if it is missing or does not match its id."""
        return self._find(blob)[1]

    def has(self, blob: str) -> bool:
        try:
            self._find(blob)
        except DamagedObjectError:
            return False
        return True

    def is_unchanged(self, inventory: Inventory) -> bool:
        try:
            return all(
                _read_size_and_ctime(f"{self.path}/{name}") == expected
                for name, expected in inventory.items()
            )
        except OSError:
            return False

    def verify(self, blobs: Iterable[str]) -> tuple[set[str], Inventory]:
        """Read each blob. Return the ids of the intact blobs, and an inventory of their files."""
        self._locations = None
        intact = set()
        files = set()
        for blob in blobs:
            with suppress(DamagedObjectError):
                location, _ = self._find(blob)
                files.add(location.file)
                intact.add(blob)
        indexes = [file.with_suffix(".idx") for file in files if file.suffix == ".pack"]
        return intact, self._build_inventory([*files, *indexes])

    def keep_only(self, blobs: Iterable[str]) -> None:
        """Move these blobs out of the old files into one new pack, and delete the old files."""
        self._locations = None
        cutoff = time.time() - _GRACE_SECONDS
        old_files = {file for file in self.path.glob("objects/*/*") if file.stat().st_mtime < cutoff}
        with self.open_writer() as add:
            for blob in blobs:
                with suppress(DamagedObjectError):
                    location, content = self._find(blob)
                    if location.file in old_files or location.file.with_suffix(".idx") in old_files:
                        add(blob, content)
        # A ref written by an earlier release would point to a tree that is about to be deleted.
        for name in ("refs/kept", "packed-refs"):
            (self.path / name).unlink(missing_ok=True)
        for file in old_files:
            if file.is_dir():
                shutil.rmtree(file)
            else:
                file.unlink(missing_ok=True)
        self._locations = None

    def _find(self, blob: str) -> tuple[_Location, bytes]:
        loose = _Location(self.path / "objects" / blob[:2] / blob[2:], None)
        for location in [*self._load_pack_locations().get(blob, []), loose]:
            with suppress(FileNotFoundError, zlib.error):
                content = _read_object(location)
                if hash_blob(content) == blob:
                    return location, content
        raise DamagedObjectError

    def _load_pack_locations(self) -> dict[str, list[_Location]]:
        if self._locations is None:
            locations: dict[str, list[_Location]] = {}
            for pack in self._packs.glob("*.pack"):
                for blob, span in read_index(pack).items():
                    locations.setdefault(blob, []).append(_Location(pack, span))
            self._locations = locations
        return self._locations

    def _build_inventory(self, files: Iterable[Path]) -> Inventory:
        return {str(file.relative_to(self.path)): _read_size_and_ctime(str(file)) for file in files}


def _read_object(location: _Location) -> bytes:
    if location.span:
        return read_entry(location.file, *location.span)
    return zlib.decompress(location.file.read_bytes()).partition(b"\0")[2]


def _read_size_and_ctime(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_ctime_ns
