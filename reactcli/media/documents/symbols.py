"""Maps the characters of symbol fonts to Unicode. Without the mapping, "5 μg" would be read as "5 mg"."""

import re
from functools import cache

PRIVATE_USE = re.compile("[\uf020-\uf0ff]")
SYMBOL_FONT_NOTE = "It has characters of a symbol font, such as μ or a tick, which may read as other letters."

_WINGDINGS_CHECKBOXES = {
    0xFE: "☒",
    0xFD: "☒",
    0x78: "☒",
    0xA8: "☐",
    0x6F: "☐",
    0x70: "☐",
    0x71: "☐",
    0x72: "☐",
}

_SYMBOL_FONTS: dict[str, dict[int, str]] = {
    "symbol": {
        **{ord(character): character for character in " !#%&()+,./0123456789:;<=>?[]_{|}"},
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
    "wingdings": {
        0x20: " ",
        **_WINGDINGS_CHECKBOXES,
        0xFC: "✓",
        0xFB: "✗",
        0xA7: "▪",
        0xDF: "←",
        0xE0: "→",
        0x4A: "☺",
    },
    "marlett": {0x20: " ", 0x61: "✓", 0x62: "✓", 0x72: "✗"},
    "webdings": {0x20: " ", 0x61: "✓", 0x63: "☐", 0x72: "✗"},
    "wingdings2": {0x20: " ", 0x4F: "✗", 0x50: "✓", 0x51: "☒", 0x52: "☒", 0x53: "☒", 0x54: "☒", 0xA3: "☐"},
}


@cache
def _find_symbol_table(font: str) -> dict[int, str]:
    """Return a font's symbols by character code, or an empty dict if it is not a known symbol font.

    The name is normalised first, because PDFs use names such as "ABCDEF+Wingdings-Regular" and "SymbolMT".
    """
    return _SYMBOL_FONTS.get(re.sub(r".*\+|-regular|mt$|[' ]", "", font.lower()), {})


def is_symbol_font(font: str) -> bool:
    return bool(_find_symbol_table(font))


def translate_tick_bullet(character: str, font: str) -> str:
    """Return the checkbox, tick or cross that a checklist's bullet shows, or "" for any other bullet."""
    symbol = translate_symbols(character, font)
    return symbol if symbol in tuple("☐☑☒✓✔✗✘") else ""


def translate_symbols(text: str, font: str) -> str:
    """Return `text` with the characters of a symbol font replaced by their Unicode equivalents.

    A symbol font has two codes for each symbol: a single byte, and that byte plus U+F000.
    """
    symbols = _find_symbol_table(font)
    characters = []
    for character in text:
        if 0xF000 <= ord(character) <= 0xF0FF or (symbols and ord(character) <= 0xFF):
            characters.append(symbols.get(ord(character) & 0xFF, "[symbol]"))
        else:
            characters.append(character)
    return "".join(characters)


def evaluate_field_code(code: str) -> str:
    """Return what Word displays for a field without a saved result, or "" if the code does not tell."""
    field_type, _, arguments = code.strip().partition(" ")
    if field_type == "SYMBOL":
        match = re.match(r'\s*(\d{1,5})(?:.*\\f\s*"([^"]*)")?', arguments)
        if match:
            return translate_symbols(chr(int(match[1])), match[2] or "")
    if field_type == "MACROBUTTON":
        return arguments.strip().partition(" ")[2]
    if field_type == "EQ" or field_type.startswith(("AUTONUM", "LISTNUM")):
        return f"[field: {code.strip()}]"
    return ""
