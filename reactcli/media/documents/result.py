"""The result of a document conversion, and the notes and text markup that all formats share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

HIDDEN_TEXT_NOTE = "Hidden text is left out."
TRACKED_CHANGES_NOTE = "Tracked changes count as accepted."
CONDITIONAL_FORMATS_NOTE = "What conditional formatting colours or strikes out is not marked."
PICTURES_NOTE = "Pictures and embedded objects are left out."

SCRIPT_TAGS = {"superscript": "sup", "subscript": "sub"}
MIN_SUPERSCRIPT_OFFSET = 6  # in half points. A smaller offset is only a layout adjustment

_MAX_RANGES = 20


@dataclass
class ConvertedDocument:
    text: str  # empty for a scanned PDF
    notes: list[str] = field(default_factory=list)  # sentences that describe what is missing from the text
    file_type: str = ""  # such as "DOCX"
    pages: int = 0  # only set for a PDF
    is_protected: bool = False  # an encrypted PDF that opens without a password. Providers reject such files
    scanned_pages: list[int] = field(default_factory=list)

    def append(self, paragraphs: Iterable[str]) -> None:
        """Append the paragraphs to the text, skipping duplicates among them."""
        self.text = "\n\n".join([self.text, *dict.fromkeys(paragraphs)]).strip()


def is_about_missing_text(note: str) -> bool:
    return "left out" in note and "pictures" not in note.lower()


def format_checkbox(is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def enclose(text: str, opening: str, closing: str | None = None) -> str:
    """Wrap text in markup, leaving leading and trailing whitespace outside. Blank text is not wrapped."""
    stripped = text.strip()
    if not stripped:
        return text
    return text.replace(stripped, f"{opening}{stripped}{closing or opening}", 1)


def format_annotation(label: str, text: str) -> str:
    """Return "[label: text]", the markup for content outside the main text, such as a comment."""
    return f"[{label}: {' '.join(text.split())}]"


def is_page_number(header: str) -> bool:
    """Return whether a page header or footer contains nothing but a page number."""
    return bool(re.fullmatch(r"\W*(Page\W*)?\d{0,3}\W*((of|/)\W*\d{0,3}\W*)?", header))


def format_link(text: str, url: str) -> str:
    """Return a Markdown link, or only the URL if the text is empty or repeats the URL."""
    if text.strip().rstrip("/") in ("", url.removeprefix("mailto:").rstrip("/")):
        return url.removeprefix("mailto:")
    return f"[{text}]({url})"


def format_ranges(noun: str, numbers: Iterable[int]) -> str:
    """Return a noun followed by ranges of numbers, such as "rows 3, 7-9"."""
    ranges: list[list[int]] = []
    for number in sorted(numbers):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    labels = [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
    if len(labels) > _MAX_RANGES:
        labels[_MAX_RANGES:] = ["and more"]
    is_singular = len(ranges) == 1 and ranges[0][0] == ranges[0][1]
    return f"{noun if is_singular else noun + 's'} {', '.join(labels)}"


def format_merged_cell(text: str, direction: str) -> str:
    """Return the text for a cell that is covered by a merged cell with the given text.

    Short text is repeated. A number is not, because it would then be counted twice.
    """
    if re.match(r"\W*\d", text) or len(text) > 80:
        return f"(merged with {direction})"
    return text
