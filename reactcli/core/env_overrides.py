"""Temporary overrides of `os.environ`, which is where Python tools look for their variables."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_originals: dict[str, str | None] = {}  # None for a variable that was not set
# Several agents may be open at once and override the same variable. The latest override wins.
# Each has a token of its own, since two of them may have the same value.
_overrides: dict[str, dict[object, str]] = {}


@contextmanager
def override_env_variable(name: str, value: str) -> Iterator[None]:
    """Set an environment variable for the duration of the block."""
    token = object()
    with _lock:
        _originals.setdefault(name, os.environ.get(name))
        _overrides.setdefault(name, {})[token] = value
        os.environ[name] = value
    try:
        yield
    finally:
        _remove_override(name, token)


def _remove_override(name: str, token: object) -> None:
    with _lock:
        del _overrides[name][token]
        remaining = list(_overrides[name].values())
        restored = remaining[-1] if remaining else _originals.pop(name)
        if restored is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = restored


def get_original_environ() -> dict[str, str]:
    """Return the process's environment without overrides, so that no agent sees another's variables."""
    with _lock:
        variables = {**os.environ, **_originals}
    return {name: value for name, value in variables.items() if value is not None}
