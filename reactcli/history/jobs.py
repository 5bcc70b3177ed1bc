"""Finds the conversation of a job's key.

A key belongs to a working directory. A deploy often repoints a symlink such as `current` to a new directory,
and a retry there is still the same job. So a job is also known by the symlinked path that led to it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from reactcli.core.files import digest, make_private_folder
from reactcli.history.store import job_links, own_folder

MAX_ENTRIES = 1000  # of each directory above the working directory, that are looked at for symlinks


def job_file(key: str) -> Path:
    """Where the job of this key is kept, whether or not it has begun."""
    own = own_folder() / f"{digest(f'{Path.cwd()} {key}')[:12]}.jsonl"
    links = [job_links() / digest(f"{path} {key}") for path in symlinked_paths()]
    file = own
    if not own.exists():
        file = next((link.readlink() for link in links if link.exists()), own)
    for link in links:
        make_private_folder(link.parent)
        with suppress(FileExistsError):
            link.symlink_to(file)
    if links and not file.exists():  # another process may have begun it in this moment
        return links[0].readlink()
    return file


def symlinked_paths() -> list[Path]:
    """The paths through a symlink by which the working directory may have been entered."""
    here = Path.cwd()
    entered = os.environ.get("PWD", "")
    if os.path.isabs(entered) and os.path.realpath(entered) == str(here):
        return [] if Path(entered) == here else [Path(entered)]
    # Only a shell sets $PWD. A service manager or a program's `cwd=` leaves no word of the path.
    return sorted(_symlinks_to(here))


def _symlinks_to(here: Path) -> Iterator[Path]:
    for parent in here.parents[:-1]:
        with suppress(OSError), os.scandir(parent) as entries:
            for entry in islice(entries, MAX_ENTRIES):
                if not entry.is_symlink():
                    continue
                target = Path(os.path.realpath(entry))
                if here.is_relative_to(target) and parent in target.parents:
                    yield Path(entry) / here.relative_to(target)
