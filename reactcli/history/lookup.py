"""Finds the saved conversation that a user names: by its id, a prefix of that, or a job's key."""

import os
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.history import jobs, store


def find(name: str) -> Path:
    """Return the conversation with this id or key, or else the one whose id starts with it.

    A key of the working directory comes before the same key elsewhere. Raises UsageError unless exactly one
    conversation matches.
    """
    matches = _list_by_prefix(name)
    if len(matches) == 1 and matches[0].stem == name:
        return matches[0]
    if job := _find_job(name):
        return job
    if not matches:
        raise UsageError(
            f"No conversation's id begins with {name!r}, and it is no job's key. See `reactcli history list`."
        )
    if len(matches) > 1:
        examples = ", ".join(sorted(path.stem for path in matches)[:5])
        raise UsageError(
            f"{len(matches)} conversations begin with {name!r} ({examples}). Give more of the id."
        )
    return matches[0]


def find_exact(name: str) -> Path:
    """Return the conversation with exactly this id, or the working directory's job with this key.

    The Python API uses this, because in a program a prefix could match another user's conversation.
    """
    for path in _list_by_prefix(str(name)):
        if path.stem == name:
            return path
    if job := jobs.find_started_job(name):
        return job
    raise UsageError(f"No conversation has the id {name!r}. Pass the full value of `result.conversation`.")


def find_file_or_id(name: str) -> Path:
    """Return `name` as a path if it is a file, or else look it up. A key may look like a path."""
    if os.path.isfile(name):
        return Path(name)
    if "/" in name or "." in name:
        return _find_job(name) or Path(name)
    return find(name)


def _list_by_prefix(prefix: str) -> list[Path]:
    entries = store.scan_files(started_in=None, with_batches=True)
    return [Path(entry.path) for entry in entries if prefix and entry.name.startswith(prefix)]


def _find_job(key: str) -> Path | None:
    if job := jobs.find_started_job(key):
        return job
    paths = {directory: jobs.get_job_path(key, directory) for directory in store.list_working_directories()}
    started = {directory: path for directory, path in sorted(paths.items()) if path.exists()}
    if len(started) > 1:
        examples = ", ".join([f"{path.stem} in {directory}" for directory, path in started.items()][:5])
        raise UsageError(f"{len(started)} jobs have the key {key!r} ({examples}). Give the id.")
    return next(iter(started.values()), None)
