"""Reads a git repository's HEAD directly from its files, which is much faster than running git."""

import os
from contextlib import suppress
from pathlib import Path

from reactcli.core.file_walker import find_common_git_directory, find_git_directory
from reactcli.core.programs import run_git

_MAX_SYMBOLIC_REFS = 5  # the same limit as git's


def read_head(root: Path) -> str | None:
    """Return the branch and commit, such as "refs/heads/main 8ab6...", or only the commit if detached.

    Return "" before the first commit, and None if there is no repository at `root`.
    """
    if not os.path.exists(root / ".git"):
        return None
    try:
        git_directory = find_git_directory(root)
        common_directory = find_common_git_directory(root)
        if (common_directory / "reftable").is_dir():
            return _read_head_with_git(root)
        branch = ""
        value = _read_text(git_directory / "HEAD")
        for _ in range(_MAX_SYMBOLIC_REFS):
            if not value.startswith("ref:"):
                break
            branch = value.removeprefix("ref:").strip()
            value = _read_text(common_directory / branch) or _read_packed_ref(common_directory, branch)
    except (OSError, ValueError):
        return None
    return f"{branch} {value}".strip() if value else ""


def get_commit(head: str) -> str:
    return head.rpartition(" ")[2]


def format_head(head: str) -> str:
    if not head:
        return "no commit"
    branch, _, commit = head.rpartition(" ")
    if not branch:
        return commit[:8]
    return f"{branch.removeprefix('refs/heads/')} ({commit[:8]})"


def _read_packed_ref(repository: Path, branch: str) -> str:
    before, found, _ = f"{_read_text(repository / 'packed-refs')}\n".partition(f" {branch}\n")
    return before.rpartition("\n")[2] if found else ""


def _read_head_with_git(root: Path) -> str:
    with suppress(OSError):  # no commit yet
        output = run_git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", directory=root)
        commit, branch = os.fsdecode(output).split()
        return commit if branch == "HEAD" else f"{branch} {commit}"
    return ""


def _read_text(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip() if file.is_file() else ""
