"""The `web_search` tool, which uses the configured search provider or else the first that is available."""

from importlib.util import find_spec
from typing import Any

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.spec.config import SearchToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext, Unavailable

MAX_RESULTS = 5
_REQUIREMENTS = {
    "tavily": "TAVILY_API_KEY",
    "brave": "BRAVE_API_KEY",
    "searxng": "SEARXNG_URL",
    "ddgs": "the extra `search`",
}


class WebSearch:
    def __init__(self, context: BuiltinContext[SearchToolConfig]) -> None:
        self._base_url = context.config.base_url.rstrip("/")
        config = context.config
        chosen = config.provider
        if chosen and chosen not in _REQUIREMENTS:
            raise UsageError(f"provider cannot be {chosen!r}. {suggest(chosen, _REQUIREMENTS)}")
        # What each provider needs: an API key, a URL or an installed package.
        try:
            credentials = {
                "tavily": context.get_variable("TAVILY_API_KEY"),
                "brave": context.get_variable("BRAVE_API_KEY"),
                "searxng": self._base_url or context.get_variable("SEARXNG_URL"),
            }
        except UsageError:
            if not config.optional:
                raise
            raise Unavailable("is set up in a .env that needs `reactcli trust`") from None
        if chosen or not config.optional:
            credentials["ddgs"] = "installed" if find_spec("ddgs") else None
        candidates = [chosen] if chosen else list(credentials)
        usable = [name for name in candidates if credentials[name]]
        if not usable:
            raise Unavailable(f"needs {' or '.join(_REQUIREMENTS[name] for name in candidates)}")
        self._provider = usable[0]
        self._credential = str(credentials[self._provider])

    @action(parallel=True)
    def web_search(self, query: str) -> str:
        """Search the web."""
        from reactcli.tools.builtin.web import strip_tags

        entries = []
        for result in self._search(query)[:MAX_RESULTS]:
            snippet = (
                result.get("content")
                or strip_tags(result.get("description") or "")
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
            headers = {"Authorization": f"Bearer {self._credential}"}
            reply = request_json(
                url, "POST", headers=headers, json={"query": query, "max_results": MAX_RESULTS}
            )
        elif self._provider == "brave":
            url = f"{self._base_url or 'https://api.search.brave.com'}/res/v1/web/search"
            headers = {"X-Subscription-Token": self._credential, "Accept": "application/json"}
            params = {"q": query, "count": MAX_RESULTS}
            reply = request_json(url, headers=headers, params=params).get("web", {})
        elif self._provider == "searxng":
            status_messages = {403: "SearXNG refuses JSON. Add json to search.formats in its settings."}
            url = f"{self._credential.rstrip('/')}/search"
            reply = request_json(url, params={"q": query, "format": "json"}, status_messages=status_messages)
        else:
            return _search_with_ddgs(query)
        return list(reply.get("results", []))


def _search_with_ddgs(query: str) -> list[Any]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        return list(DDGS(timeout=4).text(query, max_results=MAX_RESULTS))
    except DDGSException as error:  # ddgs also raises this when there are no results.
        raise ToolError(
            f"The search gave nothing ({str(error)[:200]}). The network may be offline."
        ) from None
