"""The keys of the input line, beyond prompt-toolkit's own editing keys."""

import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from prompt_toolkit.application import get_app, run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyBindingsBase, KeyPressEvent, merge_key_bindings
from prompt_toolkit.key_binding.bindings.auto_suggest import load_auto_suggest_bindings
from prompt_toolkit.keys import Keys

from reactcli.core import children

DOUBLE_ESCAPE_SECONDS = 0.6
PASTE_GAP_SECONDS = 0.1  # an Enter that comes this soon after a pasted line is part of the paste


@dataclass(frozen=True)
class InputActions:
    submit: Callable[[], None]
    escape: Callable[[], None]
    switch_mode: Callable[[], object]
    is_running: Callable[[], bool]  # whether the agent is working


def build_key_bindings(actions: InputActions) -> KeyBindingsBase:
    bindings = KeyBindings()
    is_editing = has_focus(DEFAULT_BUFFER)
    is_idle = ~Condition(actions.is_running)
    is_empty = Condition(lambda: not get_app().current_buffer.text)
    last_escape_at = 0.0
    last_pasted_at = 0.0

    @bindings.add("enter", filter=is_editing)
    def submit(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif time.monotonic() - last_pasted_at < PASTE_GAP_SECONDS:
            insert_pasted_newline(event)
        elif not _complete_mention(buffer):
            actions.submit()

    @bindings.add("c-j", filter=is_editing)
    def handle_line_feed(event: KeyPressEvent) -> None:
        """Enter arrives like this if it was pressed while the line was hidden, when a paste is not marked.

        Several such lines stay in the draft, because one of them may start with `!` or `/`.
        """
        if event.app.key_processor.input_queue or "\n" in event.current_buffer.text:
            insert_pasted_newline(event)
        else:
            submit(event)

    def insert_pasted_newline(event: KeyPressEvent) -> None:
        nonlocal last_pasted_at
        event.current_buffer.insert_text("\n")
        last_pasted_at = time.monotonic()

    @bindings.add("escape", "enter", filter=is_editing)
    def insert_newline(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @bindings.add("escape", filter=is_editing & Condition(_is_escape_key), eager=True)
    def escape(event: KeyPressEvent) -> None:
        nonlocal last_escape_at
        is_second = time.monotonic() - last_escape_at < DOUBLE_ESCAPE_SECONDS
        last_escape_at = 0.0
        if has_completions():
            event.current_buffer.cancel_completion()
        elif actions.is_running():
            actions.escape()
        elif is_second and not event.current_buffer.text:
            event.app.exit(result="/rewind")
        else:
            last_escape_at = time.monotonic()

    @bindings.add("s-tab", filter=is_editing & ~has_completions)
    def switch_mode(_: KeyPressEvent) -> None:
        actions.switch_mode()

    @bindings.add("c-c", filter=is_editing)
    def interrupt(event: KeyPressEvent) -> None:
        if actions.is_running():  # in raw mode, the terminal does not send the signal itself
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        else:
            event.current_buffer.reset()

    @bindings.add("c-d", filter=is_editing & is_idle & is_empty)
    def leave(event: KeyPressEvent) -> None:
        event.app.exit(exception=EOFError())

    @bindings.add("c-z")
    def suspend(_: KeyPressEvent) -> None:
        run_in_terminal(_suspend)

    @bindings.add("c-x", "c-e", filter=is_editing & is_idle)
    async def open_editor(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        before = buffer.text
        with children.exempt_new():  # the editor may leave a window or a server open
            await buffer.open_in_editor()
        if buffer.text != before:
            actions.submit()

    return merge_key_bindings([load_auto_suggest_bindings(), bindings])


def _complete_mention(buffer: Buffer) -> bool:
    """If the menu is open on an `@` word that names no file, take its first match and return True."""
    state = buffer.complete_state
    if not (state and state.completions and state.current_completion is None):
        return False
    first = state.completions[0]
    typed = buffer.document.text_before_cursor[first.start_position :]
    if typed == "@" or not typed.startswith("@") or ":" in typed:
        return False
    if os.path.exists(os.path.expanduser(typed[1:].replace("\\ ", " "))):
        return False
    buffer.apply_completion(first)
    return True


def _is_escape_key() -> bool:
    """A terminal sends Alt plus a key as Esc and that key together. Alt-/ and Alt-Esc have no use here."""
    waiting = get_app().key_processor.input_queue
    return not waiting or waiting[0].key in (Keys.Escape, "/")


def _suspend() -> None:
    os.kill(0, signal.SIGTSTP)
    time.sleep(0.1)  # another thread may get the signal, and must stop us before raw mode is back
