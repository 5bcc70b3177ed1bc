"""Writing and editing files. A change alters the content, and nothing else about the file."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches, unified_diff
from pathlib import Path

from reactcli.core.decoding import MAX_TEXT_BYTES, encoding_of
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.files import change_content, digest
from reactcli.core.messages import Json
from reactcli.guard.file_versions import version_of
from reactcli.guard.secrets import HIDDEN, mask_private_keys
from reactcli.guard.subjects import FilePath
from reactcli.media.kinds import START_BYTES, is_document, kind_of
from reactcli.spec.format import FileTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies
from reactcli.tools.builtin.rooted import Rooted
from reactcli.tools.jobs import current_job, shorten
from reactcli.tools.output import with_hint
from reactcli.tools.tool import Change

_READ_AGAIN = "Read all of it again with read_file and keep those changes, or use edit_file."
_LINE_END = re.compile(r"\r?\n")
_MARKED = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Editor(Rooted):
    def __init__(self, supplies: Supplies[FileTool]) -> None:
        super().__init__(supplies)
        self._previewed: dict[tuple[Path, str], str] = {}  # by file and new content: what a person was shown

    def subject(self, arguments: Json) -> FilePath:
        subject = super().subject(arguments)
        if self._sandbox and not self._sandbox.lets_write(subject.real):
            remedy = self._sandbox.how_to_write(subject.real)
            raise ToolError(f"{arguments['path']} is read-only in the sandbox. {remedy}")
        return replace(subject, is_delicate=subject.is_delicate or self._controls.include(subject.real))

    @action(approve="ask", read_only=False)
    def write_file(self, path: str, content: str) -> str:
        """Create a text file, or replace one whole."""
        file = self._inside(path)
        if path.endswith("/"):
            raise ToolError(f"{path} names a folder. Write a file in it, and the folder is made too.")
        before = self._content(path)
        is_plain_text = not kind_of(content[:START_BYTES].encode(errors="replace"))
        if is_plain_text and is_document(before[:START_BYTES], path):
            raise ToolError(f"{path} is a document, which plain text would destroy. Write to another file.")
        if HIDDEN in content and current_job().secrets.mask_bytes(before) != before:
            raise ToolError(f"{path} holds a key, which {HIDDEN} would replace. Use edit_file.")
        version = self._unchanged_version(path)
        if self._previewed.pop((file, digest(content)), version) != version:
            raise ToolError(
                f"Not written: {path} has changed since the user was shown the diff. {_READ_AGAIN}"
            )
        file.parent.mkdir(parents=True, exist_ok=True)
        change_content(file, _in_the_form_of(before, content))
        self._note_written(file)
        hint = (
            f"it now holds the words {HIDDEN}, and not the key that they stand for."
            if HIDDEN in content
            else ""
        )
        return with_hint(f"Wrote {len(content)} characters to {path}.", hint)

    def write_file_preview(self, arguments: Json) -> str:
        path = arguments["path"]
        self._previewed[self._inside(path), digest(arguments["content"])] = self._unchanged_version(path)
        return self._diff(self.write_file_change(arguments))

    def _unchanged_version(self, path: str) -> str:
        """Raises ToolError if the file holds something that the model has not seen."""
        file = self._inside(path)
        version = version_of(file)
        if self._file_versions.has_changed(file, version):
            raise ToolError(f"Not written: {path} has changed since you last read or wrote it. {_READ_AGAIN}")
        return version

    def _note_written(self, file: Path) -> None:
        current_job().files = versions = {str(file): version_of(file)}
        self._file_versions.note(versions)

    def write_file_change(self, arguments: Json) -> Change:
        file, before = self._inside(arguments["path"]), self._content(arguments["path"])
        encoding = next((name for mark, name in _MARKED.items() if before.startswith(mark)), "utf-8")
        text = before.decode(encoding, "replace").removeprefix("\ufeff")
        return Change(file, text if file.exists() else None, arguments["content"])

    def _content(self, path: str) -> bytes:
        """The start of what `write_file` would replace."""
        if not self._inside(path).exists():
            return b""
        with self._file(path).open("rb") as stream:
            return stream.read(MAX_TEXT_BYTES)

    @action(approve="ask", read_only=False)
    def edit_file(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        """Replace the one place in a file where the text `old` stands with `new`.

        `old` is the file's exact text, without line numbers. `replace_all` replaces it everywhere.
        """
        file = self._file(path)
        # An edit keeps what somebody else has changed, but the model has still not seen that.
        is_seen = not self._file_versions.has_changed(file, version_of(file))
        _, after, count = self._edited(path, old, new, replace_all)
        change_content(file, after.encode())
        if is_seen:
            self._note_written(file)
        return f"Edited {path}." if count == 1 else f"Edited {path} in {count} places."

    def edit_file_preview(self, arguments: Json) -> str:
        return self._diff(self.edit_file_change(arguments))

    def edit_file_change(self, arguments: Json) -> Change:
        file = self._inside(arguments["path"])
        if self._secret_files.includes(file):  # "not found" would tell what it holds
            return Change(file, arguments["old"], arguments["new"])
        return Change(file, *self._edited(**arguments)[:2])

    def _edited(self, path: str, old: str, new: str, replace_all: bool) -> tuple[str, str, int]:
        """The text before and after, and how many places differ."""
        if (file := self._file(path)).stat().st_size > MAX_TEXT_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_TEXT_BYTES // 10**6} MB for editing.")
        try:
            before = file.read_bytes().decode()
        except UnicodeDecodeError:
            raise ToolError(f"{path} is not UTF-8, and editing could damage it.") from None
        if HIDDEN in new and HIDDEN not in before and current_job().secrets.mask(before) != before:
            raise ToolError(
                f"{HIDDEN} only stands for a key in {path}. Leave that part of the file as it is."
            )
        if not old:
            raise ToolError("`old` is empty. Give the text to replace, or use write_file.")
        is_exact = "\r" in old + new  # otherwise a line end stands for either kind
        wanted = re.escape(old) if is_exact else _LINE_END.pattern.join(map(re.escape, old.split("\n")))
        places = list(re.finditer(wanted, before))
        if len(places) == 1 and not replace_all:  # a second place may overlap it
            places += filter(None, [re.compile(wanted).search(before, _past_start(places[0]))])
        if len(places) != 1 and not (places and replace_all):
            complaint = f"`old` occurs {len(places)} times in {path}. Give text that occurs exactly once."
            may_quote = not self._is_withheld(file, "read_file") and not self._secret_files.includes(file)
            raise ToolError(with_hint(complaint, may_quote and _advice(before, old, places)))

        def replacement(place: re.Match[str]) -> str:
            return new if is_exact else _with_ends_of(place[0], new, _end_of_line(before, place.end()))

        after = re.sub(wanted, replacement, before)
        return before, after, len(places)

    def _diff(self, change: Change) -> str:
        name, before = str(change.path.relative_to(self._root)), change.before or ""
        lines = unified_diff(before.splitlines(), change.after.splitlines(), name, name, lineterm="")
        return "\n".join(lines) or f"{name}: no line changes"


def _with_ends_of(old: str, new: str, otherwise: str) -> str:
    """The new text with the old one's line ends: its own for a line that stays, or else the usual."""
    ends = _LINE_END.findall(old)
    usual = max(dict.fromkeys(ends), key=ends.count, default=otherwise)
    *lines, rest = new.split("\n")
    new_ends = [usual] * len(lines)
    if len(set(ends)) > 1:
        for at, new_at, count in SequenceMatcher(
            None, _LINE_END.split(old)[:-1], lines
        ).get_matching_blocks():
            new_ends[new_at : new_at + count] = ends[at : at + count]
    return "".join(map(str.__add__, lines, new_ends)) + rest


