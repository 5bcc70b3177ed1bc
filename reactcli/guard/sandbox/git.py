"""What git needs in order to work in the sandbox, where `.git` is read-only and some files are hidden."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from reactcli.core.programs import git_command, read_git_config, run_git
from reactcli.core.walking import common_git_folder, git_folder, up_to_repository
from reactcli.guard.paths import real_path
from reactcli.guard.sandbox.substitutes import Substitutes
from reactcli.guard.secrets import without_credentials

# The rest is about signing, remotes and credentials, of which a command has no use.
_KEPT_SETTINGS = re.compile(
    r"user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|quotepath|excludesfile)"
    r"|(filter|safe|alias|diff)\..*"
)
_MARK_UNCHANGED = (
    'copy=$(mktemp) && cp -p "$1" "$copy" && shift && GIT_INDEX_FILE=$copy "$@" && cat "$copy" && rm "$copy"'
)

RunInside = Callable[[list[str], bytes], bytes]  # takes a command and its input, and gives its output


def users_settings(directory: Path) -> list[tuple[str, str]]:
    """The user's name and habits as they apply in this directory, with every include resolved."""
    try:
        settings = read_git_config(directory)
    except OSError:  # no git
        return []
    return [
        (name, value)
        for scope, name, value in settings
        if scope == "global" and _KEPT_SETTINGS.fullmatch(name)
    ]


def as_config_file(settings: list[tuple[str, str]], temp: str) -> bytes:
    settings = [*settings, ("lfs.storage", f"{temp}/lfs")]  # Git LFS writes there even for a diff
    return os.fsencode(without_credentials("".join(map(_as_config, settings))))


def _as_config(setting: tuple[str, str]) -> str:
    section, _, rest = setting[0].partition(".")
    subsection, _, key = rest.rpartition(".")
    heading = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{heading}]\n\t{key} = {_quoted(setting[1])}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def own_directories(start: Path) -> list[Path]:
    """The repository's `.git`, and in a worktree or a submodule the directories that it names.

    An unpacked project could name any other repository, so a name counts only if that one names it back.
    """
    root = up_to_repository(start)[-1]
    own, common = real_path(git_folder(start)), common_git_folder(start)
    with suppress(OSError):
        named_back = os.fsdecode((own / "gitdir").read_bytes().strip())
        if real_path(own / named_back) == root / ".git" and own.parent.parent == common:
            return [own, common]
    if any(own.is_relative_to(directory / ".git") for directory in (root, *root.parents)):
        return [own]
    return []


def configs_without_credentials(repositories: Iterable[Path], substitutes: Substitutes) -> dict[Path, Path]:
    """A copy of each repository's config that holds a token, as a CI runner's checkout does."""
    copies = {}
    for repository in repositories:
        config = common_git_folder(repository) / "config"
        with suppress(OSError):
            text = os.fsdecode(config.read_bytes())
            if without_credentials(text) != text:
                copies[real_path(config)] = substitutes.without_credentials(config)
    return copies


def tracked_blobs(paths: Iterable[Path]) -> dict[Path, dict[Path, str]]:
    """By repository: the tracked files at or below these paths, each with the id of its staged content."""
    by_repository: dict[Path, list[Path]] = defaultdict(list)
    for path in paths:
        by_repository[up_to_repository(path.parent)[-1]].append(path)
    return {root: dict(_staged(root, inside)) for root, inside in by_repository.items()}


def _staged(root: Path, paths: list[Path]) -> Iterator[tuple[Path, str]]:
    if not os.path.exists(root / ".git"):
        return
    with suppress(OSError):  # no git
        listed = run_git("ls-files", "-sz", "--", *paths, folder=root, GIT_LITERAL_PATHSPECS="1")
        for line in os.fsdecode(listed).split("\0")[:-1]:
            facts, _, name = line.partition("\t")
            yield root / name, facts.split()[1]


class IndexCopies:
    """git fails on a tracked file that it cannot read. A copy of the index tells it not to look."""

    def __init__(self, substitutes: Substitutes) -> None:
        self._substitutes = substitutes
        self._made_for: object = None
        self._copies: dict[Path, Path] = {}

    def for_hidden(self, hidden: list[Path], repositories: list[Path], run: RunInside) -> dict[Path, Path]:
        indexes = [git_folder(repository) / "index" for repository in repositories]
        state = hidden, [index.stat().st_ctime_ns for index in indexes if index.exists()]
        if state != self._made_for:
            self._made_for, self._copies = state, {}
            for root, files in tracked_blobs(hidden).items():
                if files:
                    self._copy(root, list(files), run)
        return self._copies

    def _copy(self, root: Path, files: list[Path], run: RunInside) -> None:
        """This git runs in the sandbox, since writing an index can run the repository's filters."""
        index = real_path(git_folder(root) / "index")
        git = git_command(
            "-C", root, "update-index", "--no-split-index", "--assume-unchanged", "-z", "--stdin"
        )
        names = b"".join(os.fsencode(file.relative_to(root)) + b"\0" for file in files)
        if content := run(["/bin/sh", "-c", _MARK_UNCHANGED, "sh", str(index), *git], names):
            self._copies[index] = copy = self._substitutes.file(content)
            written = index.stat().st_mtime_ns  # by which git knows the files that it must compare
            os.utime(copy, ns=(written, written))
