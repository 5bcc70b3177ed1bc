"""Keys and tokens: which values are secret, and hiding them in text."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

Mask = Callable[[str], str]

HIDDEN = "[key hidden]"
SHORTEST, SURELY_LONG_ENOUGH = 8, 20  # characters

_PLAIN_WORDS = re.compile(r"(?!sk-)([A-Z]?[a-z]+|[A-Z]+)([-_. ]([A-Z]?[a-z]+|[A-Z]+))*")
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTHORIZATION|COOKIE|KEY(?![A-Z])|(?<![A-Z])(PASS|PAT|PWD|AUTH)(?![A-Z])"
)
_NAMES_A_PLACE = re.compile(r"[-_](FILE|PATH|DIR|URL|SOCK)$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]*[A-Za-z\d]{16}[\w+=-]*")
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def names_a_secret(variable: str) -> bool:
    name = variable.upper()
    is_git_setting = name.startswith("GIT_CONFIG_KEY_")
    return bool(_SECRET_NAME.search(name)) and not (_NAMES_A_PLACE.search(name) or is_git_setting)


def is_secret_variable(name: str, value: str) -> bool:
    """By its name or by its look, or for a password that it holds."""
    return _is_secret_as_a_whole(name, value) or bool(_PASSWORD_IN_URL.search(value))


def _is_secret_as_a_whole(name: str, value: str) -> bool:
    return names_a_secret(name) or bool(_RANDOM.fullmatch(value[:500]))


class Secrets:
    """The values that must never be shown, saved or sent to a model."""

    def __init__(self) -> None:
        self._forms: list[str] = []  # longest first, since one may hold another

    @property
    def longest(self) -> int:
        """In bytes. Whoever cuts a stream keeps this much more, so that no secret is cut in two."""
        return max((len(form.encode(errors="replace")) for form in self._forms), default=0)

    def add_key(self, key: str) -> None:
        """Hide an API key, unless it is a placeholder such as `lm-studio`, which ordinary text may hold."""
        if len(key) >= SURELY_LONG_ENOUGH or not _PLAIN_WORDS.fullmatch(key):
            self._add(key)

    def add_variable(self, name: str, value: str) -> None:
        """Hide what a tool is given, if its name or its look says that it is a secret."""
        if _is_secret_as_a_whole(name, value):
            self._add(value.removeprefix("Bearer "))
        for password in _PASSWORD_IN_URL.findall(value):
            self._add(password)

    def _add(self, secret: str) -> None:
        is_one_word = secret.isalpha() and secret.islower() and len(secret) < SURELY_LONG_ENOUGH
        if len(secret) < SHORTEST or is_one_word:
            return
        forms = {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")}
        self._forms = sorted({*self._forms, *forms}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, HIDDEN)
        return text

    def mask_bytes(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form.encode(errors="replace"), HIDDEN.encode())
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
