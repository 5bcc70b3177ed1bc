"""Hides secrets in text: the values that reactcli knows, and those that show by their content."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from reactcli.guard.secrets.content import HIDDEN, LONGEST_TOKEN, MARKERS, mask_content
from reactcli.guard.secrets.names import credentials_in, is_a_setting, looks_random, names_a_secret

Mask = Callable[[str], str]

SHORTEST, SURELY_LONG_ENOUGH = 8, 20  # characters

_PLAIN_WORDS = re.compile(r"(?!sk-)([A-Z]?[a-z]+|[A-Z]+)([-_. ]([A-Z]?[a-z]+|[A-Z]+))*")
_IDENTIFIER = re.compile(r"[a-z]+(_[a-z]+)*")  # such as my_project, which code holds too


class Secrets:
    """The values that must never be shown, saved or sent to a model."""

    def __init__(self) -> None:
        # Each text with what takes its place. The longest comes first, since one may hold another.
        self._replacements: dict[str, str] = {}

    @property
    def longest(self) -> int:
        """In bytes. Whoever cuts a stream keeps this much more, so that no secret is cut in two."""
        known = (len(text.encode(errors="replace")) for text in self._replacements)
        return max([LONGEST_TOKEN, *known])

    def add_key(self, key: str) -> None:
        """Hide an API key, unless it is a placeholder such as `lm-studio`, which ordinary text may hold."""
        if len(key) >= SURELY_LONG_ENOUGH or not _PLAIN_WORDS.fullmatch(key):
            self._add(key)

    def add_variable(self, name: str, value: str) -> None:
        """Hide what a tool is given, if its name or its look says that it is a secret."""
        if names_a_secret(name) or looks_random(value):
            self._add(value.removeprefix("Bearer "))
        self._add_credentials_in(value)

    def add_environment(self, variables: Mapping[str, str]) -> None:
        """Hide the secrets among variables that a command could print.

        Only the name counts, since a value that looks random is as often the hash of a commit.
        """
        for name, value in variables.items():
            value = value.strip()
            if value and names_a_secret(name) and not is_a_setting(name, value):
                self._add_named(name, value)
            self._add_credentials_in(value)

    def _add_named(self, name: str, value: str) -> None:
        if "PASS" in name.upper() or "SECRET" in name.upper():
            self._add(value)
        else:
            self.add_key(value.removeprefix("Bearer "))
        if value not in self._replacements:  # ordinary text may hold it, so it is hidden only by its name
            for mark in ("", '"', "'"):
                self._replace(f"{name}={mark}{value}", f"{name}={mark}{HIDDEN}")

    def _add_credentials_in(self, value: str) -> None:
        for found in credentials_in(value):
            if f"://{found[1]}:" not in value:  # a password that equals its user's name is a default
                self._add(found[1])
                self._add(unquote(found[1]))
            before, after = value[found.start() : found.start(1)], value[found.end(1) : found.end()]
            self._replace(found[0], f"{before}{HIDDEN}{after}")

    def _add(self, secret: str) -> None:
        is_identifier = len(secret) < SURELY_LONG_ENOUGH and _IDENTIFIER.fullmatch(secret)
        if len(secret) < SHORTEST or is_identifier:
            return
        for form in (secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")):
            self._replace(form, HIDDEN)

    def _replace(self, text: str, replacement: str) -> None:
        if text not in self._replacements:
            pairs = [*self._replacements.items(), (text, replacement)]
            self._replacements = dict(sorted(pairs, key=lambda pair: -len(pair[0])))

    def mask(self, text: str) -> str:
        for secret, replacement in self._replacements.items():
            text = text.replace(secret, replacement)
        return mask_content(text)

    def mask_bytes(self, data: bytes) -> bytes:
        for secret, replacement in self._replacements.items():
            data = data.replace(secret.encode(errors="replace"), replacement.encode(errors="replace"))
        if any(marker.encode() in data for marker in MARKERS):
            return mask_content(data.decode("latin-1")).encode("latin-1")  # which keeps every other byte
        return data


def masked(value: Any, mask: Mask) -> Any:
    """A JSON value with each of its strings masked."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {mask(key): masked(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item, mask) for item in value]
    return value
