"""Masks secrets in text: both known values and values that are recognised by their format."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from reactcli.guard.secrets.content import MASK_PLACEHOLDER, MAX_TOKEN_CHARS, SECRET_MARKERS, mask_content
from reactcli.guard.secrets.names import (
    find_credentials,
    is_non_secret_setting,
    is_secret_variable_name,
    looks_random,
)

Mask = Callable[[str], str]

MIN_SECRET_CHARS = 8
ALWAYS_MASKED_CHARS = 20  # a secret of this length is masked even if it looks like ordinary words

_PLAIN_WORDS = re.compile(r"(?!sk-)([A-Z]?[a-z]+|[A-Z]+)([-_. ]([A-Z]?[a-z]+|[A-Z]+))*")
_IDENTIFIER = re.compile(r"[a-z]+(_[a-z]+)*")  # such as my_project, which also occurs in code


class Secrets:
    """The values that must never be shown, saved or sent to a model."""

    def __init__(self) -> None:
        # Maps each secret to its replacement. Sorted longest first, because one secret may contain another.
        self._replacements: dict[str, str] = {}

    @property
    def max_secret_bytes(self) -> int:
        """The size of the longest secret, in bytes.

        Code that truncates a stream keeps this many extra bytes, so that no secret is split before masking.
        """
        sizes = (len(text.encode(errors="replace")) for text in self._replacements)
        return max([MAX_TOKEN_CHARS, *sizes])

    def add_api_key(self, key: str) -> None:
        """Mask an API key, unless it is a placeholder such as `lm-studio` that ordinary text may contain."""
        if len(key) >= ALWAYS_MASKED_CHARS or not _PLAIN_WORDS.fullmatch(key):
            self._add_secret(key)

    def add_variable(self, name: str, value: str) -> None:
        """Mask a variable that is passed to a tool, if its name or its value suggests a secret."""
        if is_secret_variable_name(name) or looks_random(value):
            self._add_secret(value.removeprefix("Bearer "))
        self._add_embedded_credentials(value)

    def add_environment(self, variables: Mapping[str, str]) -> None:
        """Mask the secrets in environment variables that a command could print.

        A random-looking value is not enough here, because it is just as likely to be a commit hash.
        """
        for name, value in variables.items():
            value = value.strip()
            if value and is_secret_variable_name(name) and not is_non_secret_setting(name, value):
                self._add_secret_variable(name, value)
            self._add_embedded_credentials(value)

    def _add_secret_variable(self, name: str, value: str) -> None:
        if "PASS" in name.upper() or "SECRET" in name.upper():
            self._add_secret(value)
        else:
            self.add_api_key(value.removeprefix("Bearer "))
        if value not in self._replacements:
            # The value may occur in ordinary text, so mask it only where it follows the variable's name.
            for quote_char in ("", '"', "'"):
                self._add_replacement(f"{name}={quote_char}{value}", f"{name}={quote_char}{MASK_PLACEHOLDER}")

    def _add_embedded_credentials(self, value: str) -> None:
        for match in find_credentials(value):
            if f"://{match[1]}:" not in value:  # a password equal to the user name is just a default
                self._add_secret(match[1])
                self._add_secret(unquote(match[1]))
            before = value[match.start() : match.start(1)]
            after = value[match.end(1) : match.end()]
            self._add_replacement(match[0], f"{before}{MASK_PLACEHOLDER}{after}")

    def _add_secret(self, secret: str) -> None:
        if len(secret) < MIN_SECRET_CHARS:
            return
        if len(secret) < ALWAYS_MASKED_CHARS and _IDENTIFIER.fullmatch(secret):
            return
        for encoded in (secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")):
            self._add_replacement(encoded, MASK_PLACEHOLDER)

    def _add_replacement(self, text: str, replacement: str) -> None:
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
        if any(marker.encode() in data for marker in SECRET_MARKERS):
            return mask_content(data.decode("latin-1")).encode("latin-1")  # latin-1 preserves all other bytes
        return data


def no_mask(text: str) -> str:
    return text


def mask_json(value: Any, mask: Mask) -> Any:
    """Return a copy of a JSON value with every string masked."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {mask(key): mask_json(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_json(item, mask) for item in value]
    return value
