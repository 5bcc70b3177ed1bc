"""Completion in the input line: commands, models, tools, MCP resources and paths."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from reactcli.agent import Agent
from reactcli.core.errors import ReactError
from reactcli.guard.modes import MODES
from reactcli.ui.file_index import FileIndex

MAX_PATH_COMPLETIONS = 30


class ChatCompleter(Completer):
    def __init__(self, get_commands: Callable[[], dict[str, str]], get_agent: Callable[[], Agent]) -> None:
        self._get_commands = get_commands
        self._get_agent = get_agent
        self.file_index = FileIndex()
        self._model_cache: dict[str, list[str]] = {}  # Model names, by provider.

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        word = re.split(r"(?<!\\)\s", document.text_before_cursor[-1000:])[-1]
        is_tab_pressed = complete_event.completion_requested
        if word.startswith("/") and word == document.text_before_cursor:
            for name, summary in self._get_commands().items():
                if name.startswith(word):
                    yield Completion(name, -len(word), display_meta=summary)
        elif document.text_before_cursor == f"/model {word}":
            yield from _complete_prefix(word, self._list_models(word, may_fetch=is_tab_pressed))
        elif document.text_before_cursor == f"/mode {word}":
            yield from _complete_prefix(word, MODES)
        elif re.match(r"@[\w-]+:", word) and is_tab_pressed:
            yield from _complete_prefix(word, self._list_resources(word))
        elif word.startswith("@"):
            servers = (f"@{name}:" for name in self._get_agent().get_tools().mcp_servers)
            yield from _complete_prefix(word, servers)
            yield from self._complete_path(word, complete_event)
        elif word and is_tab_pressed:  # Tools are completed only on Tab, or every word would open a menu.
            yield from _complete_prefix(word, self._get_agent().get_tools().by_name)

    def _complete_path(self, word: str, complete_event: CompleteEvent) -> Iterator[Completion]:
        """Yield the paths that start with the typed text, which may be anywhere, and then fuzzy matches."""
        typed = word[1:].replace("\\ ", " ")
        paths = []
        entries = PathCompleter(expanduser=True).get_completions(Document(typed), complete_event)
        for entry in islice(entries, MAX_PATH_COMPLETIONS):
            path = typed + entry.text
            paths.append(f"{path}/" if os.path.isdir(os.path.expanduser(path)) else path)
        if typed and not (typed.startswith(("/", "~", "..")) or (paths and typed.endswith("/"))):
            paths += self.file_index.search(typed.removeprefix("./"), MAX_PATH_COMPLETIONS)
        for path in dict.fromkeys(paths):
            yield Completion("@" + path.replace(" ", "\\ "), -len(word), display=path)

    def _list_resources(self, word: str) -> list[str]:
        name = word[1:].partition(":")[0]
        with suppress(KeyError, ReactError):
            server = self._get_agent().get_tools().mcp_servers[name]
            return [f"@{name}:{uri}" for uri in server.list_resources(timeout=3)]
        return []

    def _list_models(self, word: str, may_fetch: bool) -> list[str]:
        """Return the configured providers, or the provider's models if `word` already has a colon.

        The list of models is requested from the provider only if `may_fetch` is true.
        """
        from reactcli.agent.provider_listing import list_models, list_providers

        spec = self._get_agent().get_spec()
        environment = self._get_agent().get_context().environment
        provider, colon, _ = word.partition(":")
        if not colon:
            prefixes = [f"{item.name}:" for item in list_providers(spec, environment) if not item.error]
            return [*prefixes, "local"]
        if may_fetch and provider not in self._model_cache:
            with suppress(ReactError):
                self._model_cache[provider] = list_models(provider, spec, environment, seconds=3)
        return list(dict.fromkeys([*spec.models, *self._model_cache.get(provider, [])]))


def _complete_prefix(word: str, names: Iterable[str]) -> Iterator[Completion]:
    for name in names:
        if name.startswith(word):
            yield Completion(name, -len(word))
