"""The `write_file` and `edit_file` tools. They change a file's content and preserve everything else."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches, unified_diff
from pathlib import Path

from reactcli.core.errors import ToolError, UsageError
from reactcli.core.files import hash_text, write_preserving_metadata
from reactcli.core.messages import Json
from reactcli.core.text_encoding import MAX_TEXT_BYTES, detect_encoding
from reactcli.guard.file_versions import read_file_version
from reactcli.guard.secrets import MASK_PLACEHOLDER, mask_private_keys
from reactcli.guard.subjects import FilePath
from reactcli.media.file_types import FILE_HEADER_BYTES, detect_file_type, is_document
from reactcli.spec.config import FileToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext
from reactcli.tools.builtin.file_base import BaseFileTool
from reactcli.tools.execution import current_execution, shorten
from reactcli.tools.output import append_hint
from reactcli.tools.tool import FileChange

_READ_AGAIN = "Read all of it again with read_file and keep those changes, or use edit_file."
_IN_EDITOR = "the change is in the user's editor. Commands and searches see it once the file is saved."
_LINE_ENDING = re.compile(r"\r?\n")
_ENCODING_BY_BOM = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class FileEditor(BaseFileTool):
    def __init__(self, context: BuiltinContext[FileToolConfig]) -> None:
        super().__init__(context)
        # The version of a file whose diff the user saw, by its path and the digest of the new content.
        self._previewed_versions: dict[tuple[Path, str], str] = {}

    def subject(self, arguments: Json) -> FilePath:
        subject = super().subject(arguments)
        self._check_writable(subject.real, arguments["path"])
        return replace(
            subject, is_sensitive=subject.is_sensitive or self._protected_paths.includes(subject.real)
        )

    def _resolve_path(self, path: str) -> Path:
        """Check again each time, because a background process may have changed a symlink since."""
        resolved = super()._resolve_path(path)
        self._check_writable(resolved, path)
        return resolved

    def _check_writable(self, resolved: Path, path: str) -> None:
        sandbox = current_execution().sandbox or self._sandbox
        if sandbox and not sandbox.allows_write(resolved):
            raise ToolError(f"{path} is read-only in the sandbox. {sandbox.format_write_hint(resolved)}")

    @action(approve="ask", read_only=False)
    def write_file(self, path: str, content: str) -> str:
        """Create a text file, or replace one whole."""
        file = self._resolve_path(path)
        if path.endswith("/"):
            raise ToolError(f"{path} names a folder. Write a file in it, and the folder is made too.")
        before = self._read_existing(path)
        is_plain_text = not detect_file_type(content[:FILE_HEADER_BYTES].encode(errors="replace"))
        if is_plain_text and is_document(before[:FILE_HEADER_BYTES], path):
            raise ToolError(f"{path} is a document, which plain text would destroy. Write to another file.")
        if MASK_PLACEHOLDER in content and current_execution().secrets.mask_bytes(before) != before:
            raise ToolError(f"{path} holds a key, which {MASK_PLACEHOLDER} would replace. Use edit_file.")
        version = self._check_unchanged(path)
        if self._previewed_versions.pop((file, hash_text(content)), version) != version:
            raise ToolError(
                f"Not written: {path} has changed since the user was shown the diff. {_READ_AGAIN}"
            )
        is_in_editor = self._write_to_editor(file, content)
        if not is_in_editor:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_preserving_metadata(file, _encode_like(before, content))
        self._record_write(file)
        hint = _IN_EDITOR if is_in_editor else ""
        if MASK_PLACEHOLDER in content:
            hint = f"it now holds the words {MASK_PLACEHOLDER}, and not the key that they stand for."
        return append_hint(f"Wrote {len(content)} characters to {path}.", hint)

    def _write_to_editor(self, file: Path, text: str) -> bool:
        """If the file has unsaved changes in the user's editor, put the text there and return True."""
        if self._buffers is None or self._read_unsaved(file) is None:
            return False
        self._buffers.write(file, text)
        return True

    def write_file_preview(self, arguments: Json) -> str:
        path = arguments["path"]
        version = self._check_unchanged(path)
        self._previewed_versions[self._resolve_path(path), hash_text(arguments["content"])] = version
        return self._format_diff(self.write_file_change(arguments))

    def _check_unchanged(self, path: str) -> str:
        """Return the file's version. Raise ToolError if the file has changed since the model last saw it."""
        file = self._resolve_path(path)
        unsaved = self._read_unsaved(file)
        version = read_file_version(file, unsaved)
        # Undo has no copy of unsaved text, so it is never replaced unread.
        if unsaved is not None and not self._file_versions.has_seen(file):
            raise ToolError(f"Not written: {path} has unsaved changes in the user's editor. {_READ_AGAIN}")
        if self._file_versions.has_changed(file, version):
            raise ToolError(f"Not written: {path} has changed since you last read or wrote it. {_READ_AGAIN}")
        return version

    def _record_write(self, file: Path) -> None:
        """Record that the model has seen the file's new version."""
        versions = {str(file): read_file_version(file, self._read_unsaved(file))}
        current_execution().files = versions
        self._file_versions.mark_seen(versions)

    def write_file_change(self, arguments: Json) -> FileChange:
        file = self._resolve_path(arguments["path"])
        if (unsaved := self._read_unsaved(file)) is not None:
            return FileChange(file, unsaved, arguments["content"])
        before = self._read_existing(arguments["path"])
        encoding = _ENCODING_BY_BOM.get(_find_bom(before), "utf-8")
        text = before.decode(encoding, "replace").removeprefix("\ufeff")
        return FileChange(file, text if file.exists() else None, arguments["content"])

    def _read_existing(self, path: str) -> bytes:
        """Return up to MAX_TEXT_BYTES of the file that `write_file` would replace, or b"" for a new file."""
        if not self._resolve_path(path).exists():
            return b""
        with self._resolve_file(path).open("rb") as stream:
            return stream.read(MAX_TEXT_BYTES)

    @action(approve="ask", read_only=False)
    def edit_file(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        """Replace the one place in a file where the text `old` stands with `new`.

        `old` is the file's exact text, without line numbers. `replace_all` replaces it everywhere.
        """
        file = self._resolve_file(path)
        # An edit preserves someone else's changes, but they must not count as seen by the model.
        version = read_file_version(file, self._read_unsaved(file))
        was_seen = not self._file_versions.has_changed(file, version)
        _, after, count = self._compute_edit(path, old, new, replace_all)
        is_in_editor = self._write_to_editor(file, after)
        if not is_in_editor:
            write_preserving_metadata(file, after.encode())
        if was_seen:
            self._record_write(file)
        message = f"Edited {path}." if count == 1 else f"Edited {path} in {count} places."
        return append_hint(message, _IN_EDITOR if is_in_editor else "")

    def edit_file_preview(self, arguments: Json) -> str:
        return self._format_diff(self.edit_file_change(arguments))

    def edit_file_change(self, arguments: Json) -> FileChange:
        file = self._resolve_path(arguments["path"])
        # Do not search a secret file before approval: a "not found" error would leak what it contains.
        if self._secret_files.includes(file):
            return FileChange(file, arguments["old"], arguments["new"])
        before, after, _ = self._compute_edit(**arguments)
        return FileChange(file, before, after)

    def _compute_edit(self, path: str, old: str, new: str, replace_all: bool) -> tuple[str, str, int]:
        """Return the file's text before and after the edit, and the number of replacements."""
        file = self._resolve_file(path)
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_TEXT_BYTES // 10**6} MB for editing.")
        unsaved = self._read_unsaved(file)
        try:
            before = file.read_bytes().decode() if unsaved is None else unsaved
        except UnicodeDecodeError:
            raise ToolError(f"{path} is not UTF-8, and editing could damage it.") from None
        if (
            MASK_PLACEHOLDER in new
            and MASK_PLACEHOLDER not in before
            and current_execution().secrets.mask(before) != before
        ):
            raise ToolError(
                f"{MASK_PLACEHOLDER} only stands for a key in {path}. Leave that part of the file as it is."
            )
        if not old:
            raise ToolError("`old` is empty. Give the text to replace, or use write_file.")
        is_exact = "\r" in old + new  # Otherwise "\n" matches both LF and CRLF.
        pattern = re.escape(old) if is_exact else _LINE_ENDING.pattern.join(map(re.escape, old.split("\n")))
        matches = list(re.finditer(pattern, before))
        if len(matches) == 1 and not replace_all:
            # `finditer` skips a second match that overlaps the first.
            overlapping = re.compile(pattern).search(before, _skip_first_character(matches[0]))
            if overlapping:
                matches.append(overlapping)
        if not matches or (len(matches) > 1 and not replace_all):
            message = f"`old` occurs {len(matches)} times in {path}. Give text that occurs exactly once."
            may_quote = not self._is_withheld(file, "read_file") and not self._secret_files.includes(file)
            hint = _format_edit_hint(before, old, matches) if may_quote else ""
            raise ToolError(append_hint(message, hint))

        def build_replacement(match: re.Match[str]) -> str:
            if is_exact:
                return new
            return _copy_line_endings(match[0], new, _find_line_ending(before, match.end()))

        after = re.sub(pattern, build_replacement, before)
        return before, after, len(matches)

    def _format_diff(self, change: FileChange) -> str:
        name = str(change.path.relative_to(self._root))
        before = change.before or ""
        lines = unified_diff(before.splitlines(), change.after.splitlines(), name, name, lineterm="")
        return "\n".join(lines) or f"{name}: no line changes"


def _copy_line_endings(old: str, new: str, default: str) -> str:
    """Return `new` with the line endings of `old`.

    An unchanged line keeps its own ending. Other lines get the most common ending in `old`, or `default`
    if `old` has none.
    """
    old_endings = _LINE_ENDING.findall(old)
    most_common = max(dict.fromkeys(old_endings), key=old_endings.count, default=default)
    *new_lines, rest = new.split("\n")
    new_endings = [most_common] * len(new_lines)
    if len(set(old_endings)) > 1:
        matcher = SequenceMatcher(None, _LINE_ENDING.split(old)[:-1], new_lines)
        for old_start, new_start, count in matcher.get_matching_blocks():
            new_endings[new_start : new_start + count] = old_endings[old_start : old_start + count]
    return "".join(line + ending for line, ending in zip(new_lines, new_endings, strict=False)) + rest


def _skip_first_character(match: re.Match[str]) -> int:
    """Return the position after the match's first character. CRLF counts as one character."""
    return match.start() + (2 if match[0].startswith("\r\n") else 1)


def _find_line_ending(text: str, position: int) -> str:
    """Return the ending of the line at `position`, or of the previous line if it is unterminated."""
    end = text.find("\n", position)
    if end < 0:
        end = text.rfind("\n")
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def _format_edit_hint(text: str, old: str, matches: list[re.Match[str]]) -> str:
    """Return the hint for a failed edit: the lines where `old` occurs, or else the most similar text."""
    if matches:
        numbers = ", ".join(str(text.count("\n", 0, match.start()) + 1) for match in matches[:10])
        if len(matches) > 10:
            numbers += ", …"
        return f"it is at lines {numbers}. Add a line beside it, or replace_all."
    lines = _LINE_ENDING.split(mask_private_keys(text))
    old_lines = old.strip("\n").split("\n")
    # The longest line of `old` is the most distinctive, so compare only the passages around similar lines.
    anchor = max(range(len(old_lines)), key=lambda index: len(old_lines[index].strip()))
    stripped_lines = [line.strip()[:200] for line in lines[:20_000]]
    similar = get_close_matches(old_lines[anchor].strip()[:200], set(stripped_lines), n=5, cutoff=0.4)
    starts = [max(index - anchor, 0) for index, line in enumerate(stripped_lines) if line in similar][:50]
    if not starts:
        return "nothing in it comes near. Read the file again."
    start = max(starts, key=lambda index: _score_similarity(lines[index : index + len(old_lines)], old_lines))
    nearest = shorten("\n".join(lines[start : start + len(old_lines)]), 1500)
    return f"the nearest text, from line {start + 1}, is {nearest!r}"


def _score_similarity(lines: Iterable[str], old_lines: Iterable[str]) -> float:
    pairs = zip(lines, list(old_lines)[:30], strict=False)
    return sum(SequenceMatcher(None, line.strip()[:200], old.strip()[:200]).ratio() for line, old in pairs)


def _find_bom(data: bytes) -> bytes:
    """Return the byte order mark that `data` starts with, or b"" if it has none."""
    return next((bom for bom in _ENCODING_BY_BOM if data.startswith(bom)), b"")


def _encode_like(before: bytes, content: str) -> bytes:
    """Encode `content` with the encoding, byte order mark and line endings of the bytes that it replaces."""
    bom = _find_bom(before)
    # Fall back to UTF-8 if the file was not text, or if its encoding lacks a character of the new content.
    with suppress(UsageError, UnicodeError):
        # A file with any multi-byte UTF-8 in it is UTF-8, perhaps damaged, whatever detection would guess.
        if not bom and before.decode(errors="ignore").isascii():
            encoding = detect_encoding(before, "").removesuffix("-sig")
        else:
            encoding = _ENCODING_BY_BOM.get(bom, "utf-8")
        if "\r" not in content:
            content = _copy_line_endings(before.decode(encoding, "replace"), content, "\n")
        return bom + (content.removeprefix("\ufeff") if bom else content).encode(encoding)
    return content.encode()
