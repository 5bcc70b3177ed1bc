"""The characters of a PDF's page with their places, so that marks can be put among them."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from ctypes import c_double, create_string_buffer
from functools import cached_property
from math import inf
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from reactcli.core.decoding import encodable
from reactcli.media.documents.symbols import PRIVATE_USE, symbol_text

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
    def middle(self) -> float:
        return (self.bottom + self.top) / 2

    def overlaps(self, other: "Box") -> bool:
        is_level = self.bottom <= other.top and other.bottom <= self.top
        return is_level and self.left <= other.right and other.left <= self.right

    def turned(self, rotation: int) -> "Box":
        """Where it lies once its page is turned clockwise by this many degrees."""
        box = self
        for _ in range(rotation // 90):
            box = Box(box.bottom, -box.right, box.top, -box.left)
        return box


class PageText:
    def __init__(self, characters: pypdfium2.PdfTextPage, rotation: int) -> None:
        self._characters, self.rotation = characters, rotation
        self._text: str = characters.get_text_range()
        if len(self._text) != (count := characters.count_chars()):  # a character's index must be its place
            self._text = "".join(
                chr(min(raw.FPDFText_GetUnicode(characters, i), 0x10FFFF)) for i in range(count)
            )
        self._insertions: defaultdict[int, str] = defaultdict(str)  # by the index that each stands before
        self._struck: set[int] = set()
        self._moved: set[int] = set()  # the characters for which an insertion now stands

    def finished(self) -> str:
        for index in self._struck:
            if index - 1 not in self._struck:
                self._insertions[index] += "~~"
            if index + 1 not in self._struck:
                self._insertions[index + 1] = "~~" + self._insertions[index + 1]
        self._move_values_to_labels()
        pieces, start = [], 0
        for index in sorted(self._insertions.keys() | self._moved):
            pieces += [self._text[start:index], self._insertions[index]]
            start = index + 1 if index in self._moved else index
        # PDFium marks a hyphen at the end of a line with a control character.
        text = re.sub("[\x02\ufffe]", "-", "".join([*pieces, self._text[start:]]))
        text = re.sub("[\x00-\x08\x0b-\x1f]", "", text)
        return encodable(text.replace("~~ ~~", " ").replace("</sup>\n ", "</sup> ").strip())

    def _move_values_to_labels(self) -> None:
        """PDFium keeps the order of drawing, and the values of a printed form are drawn after all its labels.

        Any other line stays where it is, since it may belong to a second column or a wrapped cell.
        """
        if ":" not in self._text:
            return
        lowest = inf
        for line in _LINE.finditer(self._text):
            height = self._baseline(line.start())
            if height > lowest + 2 and not line[0].rstrip().endswith(":"):
                self._move_after_label(line)
            lowest = min(lowest, height)

    def _move_after_label(self, line: re.Match[str]) -> None:
        start = self._box(line.start())
        row = self._between(start.middle - start.height * 0.4, start.middle + start.height * 0.4)
        left = [(box.left, index) for index, box in row if index < line.start() and box.left < start.left]
        if left and self._text[label := max(left)[1]] == ":":
            indexes = range(line.start(), line.end())
            kept = ((index, "" if index in self._moved else self._text[index]) for index in indexes)
            text = "".join(self._insertions.pop(index, "") + character for index, character in kept)
            self.add_after(label, text + self._insertions.pop(line.end(), ""))
            self._moved.update(range(self._text.rfind("\n", 0, line.start()), line.end()))

    def _box(self, index: int) -> Box:
        """As high as its line, whatever the letter."""
        return Box(*self._characters.get_charbox(index, loose=True)).turned(self.rotation)

    @cached_property
    def _by_height(self) -> list[tuple[float, int, Box]]:
        boxes = ((index, self._box(index)) for index, each in enumerate(self._text) if not each.isspace())
        return sorted((box.middle, index, box) for index, box in boxes)

    def _between(self, bottom: float, top: float) -> list[tuple[int, Box]]:
        start = bisect_left(self._by_height, (bottom,))
        end = bisect_right(self._by_height, (top, len(self._text)))
        return sorted((index, box) for _, index, box in self._by_height[start:end])

    def within(self, area: Box) -> list[tuple[int, Box]]:
        """The characters whose centres lie in the area."""
        row = self._between(area.bottom, area.top)
        return [(index, box) for index, box in row if area.left <= box.left + box.width / 2 <= area.right]

    def mark_raised_digits(self) -> None:
        """Without this, 10⁶ would read 106, and 2019 with a footnote's number 20191."""
        for found in _NUMBER_AFTER_A_CHARACTER.finditer(self._text):
            base = found.start() - 1
            for end in dict.fromkeys([found.end(), found.end(1)]):
                if self._is_raised(end - 1, base):
                    first = next(index for index in range(base + 1, end) if self._is_raised(index, base))
                    self._insertions[first] += "<sup>"
                    self._insertions[end] += "</sup>"
                    break

    def read_symbols(self) -> None:
        """A symbol font's characters often have no Unicode but that for private use."""
        for found in PRIVATE_USE.finditer(self._text):
            name = create_string_buffer(200)
            raw.FPDFText_GetFontInfo(self._characters, found.start(), name, len(name), None)
            self._insertions[found.start()] += symbol_text(found[0], name.value.decode(errors="replace"))
            self._moved.add(found.start())

    def _is_raised(self, index: int, base: int) -> bool:
        rise = self._baseline(index) - self._baseline(base)
        return rise > 1 and 0.15 < rise / max(self._box(base).height, 1) < 0.7

    def _baseline(self, index: int) -> float:
        x, y = c_double(), c_double()
        raw.FPDFText_GetCharOrigin(self._characters, index, x, y)
        return Box(x.value, y.value, x.value, y.value).turned(self.rotation).bottom

    def mark_struck_by(self, lines: list[Box]) -> None:
        """A line strikes out text if it runs through its middle and, unlike a table's rule, ends with it."""
        for line in lines:
            nearby = self.within(Box(line.left, line.middle - 10, line.right, line.middle + 10))
            crossed = [
                (index, box) for index, box in nearby if abs(box.middle - line.middle) < box.height * 0.2
            ]
            if crossed and sum(box.width for _, box in crossed) > line.width * 0.6:
                self.mark_struck([index for index, _ in crossed])

    def mark_struck(self, indexes: list[int]) -> None:
        self._struck.update(indexes)

    def add_after(self, index: int, text: str) -> None:
        self._insertions[index + 1] += f" {text}"

    def add_beside(self, area: Box, text: str, prefers_right: bool = False) -> None:
        """Next to the nearest words on the same line, or else after the nearest line."""
        reach = max(area.height / 2, 5)
        row = self._between(area.middle - reach, area.middle + reach)
        # The distance and the index of each character on either side.
        left = [(area.left - box.right, index) for index, box in row if box.left < area.left]
        right = [(box.left - area.right, index) for index, box in row if box.left >= area.left]
        if right and (not left or (prefers_right and min(right) < min(left))):
            self._insertions[min(right)[1]] += f"{text} "
        elif left:
            self.add_after(min(left)[1], text)
        else:
            self.add_line(area, text)

    def add_line(self, area: Box, text: str) -> None:
        """After the last line that the area reaches, or else the one above it."""
        above = self._by_height[bisect_left(self._by_height, (area.bottom,)) :]
        if not above:
            self._insertions[0] += f"{text}\n"
            return
        line = self._between(above[0][0], above[0][0] + 2)
        _, nearest = min((abs(box.left - area.left), index) for index, box in line)
        end = self._text.find("\r\n", nearest)
        self._insertions[end if end >= 0 else len(self._text)] += f"\n{text}"

    def words_at(self, indexes: list[int]) -> str:
        return self._text[min(indexes) : max(indexes) + 1]
