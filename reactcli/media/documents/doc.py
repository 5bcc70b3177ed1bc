"""Word's older, binary .doc. Some of its character formats are renumbered before anydoc reads it.

The offsets and codes are those of Microsoft's specification [MS-DOC]. No change alters a stream's length.
"""

import io
import re
import struct
from collections.abc import Iterator
from itertools import count

import anydoc
import olefile

from reactcli.media.documents.detection import encrypted, too_old
from reactcli.media.documents.legacy_styles import LegacyWriter
from reactcli.media.documents.markdown import parse
from reactcli.media.documents.result import PICTURES, Converted, checkbox, labelled
from reactcli.media.documents.symbols import SYMBOLS_UNREAD

_PAGE = 512
# Places in the file's header, and values that stand there.
_VERSION, _FLAGS, _STORY_LENGTHS, _STYLES, _FORMAT_PAGES, _SHAPES = 0x02, 0x0A, 0x4C, 0xA2, 0xFA, 0x1DA
_WORD_97, _IS_ENCRYPTED, _HAS_SECOND_TABLE = 0xC0, 0x100, 0x200
# The text of each story follows that of the one before. anydoc reads only the first and the notes.
_STORIES = (None, None, "page headers and footers", None, "comments", None, "text boxes")

# See legacy_styles.py. A format is a code of two bytes, and here a value of one.
_BOLD, _ITALIC, _STRUCK, _UNUSED = b"\x35\x08", b"\x36\x08", b"\x37\x08", b"\x54\x08"
_HIDDEN, _DELETED, _DOUBLY_STRUCK, _RAISED = b"\x3c\x08", b"\x00\x08", b"\x53\x2a", b"\x48\x2a"
_RENUMBERED = {
    **{_BOLD + value: _UNUSED + value for value in (b"\x00", b"\x01", b"\x80", b"\x81")},
    **{_ITALIC + value: _UNUSED + value for value in (b"\x00", b"\x01", b"\x80", b"\x81")},
    **{_HIDDEN + value: _ITALIC + value for value in (b"\x00", b"\x01", b"\x81")},
    **{_DELETED + value: _ITALIC + b"\x01" for value in (b"\x01", b"\x81")},
    **{_DOUBLY_STRUCK + value: _STRUCK + b"\x01" for value in (b"\x01", b"\x81")},
    **{_RAISED + value: _BOLD + b"\x00" for value in (b"\x00", b"\x02")},
    _RAISED + b"\x01": _BOLD + b"\x01",
    _STRUCK + b"\x00": _UNUSED + b"\x00",  # it would undo a double line
}
_FORMAT = re.compile(b"|".join(map(re.escape, _RENUMBERED)))
_FONTS, _SYMBOL_CHARSET, _FONT, _INSERTED_SYMBOL = 0x112, 2, b"\x4f\x4a", b"\x09\x6a"
_RAISED_BY_POSITION = re.compile(rb"\x45\x48[\x06-\x28]\x00")  # by 6 to 40 half points
_TICKED_BULLET = re.compile(rb"\x01\x00(?:[\xfd\xfe]\xf0|[\x11\x12]\x26)")  # a label of that one character
_SETTINGS_OFFSET = re.compile(rb"\x03\x6a(....)", re.DOTALL)  # where a form field has its settings
_PLACEHOLDER = re.compile(r"\{\{#(\d+)\}\} *")


def convert(data: bytes, name: str) -> Converted:
    file = _File(data, name)
    values = file.mark_form_fields()
    file.mark_embedded_objects()
    file.renumber_formats()
    writer = LegacyWriter()
    converted = writer.write(file.parse())
    lengths = struct.unpack_from("<7I", file.main, _STORY_LENGTHS)
    for index, label in enumerate(_STORIES):
        if label and lengths[index]:
            before = writer.blocks(file.parse_up_to(sum(lengths[:index])).blocks)
            including = writer.blocks(file.parse_up_to(sum(lengths[: index + 1])).blocks)
            if not including.startswith(before):
                converted.notes.append(f"The {label} are left out.")
            elif lines := dict.fromkeys(filter(str.strip, including.removeprefix(before).splitlines())):
                converted.text += f"\n\n{labelled(label, ' / '.join(lines))}"
    filled_in = _PLACEHOLDER.sub(lambda found: f"{values.get(found[1], found[0])} ", converted.text)
    converted.text = filled_in.strip()
    converted.notes += file.notes_on_formats()
    if file.has_objects or struct.unpack_from("<II", file.main, _SHAPES)[1]:
        converted.notes.append(PICTURES)
    return converted


