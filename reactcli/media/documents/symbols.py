"""The fonts whose letters stand for symbols. Read as plain letters, 5 μg would be 5 mg."""

import re
from functools import cache

PRIVATE_USE = re.compile("[\uf020-\uf0ff]")
SYMBOLS_UNREAD = "It has characters of a symbol font, such as μ or a tick, which may read as other letters."

_TICKS = {0xFE: "☒", 0xFD: "☒", 0x78: "☒", 0xA8: "☐", 0x6F: "☐", 0x70: "☐", 0x71: "☐", 0x72: "☐"}

_FONTS: dict[str, dict[int, str]] = {
    "symbol": {
        **{ord(same): same for same in " !#%&()+,./0123456789:;<=>?[]_{|}"},
        **dict(enumerate("ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", ord("A"))),
        **dict(enumerate("αβχδεφγηιϕκλμνοπθρστυϖωξψζ", ord("a"))),
        **dict(enumerate("′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…", 0xA2)),
        0x2A: "*",
        0x2D: "-",
        0xD2: "®",
        0xD3: "©",
        0xD4: "™",
        0xD6: "√",
        0xD7: "⋅",
        0xE5: "∑",
    },
    "wingdings": {0x20: " ", **_TICKS, 0xFC: "✓", 0xFB: "✗", 0xA7: "▪", 0xDF: "←", 0xE0: "→", 0x4A: "☺"},
    "marlett": {0x20: " ", 0x61: "✓", 0x62: "✓", 0x72: "✗"},
    "webdings": {0x20: " ", 0x61: "✓", 0x63: "☐", 0x72: "✗"},
    "wingdings2": {0x20: " ", 0x4F: "✗", 0x50: "✓", 0x51: "☒", 0x52: "☒", 0x53: "☒", 0x54: "☒", 0xA3: "☐"},
}


@cache
def _symbols_of(font: str) -> dict[int, str]:
    """A PDF names a font such as ABCDEF+Wingdings-Regular, or SymbolMT."""
    return _FONTS.get(re.sub(r".*\+|-regular|mt$|[' ]", "", font.lower()), {})


def is_symbol_font(font: str) -> bool:
    return bool(_symbols_of(font))


def tick_of_bullet(character: str, font: str) -> str:
    """A checklist may have its ticks as its bullets. Empty for any other bullet."""
    symbol = symbol_text(character, font)
    return symbol if symbol in tuple("☐☑☒✓✔✗✘") else ""


def symbol_text(text: str, font: str) -> str:
    """Such a font has each of its symbols twice: as a byte, and from U+F000 on."""
    symbols = _symbols_of(font)
    pieces = []
    for character in text:
        if 0xF000 <= ord(character) <= 0xF0FF or (symbols and ord(character) <= 0xFF):
            pieces.append(symbols.get(ord(character) & 0xFF, "[symbol]"))
        else:
            pieces.append(character)
    return "".join(pieces)


def value_of_field_code(code: str) -> str:
    """What Word shows for a field that saves no result, as far as its code says. Mostly nothing."""
    kind, _, rest = code.strip().partition(" ")
    if kind == "SYMBOL" and (found := re.match(r'\s*(\d{1,5})(?:.*\\f\s*"([^"]*)")?', rest)):
        return symbol_text(chr(int(found[1])), found[2] or "")
    if kind == "MACROBUTTON":
        return rest.strip().partition(" ")[2]
    if kind == "EQ" or kind.startswith(("AUTONUM", "LISTNUM")):
        return f"[field: {code.strip()}]"
    return ""
