"""Menus from which the user picks one item."""

import string
from collections.abc import Sequence
from typing import IO, TextIO, cast

from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session, get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output
from prompt_toolkit.shortcuts import choice


def pick(stream: IO[str], question: str, labels: dict[str, str], default: str | None = None) -> str | None:
    """Show a menu of labels. Return the key of the label that the user chooses, or None after Esc."""
    bindings = _bind_escape()

    @bindings.add(Keys.Any, filter=Condition(_is_text), eager=True)
    def go_back_to_prompt(event: KeyPressEvent) -> None:
        """Someone who types on has not noticed the menu, and their Enter must not choose from it."""
        event.app.exit(result=None)
        event.app.key_processor.feed(event.key_sequence[0], first=True)

    with create_app_session(output=create_output(cast(TextIO, stream))):
        return choice(question, options=list(labels.items()), default=default, key_bindings=bindings)


def _is_text() -> bool:
    """Return whether the key is a paste or a character. A digit chooses from the menu."""
    keys = get_app().key_processor.key_buffer
    key = keys[-1].key if keys else ""
    return key == Keys.BracketedPaste or (len(key) == 1 and key not in string.digits)


def search(stream: IO[str], question: str, items: Sequence[str]) -> str | None:
    """Show a long list, which typing narrows down. Return the item that the user chooses, or None after Esc.

    Enter takes the selected item, or else the first match. If nothing matches, it takes the typed text.
    """
    session: PromptSession[str | None] = PromptSession(
        question,
        completer=_MatchingItems(items),
        complete_while_typing=True,
        reserve_space_for_menu=10,
        key_bindings=_bind_escape(),
        erase_when_done=True,
        output=create_output(cast(TextIO, stream)),
    )
    try:
        text = (session.prompt(pre_run=session.default_buffer.start_completion) or "").strip()
    except EOFError:
        return None
    if not text or text in items:
        return text or None
    return next(iter(_find_matches(text, items)), text)


class _MatchingItems(Completer):
    def __init__(self, items: Sequence[str]) -> None:
        self._items = items

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> list[Completion]:
        return [Completion(item, -len(document.text)) for item in _find_matches(document.text, self._items)]


def _find_matches(text: str, items: Sequence[str]) -> list[str]:
    words = text.lower().split()
    return [item for item in items if all(word in item.lower() for word in words)]


def _bind_escape() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("escape", eager=True)
    def cancel(event: KeyPressEvent) -> None:
        event.app.exit(result=None)

    return bindings
