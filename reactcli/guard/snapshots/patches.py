"""Uses git to build a unified diff between two sets of file versions."""

import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.programs import find_program, run_git
from reactcli.guard.snapshots.objects import ObjectStore
from reactcli.guard.snapshots.versions import get_blob_id, get_mode

Versions = Mapping[str, str | None]  # keyed by path


def build_diff(objects: ObjectStore, before: Versions, after: Versions, binary: bool) -> bytes:
    """Return the patch from `before` to `after`. If `binary` is set, it includes binary files' contents.

    git runs on a temporary copy of the blobs, so that corruption elsewhere in the store cannot affect it.
    """
    if not find_program("git"):
        raise UsageError("`diff` and `undo` need git, which is not installed. Install it and try again.")
    with tempfile.TemporaryDirectory() as directory:
        temp_store = ObjectStore(Path(directory))
        temp_store.create()
        with temp_store.open_writer() as add:
            for blob in {get_blob_id(version) for version in [*before.values(), *after.values()]} - {""}:
                add(blob, objects.read(blob))
        old_tree = _write_tree(temp_store.path, before)
        new_tree = _write_tree(temp_store.path, after)
        style = "--binary" if binary else "-p"
        return _run_isolated_git(
            temp_store.path, "-c", "core.quotePath=false", "diff-tree", style, old_tree, new_tree
        )


def _write_tree(repository: Path, versions: Versions) -> str:
    entries = [
        f"{_format_git_mode(get_mode(version))} {get_blob_id(version)}\t{path}\0"
        for path, version in versions.items()
        if get_blob_id(version)
    ]
    (repository / "index").unlink(missing_ok=True)
    _run_isolated_git(repository, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(entries)))
    return _run_isolated_git(repository, "write-tree").decode().strip()


def _run_isolated_git(repository: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Run git without the user's config, attributes or hooks, so that content is never converted."""
    path = str(repository)
    return run_git(
        *arguments,
        directory=repository,
        stdin=stdin,
        GIT_DIR=path,
        GIT_CONFIG_NOSYSTEM="1",
        HOME=path,
        XDG_CONFIG_HOME=path,
    )


def _format_git_mode(mode: int) -> str:
    if stat.S_ISLNK(mode):
        return "120000"
    return "100755" if mode & stat.S_IXUSR else "100644"
