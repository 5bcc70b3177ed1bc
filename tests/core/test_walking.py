"""Walking a folder by git's ignore rules."""

from pathlib import Path

import pytest

from reactcli.core.walking import walk_files
from tests.support.command import shell, write


@pytest.mark.parametrize("line", ["obj\\", "!", "[z-a]"])
def test_a_line_that_is_no_pattern_costs_only_itself(folder, line):
    write(".gitignore", f"*.log\n{line}\n")
    write("a.log", "")
    assert list(walk_files(folder)) == [".gitignore"]


def test_a_worktree_has_its_repositorys_excludes():
    commit = "git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty"
    shell(f"git init -q . && {commit} && git worktree add -q tree && echo '*.log' >.git/info/exclude")
    for name in ("a.log", "a.txt"):
        write(f"tree/{name}", "")
    assert list(walk_files(Path("tree").absolute())) == ["a.txt"]
