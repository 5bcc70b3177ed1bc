"""Converts Word's older, binary .doc format. Some character formats are remapped before anydoc reads it.

The offsets and codes come from Microsoft's specification [MS-DOC]. No edit changes the length of a stream.
"""

import io
import re
import struct
from collections.abc import Iterator
from itertools import count

import anydoc
import olefile

from reactcli.media.documents.detection import build_encrypted_error, build_old_format_error
from reactcli.media.documents.legacy_styles import LegacyWriter
from reactcli.media.documents.markdown import parse_document
from reactcli.media.documents.result import (
    PICTURES_NOTE,
    ConvertedDocument,
    format_annotation,
    format_checkbox,
)
from reactcli.media.documents.symbols import SYMBOL_FONT_NOTE

_PAGE_BYTES = 512

# Offsets of fields in the file header.
_VERSION_OFFSET = 0x02
_FLAGS_OFFSET = 0x0A
_STORY_LENGTHS_OFFSET = 0x4C
_STYLES_OFFSET = 0xA2
_FORMAT_PAGES_OFFSET = 0xFA
_FONTS_OFFSET = 0x112
_SHAPES_OFFSET = 0x1DA

_WORD_97_VERSION = 0xC0
_ENCRYPTED_FLAG = 0x100
_SECOND_TABLE_FLAG = 0x200
_SYMBOL_CHARSET = 2

# Word stores its "stories" (the body, footnotes, comments and so on) one after another. anydoc reads only
# the body, the footnotes and the endnotes. These are the labels of the stories that are read separately.
_STORY_LABELS = (None, None, "page headers and footers", None, "comments", None, "text boxes")

# A character format is a two-byte code followed by a value.
_BOLD = b"\x35\x08"
_ITALIC = b"\x36\x08"
_STRIKE = b"\x37\x08"
_UNUSED = b"\x54\x08"
_HIDDEN = b"\x3c\x08"
_DELETED = b"\x00\x08"
_DOUBLE_STRIKE = b"\x53\x2a"
_VERTICAL_ALIGN = b"\x48\x2a"
_FONT = b"\x4f\x4a"
_INSERTED_SYMBOL = b"\x09\x6a"

# legacy_styles.py explains this mapping. All of these formats have a one-byte value.
_FORMAT_MAPPING = {
    **{_BOLD + value: _UNUSED + value for value in (b"\x00", b"\x01", b"\x80", b"\x81")},
    **{_ITALIC + value: _UNUSED + value for value in (b"\x00", b"\x01", b"\x80", b"\x81")},
    **{_HIDDEN + value: _ITALIC + value for value in (b"\x00", b"\x01", b"\x81")},
    **{_DELETED + value: _ITALIC + b"\x01" for value in (b"\x01", b"\x81")},
    **{_DOUBLE_STRIKE + value: _STRIKE + b"\x01" for value in (b"\x01", b"\x81")},
    **{_VERTICAL_ALIGN + value: _BOLD + b"\x00" for value in (b"\x00", b"\x02")},
    _VERTICAL_ALIGN + b"\x01": _BOLD + b"\x01",
    _STRIKE + b"\x00": _UNUSED + b"\x00",  # otherwise it would cancel a double strikethrough
}
_MAPPED_FORMAT = re.compile(b"|".join(map(re.escape, _FORMAT_MAPPING)))
_RAISED_BY_POSITION = re.compile(rb"\x45\x48[\x06-\x28]\x00")  # by 6 to 40 half points
_TICKED_BULLET = re.compile(rb"\x01\x00(?:[\xfd\xfe]\xf0|[\x11\x12]\x26)")  # a one-character list label
_FORM_DATA_POINTER = re.compile(rb"\x03\x6a(....)", re.DOTALL)  # the offset of a form field's data
# The code of an embedded object's field, in each of the two encodings that text can have.
_EMBED_FIELDS = {
    "ascii": rb"\x13 ?EMBED ([ -~]{0,80})\x14",
    "utf-16-le": rb"\x13\0(?: \0)?E\0M\0B\0E\0D\0 \0((?:[ -~]\0){0,80})\x14\0",
}
_PLACEHOLDER = re.compile(r"\{\{#(\d+)\}\} *")


