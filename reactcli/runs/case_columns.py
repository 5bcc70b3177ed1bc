"""Parses the `turns` and `stubs` of a row, and the file that `--stubs` names."""

import re
from contextlib import suppress
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.json_numbers import parse_json_keeping_zeros
from reactcli.core.messages import Json
from reactcli.core.stubs import Stubs
from reactcli.core.text_encoding import decode, read_file
from reactcli.runs.records import normalize_name

MAX_TURNS = 1000
MAX_STUBS_BYTES = 200_000_000
TURNS_EXAMPLE = '["Hi", "Refund order 7"]'


def parse_turns(cell: object) -> tuple[str, ...]:
    turns = _parse_json_cell(cell)
    if not isinstance(turns, list) or not turns:
        raise UsageError(f"turns must be a list of the user's messages, such as {TURNS_EXAMPLE}.")
    if len(turns) > MAX_TURNS:
        raise UsageError(f"turns has {len(turns):,} items, and the limit is {MAX_TURNS:,}.")
    for number, turn in enumerate(turns, 1):
        if not (isinstance(turn, str) and turn.strip()):
            raise UsageError(f"Item {number} of turns must be a message in quotes, and not blank.")
    return tuple(turn.strip() for turn in turns)


def is_list(cell: object) -> bool:
    return isinstance(_parse_json_cell(cell), list)


def pop_stubs(cells: Json) -> Json:
    """Remove the row's stubs from its cells, and return them. Ignoring any would let a real tool run."""
    names = [name for name in cells if normalize_name(name) == "stubs"]
    if len(names) > 1:
        raise UsageError("Two columns are named 'stubs'. Keep one.")
    for name, cell in cells.items():
        if name not in names and _looks_like_stubs(name, cell):
            raise UsageError(f"The column {name!r} seems to hold stubs. Name it 'stubs'.")
    if not names or _is_blank(cell := cells.pop(names[0])):
        return {}
    return _parse_stubs(cell)


def read_stubs_file(path: Path, warn: Warn) -> Json:
    text = decode(read_file(path, MAX_STUBS_BYTES), str(path), warn)
    try:
        return _parse_stubs(text)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _parse_stubs(cell: object) -> Json:
    try:
        return Stubs(parse_json_keeping_zeros(cell.strip()) if isinstance(cell, str) else cell).data
    except ValueError as error:
        raise UsageError(f"The stubs are not valid JSON: {error}.") from None


def _looks_like_stubs(name: str, cell: object) -> bool:
    if not (isinstance(cell, dict) or (isinstance(cell, str) and cell.startswith("{"))):
        return False
    from difflib import get_close_matches

    if get_close_matches(normalize_name(name), ["stubs"], cutoff=0.8):
        return True
    if not re.search("stub|mock", name, re.IGNORECASE):
        return False
    with suppress(UsageError):
        return bool(_parse_stubs(cell))
    return False


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _parse_json_cell(cell: object) -> object:
    """A table's cell holds JSON as text."""
    if isinstance(cell, str):
        with suppress(ValueError):
            return parse_json_keeping_zeros(cell.strip())
    return cell
