"""Web search through whichever service is set up."""

from importlib.util import find_spec
from typing import Any

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.spec.format import SearchTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies, Unavailable

RESULTS = 5
_NEEDS = {
    "tavily": "TAVILY_API_KEY",
    "brave": "BRAVE_API_KEY",
    "searxng": "SEARXNG_URL",
    "ddgs": "the extra `search`",
}


class WebSearch:
    def __init__(self, supplies: Supplies[SearchTool]) -> None:
        self._base_url = supplies.keys.base_url.rstrip("/")
        ready = {
            "tavily": supplies.variable("TAVILY_API_KEY"),
            "brave": supplies.variable("BRAVE_API_KEY"),
            "searxng": self._base_url or supplies.variable("SEARXNG_URL"),
            "ddgs": find_spec("ddgs") and "installed",
        }
        named = supplies.keys.provider
        if named and named not in ready:
            raise UsageError(f"provider cannot be {named!r}. {suggest(named, ready)}")
        usable = [name for name in ([named] if named else ready) if ready[name]]
        if not usable:
            raise Unavailable(f"needs {_NEEDS[named] if named else ' or '.join(_NEEDS.values())}")
        self._provider, self._access = usable[0], str(ready[usable[0]])

    @action(parallel=True)
    def web_search(self, query: str) -> str:
        """Search the web."""
        from reactcli.tools.builtin.web import without_tags

        entries = []
        for result in self._search(query)[:RESULTS]:
            snippet = (
                result.get("content")
                or without_tags(result.get("description") or "")
                or result.get("body")
                or ""
            )
            entries.append(
                f"{result.get('title', '')}\n{result.get('url') or result.get('href')}\n{snippet[:600]}"
            )
        return "\n\n".join(entries) or "No results."

    def _search(self, query: str) -> list[Any]:
        from reactcli.tools.builtin.web import request_json

        if self._provider == "tavily":
            url = f"{self._base_url or 'https://api.tavily.com'}/search"
            headers = {"Authorization": f"Bearer {self._access}"}
            reply = request_json(url, "POST", headers=headers, json={"query": query, "max_results": RESULTS})
        elif self._provider == "brave":
            url = f"{self._base_url or 'https://api.search.brave.com'}/res/v1/web/search"
            headers = {"X-Subscription-Token": self._access, "Accept": "application/json"}
            reply = request_json(url, headers=headers, params={"q": query, "count": RESULTS}).get("web", {})
        elif self._provider == "searxng":
            explain = {403: "SearXNG refuses JSON. Add json to search.formats in its settings."}
            url = f"{self._access.rstrip('/')}/search"
            reply = request_json(url, params={"q": query, "format": "json"}, explain=explain)
        else:
            return _search_without_key(query)
        return list(reply.get("results", []))


def _search_without_key(query: str) -> list[Any]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        return list(DDGS(timeout=4).text(query, max_results=RESULTS))
    except DDGSException as error:  # also its way to say that nothing was found
        raise ToolError(
            f"The search gave nothing ({str(error)[:200]}). The network may be offline."
        ) from None