def convert(data: bytes, name: str) -> ConvertedDocument:
    file = _DocFile(data, name)
    values = file.mark_form_fields()
    file.mark_embedded_objects()
    file.remap_formats()
    writer = LegacyWriter()
    converted = writer.write(file.parse())
    lengths = struct.unpack_from("<7I", file.main_stream, _STORY_LENGTHS_OFFSET)
    for index, label in enumerate(_STORY_LABELS):
        if label and lengths[index]:
            text_before = writer.render_blocks(file.parse_up_to(sum(lengths[:index])).blocks)
            text_with_story = writer.render_blocks(file.parse_up_to(sum(lengths[: index + 1])).blocks)
            if not text_with_story.startswith(text_before):
                converted.notes.append(f"The {label} are left out.")
                continue
            story = text_with_story.removeprefix(text_before)
            lines = dict.fromkeys(line for line in story.splitlines() if line.strip())
            if lines:
                converted.text += f"\n\n{format_annotation(label, ' / '.join(lines))}"
    filled_in = _PLACEHOLDER.sub(lambda match: f"{values.get(match[1], match[0])} ", converted.text)
    converted.text = filled_in.strip()
    converted.notes += file.describe_unsupported_formats()
    if file.has_objects or file.has_shapes():
        converted.notes.append(PICTURES_NOTE)
    return converted


class _DocFile:
    """The streams of a .doc file, which can be edited in memory before they are parsed."""

    def __init__(self, data: bytes, name: str) -> None:
        self._data = data
        self._name = name
        self.has_objects = False
        with olefile.OleFileIO(io.BytesIO(data)) as container:
            self.main_stream = bytearray(container.openstream("WordDocument").read())
            (version,) = struct.unpack_from("<H", self.main_stream, _VERSION_OFFSET)
            (flags,) = struct.unpack_from("<H", self.main_stream, _FLAGS_OFFSET)
            if flags & _ENCRYPTED_FLAG:
                raise build_encrypted_error(name)
            if version < _WORD_97_VERSION:
                raise build_old_format_error(name, "Word 95 or older", ".docx")
            self._table_name = "1Table" if flags & _SECOND_TABLE_FLAG else "0Table"
            self._table_stream = bytearray(container.openstream(self._table_name).read())
            self._data_stream = container.openstream("Data").read() if container.exists("Data") else b""

    def has_shapes(self) -> bool:
        _, length = struct.unpack_from("<II", self.main_stream, _SHAPES_OFFSET)
        return bool(length)

    def parse(self) -> anydoc.Document:
        edited = io.BytesIO(self._data)
        with olefile.OleFileIO(edited, write_mode=True) as container:
            container.write_stream("WordDocument", bytes(self.main_stream))
            container.write_stream(self._table_name, bytes(self._table_stream))
            return parse_document(edited.getvalue(), self._name, "doc")

    def parse_up_to(self, length: int) -> anydoc.Document:
        """Parse the file as if its body had `length` characters, so that later stories become part of it."""
        struct.pack_into("<6I", self.main_stream, _STORY_LENGTHS_OFFSET, length, 0, 0, 0, 0, 0)
        return self.parse()

    def remap_formats(self) -> None:
        start, length = struct.unpack_from("<II", self.main_stream, _STYLES_OFFSET)
        _remap_range(self._table_stream, start, start + length)
        for page, run_count in self._iter_format_pages():
            _remap_range(self.main_stream, page + 5 * run_count + 4, page + _PAGE_BYTES - 1)

    def mark_form_fields(self) -> dict[str, str]:
        """Replace each checkbox and dropdown with a numbered placeholder. Return their values by number."""
        values: dict[str, str] = {}
        for page, run_count in self._iter_format_pages():
            for run in range(run_count):
                (position,) = struct.unpack_from("<I", self.main_stream, page + 4 * run)
                start = page + 2 * self.main_stream[page + 4 * (run_count + 1) + run]
                end = start + 1 + self.main_stream[start]
                match = _FORM_DATA_POINTER.search(self.main_stream, start + 1, end)
                if start > page and match and self._write_placeholder(position, len(values)):
                    offset = int.from_bytes(match[1], "little")
                    values[str(len(values))] = _read_form_value(self._data_stream, offset)
        return values

    def mark_embedded_objects(self) -> None:
        """Replace each embedded object, such as an equation or a chart, with the name of its type.

        Such an object is stored as a field whose result is a picture. The name becomes the field's result.
        """
        for encoding, pattern in _EMBED_FIELDS.items():
            for match in list(re.finditer(pattern, self.main_stream)):
                object_type = match[1].decode(encoding).strip().partition(" ")[0] or "object"
                length = len(match[0].decode(encoding))
                marker = f"\x13\x14[{object_type}]".ljust(length)[:length]
                self.main_stream[match.start() : match.end()] = marker.encode(encoding)
                self.has_objects = True

    def describe_unsupported_formats(self) -> Iterator[str]:
        """Yield a note for each kind of formatting that is present but cannot be remapped."""
        pages = [
            self.main_stream[page + 5 * run_count + 4 : page + _PAGE_BYTES]
            for page, run_count in self._iter_format_pages()
        ]
        if any(code in formats for code in self._list_symbol_formats() for formats in pages):
            yield SYMBOL_FONT_NOTE
        if any(map(_RAISED_BY_POSITION.search, pages)):
            yield "Some raised text is not marked, so 10⁶ may read 106."
        if _TICKED_BULLET.search(self._table_stream):
            yield "Some bullets are ticked boxes, and all bullets read as dashes."

    def _list_symbol_formats(self) -> list[bytes]:
        """Return the character formats that indicate an inserted symbol or a symbol font."""
        start, length = struct.unpack_from("<II", self.main_stream, _FONTS_OFFSET)
        position = start + 4
        codes = [_INSERTED_SYMBOL]
        for number in count():
            if position + 5 > min(start + length, len(self._table_stream)):
                break
            if self._table_stream[position + 4] == _SYMBOL_CHARSET:
                codes.append(_FONT + number.to_bytes(2, "little"))
            position += self._table_stream[position] + 1
        return codes

    def _write_placeholder(self, position: int, number: int) -> bool:
        """Overwrite the form field code that ends at `position`, and return False if there is none.

        The placeholder starts with the field separator, 0x14, which makes the text after it the field result.
        """
        for encoding in ("ascii", "utf-16-le"):
            for code in ("FORMCHECKBOX", "FORMDROPDOWN"):
                start = self.main_stream.rfind(code.encode(encoding), max(position - 30, 0), position)
                if start >= 0:
                    placeholder = f"\x14{{{{#{number}}}}}".ljust(len(code)).encode(encoding)
                    self.main_stream[start : start + len(placeholder)] = placeholder
                    self.main_stream[position] = ord(" ")
                    return True
        return False

    def _iter_format_pages(self) -> Iterator[tuple[int, int]]:
        """Yield the offset of each page of character formats, and the number of text runs it describes."""
        start, length = struct.unpack_from("<II", self.main_stream, _FORMAT_PAGES_OFFSET)
        pages = (length - 4) // 8
        for number in struct.unpack_from(f"<{pages}I", self._table_stream, start + 4 * (pages + 1)):
            page = (number & 0x3FFFFF) * _PAGE_BYTES
            yield page, self.main_stream[page + _PAGE_BYTES - 1]


