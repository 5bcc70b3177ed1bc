"""Makes git work inside the sandbox, where `.git` is read-only and some files are hidden."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from reactcli.core.file_walker import find_common_git_directory, find_git_directory, list_up_to_repo_root
from reactcli.core.programs import build_git_command, read_git_config, run_git
from reactcli.guard.paths import real_path
from reactcli.guard.sandbox.substitutes import Substitutes
from reactcli.guard.secrets import strip_credentials

# Other settings concern signing, remotes and credentials, which a sandboxed command does not need.
_KEPT_SETTINGS = re.compile(
    r"user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|quotepath|excludesfile)"
    r"|(filter|safe|alias|diff)\..*"
)
_MARK_UNCHANGED_SCRIPT = (
    'copy=$(mktemp) && cp -p "$1" "$copy" && shift && GIT_INDEX_FILE=$copy "$@" && cat "$copy" && rm "$copy"'
)

# Runs a command in the sandbox with the given stdin, and returns its stdout.
SandboxRunner = Callable[[list[str], bytes], bytes]


def read_user_config(directory: Path) -> list[tuple[str, str]]:
    """Return the user's global git identity and preferences for a directory, with includes resolved."""
    try:
        settings = read_git_config(directory)
    except OSError:  # git is not installed
        return []
    return [
        (name, value)
        for scope, name, value in settings
        if scope == "global" and _KEPT_SETTINGS.fullmatch(name)
    ]


def format_config_file(settings: list[tuple[str, str]], tmpdir: str) -> bytes:
    settings = [*settings, ("lfs.storage", f"{tmpdir}/lfs")]  # Git LFS writes there even for a diff
    text = "".join(_format_setting(name, value) for name, value in settings)
    return os.fsencode(strip_credentials(text))


def _format_setting(name: str, value: str) -> str:
    section, _, rest = name.partition(".")
    subsection, _, key = rest.rpartition(".")
    heading = f"{section} {_quote(subsection)}" if subsection else section
    return f"[{heading}]\n\t{key} = {_quote(value)}\n"


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def find_git_directories(start: Path) -> list[Path]:
    """Return the repository's `.git` directory, or those that a worktree's or submodule's `.git` points to.

    The `.git` file of an unpacked project could point to any repository, so an unrelated target is accepted
    only if it points back.
    """
    root = list_up_to_repo_root(start)[-1]
    git_directory = real_path(find_git_directory(start))
    common_directory = find_common_git_directory(start)
    with suppress(OSError):
        back_reference = os.fsdecode((git_directory / "gitdir").read_bytes().strip())
        if (
            real_path(git_directory / back_reference) == root / ".git"
            and git_directory.parent.parent == common_directory
        ):
            return [git_directory, common_directory]
    if any(git_directory.is_relative_to(directory / ".git") for directory in (root, *root.parents)):
        return [git_directory]
    return []


def sanitize_repository_configs(repositories: Iterable[Path], substitutes: Substitutes) -> dict[Path, Path]:
    """Map each repository config that contains a token, as CI checkouts do, to a copy without the token."""
    copies = {}
    for repository in repositories:
        config = find_common_git_directory(repository) / "config"
        with suppress(OSError):
            text = os.fsdecode(config.read_bytes())
            if strip_credentials(text) != text:
                copies[real_path(config)] = substitutes.copy_without_credentials(config)
    return copies


def find_tracked_blobs(paths: Iterable[Path]) -> dict[Path, dict[Path, str]]:
    """Return the staged blob id of each tracked file at or below the paths, grouped by repository root."""
    by_repository: dict[Path, list[Path]] = defaultdict(list)
    for path in paths:
        by_repository[list_up_to_repo_root(path.parent)[-1]].append(path)
    return {
        root: dict(_list_staged_blobs(root, repository_paths))
        for root, repository_paths in by_repository.items()
    }


def _list_staged_blobs(root: Path, paths: list[Path]) -> Iterator[tuple[Path, str]]:
    if not os.path.exists(root / ".git"):
        return
    with suppress(OSError):  # git is not installed
        output = run_git("ls-files", "-sz", "--", *paths, directory=root, GIT_LITERAL_PATHSPECS="1")
        for line in os.fsdecode(output).split("\0")[:-1]:
            metadata, _, name = line.partition("\t")
            yield root / name, metadata.split()[1]


class IndexCopies:
    """Index copies that mark hidden files as unchanged, since git fails on a tracked file it cannot read."""

    def __init__(self, substitutes: Substitutes) -> None:
        self._substitutes = substitutes
        self._cache_key: object = None
        self._copies: dict[Path, Path] = {}

    def get_copies(
        self, hidden: list[Path], repositories: list[Path], run: SandboxRunner
    ) -> dict[Path, Path]:
        """Map the path of each affected index to its copy. The copies are cached until an input changes."""
        indexes = [find_git_directory(repository) / "index" for repository in repositories]
        cache_key = hidden, [index.stat().st_ctime_ns for index in indexes if index.exists()]
        if cache_key != self._cache_key:
            copies: dict[Path, Path] = {}
            for root, files in find_tracked_blobs(hidden).items():
                if files:
                    copies |= self._copy(root, list(files), run)
            # These are set last, so that neither a parallel command nor a retry gets an incomplete result.
            self._copies = copies
            self._cache_key = cache_key
        return self._copies

    def _copy(self, root: Path, files: list[Path], run: SandboxRunner) -> dict[Path, Path]:
        """Copy one index. git runs sandboxed, since writing an index can run the repository's filters."""
        index = real_path(find_git_directory(root) / "index")
        git = build_git_command(
            "-C", root, "update-index", "--no-split-index", "--assume-unchanged", "-z", "--stdin"
        )
        names = b"".join(os.fsencode(file.relative_to(root)) + b"\0" for file in files)
        content = run(["/bin/sh", "-c", _MARK_UNCHANGED_SCRIPT, "sh", str(index), *git], names)
        if not content:
            return {}
        copy = self._substitutes.create_file(content)
        # Keep the index's mtime, which git uses to decide which files it must compare by content.
        mtime = index.stat().st_mtime_ns
        os.utime(copy, ns=(mtime, mtime))
        return {index: copy}
