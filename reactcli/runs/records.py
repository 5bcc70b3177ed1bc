"""A file of questions before its format is known, and the records that each format gives."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from reactcli.core.decoding import encoding_of, without_nuls
from reactcli.core.errors import Warn, ignore
from reactcli.core.messages import Json

INVISIBLE = " \t\xa0\u200b\ufeff"


@dataclass
class Input:
    data: bytes
    name: str
    format: str | None = None  # as --format gives it
    warn: Warn = ignore

    @cached_property
    def _encoding(self) -> str:
        return encoding_of(self.data, self.name, self.warn)

    def lines(self) -> Iterator[str]:
        """Decoded as they are needed. Each ends in LF, whatever it ended in."""
        for line in io.TextIOWrapper(io.BytesIO(self.data), self._encoding, "replace", newline="\n"):
            line = without_nuls(line.strip("\0")).lstrip("\ufeff").rstrip("\x1a")
            if "\r" in line:
                yield from io.StringIO(re.sub("\r+\n?", "\n", line))
            else:
                yield line

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """With their numbers, and without the space around them."""
        for number, line in enumerate(self.lines(), 1):
            if line := line.strip().strip("\ufeff\u200b\x1a").strip():
                yield number, line


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    cells: Json
    has_decimal_commas: bool = False


@lru_cache(1024)
def plain_name(name: str) -> str:
    """A column's name, as it is compared."""
    return re.sub(r"[\s_-]+", "_", name.strip(INVISIBLE).casefold())
