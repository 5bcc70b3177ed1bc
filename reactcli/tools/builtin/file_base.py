"""The base class of the file tools, and their helpers for globs and for reading lines."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from reactcli.core.errors import ToolError, UsageError, Warn, ignore_warning
from reactcli.core.messages import Json
from reactcli.core.text_encoding import (
    MAX_TEXT_BYTES,
    WIDE_BOMS,
    looks_binary,
    read_file_sample,
    read_text,
    replace_nuls,
)
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.rules import Restriction
from reactcli.guard.secrets import SecretFiles, mask_private_keys
from reactcli.guard.subjects import FilePath
from reactcli.spec.config import FileToolConfig
from reactcli.tools.builtin import BuiltinContext
from reactcli.tools.execution import current_execution
from reactcli.tools.output import append_hint

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox


class BaseFileTool:
    """Confines a file tool to its root directory."""

    subject_type = FilePath

    def __init__(self, context: BuiltinContext[FileToolConfig]) -> None:
        self._root = context.root or Path.cwd()
        self._boundary = self._root  # No approval reaches beyond this directory.
        self._rules = context.rules
        self._buffers = context.workspace.buffers
        self._get_sandbox = context.get_sandbox
        self._protected_paths = context.protected_paths
        self._file_versions = context.file_versions
        if not self._root.is_dir():
            raise UsageError(f"the root {self._root} is not a directory.")
        self._secret_files = SecretFiles(self._root)

    @property
    def _sandbox(self) -> "Sandbox | None":
        return self._get_sandbox()

    def subject(self, arguments: Json) -> FilePath:
        given = Path(os.path.normpath(self._root / os.path.expanduser(arguments["path"])))
        real = BaseFileTool._resolve_path(self, arguments["path"])  # A subclass checks more when it runs.
        is_secret = self._secret_files.includes(given) or self._secret_files.includes(real)
        return FilePath(self._root, real, given, is_secret)

    def _resolve_path(self, path: str) -> Path:
        """Return the real path. Raise ToolError if it is outside the root or hidden by the sandbox."""
        resolved = real_path(self._root / os.path.expanduser(path))
        if not is_within(resolved, self._boundary):
            raise ToolError(f"{path} is outside the folder that this tool may use.")
        sandbox = self._sandbox
        if sandbox and sandbox.hides_from_file_tools(resolved, self._secret_files):
            raise ToolError(f"{path} is hidden by the sandbox. {sandbox.format_read_hint(resolved)}")
        return resolved

    def _format_path(self, path: Path) -> str:
        """Return the path relative to the root, or absolute if it is outside."""
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def _resolve_file(self, path: str) -> Path:
        """Like `_resolve_path`, but also raise ToolError unless the path is an existing regular file."""
        file = self._resolve_path(path)
        if not file.exists():
            raise self._not_found_error(f"There is no file {path}.", file)
        if not file.is_file():
            raise ToolError(f"{path} is not a regular file.")
        return file

    def _read_unsaved(self, file: Path) -> str | None:
        """Return the file's text in the user's editor, or None unless it has unsaved changes there."""
        return self._buffers.read_unsaved(file) if self._buffers else None

    def _not_found_error(self, message: str, path: Path) -> ToolError:
        """Return an error that suggests existing paths, by correcting the first missing part of `path`."""
        from difflib import get_close_matches

        missing = next(part for part in (path, *path.parents) if part.parent.is_dir())
        siblings = {_normalize_name(name): name for name in os.listdir(missing.parent)}
        suggestions = []
        for name in get_close_matches(_normalize_name(missing.name), siblings, cutoff=0.7):
            candidate = missing.parent / siblings[name] / path.relative_to(missing)
            if candidate.exists() and candidate != path and candidate.is_relative_to(self._root):
                suggestions.append(repr(str(candidate.relative_to(self._root))))
        hint = f"did you mean {' or '.join(suggestions)}?" if suggestions else ""
        return ToolError(append_hint(message, hint))

    def _is_withheld(self, file: Path, *tools: str) -> bool:
        """Return whether to leave a file out of listings, searches and hints.

        A file is withheld if the user hid it in the sandbox, or if a pattern denies it to one of `tools`.
        """
        sandbox = self._sandbox
        if sandbox and sandbox.is_hidden_by_user(file):
            return True
        subject = FilePath(self._root, file, file)
        deny_rules = (self._rules.find_deny_rule(tool, subject) for tool in tools)
        return any(rule and rule.pattern for rule in deny_rules)


class BaseReadTool(BaseFileTool):
    """Unless its table sets a `root`, such a tool may also read outside the root, with approval."""

    def __init__(self, context: BuiltinContext[FileToolConfig]) -> None:
        super().__init__(context)
        if context.root is None:
            self._boundary = Path("/")

    def _restrict(self, tool: str, arguments: Json) -> Restriction | None:
        subject = self.subject(arguments)
        if not subject.is_outside_root:
            return None
        return Restriction(_format_outside_reason(subject.real), tool, needs_pattern=True)

    def _resolve_path(self, path: str) -> Path:
        """Also raise ToolError if a symlink has changed, so that this is not the approved path."""
        resolved = super()._resolve_path(path)
        approved = current_execution().restriction
        is_approved = approved is not None and approved.reason == _format_outside_reason(resolved)
        if not (is_approved or is_within(resolved, self._root)):
            raise ToolError(f"{path} now leads outside the working folder. Call the tool again.")
        return resolved


def _format_outside_reason(path: Path) -> str:
    return f"{str(path)!r} is outside the working directory."


def _normalize_name(name: str) -> str:
    """Return a file name as a person would type it: with ordinary spaces, composed accents and one case."""
    return unicodedata.normalize("NFKC", name).casefold()


def build_glob_filter(glob: str | None) -> Callable[[str], bool]:
    """Return a predicate that tests a path against the glob, or accepts every path if there is no glob.

    The syntax is that of .gitignore, so `*.py` matches at any depth. Braces and commas list alternatives.
    """
    if not glob:
        return lambda _: True
    from pathspec import GitIgnoreSpec

    # The outer braces make top-level commas separate alternatives too.
    alternatives = _expand_braces(f"{{{glob},}}")
    patterns = [pattern.strip().removeprefix("./") for pattern in alternatives if pattern.strip()]
    if glob.startswith("!"):
        patterns.insert(0, "*")
    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except (ValueError, re.error):
        raise ToolError(f"{glob!r} is not a glob such as *.py.") from None


def _expand_braces(glob: str) -> list[str]:
    """Return the first 100 expansions of the glob's braces, expanding at most 10 pairs."""
    patterns = [glob]
    for _ in range(10):
        expanded = []
        for pattern in patterns:
            if braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
                expanded += [pattern.replace(braces[0], choice, 1) for choice in braces[1].split(",")]
            else:
                expanded.append(pattern)
        patterns = list(dict.fromkeys(expanded))[:100]
    return patterns


def split_lines(text: str) -> list[str]:
    """Split text into lines, keeping their endings.

    Private keys are masked first, because a few lines of a key cannot be recognised on their own.
    """
    return re.findall(r"[^\n]*\n|[^\n]+", mask_private_keys(text))


def iter_lines(file: Path, warn: Warn = ignore_warning) -> Iterator[str]:
    """Yield the lines of a text file. A large file is streamed as UTF-8, to keep memory use bounded."""
    if file.stat().st_size <= MAX_TEXT_BYTES:
        try:
            yield from split_lines(read_text(file, warn))
        except UsageError as error:
            raise ToolError(str(error)) from None
        return
    with file.open("rb") as stream:
        start = read_file_sample(stream)
        if looks_binary(start) or start.startswith(WIDE_BOMS):
            raise ToolError(f"{file.name} is binary, or too large to read in an encoding other than UTF-8.")
        stream.seek(0)
        while line := stream.readline(MAX_TEXT_BYTES):
            yield replace_nuls(line.decode(errors="replace"))
