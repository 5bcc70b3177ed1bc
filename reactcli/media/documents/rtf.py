"""Converts Rich Text Format. Some control words are replaced before anydoc reads the file."""

import re

from reactcli.core.errors import UsageError
from reactcli.media.documents.legacy_styles import LegacyWriter
from reactcli.media.documents.markdown import parse_document
from reactcli.media.documents.result import (
    MIN_SUPERSCRIPT_OFFSET,
    PICTURES_NOTE,
    ConvertedDocument,
    format_checkbox,
)
from reactcli.media.documents.symbols import SYMBOL_FONT_NOTE, evaluate_field_code, translate_tick_bullet

# legacy_styles.py explains this mapping. Readers ignore an unknown control word, such as \unused.
_REPLACEMENTS = {
    b"b": rb"\unused",
    b"i": rb"\unused",
    b"v": rb"\i",
    b"deleted": rb"\i",
    b"super": rb"\b",
    b"nosupersub": rb"\b0",
    b"sub": rb"\b0",
    b"shptxt": rb"\shptxt\line",  # otherwise a text box would be joined to the word before it
}
# An escaped backslash is matched too, so that the letter after it is not mistaken for a control word.
_CONTROL_WORD = re.compile(rb"\\\\|\\(" + b"|".join(_REPLACEMENTS) + rb")(?![a-zA-Z])")
_FIELD = re.compile(rb"\{\\field(?![a-z])(?:(?!\\field(?![a-z])|\\fldrslt).){0,20000}", re.DOTALL)
_RAISE_OFFSET = re.compile(rb"\\\\|\\up(\d*)(?![a-zA-Z])")
_BULLET = re.compile(rb"\{\\listtext[^{}]*?(?:\\u(-?\d+)|\\'([0-9a-f]{2}))[^{}]*\}")
_NOTES_BY_PATTERN = {
    rb"\\annotation\b": "Comments are left out.",
    rb"\\(header|footer)[lrf]?(?![a-z])": "Page headers and footers are left out.",
    rb"\\(pict|object)(?![a-z])": PICTURES_NOTE,
}


def convert(data: bytes, name: str) -> ConvertedDocument:
    unescaped = re.sub(rb"\\[\\{}]", b"", data)
    if unescaped.count(b"{") > unescaped.count(b"}") and not re.search(rb"\\bin\d", unescaped):
        raise UsageError(f"{name} is a truncated RTF file: its end is missing. Get the file again.")
    prepared = _CONTROL_WORD.sub(lambda match: _REPLACEMENTS.get(match[1], match[0]), data)
    prepared = _RAISE_OFFSET.sub(_replace_raise_offset, prepared)
    prepared = _insert_bullet_ticks(prepared)
    prepared = _FIELD.sub(lambda field: _read_field_value(field[0]) + field[0], prepared)
    converted = LegacyWriter().write(parse_document(prepared, name, "rtf"))
    converted.notes += [note for pattern, note in _NOTES_BY_PATTERN.items() if re.search(pattern, unescaped)]
    if rb"\dptxbxtext" in unescaped and rb"\shptxt" not in unescaped:  # Word 95's text boxes
        converted.notes.append("Text boxes are left out.")
    if _has_symbol_font_text(unescaped):
        converted.notes.append(SYMBOL_FONT_NOTE)
    return converted


def _replace_raise_offset(match: re.Match[bytes]) -> bytes:
    """Return the replacement for an `up` control word, which makes a superscript if its offset is large."""
    if match[1] is None:  # an escaped backslash
        return match[0]
    height = int(match[1] or MIN_SUPERSCRIPT_OFFSET)
    if height >= MIN_SUPERSCRIPT_OFFSET:
        return rb"\b1"
    return rb"\unused1" if height else rb"\b0"


def _insert_bullet_ticks(data: bytes) -> bytes:
    """Copy checkbox and tick bullets into the text.

    The bullets' font is assumed to be Wingdings, which is only safe if at least one bullet is a ticked box.
    """

    def read_tick(bullet: re.Match[bytes]) -> str:
        code = int(bullet[1]) % 0x10000 if bullet[1] else int(bullet[2], 16)
        return translate_tick_bullet(chr(code), "Wingdings")

    def append_tick(bullet: re.Match[bytes]) -> bytes:
        symbol = read_tick(bullet)
        if not symbol:
            return bullet[0]
        return bullet[0] + _encode_group(f"{symbol} ")

    if any(read_tick(bullet) in ("☒", "☑") for bullet in _BULLET.finditer(data)):
        return _BULLET.sub(append_tick, data)
    return data


def _encode_group(text: str) -> bytes:
    """Return `text` as an RTF group of Unicode escapes."""
    return rb"{\uc0%s}" % b"".join(rb"\u%d" % ord(character) for character in text)


def _has_symbol_font_text(data: bytes) -> bool:
    """Return whether any body text uses a symbol font. Most files declare one, but only for bullets."""
    fonts = re.findall(rb"\\f(\d+)[^;{}]{0,100}?\\fcharset2(?!\d)", data)
    body = re.sub(rb"\{\\(listtext|pntext)[^{}]*\}", b"", data[max(data.find(rb"\pard"), 0) :])
    in_use = re.findall(rb"\\f(\d+)(?:\\[a-tv-z][a-z]*-?\d*|\s){0,60}+(?:[^\\{}]|\\['u])", body)
    return not set(fonts).isdisjoint(in_use)


def _read_field_value(field: bytes) -> bytes:
    """Return the value of a checkbox, symbol or dropdown field, none of which store their value as text."""
    # A result of 25 means "use the default".
    results = [*re.findall(rb"\\ffres(\d+)", field), *re.findall(rb"\\ffdefres(\d+)", field)]
    selected = next((int(result) for result in results if result != b"25"), 0)
    if b"FORMCHECKBOX" in field:
        if rb"\formfield" not in field:
            return b"[checkbox of unknown state]"
        return _encode_group(format_checkbox(bool(selected)))
    if code := re.search(rb"SYMBOL \d+[^{}]*", field):
        symbol = evaluate_field_code(code[0].decode("latin-1").replace("\\\\", "\\"))
        return _encode_group(symbol)
    if b"FORMDROPDOWN" in field:
        entries = re.findall(rb"\\ffl(?![a-z]) ?((?:\\.|[^\\{}])*)", field)
        return b"{%s}" % b"".join(entries[selected : selected + 1])
    return b""
