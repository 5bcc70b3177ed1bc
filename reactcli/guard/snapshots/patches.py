"""Has git make a unified diff of two sets of versions."""

import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.programs import find_program, run_git
from reactcli.guard.snapshots.objects import Objects
from reactcli.guard.snapshots.versions import blob_of, mode_of

Versions = Mapping[str, str | None]  # by path


def make_patch(objects: Objects, before: Versions, after: Versions, binary: bool) -> bytes:
    """With `binary`, the contents of binary files are in it.

    git works on a temporary copy of the contents, so that damage elsewhere in the store cannot stop it.
    """
    if not find_program("git"):
        raise UsageError("`diff` and `undo` need git, which is not installed. Install it and try again.")
    with tempfile.TemporaryDirectory() as directory:
        copy = Objects(Path(directory))
        copy.create()
        with copy.adding() as add:
            for blob in {blob_of(version) for version in [*before.values(), *after.values()]} - {""}:
                add(blob, objects.read(blob))
        trees = _write_tree(copy.path, before), _write_tree(copy.path, after)
        style = "--binary" if binary else "-p"
        return _git(copy.path, "-c", "core.quotePath=false", "diff-tree", style, *trees)


def _write_tree(repository: Path, versions: Versions) -> str:
    entries = [
        f"{_git_mode(mode_of(version))} {blob_of(version)}\t{path}\0"
        for path, version in versions.items()
        if blob_of(version)
    ]
    (repository / "index").unlink(missing_ok=True)
    _git(repository, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(entries)))
    return _git(repository, "write-tree").decode().strip()


def _git(repository: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """No setting, attribute or hook of the user's applies, so bytes come out as they are."""
    path = str(repository)
    return run_git(
        *arguments,
        folder=repository,
        stdin=stdin,
        GIT_DIR=path,
        GIT_CONFIG_NOSYSTEM="1",
        HOME=path,
        XDG_CONFIG_HOME=path,
    )


def _git_mode(mode: int) -> str:
    if stat.S_ISLNK(mode):
        return "120000"
    return "100755" if mode & stat.S_IXUSR else "100644"
