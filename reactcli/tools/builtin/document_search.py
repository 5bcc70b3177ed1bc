"""The part of a search that goes through PDFs and office documents."""

import re
import time

from reactcli.core.words import counted
from reactcli.media.document_cache import DocumentCache
from reactcli.tools.builtin.query import Query
from reactcli.tools.jobs import current_job, masked

_PLACE = re.compile(r"\[(?:page \d+|slide \d+|sheet .+)\]")
_HYPHEN_IN_A_WORD = re.compile(r"-(?<=[^\W\d]-)(?=[^\W\d])")
_MOST_NAMED = 10


class DocumentSearch:
    """For one call. It converts for half of the call's time, and a further call goes on from there."""

    def __init__(self, may_write_cache: bool) -> None:
        self._cache = DocumentCache(may_write_cache)
        self._seconds = current_job().timeout or 60
        self._began = time.monotonic()
        self._problems: list[str] = []
        self._left_out: list[str] = []
        self._postponed = 0

    def lines_in(self, name: str, file: str, query: Query) -> list[str]:
        """Empty if the document cannot hold a match. They are numbered as `read_file` numbers them."""
        if not (document := self._cache.cached(file, self._seconds / 3)):
            if time.monotonic() - self._began > self._seconds / 2:
                self._postponed += 1
                return []
            document = self._cache.convert(file, self._seconds / 3, masked)
        if document.problem:
            self._problems.append(f"{name}: {document.problem}")
        if document.left_out:
            self._left_out.append(f"{name}: {document.left_out}")
        text, plain = document.text, _without_marks(document.text)
        if plain == text:
            return text.split("\n") if query.may_match(text) else []
        if not (query.may_match(text) or query.may_match(plain)):
            return []
        lines = []
        for marked, bare in zip(text.split("\n"), plain.split("\n"), strict=True):
            needs_bare = (
                marked != bare and query.start_in(marked) is None and query.start_in(bare) is not None
            )
            lines.append(bare if needs_bare else marked)
        return lines

    def hint(self, has_matches: bool) -> str:
        """What was not searched. What is hidden matters only where nothing was found."""
        gaps = self._problems if has_matches else self._problems + self._left_out
        sentences = [gap[:300] for gap in gaps[:_MOST_NAMED]]
        if len(gaps) > _MOST_NAMED:
            sentences.append(f"There are {len(gaps) - _MOST_NAMED:,} more such documents.")
        if self._postponed:
            postponed = counted(self._postponed, "document")
            sentences.append(f"The time ran out before {postponed}. Search again for those.")
        return f"Not all was searched. {' '.join(sentences)}" if sentences else ""


def _without_marks(text: str) -> str:
    """Bold, italics, CSV's doubled quotes and a PDF's hyphens at the ends of lines must not hide a phrase."""
    text = text.replace("*", "").replace('""', '"')
    return _HYPHEN_IN_A_WORD.sub("", text) if text.startswith("[page ") else text


def places_of(lines: list[str]) -> list[str]:
    """For each line of a document, its page, slide or sheet in brackets. Empty where it has none."""
    places, place = [], ""
    for line in lines:
        is_place = _PLACE.fullmatch(line)
        places.append("" if is_place else place)
        if is_place:
            place = f"{line} "
    return places
