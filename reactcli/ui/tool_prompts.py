"""Lets the input line answer a Python tool's calls to `input` and `getpass`.

The originals cannot be cancelled, so they would keep taking keys after their tool was stopped.
"""

import builtins
import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Takes the prompt and whether the answer is a password. It raises EOFError if there is no answer.
Asker = Callable[[str, bool], str]

_askers: list[Asker] = []


def replace_prompt_functions() -> None:
    """Call this before the tools are imported, since `from getpass import getpass` keeps what it finds."""
    original_input = builtins.input
    original_getpass = getpass.getpass

    def ask(prompt: object = "", /) -> str:
        return _askers[-1](str(prompt), False) if _askers else original_input(prompt)

    def ask_password(prompt: str = "Password: ", *arguments: Any, **options: Any) -> str:
        return _askers[-1](prompt, True) if _askers else original_getpass(prompt, *arguments, **options)

    builtins.input = ask
    getpass.getpass = ask_password


@contextmanager
def answer_prompts_with(asker: Asker) -> Iterator[None]:
    _askers.append(asker)
    try:
        yield
    finally:
        _askers.remove(asker)
