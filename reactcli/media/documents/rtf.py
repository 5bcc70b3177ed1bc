"""Rich Text Format. Some of its control words are renamed before anydoc reads it."""

import re

from reactcli.core.errors import UsageError
from reactcli.media.documents.legacy_styles import LegacyWriter
from reactcli.media.documents.markdown import parse
from reactcli.media.documents.result import PICTURES, RAISED_FROM, Converted, checkbox
from reactcli.media.documents.symbols import SYMBOLS_UNREAD, tick_of_bullet, value_of_field_code

# See legacy_styles.py. A control word that no reader knows has no effect.
_RENAMED = {
    b"b": rb"\unused",
    b"i": rb"\unused",
    b"v": rb"\i",
    b"deleted": rb"\i",
    b"super": rb"\b",
    b"nosupersub": rb"\b0",
    b"sub": rb"\b0",
    b"shptxt": rb"\shptxt\line",  # a text box would run into the word before it
}
# An escaped backslash is matched too, so that the letter after it is not taken for a control word.
_CONTROL_WORD = re.compile(rb"\\\\|\\(" + b"|".join(_RENAMED) + rb")(?![a-zA-Z])")
_FIELD = re.compile(rb"\{\\field(?![a-z])(?:(?!\\field(?![a-z])|\\fldrslt).){0,20000}", re.DOTALL)
_RAISED_BY = re.compile(rb"\\\\|\\up(\d*)(?![a-zA-Z])")
_BULLET = re.compile(rb"\{\\listtext[^{}]*?(?:\\u(-?\d+)|\\'([0-9a-f]{2}))[^{}]*\}")
_LEFT_OUT = {
    rb"\\annotation\b": "Comments are left out.",
    rb"\\(header|footer)[lrf]?(?![a-z])": "Page headers and footers are left out.",
    rb"\\(pict|object)(?![a-z])": PICTURES,
}


def convert(data: bytes, name: str) -> Converted:
    unescaped = re.sub(rb"\\[\\{}]", b"", data)
    if unescaped.count(b"{") > unescaped.count(b"}") and not re.search(rb"\\bin\d", unescaped):
        raise UsageError(f"{name} is a truncated RTF file: its end is missing. Get the file again.")
    prepared = _CONTROL_WORD.sub(lambda found: _RENAMED.get(found[1], found[0]), data)
    prepared = _RAISED_BY.sub(_raised_or_not, prepared)
    prepared = _with_ticks_of_bullets(prepared)
    prepared = _FIELD.sub(lambda field: _form_value(field[0]) + field[0], prepared)
    converted = LegacyWriter().write(parse(prepared, name, "rtf"))
    converted.notes += [note for sign, note in _LEFT_OUT.items() if re.search(sign, unescaped)]
    if rb"\dptxbxtext" in unescaped and rb"\shptxt" not in unescaped:  # those of Word 95
        converted.notes.append("Text boxes are left out.")
    if _has_text_in_a_symbol_font(unescaped):
        converted.notes.append(SYMBOLS_UNREAD)
    return converted


def _raised_or_not(found: re.Match[bytes]) -> bytes:
    if found[1] is None:
        return found[0]
    height = int(found[1] or RAISED_FROM)
    if height >= RAISED_FROM:
        return rb"\b1"
    return rb"\unused1" if height else rb"\b0"


def _with_ticks_of_bullets(data: bytes) -> bytes:
    """The bullet's font is taken to be Wingdings, which is safe only where some bullet is a ticked box."""

    def tick(bullet: re.Match[bytes]) -> str:
        code = int(bullet[1]) % 0x10000 if bullet[1] else int(bullet[2], 16)
        return tick_of_bullet(chr(code), "Wingdings")

    def with_tick(bullet: re.Match[bytes]) -> bytes:
        return bullet[0] + (_group(f"{tick(bullet)} ") if tick(bullet) else b"")

    if any(tick(bullet) in ("☒", "☑") for bullet in _BULLET.finditer(data)):
        return _BULLET.sub(with_tick, data)
    return data


def _group(text: str) -> bytes:
    return rb"{\uc0%s}" % b"".join(rb"\u%d" % ord(character) for character in text)


def _has_text_in_a_symbol_font(data: bytes) -> bool:
    """Most files list such a font, and use it only for bullets."""
    fonts = re.findall(rb"\\f(\d+)[^;{}]{0,100}?\\fcharset2(?!\d)", data)
    body = re.sub(rb"\{\\(listtext|pntext)[^{}]*\}", b"", data[max(data.find(rb"\pard"), 0) :])
    in_use = re.findall(rb"\\f(\d+)(?:\\[a-tv-z][a-z]*-?\d*|\s){0,60}+(?:[^\\{}]|\\['u])", body)
    return not set(fonts).isdisjoint(in_use)


def _form_value(field: bytes) -> bytes:
    """A checkbox or a list keeps its value among its settings, and not as text. 25 stands for the default."""
    results = [*re.findall(rb"\\ffres(\d+)", field), *re.findall(rb"\\ffdefres(\d+)", field)]
    chosen = next((int(result) for result in results if result != b"25"), 0)
    if b"FORMCHECKBOX" in field:
        if rb"\formfield" not in field:
            return b"[checkbox of unknown state]"
        return _group(checkbox(bool(chosen)))
    if code := re.search(rb"SYMBOL \d+[^{}]*", field):
        symbol = value_of_field_code(code[0].decode("latin-1").replace("\\\\", "\\"))
        return _group(symbol)
    if b"FORMDROPDOWN" in field:
        entries = re.findall(rb"\\ffl(?![a-z]) ?((?:\\.|[^\\{}])*)", field)
        return b"{%s}" % b"".join(entries[chosen : chosen + 1])
    return b""