def _past_start(place: re.Match[str]) -> int:
    return place.start() + (2 if place[0].startswith("\r\n") else 1)


def _end_of_line(text: str, position: int) -> str:
    """A last line that has none goes by the line before."""
    end = text.find("\n", position)
    if end < 0:
        end = text.rfind("\n")
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def _advice(text: str, old: str, places: list[re.Match[str]]) -> str:
    """Where the text stands, or else what comes nearest to it."""
    if places:
        numbers = ", ".join(str(text.count("\n", 0, place.start()) + 1) for place in places[:10])
        return f"it is at lines {numbers}{', …' * (len(places) > 10)}. Add a line beside it, or replace_all."
    lines, wanted = _LINE_END.split(mask_private_keys(text)), old.strip("\n").split("\n")
    # The longest line tells most. A line like it anchors each stretch of the file that is compared.
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    bare = [line.strip()[:200] for line in lines[:20_000]]
    alike = get_close_matches(wanted[anchor].strip()[:200], set(bare), n=5, cutoff=0.4)
    starts = [max(index - anchor, 0) for index, line in enumerate(bare) if line in alike][:50]
    if not starts:
        return "nothing in it comes near. Read the file again."
    start = max(starts, key=lambda at: _likeness(lines[at : at + len(wanted)], wanted))
    nearest = shorten("\n".join(lines[start : start + len(wanted)]), 1500)
    return f"the nearest text, from line {start + 1}, is {nearest!r}"


def _likeness(lines: Iterable[str], wanted: Iterable[str]) -> float:
    pairs = zip(lines, list(wanted)[:30], strict=False)
    return sum(SequenceMatcher(None, one.strip()[:200], other.strip()[:200]).ratio() for one, other in pairs)


def _in_the_form_of(before: bytes, content: str) -> bytes:
    """The content with the encoding, byte-order mark and line ends of what it replaces."""
    mark = next((mark for mark in _MARKED if before.startswith(mark)), b"")
    with suppress(UsageError, UnicodeError):  # it was no text, or its encoding lacks a new character
        # A file with any UTF-8 in it is damaged UTF-8, whatever the guess.
        is_legacy = not mark and before.decode(errors="ignore").isascii()
        encoding = encoding_of(before, "").removesuffix("-sig") if is_legacy else _MARKED.get(mark, "utf-8")
        if "\r" not in content:
            content = _with_ends_of(before.decode(encoding, "replace"), content, "\n")
        return mark + (content.removeprefix("\ufeff") if mark else content).encode(encoding)
    return content.encode()
