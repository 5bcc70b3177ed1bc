"""The characters of a PDF page with their positions, so that markup can be inserted between them."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from ctypes import c_double, create_string_buffer
from functools import cached_property
from math import inf
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.media.documents.symbols import PRIVATE_USE, translate_symbols

_NUMBER_AFTER_A_CHARACTER = re.compile(r"(?<=\S)[-−–]?(\d+)(?:[.,]\d+)*")
_LINE = re.compile(r"\S[^\r\n]*")


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def center_y(self) -> float:
        return (self.bottom + self.top) / 2

    def overlaps(self, other: "Box") -> bool:
        overlaps_vertically = self.bottom <= other.top and other.bottom <= self.top
        overlaps_horizontally = self.left <= other.right and other.left <= self.right
        return overlaps_vertically and overlaps_horizontally

    def rotate(self, rotation: int) -> "Box":
        """Return the box's position after its page is rotated clockwise by `rotation` degrees."""
        box = self
        for _ in range(rotation // 90):
            box = Box(box.bottom, -box.right, box.top, -box.left)
        return box


class PageText:
    """The text of one page. Edits are recorded by character index, and applied by `render`."""

    def __init__(self, text_page: pypdfium2.PdfTextPage, rotation: int) -> None:
        self._text_page = text_page
        self.rotation = rotation
        self._text: str = text_page.get_text_range()
        count = text_page.count_chars()
        if len(self._text) != count:  # indexes into the string must match PDFium's character indexes
            self._text = "".join(
                chr(min(raw.FPDFText_GetUnicode(text_page, i), 0x10FFFF)) for i in range(count)
            )
        self._insertions: defaultdict[int, str] = defaultdict(str)  # the text to insert before each index
        self._struck: set[int] = set()  # the indexes of strikethrough characters
        self._replaced: set[int] = set()  # the indexes of characters that an insertion has replaced

    def render(self) -> str:
        """Return the page's text with all the edits applied."""
        for index in self._struck:
            if index - 1 not in self._struck:
                self._insertions[index] += "~~"
            if index + 1 not in self._struck:
                self._insertions[index + 1] = "~~" + self._insertions[index + 1]
        self._move_values_to_labels()
        pieces = []
        start = 0
        for index in sorted(self._insertions.keys() | self._replaced):
            pieces += [self._text[start:index], self._insertions[index]]
            start = index + 1 if index in self._replaced else index
        # PDFium marks a hyphen at the end of a line with a control character.
        text = re.sub("[\x02\ufffe]", "-", "".join([*pieces, self._text[start:]]))
        text = re.sub("[\x00-\x08\x0b-\x1f]", "", text)
        return sanitize_surrogates(text.replace("~~ ~~", " ").replace("</sup>\n ", "</sup> ").strip())

    def _move_values_to_labels(self) -> None:
        """Move each value of a printed form next to its label, which is text that ends with a colon.

        PDFium returns text in drawing order, and such a form draws its values after all its labels. Any other
        out-of-order line stays in place, since it may belong to a second column or a wrapped table cell.
        """
        if ":" not in self._text:
            return
        lowest = inf
        for line in _LINE.finditer(self._text):
            height = self._get_baseline(line.start())
            if height > lowest + 2 and not line[0].rstrip().endswith(":"):
                self._move_after_label(line)
            lowest = min(lowest, height)

    def _move_after_label(self, line: re.Match[str]) -> None:
        start = self._get_box(line.start())
        reach = start.height * 0.4
        row = self._find_characters_between(start.center_y - reach, start.center_y + reach)
        left = [(box.left, index) for index, box in row if index < line.start() and box.left < start.left]
        if not left:
            return
        _, label_end = max(left)
        if self._text[label_end] != ":":
            return
        parts = []
        for index in range(line.start(), line.end()):
            parts.append(self._insertions.pop(index, ""))
            if index not in self._replaced:
                parts.append(self._text[index])
        parts.append(self._insertions.pop(line.end(), ""))
        self.add_after(label_end, "".join(parts))
        self._replaced.update(range(self._text.rfind("\n", 0, line.start()), line.end()))

    def _get_box(self, index: int) -> Box:
        """Return a character's box, which has the full height of its line regardless of the glyph."""
        return Box(*self._text_page.get_charbox(index, loose=True)).rotate(self.rotation)

    @cached_property
    def _sorted_by_y(self) -> list[tuple[float, int, Box]]:
        """The vertical centre, index and box of each character except whitespace, from bottom to top."""
        boxes = ((index, self._get_box(index)) for index, char in enumerate(self._text) if not char.isspace())
        return sorted((box.center_y, index, box) for index, box in boxes)

    def _find_characters_between(self, bottom: float, top: float) -> list[tuple[int, Box]]:
        """Return the index and box of each character whose centre lies between two heights."""
        start = bisect_left(self._sorted_by_y, (bottom,))
        end = bisect_right(self._sorted_by_y, (top, len(self._text)))
        return sorted((index, box) for _, index, box in self._sorted_by_y[start:end])

    def find_characters_in(self, area: Box) -> list[tuple[int, Box]]:
        """Return the index and box of each character whose centre lies in the area."""
        row = self._find_characters_between(area.bottom, area.top)
        return [(index, box) for index, box in row if area.left <= box.left + box.width / 2 <= area.right]

    def mark_superscripts(self) -> None:
        """Mark raised digits. Otherwise 10⁶ would be read as 106, and 2019 with footnote 1 as 20191."""
        for match in _NUMBER_AFTER_A_CHARACTER.finditer(self._text):
            base = match.start() - 1
            for end in dict.fromkeys([match.end(), match.end(1)]):
                if self._is_raised(end - 1, base):
                    first = next(index for index in range(base + 1, end) if self._is_raised(index, base))
                    self._insertions[first] += "<sup>"
                    self._insertions[end] += "</sup>"
                    break

    def translate_symbol_font(self) -> None:
        """Translate private-use characters, which are often the only code points that a symbol font has."""
        for match in PRIVATE_USE.finditer(self._text):
            name = create_string_buffer(200)
            raw.FPDFText_GetFontInfo(self._text_page, match.start(), name, len(name), None)
            font = name.value.decode(errors="replace")
            self._insertions[match.start()] += translate_symbols(match[0], font)
            self._replaced.add(match.start())

    def _is_raised(self, index: int, base: int) -> bool:
        rise = self._get_baseline(index) - self._get_baseline(base)
        return rise > 1 and 0.15 < rise / max(self._get_box(base).height, 1) < 0.7

    def _get_baseline(self, index: int) -> float:
        x = c_double()
        y = c_double()
        raw.FPDFText_GetCharOrigin(self._text_page, index, x, y)
        return Box(x.value, y.value, x.value, y.value).rotate(self.rotation).bottom

    def mark_strikethrough_lines(self, lines: list[Box]) -> None:
        """Mark the text that the drawn lines strike through.

        A strikethrough runs through the middle of the text and, unlike a table border, ends where it ends.
        """
        for line in lines:
            area = Box(line.left, line.center_y - 10, line.right, line.center_y + 10)
            nearby = self.find_characters_in(area)
            crossed = [
                (index, box) for index, box in nearby if abs(box.center_y - line.center_y) < box.height * 0.2
            ]
            if crossed and sum(box.width for _, box in crossed) > line.width * 0.6:
                self.mark_struck([index for index, _ in crossed])

    def mark_struck(self, indexes: list[int]) -> None:
        self._struck.update(indexes)

    def add_after(self, index: int, text: str) -> None:
        self._insertions[index + 1] += f" {text}"

    def add_beside(self, area: Box, text: str, prefer_right: bool = False) -> None:
        """Insert text next to the nearest words on the area's line, or else after the nearest line."""
        reach = max(area.height / 2, 5)
        row = self._find_characters_between(area.center_y - reach, area.center_y + reach)
        # The distance and the index of each character on either side.
        left = [(area.left - box.right, index) for index, box in row if box.left < area.left]
        right = [(box.left - area.right, index) for index, box in row if box.left >= area.left]
        if right and (not left or (prefer_right and min(right) < min(left))):
            self._insertions[min(right)[1]] += f"{text} "
        elif left:
            self.add_after(min(left)[1], text)
        else:
            self.add_line(area, text)

    def add_line(self, area: Box, text: str) -> None:
        """Insert a new line after the last line that the area overlaps, or else after the line above it."""
        above = self._sorted_by_y[bisect_left(self._sorted_by_y, (area.bottom,)) :]
        if not above:
            self._insertions[0] += f"{text}\n"
            return
        line = self._find_characters_between(above[0][0], above[0][0] + 2)
        _, nearest = min((abs(box.left - area.left), index) for index, box in line)
        end = self._text.find("\r\n", nearest)
        self._insertions[end if end >= 0 else len(self._text)] += f"\n{text}"

    def get_text_at(self, indexes: list[int]) -> str:
        return self._text[min(indexes) : max(indexes) + 1]
