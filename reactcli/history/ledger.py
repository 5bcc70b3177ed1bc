"""The usage ledger: one line for each request to a model, with no text of any conversation.

docs/usage.md describes the format. There is a file for each day and machine, because an append is only
atomic among the processes of one machine.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from reactcli.core.errors import Warn
from reactcli.core.files import get_user_directory, hash_text, make_private_directory
from reactcli.core.prices import Charge

_NUMBERS_PER_ENTRY = 6
_unwritable_files: set[str] = set()  # each is reported only once


@dataclass(frozen=True)
class Requests:
    """One day's requests of one agent to one model. The lists are columns, with an item for each request."""

    day: date
    agent: str
    model: str
    service_tier: str
    times: list[int]
    token_columns: list[list[int]]  # in the order of the fields of Usage
    costs: list[float | None]  # None where the price list decides

    def select(self, positions: list[int]) -> "Requests":
        return Requests(
            self.day,
            self.agent,
            self.model,
            self.service_tier,
            [self.times[position] for position in positions],
            [[column[position] for position in positions] for column in self.token_columns],
            [self.costs[position] for position in positions],
        )


def get_directory() -> Path:
    return get_user_directory("data") / "usage"


def append(agent: str, charge: Charge, warn: Warn) -> None:
    """Add a request to the ledger. A failure is only a warning."""
    if os.environ.get("REACTCLI_NO_LEDGER") == "1":
        return
    now = int(time.time())
    path = os.path.join(get_directory(), f"{date.fromtimestamp(now)}.{_hash_host_name()}.jsonl")
    try:
        _append_line(path, encode_entry(agent, charge, now))
    except OSError as error:
        if path not in _unwritable_files:
            _unwritable_files.add(path)
            warn(
                f"Requests are not added to `reactcli usage`: {error.strerror} ({os.path.dirname(path)}). "
                "REACTCLI_NO_LEDGER=1 turns that off."
            )


def encode_entry(agent: str, charge: Charge, timestamp: int) -> bytes:
    entry = [agent, charge.model, charge.service_tier, timestamp, *vars(charge.usage).values(), charge.cost]
    return f"{json.dumps(entry, separators=(',', ':'))}\n".encode()


@cache
def _hash_host_name() -> str:
    return hash_text(os.uname().nodename)[:8]


def _append_line(path: str, line: bytes) -> None:
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
    try:
        descriptor = os.open(path, flags, 0o600)
    except FileNotFoundError:
        make_private_directory(Path(path).parent)
        descriptor = os.open(path, flags, 0o600)
    try:
        if os.write(descriptor, line) < len(line):
            raise OSError(0, "The disk is full")
    finally:
        os.close(descriptor)


def read(first_day: date, warn: Warn) -> Iterator[Requests]:
    """Yield the requests from this day on. Damaged lines are skipped with a warning."""
    for path in sorted(get_directory().glob("*.jsonl")):
        try:
            day = date.fromisoformat(path.name[:10])
        except ValueError:
            continue
        if day < first_day:
            continue
        lines = path.read_bytes().splitlines()
        try:
            yield from _parse_lines(lines, day)
        except ValueError:
            yield from _parse_lines(_drop_damaged_lines(lines, day, path, warn), day)


def _parse_lines(lines: list[bytes], day: date) -> list[Requests]:
    """Raise ValueError if any line is damaged.

    Parsing each line by itself would take three times as long. So the lines are grouped by their names, and
    all the numbers of a group are parsed as one JSON array.
    """
    groups: defaultdict[bytes, list[bytes]] = defaultdict(list)
    for line in lines:
        names, _, numbers = line.rpartition(b'",')
        groups[names].append(numbers)
    return [_parse_group(names, numbers, day) for names, numbers in groups.items()]


def _parse_group(names: bytes, lines: list[bytes], day: date) -> Requests:
    joined = b"".join(lines)
    agent, model, service_tier = map(str, json.loads(names + b'"]'))
    numbers = json.loads(b"[" + joined.replace(b"]", b",").removesuffix(b",") + b"]")
    if joined.count(b"]") != len(lines) or len(numbers) != _NUMBERS_PER_ENTRY * len(lines):
        raise ValueError("an entry has too few or too many numbers")
    times, *token_columns, costs = [numbers[start::_NUMBERS_PER_ENTRY] for start in range(_NUMBERS_PER_ENTRY)]
    if joined.translate(None, b"0123456789,.]+-enul") or any(
        None in column for column in (times, *token_columns)
    ):
        raise ValueError("an entry has a value that is not a number")
    return Requests(day, agent, model, service_tier, times, token_columns, costs)


def _drop_damaged_lines(lines: list[bytes], day: date, path: Path, warn: Warn) -> list[bytes]:
    valid = []
    damaged_count = 0
    for line in filter(bytes.strip, lines):
        # After a partly written entry, the next one starts in the middle of the line.
        start = line.rfind(b'["')
        is_damaged = True
        with suppress(ValueError):
            entry = json.dumps(json.loads(line[start:]), separators=(",", ":")).encode()
            _parse_lines([entry], day)
            valid.append(entry)
            is_damaged = bool(line[:start].decode("utf-8-sig").strip())
        damaged_count += is_damaged
    if damaged_count:
        warn(f"{path} has damaged entries, which are left out: {damaged_count:,}.")
    return valid
