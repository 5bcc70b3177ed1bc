"""Finds the conversation file for a job's key (`--key`).

Keys are scoped to the working directory. However, a deploy often repoints a symlink such as `current` to a
new directory, and a retry from there is still the same job. So a job is also registered under the symlinked
path through which its working directory was entered.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from reactcli.core.files import hash_text, make_private_directory
from reactcli.history.store import conversations_directory, job_symlinks_directory

# How many entries of each ancestor of the working directory are scanned for symlinks.
MAX_SCANNED_ENTRIES = 1000


def find_job_file(key: str) -> Path:
    """Return the conversation file for this key, whether or not the job has started.

    The file is also registered under each symlinked path to the working directory.
    """
    symlinks = _list_job_symlinks(key)
    file = _find_existing_file(key, symlinks) or get_job_path(key, Path.cwd())
    for symlink in symlinks:
        make_private_directory(symlink.parent)
        with suppress(FileExistsError):
            symlink.symlink_to(file)
    if symlinks and not file.exists():  # Another process may just have registered the same job.
        return symlinks[0].readlink()
    return file


def find_started_job(key: str) -> Path | None:
    """Return the conversation file of the working directory's job with this key, if that has started."""
    return _find_existing_file(key, _list_job_symlinks(key))


def get_job_path(key: str, directory: Path) -> Path:
    """Return the file that a job has if it was first started in this working directory."""
    return conversations_directory(directory) / f"{hash_text(f'{directory} {key}')[:12]}.jsonl"


def _list_job_symlinks(key: str) -> list[Path]:
    return [job_symlinks_directory() / hash_text(f"{path} {key}") for path in find_symlinked_paths()]


def _find_existing_file(key: str, symlinks: list[Path]) -> Path | None:
    file = get_job_path(key, Path.cwd())
    if file.exists():
        return file
    return next((symlink.readlink() for symlink in symlinks if symlink.exists()), None)


def find_symlinked_paths() -> list[Path]:
    """Return the paths containing a symlink through which the working directory may have been entered."""
    cwd = Path.cwd()
    shell_cwd = os.environ.get("PWD", "")
    if os.path.isabs(shell_cwd) and os.path.realpath(shell_cwd) == str(cwd):
        return [] if Path(shell_cwd) == cwd else [Path(shell_cwd)]
    # Only a shell sets $PWD. A service manager or a program's `cwd=` does not record the path that it used.
    return sorted(_scan_ancestors_for_symlinks(cwd))


def _scan_ancestors_for_symlinks(directory: Path) -> Iterator[Path]:
    """Yield the paths that reach `directory` through a symlink in one of its ancestors, except the root."""
    for ancestor in directory.parents[:-1]:
        with suppress(OSError), os.scandir(ancestor) as entries:
            for entry in islice(entries, MAX_SCANNED_ENTRIES):
                if not entry.is_symlink():
                    continue
                target = Path(os.path.realpath(entry))
                if directory.is_relative_to(target) and ancestor in target.parents:
                    yield Path(entry) / directory.relative_to(target)