def _remap_range(stream: bytearray, start: int, end: int) -> None:
    stream[start:end] = _MAPPED_FORMAT.sub(lambda match: _FORMAT_MAPPING[bytes(match[0])], stream[start:end])


def _read_form_value(data_stream: bytes, offset: int) -> str:
    """Return the value of a checkbox or a dropdown, from the FFData structure after a 68-byte header."""
    stream = io.BytesIO(data_stream[offset + 68 : offset + 20_000])

    def read_uint16() -> int:
        return int.from_bytes(stream.read(2), "little")

    def read_string() -> str:
        return stream.read(2 * read_uint16()).decode("utf-16-le", "replace")

    def skip_string() -> None:
        stream.seek(2 * read_uint16() + 2, io.SEEK_CUR)

    stream.seek(4)
    bits = read_uint16()
    stream.seek(10)
    skip_string()  # the field's name
    default = read_uint16()
    result = bits >> 2 & 31
    selected = default if result == 25 else result  # 25 means "use the default"
    is_checkbox = bits & 3 == 1
    if is_checkbox:
        return format_checkbox(bool(selected))
    for _ in range(5):  # the field's format, help texts and macros
        skip_string()
    read_uint16()  # the list of entries has a header of three numbers, of which only the length is needed
    length = read_uint16()
    read_uint16()
    entries = [read_string() for _ in range(min(length, 32))]
    return "".join(entries[selected : selected + 1])
