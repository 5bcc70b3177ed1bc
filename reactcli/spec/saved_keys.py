"""Saves and removes API keys in the `.env` of the user's config directory."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from reactcli.core.errors import UsageError
from reactcli.core.files import make_private_directory, open_for_atomic_write
from reactcli.core.text_encoding import read_text
from reactcli.models.catalog import Vendor

MAX_KEY_CHARS = 8192
_SEARCH_VARIABLES = {"tavily": "TAVILY_API_KEY", "brave": "BRAVE_API_KEY"}


def list_key_variables(vendors: Mapping[str, Vendor]) -> dict[str, str]:
    """Return the name of the key's variable for each provider that takes a key."""
    variables = {name: vendor.key_variable for name, vendor in vendors.items() if vendor.key_variable}
    return variables | _SEARCH_VARIABLES


def parse_key(text: str) -> str:
    """Return the key in what the user pasted, which may be quoted or a whole line of a `.env`."""
    key = re.sub(
        r"^(export\s+)?[A-Z][A-Z0-9_]*(KEY|TOKEN)[A-Z_]*\s*=\s*", "", text.strip("\u200b \xa0\t\r\n")
    )
    key = key.strip("\"'")
    if not key:
        raise UsageError("No key was given, so nothing is saved.")
    if len(key) > MAX_KEY_CHARS or not re.fullmatch(r"[!#-&(-\[\]-~]+", key):
        raise UsageError(
            "That has a space, a second line or a character that no API key has. It is not saved."
        )
    return key


def save_key(path: Path, variable: str, key: str) -> None:
    value = key if re.fullmatch(r"[\w.:/+=-]+", key) else f"'{key}'"
    line = f"{variable}={value}"
    text, was_replaced = _replace_variable(path, variable, line)
    if not was_replaced:
        newline = "\r\n" if "\r\n" in text else "\n"
        if text and not text.endswith(("\n", "\r")):
            text += newline
        text += line + newline
    _write_privately(path, text)


def remove_key(path: Path, variable: str) -> bool:
    """Return False if the file does not set the variable."""
    text, was_removed = _replace_variable(path, variable, "")
    if was_removed:
        _write_privately(path, text)
    return was_removed


def _replace_variable(path: Path, variable: str, new_line: str) -> tuple[str, bool]:
    """Return the file's text with every line that sets the variable replaced, and whether there was one.

    python-dotenv's own `set_key` cannot read a file in another encoding, and drops the blank lines nearby.
    """
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a regular file.")
    text = read_text(path) if path.exists() else ""
    parts = []
    is_found = False
    for binding in parse_stream(io.StringIO(text, newline="")):
        original = binding.original.string
        if re.match(rf"(export\s+)?'?{variable}\b", original.strip()):
            is_found = True
            blank_lines = original[: len(original) - len(original.lstrip())].rstrip(" \t")
            line_ending = original[len(original.rstrip("\r\n")) :]
            original = blank_lines + (new_line + line_ending if new_line else "")
        parts.append(original)
    return "".join(parts), is_found


def _write_privately(path: Path, text: str) -> None:
    make_private_directory(path.parent)
    path.touch(0o600)
    path.chmod(0o600)  # before the key is written, which keeps these permissions
    with open_for_atomic_write(path) as stream:
        stream.write(text.encode())
