"""The REPL's input line: history, completion, multi-line editing and a status bar."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, TextIO, cast

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from reactcli.agent import Agent
from reactcli.core.errors import ReactError
from reactcli.core.files import get_user_directory, make_private_directory


class _PrivateHistory(FileHistory):
    """Prompt history in a file that only the user can read, with secrets masked."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._path = get_user_directory("data") / "prompt-history"
        self._mask = mask
        super().__init__(self._path)

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return list(super().load_history_strings())
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):  # Saving the conversation fails too, and warns the user.
            make_private_directory(self._path.parent)
            self._path.touch(0o600)
            super().store_string(self._mask(string))


class _Completer(Completer):
    def __init__(self, get_commands: Callable[[], dict[str, str]], get_agent: Callable[[], Agent]) -> None:
        self._get_commands = get_commands
        self._get_agent = get_agent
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
        elif re.match(r"@[\w-]+:", word) and is_tab_pressed:
            yield from _complete_prefix(word, self._list_resources(word))
        elif word.startswith("@"):
            servers = (f"@{name}:" for name in self._get_agent().get_tools().mcp_servers)
            yield from _complete_prefix(word, servers)
            yield from _complete_path(word[1:].replace("\\ ", " "), complete_event)
        elif word and is_tab_pressed:  # Tools are completed only on Tab, or every word would open a menu.
            yield from _complete_prefix(word, self._get_agent().get_tools().by_name)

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


def _complete_path(prefix: str, complete_event: CompleteEvent) -> Iterator[Completion]:
    for path in PathCompleter(expanduser=True).get_completions(Document(prefix), complete_event):
        text = path.text.replace(" ", "\\ ")
        if os.path.isdir(os.path.expanduser(prefix + path.text)):
            text += "/"
        yield Completion(text, display=path.display)


def _make_key_bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("escape", "enter")
    def insert_newline(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @bindings.add("enter", filter=has_focus(DEFAULT_BUFFER))
    def submit(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    return bindings


def make_prompt(
    stream: IO[str],
    get_commands: Callable[[], dict[str, str]],
    get_agent: Callable[[], Agent],
    get_status: Callable[[], str],
    mask: Callable[[str], str] | None,
) -> PromptSession[str]:
    """Return the REPL's prompt. If `mask` is None, the history is not saved to disk."""
    return PromptSession(
        [("bold", "> ")],
        multiline=True,
        prompt_continuation="  ",
        key_bindings=_make_key_bindings(),
        history=_PrivateHistory(mask) if mask else InMemoryHistory(),
        auto_suggest=AutoSuggestFromHistory(),
        completer=_Completer(get_commands, get_agent),
        complete_while_typing=True,
        reserve_space_for_menu=4,
        enable_open_in_editor=True,
        tempfile_suffix=".md",
        bottom_toolbar=get_status,
        style=Style.from_dict({"auto-suggestion": "ansibrightblack"}),
        output=create_output(cast(TextIO, stream)),
    )