class _File:
    def __init__(self, data: bytes, name: str) -> None:
        self._data, self._name = data, name
        self.has_objects = False
        with olefile.OleFileIO(io.BytesIO(data)) as container:
            self.main = bytearray(container.openstream("WordDocument").read())
            (version,) = struct.unpack_from("<H", self.main, _VERSION)
            (flags,) = struct.unpack_from("<H", self.main, _FLAGS)
            if flags & _IS_ENCRYPTED:
                raise encrypted(name)
            if version < _WORD_97:
                raise too_old(name, "Word 95 or older", ".docx")
            self._table_name = "1Table" if flags & _HAS_SECOND_TABLE else "0Table"
            self._table = bytearray(container.openstream(self._table_name).read())
            self._settings = container.openstream("Data").read() if container.exists("Data") else b""

    def parse(self) -> anydoc.Document:
        changed = io.BytesIO(self._data)
        with olefile.OleFileIO(changed, write_mode=True) as container:
            container.write_stream("WordDocument", bytes(self.main))
            container.write_stream(self._table_name, bytes(self._table))
            return parse(changed.getvalue(), self._name, "doc")

    def parse_up_to(self, length: int) -> anydoc.Document:
        """As if the main story were this long, and so took in those that follow it."""
        struct.pack_into("<6I", self.main, _STORY_LENGTHS, length, 0, 0, 0, 0, 0)
        return self.parse()

    def renumber_formats(self) -> None:
        start, length = struct.unpack_from("<II", self.main, _STYLES)
        _renumber(self._table, start, start + length)
        for page, runs in self._format_pages():
            _renumber(self.main, page + 5 * runs + 4, page + _PAGE - 1)

    def mark_form_fields(self) -> dict[str, str]:
        """Put a placeholder where each checkbox and list stands. Gives their values by its number."""
        values: dict[str, str] = {}
        for page, runs in self._format_pages():
            for run in range(runs):
                (position,) = struct.unpack_from("<I", self.main, page + 4 * run)
                start = page + 2 * self.main[page + 4 * (runs + 1) + run]
                found = _SETTINGS_OFFSET.search(self.main, start + 1, start + 1 + self.main[start])
                if start > page and found and self._write_placeholder(position, len(values)):
                    values[str(len(values))] = _form_value(self._settings, int.from_bytes(found[1], "little"))
        return values

    def mark_embedded_objects(self) -> None:
        """An equation or a chart is a field with a picture as its result. Its kind becomes that result."""
        for encoding in ("ascii", "utf-16-le"):
            pattern = r"\x13 ?EMBED ([ -~]{0,80})\x14"
            if encoding != "ascii":
                pattern = r"\x13\0(?: \0)?E\0M\0B\0E\0D\0 \0((?:[ -~]\0){0,80})\x14\0"
            for found in list(re.finditer(pattern.encode(), self.main)):
                kind = found[1].decode(encoding).strip().partition(" ")[0] or "object"
                length = len(found[0].decode(encoding))
                marker = f"\x13\x14[{kind}]".ljust(length)[:length]
                self.main[found.start() : found.end()] = marker.encode(encoding)
                self.has_objects = True

    def notes_on_formats(self) -> Iterator[str]:
        """On those that cannot be renumbered."""
        pages = [self.main[page + 5 * runs + 4 : page + _PAGE] for page, runs in self._format_pages()]
        if any(sign in formats for sign in self._signs_of_symbols() for formats in pages):
            yield SYMBOLS_UNREAD
        if any(map(_RAISED_BY_POSITION.search, pages)):
            yield "Some raised text is not marked, so 10⁶ may read 106."
        if _TICKED_BULLET.search(self._table):
            yield "Some bullets are ticked boxes, and all bullets read as dashes."

    def _signs_of_symbols(self) -> list[bytes]:
        start, length = struct.unpack_from("<II", self.main, _FONTS)
        position, signs = start + 4, [_INSERTED_SYMBOL]
        for number in count():
            if position + 5 > min(start + length, len(self._table)):
                break
            if self._table[position + 4] == _SYMBOL_CHARSET:
                signs.append(_FONT + number.to_bytes(2, "little"))
            position += self._table[position] + 1
        return signs

    def _write_placeholder(self, position: int, number: int) -> bool:
        """The field's code ends at this position. Character 20 makes what follows it the field's result."""
        for encoding in ("ascii", "utf-16-le"):
            for code in ("FORMCHECKBOX", "FORMDROPDOWN"):
                start = self.main.rfind(code.encode(encoding), max(position - 30, 0), position)
                if start >= 0:
                    placeholder = f"\x14{{{{#{number}}}}}".ljust(len(code)).encode(encoding)
                    self.main[start : start + len(placeholder)] = placeholder
                    self.main[position] = ord(" ")
                    return True
        return False

    def _format_pages(self) -> Iterator[tuple[int, int]]:
        """Where each page of character formats begins, and how many runs of text it describes."""
        start, length = struct.unpack_from("<II", self.main, _FORMAT_PAGES)
        pages = (length - 4) // 8
        for number in struct.unpack_from(f"<{pages}I", self._table, start + 4 * (pages + 1)):
            page = (number & 0x3FFFFF) * _PAGE
            yield page, self.main[page + _PAGE - 1]


def _renumber(stream: bytearray, start: int, end: int) -> None:
    stream[start:end] = _FORMAT.sub(lambda found: _RENUMBERED[bytes(found[0])], stream[start:end])


def _form_value(settings: bytes, offset: int) -> str:
    """From the structure FFData, after a header of 68 bytes. A result of 25 stands for the default."""
    stream = io.BytesIO(settings[offset + 68 : offset + 20_000])

    def number() -> int:
        return int.from_bytes(stream.read(2), "little")

    def text() -> str:
        return stream.read(2 * number()).decode("utf-16-le", "replace")

    def skip_text() -> None:
        stream.seek(2 * number() + 2, io.SEEK_CUR)

    stream.seek(4)
    bits = number()
    stream.seek(10)
    skip_text()  # its name
    default, result = number(), bits >> 2 & 31
    chosen = default if result == 25 else result
    if bits & 3 == 1:
        return checkbox(bool(chosen))
    for _ in range(5):  # its format, help texts and macros
        skip_text()
    _, length, _ = number(), number(), number()
    entries = [text() for _ in range(min(length, 32))]
    return "".join(entries[chosen : chosen + 1])
