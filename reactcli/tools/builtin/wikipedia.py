"""The `search_wikipedia` and `lookup_wikipedia` tools, as in the ReAct paper."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from reactcli.core.errors import ToolError, UsageError
from reactcli.spec.config import WikipediaToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext

MAX_SUMMARY_CHARS = 1200
_LANGUAGE_CODE = re.compile(r"[a-z]{2,12}(-[a-z]{1,12}){0,2}")


@dataclass
class _Article:
    """The article that the last search found, and the position of the current keyword lookup in it."""

    sentences: list[str] = field(default_factory=list)
    keyword: str = ""
    matches_returned: int = 0


class Wikipedia:
    def __init__(self, context: BuiltinContext[WikipediaToolConfig]) -> None:
        self._config = context.config
        self._article: _Article = context.shared.setdefault("wikipedia", _Article())
        if not _LANGUAGE_CODE.fullmatch(self._config.language):
            raise UsageError('language must be a code such as "de".')

    @action  # Not parallel, because a lookup depends on which search finished last.
    def search_wikipedia(self, topic: str, language: str = "") -> str:
        """Give the summary of a Wikipedia article."""
        language = language.strip().lower() or self._config.language
        if not _LANGUAGE_CODE.fullmatch(language):
            raise ToolError("language must be a code such as de.")
        title = re.sub(r"[|\x1f]", " ", topic).strip()
        if not title:
            raise ToolError("Give a topic.")
        result = self._query(
            language,
            titles=title,
            prop="extracts|pageprops",
            explaintext=1,
            exsectionformat="wiki",
            redirects=1,
        )
        pages = result.get("pages", {})
        page: Any = next(iter(pages.values() if isinstance(pages, dict) else pages), {})
        is_ambiguous = "disambiguation" in page.get("pageprops", {})
        if is_ambiguous or not page.get("extract"):
            hits = self._query(language, list="search", srsearch=title, srlimit=6).get("search", [])
            titles = [hit["title"] for hit in hits[:6] if hit["title"] != page.get("title")]
            similar = "; ".join(titles) or "none"
            if is_ambiguous:
                meanings = page.get("extract", "")[:600]
                return f"{topic!r} has several meanings. Search for one of: {similar}.\n{meanings}"
            return f"Could not find {topic!r}. Similar titles: {similar}."
        prose = re.sub(r"^=+ .* =+$", "", page["extract"], flags=re.MULTILINE)
        self._article.sentences = [
            part for part in re.split(r"(?<=[.!?])\s+(?![a-z])|(?<=。)|\n+", prose) if part
        ]
        self._article.keyword = ""
        url = f"https://{language}.wikipedia.org/wiki/{quote(page['title'].replace(' ', '_'), safe='()/,:')}"
        return f"{page['title']}: {_extract_summary(page['extract'])}\n{url}"

    @action
    def lookup_wikipedia(self, keyword: str) -> str:
        """Give the next sentence with a keyword in the last Wikipedia article."""
        article = self._article
        wanted = keyword.strip().casefold()
        if not article.sentences:
            raise ToolError("No article is open. Use search_wikipedia first.")
        if wanted != article.keyword:
            article.keyword = wanted
            article.matches_returned = 0
        matches = [sentence for sentence in article.sentences if wanted in sentence.casefold()]
        if article.matches_returned >= len(matches):
            return f"No {'more ' if matches else ''}sentences hold {keyword!r}."
        article.matches_returned += 1
        sentence = matches[article.matches_returned - 1]
        return f"({article.matches_returned} of {len(matches)}) {sentence}"

    def _query(self, language: str, **parameters: Any) -> Any:
        from reactcli.tools.builtin.web import USER_AGENT, request_json

        base = (self._config.base_url or f"https://{language}.wikipedia.org").rstrip("/")
        contact = self._config.contact
        reply = request_json(
            base if base.endswith(".php") else f"{base}/w/api.php",
            params={"action": "query", "format": "json", **parameters},
            headers={"User-Agent": f"{USER_AGENT} ({quote(contact, safe=' @:/;+')})"},
        )
        if "error" in reply:
            raise ToolError(f"Wikipedia said: {reply['error'].get('info')}")
        return reply.get("query", {})


def _extract_summary(extract: str) -> str:
    """Return the article's introduction, truncated at the end of a sentence if it is too long."""
    introduction = extract.partition("\n==")[0].strip()
    if len(introduction) <= MAX_SUMMARY_CHARS:
        return introduction
    start = introduction[:MAX_SUMMARY_CHARS]
    return start[: start.rfind(". ") + 1] or start
