"""What a conversion gives, and the words that all formats share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

HIDDEN_TEXT = "Hidden text is left out."
TRACKED_CHANGES = "Tracked changes count as accepted."
CONDITIONAL_FORMATS = "What conditional formatting colours or strikes out is not marked."
PICTURES = "Pictures and embedded objects are left out."

SCRIPT_TAGS = {"superscript": "sup", "subscript": "sub"}
RAISED_FROM = 6  # half points. Text that is shifted by less is only adjusted

_MOST_RANGES = 20


@dataclass
class Converted:
    text: str  # empty for a scanned PDF
    notes: list[str] = field(default_factory=list)  # sentences that say what the text lacks
    kind: str = ""  # such as DOCX
    pages: int = 0  # of a PDF
    is_protected: bool = False  # a PDF that opens without a password, but which providers refuse
    scanned_pages: list[int] = field(default_factory=list)

    def append(self, paragraphs: Iterable[str]) -> None:
        """Add each of these once, after the text."""
        self.text = "\n\n".join([self.text, *dict.fromkeys(paragraphs)]).strip()


def is_about_missing_text(note: str) -> bool:
    return "left out" in note and "pictures" not in note.lower()


def checkbox(is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def enclosed(text: str, opening: str, closing: str | None = None) -> str:
    """With the marks around its words, and any space outside them."""
    words = text.strip()
    return text.replace(words, f"{opening}{words}{closing or opening}", 1) if words else text


def labelled(label: str, text: str) -> str:
    """Something that stands beside the running text, such as a comment."""
    return f"[{label}: {' '.join(text.split())}]"


def is_page_number(header: str) -> bool:
    """Whether a page's header or footer has nothing else to say."""
    return bool(re.fullmatch(r"\W*(Page\W*)?\d{0,3}\W*((of|/)\W*\d{0,3}\W*)?", header))


def link(text: str, address: str) -> str:
    if text.strip().rstrip("/") in ("", address.removeprefix("mailto:").rstrip("/")):
        return address.removeprefix("mailto:")
    return f"[{text}]({address})"


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """Such as "rows 3, 7-9"."""
    ranges: list[list[int]] = []
    for number in sorted(numbers):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    listed = [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
    if len(listed) > _MOST_RANGES:
        listed[_MOST_RANGES:] = ["and more"]
    is_one = len(ranges) == 1 and ranges[0][0] == ranges[0][1]
    return f"{noun if is_one else noun + 's'} {', '.join(listed)}"


def merged_cell(text: str, direction: str) -> str:
    """What stands in a cell that a merged one covers. A number is not repeated, or it would count twice."""
    if re.match(r"\W*\d", text) or len(text) > 80:
        return f"(merged with {direction})"
    return text
