"""Search and lookup in Wikipedia, as in the ReAct paper."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from reactcli.core.errors import ToolError, UsageError
from reactcli.spec.format import WikipediaTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies

SUMMARY_CHARACTERS = 1200
_LANGUAGE = re.compile(r"[a-z]{2,12}(-[a-z]{1,12}){0,2}")


@dataclass
class _Reading:
    """The last page that a search found, and how far each lookup has got."""

    sentences: list[str] = field(default_factory=list)
    keyword: str = ""
    given: int = 0


class Wikipedia:
    def __init__(self, supplies: Supplies[WikipediaTool]) -> None:
        self._keys = supplies.keys
        self._reading: _Reading = supplies.shared.setdefault("wikipedia", _Reading())
        if not _LANGUAGE.fullmatch(self._keys.language):
            raise UsageError('language must be a code such as "de".')

    @action  # not parallel: the next lookup depends on which search came last
    def search_wikipedia(self, topic: str, language: str = "") -> str:
        """Give the summary of a Wikipedia article."""
        language = language.strip().lower() or self._keys.language
        if not _LANGUAGE.fullmatch(language):
            raise ToolError("language must be a code such as de.")
        title = re.sub(r"[|\x1f]", " ", topic).strip()
        if not title:
            raise ToolError("Give a topic.")
        found = self._query(
            language,
            titles=title,
            prop="extracts|pageprops",
            explaintext=1,
            exsectionformat="wiki",
            redirects=1,
        )
        pages = found.get("pages", {})
        page: Any = next(iter(pages.values() if isinstance(pages, dict) else pages), {})
        is_ambiguous = "disambiguation" in page.get("pageprops", {})
        if is_ambiguous or not page.get("extract"):
            hits = self._query(language, list="search", srsearch=title, srlimit=6).get("search", [])
            similar = (
                "; ".join(hit["title"] for hit in hits[:6] if hit["title"] != page.get("title")) or "none"
            )
            if is_ambiguous:
                meanings = page.get("extract", "")[:600]
                return f"{topic!r} has several meanings. Search for one of: {similar}.\n{meanings}"
            return f"Could not find {topic!r}. Similar titles: {similar}."
        prose = re.sub(r"^=+ .* =+$", "", page["extract"], flags=re.MULTILINE)
        self._reading.sentences = [
            part for part in re.split(r"(?<=[.!?])\s+(?![a-z])|(?<=。)|\n+", prose) if part
        ]
        self._reading.keyword = ""
        link = f"https://{language}.wikipedia.org/wiki/{quote(page['title'].replace(' ', '_'), safe='()/,:')}"
        return f"{page['title']}: {_summary(page['extract'])}\n{link}"

    @action
    def lookup_wikipedia(self, keyword: str) -> str:
        """Give the next sentence with a keyword in the last Wikipedia article."""
        reading, wanted = self._reading, keyword.strip().casefold()
        if not reading.sentences:
            raise ToolError("No article is open. Use search_wikipedia first.")
        if wanted != reading.keyword:
            reading.keyword, reading.given = wanted, 0
        matches = [sentence for sentence in reading.sentences if wanted in sentence.casefold()]
        if reading.given >= len(matches):
            return f"No {'more ' if matches else ''}sentences hold {keyword!r}."
        reading.given += 1
        return f"({reading.given} of {len(matches)}) {matches[reading.given - 1]}"

    def _query(self, language: str, **parameters: Any) -> Any:
        from reactcli.tools.builtin.web import USER_AGENT, request_json

        base = (self._keys.base_url or f"https://{language}.wikipedia.org").rstrip("/")
        contact = self._keys.contact
        reply = request_json(
            base if base.endswith(".php") else f"{base}/w/api.php",
            params={"action": "query", "format": "json", **parameters},
            headers={"User-Agent": f"{USER_AGENT} ({quote(contact, safe=' @:/;+')})"},
        )
        if "error" in reply:
            raise ToolError(f"Wikipedia said: {reply['error'].get('info')}")
        return reply.get("query", {})


def _summary(extract: str) -> str:
    introduction = extract.partition("\n==")[0].strip()
    if len(introduction) <= SUMMARY_CHARACTERS:
        return introduction
    start = introduction[:SUMMARY_CHARACTERS]
    return start[: start.rfind(". ") + 1] or start
