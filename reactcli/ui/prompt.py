"""The REPL's input line: history, completion, several lines and a status bar."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, TextIO, cast

from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.shortcuts import choice
from prompt_toolkit.styles import Style

from reactcli.agent.session import Session
from reactcli.core.errors import ReactError
from reactcli.core.files import make_private_folder, user_folder


class _PrivateHistory(FileHistory):
    def __init__(self, mask: Callable[[str], str]) -> None:
        self._path, self._mask = user_folder("data") / "prompt-history", mask
        super().__init__(self._path)

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return list(super().load_history_strings())
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):  # the conversation's own file gives the warning
            make_private_folder(self._path.parent)
            self._path.touch(0o600)
            super().store_string(self._mask(string))


class _Completer(Completer):
    def __init__(self, commands: Callable[[], dict[str, str]], session: Callable[[], Session]) -> None:
        self._commands, self._session = commands, session
        self._listed: dict[str, list[str]] = {}  # the models of the providers that have been asked

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        word = re.split(r"(?<!\\)\s", document.text_before_cursor[-1000:])[-1]
        if word.startswith("/") and word == document.text_before_cursor:
            for name, summary in self._commands().items():
                if name.startswith(word):
                    yield Completion(name, -len(word), display_meta=summary)
        elif document.text_before_cursor == f"/model {word}":
            names = self._models(word, may_ask=complete_event.completion_requested)
            yield from (Completion(name, -len(word)) for name in names if name.startswith(word))
        elif re.match(r"@[\w-]+:", word) and complete_event.completion_requested:
            yield from (
                Completion(name, -len(word)) for name in self._resources(word) if name.startswith(word)
            )
        elif word.startswith("@"):
            servers = (f"@{name}:" for name in self._session().assembly.servers)
            yield from (Completion(name, -len(word)) for name in servers if name.startswith(word))
            start = word[1:].replace("\\ ", " ")
            for path in PathCompleter(expanduser=True).get_completions(Document(start), complete_event):
                is_folder = os.path.isdir(os.path.expanduser(start + path.text))
                yield Completion(path.text.replace(" ", "\\ ") + "/" * is_folder, display=path.display)
        elif word and complete_event.completion_requested:  # only on Tab, or every word would open a menu
            tools = self._session().toolbox.tools
            yield from (Completion(name, -len(word)) for name in tools if name.startswith(word))

    def _resources(self, word: str) -> list[str]:
        name = word[1:].partition(":")[0]
        with suppress(KeyError, ReactError):
            return [f"@{name}:{uri}" for uri in self._session().assembly.servers[name].resources(seconds=3)]
        return []

    def _models(self, word: str, may_ask: bool) -> list[str]:
        """The providers that are set up, and after one's colon its models. Only Tab asks its server."""
        from reactcli.agent.directory import list_models, list_providers

        spec, settings = self._session().spec, self._session().context.settings
        provider, colon, _ = word.partition(":")
        if not colon:
            return [*(f"{each.name}:" for each in list_providers(spec, settings) if not each.error), "local"]
        if may_ask and provider not in self._listed:
            with suppress(ReactError):
                self._listed[provider] = list_models(provider, spec, settings, seconds=3)
        return list(dict.fromkeys([*spec.models, *self._listed.get(provider, [])]))


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("enter", filter=has_focus(DEFAULT_BUFFER))
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    return keys


def pick(stream: IO[str], question: str, labels: dict[str, str]) -> str | None:
    """The key of the label that the user chooses, or None after Esc."""
    keys = KeyBindings()
    keys.add("escape", eager=True)(lambda event: event.app.exit(result=None))
    with create_app_session(output=create_output(cast(TextIO, stream))):
        return choice(question, options=list(labels.items()), key_bindings=keys)


def make_prompt(
    stream: IO[str],
    commands: Callable[[], dict[str, str]],
    session: Callable[[], Session],
    status: Callable[[], str],
    mask: Callable[[str], str] | None,
) -> PromptSession[str]:
    """With no `mask`, what is typed is not saved."""
    return PromptSession(
        [("bold", "> ")],
        multiline=True,
        prompt_continuation="  ",
        key_bindings=_keys(),
        history=_PrivateHistory(mask) if mask else InMemoryHistory(),
        auto_suggest=AutoSuggestFromHistory(),
        completer=_Completer(commands, session),
        complete_while_typing=True,
        reserve_space_for_menu=4,
        enable_open_in_editor=True,
        tempfile_suffix=".md",
        bottom_toolbar=status,
        style=Style.from_dict({"auto-suggestion": "ansibrightblack"}),
        output=create_output(cast(TextIO, stream)),
    )
