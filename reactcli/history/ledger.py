"""The usage ledger: one line for each request to a model, with no text of any conversation.

docs/usage.md describes the format. There is a file for each day and machine, because an append is only
atomic among the processes of one machine.
"""

import codecs
import errno
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache
from itertools import compress
from pathlib import Path

from reactcli.core.errors import Warn
from reactcli.core.files import get_user_directory, hash_text, make_private_directory
from reactcli.core.messages import Usage
from reactcli.core.prices import Charge

# The agent, the model, the service tier, the time, the four token counts and the cost.
_Entry = tuple[str, str, str, int, int, int, int, int, float | None]

_ENCODER = json.JSONEncoder(separators=(",", ":"))
_unwritable_directories: set[Path] = set()  # each is reported only once


@dataclass(frozen=True)
class Requests:
    """One day's requests of one agent to one model. Each sequence has an item for each request."""

    day: date
    agent: str
    model: str
    service_tier: str
    times: Sequence[int]
    token_columns: Sequence[Sequence[int]]  # in the order of the fields of Usage
    costs: Sequence[float | None]  # None where the price list decides

    @property
    def input_tokens(self) -> Sequence[int]:
        return self.token_columns[0]

    def sum_usage(self) -> Usage:
        return Usage(*map(sum, self.token_columns))

    def select(self, flags: list[bool]) -> "Requests":
        """Return the requests whose flag is true."""
        if all(flags):
            return self
        return replace(
            self,
            times=list(compress(self.times, flags)),
            token_columns=[list(compress(column, flags)) for column in self.token_columns],
            costs=list(compress(self.costs, flags)),
        )


def get_directory() -> Path:
    return get_user_directory("data") / "usage"


def append(agent: str, charge: Charge, warn: Warn) -> None:
    """Add a request to the ledger. A failure is only a warning."""
    if os.environ.get("REACTCLI_NO_LEDGER") == "1":
        return
    now = int(time.time())
    try:
        _open_file(now, os.environ.get("REACTCLI_HOME")).write(encode_entry(agent, charge, now))
    except OSError as error:
        directory = get_directory()
        if directory not in _unwritable_directories:
            _unwritable_directories.add(directory)
            warn(
                f"Requests are not added to `reactcli usage`: {error.strerror} ({directory}). "
                "REACTCLI_NO_LEDGER=1 turns that off."
            )


def close() -> None:
    """Close the file that `append` has left open. The next entry opens it again."""
    _open_file.cache_clear()


def encode_entry(agent: str, charge: Charge, timestamp: int) -> bytes:
    entry = [agent, charge.model, charge.service_tier, timestamp, *vars(charge.usage).values(), charge.cost]
    return f"{_ENCODER.encode(entry)}\n".encode()


class _AppendOnlyFile:
    """It is closed when the last thread has let go of it."""

    def __init__(self, path: Path) -> None:
        make_private_directory(path.parent)
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)

    def __del__(self) -> None:
        with suppress(AttributeError):  # it could not be opened
            os.close(self._descriptor)

    def write(self, line: bytes) -> None:
        if os.write(self._descriptor, line) < len(line):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@lru_cache(1)
def _open_file(timestamp: int, _home: str | None) -> _AppendOnlyFile:
    """A busy process opens the file only once a second. It still notices a new day, or a deleted file."""
    host = hash_text(os.uname().nodename)[:8]
    return _AppendOnlyFile(get_directory() / f"{date.fromtimestamp(timestamp)}.{host}.jsonl")


def read(first_day: date, warn: Warn) -> Iterator[Requests]:
    """Yield the requests from this day on. Damaged lines are skipped with a warning."""
    for path in sorted(get_directory().glob("*.jsonl")):
        try:
            day = date.fromisoformat(path.name[:10])
        except ValueError:
            continue
        if day < first_day:
            continue
        groups: defaultdict[tuple[str, str, str], list[_Entry]] = defaultdict(list)
        for entry in _read_entries(path, warn):
            groups[entry[:3]].append(entry)
        for names, entries in groups.items():
            _, _, _, times, *token_columns, costs = zip(*entries, strict=True)
            yield Requests(day, *names, times, token_columns, costs)


def _read_entries(path: Path, warn: Warn) -> list[_Entry]:
    """A file is parsed as one array, which is much faster. Only a damaged one is parsed line by line."""
    parse = _build_parser()
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8).strip()
    with suppress(ValueError):
        return parse(b"[%b]" % data.replace(b"\n", b","))
    entries = []
    damaged_count = 0
    for line in filter(bytes.strip, data.splitlines()):
        start = line.rfind(b'["')  # after a partly written entry, the next one starts in the same line
        try:
            entries += parse(b"[%b]" % line[start:])
        except ValueError:
            damaged_count += 1
        else:
            if line[:start].strip():
                damaged_count += 1
    if damaged_count:
        warn(f"{path} has damaged entries, which are left out: {damaged_count:,}.")
    return entries


@cache
def _build_parser() -> Callable[[bytes], list[_Entry]]:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(list[_Entry], config=ConfigDict(strict=True, allow_inf_nan=False)).validate_json
