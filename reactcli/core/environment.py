"""Lends variables to `os.environ`, where Python tools look for them, and takes them back."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_originals: dict[str, str | None] = {}
_loans: dict[str, list[str]] = {}  # several agents may be open at once; the latest loan stands


@contextmanager
def lending(name: str, value: str) -> Iterator[None]:
    with _lock:
        _originals.setdefault(name, os.environ.get(name))
        _loans.setdefault(name, []).append(value)
        os.environ[name] = value
    try:
        yield
    finally:
        _take_back(name, value)


def _take_back(name: str, value: str) -> None:
    with _lock:
        _loans[name].remove(value)
        standing = _loans[name][-1] if _loans[name] else _originals.pop(name)
        if standing is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = standing


def own_environment() -> dict[str, str]:
    """The process's environment without the loans, which are not another agent's to see."""
    with _lock:
        variables = {**os.environ, **_originals}
    return {name: value for name, value in variables.items() if value is not None}
