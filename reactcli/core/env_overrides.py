"""Temporary overrides of `os.environ`, which is where Python tools look for their variables."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_originals: dict[str, str | None] = {}  # None for a variable that was not set
# Several agents may be open at once and override the same variable. The latest override wins.
_overrides: dict[str, list[str]] = {}


@contextmanager
def override_env_variable(name: str, value: str) -> Iterator[None]:
    """Set an environment variable for the duration of the block."""
    with _lock:
        _originals.setdefault(name, os.environ.get(name))
        _overrides.setdefault(name, []).append(value)
        os.environ[name] = value
    try:
        yield
    finally:
        _remove_override(name, value)


def _remove_override(name: str, value: str) -> None:
    with _lock:
        _overrides[name].remove(value)
        restored = _overrides[name][-1] if _overrides[name] else _originals.pop(name)
        if restored is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = restored


def get_original_environ() -> dict[str, str]:
    """Return the process's environment without overrides, so that no agent sees another's variables."""
    with _lock:
        variables = {**os.environ, **_originals}
    return {name: value for name, value in variables.items() if value is not None}
