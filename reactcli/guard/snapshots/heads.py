"""Where a git repository's HEAD is. It is read from the files, which is far cheaper than starting git."""

import os
from contextlib import suppress
from pathlib import Path

from reactcli.core.programs import run_git
from reactcli.core.walking import common_git_folder, git_folder

_MAX_SYMBOLIC_REFS = 5  # as in git


def read_head(root: Path) -> str | None:
    """Such as "refs/heads/main 8ab6...", or only the commit if HEAD is detached.

    It is "" before the first commit, and None if there is no repository at `root`.
    """
    if not os.path.exists(root / ".git"):
        return None
    try:
        own, shared = git_folder(root), common_git_folder(root)
        if (shared / "reftable").is_dir():
            return _ask_git(root)
        branch, value = "", _text_of(own / "HEAD")
        for _ in range(_MAX_SYMBOLIC_REFS):
            if not value.startswith("ref:"):
                break
            branch = value.removeprefix("ref:").strip()
            value = _text_of(shared / branch) or _packed_ref(shared, branch)
    except (OSError, ValueError):
        return None
    return f"{branch} {value}".strip() if value else ""


def commit_of(head: str) -> str:
    return head.rpartition(" ")[2]


def describe_head(head: str) -> str:
    if not head:
        return "no commit"
    branch, _, commit = head.rpartition(" ")
    if not branch:
        return commit[:8]
    return f"{branch.removeprefix('refs/heads/')} ({commit[:8]})"


def _packed_ref(repository: Path, branch: str) -> str:
    before, found, _ = f"{_text_of(repository / 'packed-refs')}\n".partition(f" {branch}\n")
    return before.rpartition("\n")[2] if found else ""


def _ask_git(root: Path) -> str:
    with suppress(OSError):  # no commit yet
        printed = run_git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", folder=root)
        commit, branch = os.fsdecode(printed).split()
        return commit if branch == "HEAD" else f"{branch} {commit}"
    return ""


def _text_of(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip() if file.is_file() else ""
