"""What the file tools share: a root folder that they stay in, and reading a file's lines."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from reactcli.core.decoding import (
    MAX_TEXT_BYTES,
    WIDE_MARKS,
    looks_binary,
    read_start,
    read_text,
    without_nuls,
)
from reactcli.core.errors import ToolError, UsageError, Warn, ignore
from reactcli.core.messages import Json
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import SecretFiles, mask_private_keys
from reactcli.guard.subjects import FilePath
from reactcli.spec.format import FileTool
from reactcli.tools.builtin import Supplies
from reactcli.tools.output import with_hint


class Rooted:
    about = FilePath

    def __init__(self, supplies: Supplies[FileTool]) -> None:
        self._root = supplies.root or Path.cwd()
        self._rules, self._sandbox, self._controls = supplies.rules, supplies.sandbox, supplies.controls
        self._file_versions = supplies.file_versions
        if not self._root.is_dir():
            raise UsageError(f"the root {self._root} is not a folder.")
        self._secret_files = SecretFiles(self._root)

    def subject(self, arguments: Json) -> FilePath:
        given = Path(os.path.normpath(self._root / os.path.expanduser(arguments["path"])))
        real = self._inside(arguments["path"])
        is_secret = self._secret_files.includes(given) or self._secret_files.includes(real)
        return FilePath(self._root, real, given, is_secret)

    def _inside(self, path: str) -> Path:
        resolved = real_path(self._root / os.path.expanduser(path))
        if not is_within(resolved, self._root):
            raise ToolError(f"{path} is outside the folder that this tool may use.")
        if self._sandbox and self._sandbox.hides_from_file_tools(resolved, self._secret_files):
            raise ToolError(f"{path} is hidden by the sandbox. {self._sandbox.how_to_read(resolved)}")
        return resolved

    def _file(self, path: str) -> Path:
        file = self._inside(path)
        if not file.exists():
            raise self._missing(f"There is no file {path}.", file)
        if not file.is_file():
            raise ToolError(f"{path} is not a regular file.")
        return file

    def _missing(self, complaint: str, path: Path) -> ToolError:
        """Offers the names that are nearest to the first part of the path which is not there."""
        from difflib import get_close_matches

        absent = next(each for each in (path, *path.parents) if each.parent.is_dir())
        names = {_plainly(name): name for name in os.listdir(absent.parent)}
        near = get_close_matches(_plainly(absent.name), names, cutoff=0.7)
        paths = [(absent.parent / names[name] / path.relative_to(absent)) for name in near]
        offered = [
            repr(str(each.relative_to(self._root))) for each in paths if each.exists() and each != path
        ]
        return ToolError(with_hint(complaint, offered and f"did you mean {' or '.join(offered)}?"))

    def _is_withheld(self, file: Path, *tools: str) -> bool:
        """Whether a file that was not asked for by name is to be left out."""
        if self._sandbox and self._sandbox.is_hidden_by_user(file):
            return True
        subject = FilePath(self._root, file, file)
        denials = (self._rules.denying(tool, subject) for tool in tools)
        return any(rule and rule.pattern for rule in denials)


def _plainly(name: str) -> str:
    """As a person would type it: with ordinary spaces, composed accents and in one case."""
    return unicodedata.normalize("NFKC", name).casefold()


def glob_filter(glob: str | None) -> Callable[[str], bool]:
    """As in a .gitignore, so `*.py` is at any depth. Braces give a choice, and so do commas."""
    if not glob:
        return lambda _: True
    from pathspec import GitIgnoreSpec

    globs = [each.strip().removeprefix("./") for each in _choices(f"{{{glob},}}") if each.strip()]
    if glob.startswith("!"):
        globs.insert(0, "*")
    try:
        return GitIgnoreSpec.from_lines(globs).match_file
    except (ValueError, re.error):
        raise ToolError(f"{glob!r} is not a glob such as *.py.") from None


def _choices(glob: str) -> list[str]:
    """The first 100 ways to read its braces."""
    globs = [glob]
    for _ in range(10):
        following = []
        for each in globs:
            braces = re.search(r"\{([^{}]*,[^{}]*)\}", each)
            following += (
                [each.replace(braces[0], part, 1) for part in braces[1].split(",")] if braces else [each]
            )
        globs = list(dict.fromkeys(following))[:100]
    return globs


def split_lines(text: str) -> list[str]:
    """Masked as a whole, since a part of a private key cannot be told from other text."""
    return re.findall(r"[^\n]*\n|[^\n]+", mask_private_keys(text))


def lines_of(file: Path, warn: Warn = ignore) -> Iterator[str]:
    """A large file is streamed as UTF-8, so that memory stays bounded."""
    if file.stat().st_size <= MAX_TEXT_BYTES:
        try:
            yield from split_lines(read_text(file, warn))
        except UsageError as error:
            raise ToolError(str(error)) from None
        return
    with file.open("rb") as stream:
        if looks_binary(start := read_start(stream)) or start.startswith(WIDE_MARKS):
            raise ToolError(f"{file.name} is binary, or too large to read in an encoding other than UTF-8.")
        stream.seek(0)
        while line := stream.readline(MAX_TEXT_BYTES):
            yield without_nuls(line.decode(errors="replace"))
