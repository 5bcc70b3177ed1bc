"""The part of `search_files` that searches PDFs and office documents."""

import re
import time

from reactcli.core.plurals import format_count
from reactcli.media.document_cache import DocumentCache
from reactcli.tools.builtin.search_query import Query
from reactcli.tools.execution import current_execution, masked

_LOCATION_MARKER = re.compile(r"\[(?:page \d+|slide \d+|sheet .+)\]")
_HYPHEN_IN_A_WORD = re.compile(r"-(?<=[^\W\d]-)(?=[^\W\d])")
_MAX_LISTED_DOCUMENTS = 10


class DocumentSearch:
    """Searches the documents of one call.

    Documents are converted to text only during the first half of the call's timeout. The text is cached,
    so a repeated search resumes with the documents that were postponed.
    """

    def __init__(self, may_write_cache: bool) -> None:
        self._cache = DocumentCache(may_write_cache)
        self._timeout = current_execution().timeout or 60
        self._started_at = time.monotonic()
        self._problems: list[str] = []
        self._omissions: list[str] = []  # Content that conversion leaves out, such as hidden sheets.
        self._postponed_count = 0

    def read_lines(self, name: str, file: str, query: Query) -> list[str]:
        """Return the document's lines as `read_file` numbers them.

        The list is empty if the document cannot contain a match, or if there is no time left to convert it.
        """
        document = self._cache.look_up(file, self._timeout / 3)
        if not document:
            if time.monotonic() - self._started_at > self._timeout / 2:
                self._postponed_count += 1
                return []
            document = self._cache.convert(file, self._timeout / 3, masked)
        if document.problem:
            self._problems.append(f"{name}: {document.problem}")
        if document.left_out:
            self._omissions.append(f"{name}: {document.left_out}")
        text = document.text
        plain_text = _strip_markup(text)
        if plain_text == text:
            return text.split("\n") if query.may_match(text) else []
        if not (query.may_match(text) or query.may_match(plain_text)):
            return []
        lines = []
        for line, plain_line in zip(text.split("\n"), plain_text.split("\n"), strict=True):
            only_plain_matches = (
                line != plain_line and query.find(line) is None and query.find(plain_line) is not None
            )
            lines.append(plain_line if only_plain_matches else line)
        return lines

    def format_hint(self, has_matches: bool) -> str:
        """Describe what was not searched. Omitted content is mentioned only if there were no matches."""
        gaps = self._problems if has_matches else self._problems + self._omissions
        sentences = [gap[:300] for gap in gaps[:_MAX_LISTED_DOCUMENTS]]
        if len(gaps) > _MAX_LISTED_DOCUMENTS:
            sentences.append(f"There are {len(gaps) - _MAX_LISTED_DOCUMENTS:,} more such documents.")
        if self._postponed_count:
            postponed = format_count(self._postponed_count, "document")
            sentences.append(f"The time ran out before {postponed}. Search again for those.")
        return f"Not all was searched. {' '.join(sentences)}" if sentences else ""


def _strip_markup(text: str) -> str:
    """Remove what could hide a phrase: bold, italics, CSV's doubled quotes and a PDF's hyphenation."""
    text = text.replace("*", "").replace('""', '"')
    return _HYPHEN_IN_A_WORD.sub("", text) if text.startswith("[page ") else text


def find_locations(lines: list[str]) -> list[str]:
    """Return a prefix for each line of a document, such as "[page 3] ", or "" if it has no location."""
    locations = []
    current = ""
    for line in lines:
        if _LOCATION_MARKER.fullmatch(line):
            locations.append("")
            current = f"{line} "
        else:
            locations.append(current)
    return locations
