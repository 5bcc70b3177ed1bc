"""Listing the files in a directory according to git's ignore rules."""

from pathlib import Path

import pytest

from reactcli.core.file_walker import walk_files
from tests.support.command import shell, write


@pytest.mark.parametrize("line", ["obj\\", "!", "[z-a]"])
def test_an_invalid_pattern_is_skipped_and_the_others_still_apply(workdir, line):
    write(".gitignore", f"*.log\n{line}\n")
    write("a.log", "")
    assert list(walk_files(workdir)) == [".gitignore"]


def test_a_worktree_uses_the_exclude_file_of_its_main_repository():
    commit = "git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty"
    shell(f"git init -q . && {commit} && git worktree add -q tree && echo '*.log' >.git/info/exclude")
    for name in ("a.log", "a.txt"):
        write(f"tree/{name}", "")
    assert list(walk_files(Path("tree").absolute())) == ["a.txt"]
