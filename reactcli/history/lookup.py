"""Finds the saved conversation that a user names: by its id, a prefix of that, or a job's key."""

import os
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.history import jobs, store
from reactcli.history.journal import is_journal


def find(name: str, with_other_jobs: bool = True) -> Path:
    """Return the conversation with this id or key, or the one whose id starts with it.

    A key of the working directory comes before a prefix. Raises UsageError unless exactly one matches.
    """
    matches = _list_by_prefix(name)
    if len(matches) == 1 and matches[0].stem == name:
        return matches[0]
    if job := jobs.find_started_job(name):
        return job
    if other_jobs := _find_jobs_of_any_directory(name):
        if len(other_jobs) == 1 and with_other_jobs and not matches:
            return next(iter(other_jobs.values()))
        choices = [f"{path.stem} has it as its key in {directory}" for directory, path in other_jobs.items()]
        choices += [f"{path.stem} begins with it" for path in matches]
        raise UsageError(f"{name!r} is no key of this directory. Give the id: {'; '.join(choices[:5])}.")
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
    """Return `name` as a path if it is or looks like one, or else look it up. A key may look like a path."""
    if is_journal(Path(name)):
        return Path(name)
    is_key = jobs.find_started_job(name) or _find_jobs_of_any_directory(name)
    if not is_key and (os.path.isfile(name) or "/" in name or "." in name):
        return Path(name)
    return find(name)


def _list_by_prefix(prefix: str) -> list[Path]:
    entries = store.scan_files(started_in=None, with_batches=True)
    return [Path(entry.path) for entry in entries if prefix and entry.name.startswith(prefix)]


def _find_jobs_of_any_directory(key: str) -> dict[Path, Path]:
    """Return the file of each job with this key, by the directory where it started."""
    paths = {directory: jobs.get_job_path(key, directory) for directory in store.list_working_directories()}
    return {directory: path for directory, path in sorted(paths.items()) if path.exists()}
