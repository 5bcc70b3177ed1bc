"""A question file whose format is not known yet, and the records that every format is parsed into."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from reactcli.core.errors import Warn, ignore_warning
from reactcli.core.messages import Json
from reactcli.core.text_encoding import detect_encoding, replace_nuls

INVISIBLE_CHARACTERS = " \t\xa0\u200b\ufeff"


@dataclass
class QuestionFile:
    data: bytes
    name: str
    format: str | None = None  # The value of --format.
    warn: Warn = ignore_warning

    @cached_property
    def _encoding(self) -> str:
        return detect_encoding(self.data, self.name, self.warn)

    def lines(self) -> Iterator[str]:
        """Yield the lines, decoded lazily, with every line ending converted to LF."""
        for line in io.TextIOWrapper(io.BytesIO(self.data), self._encoding, "replace", newline="\n"):
            line = replace_nuls(line.strip("\0")).lstrip("\ufeff").rstrip("\x1a")
            if "\r" in line:
                yield from io.StringIO(re.sub("\r+\n?", "\n", line))
            else:
                yield line

    def nonblank_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the line number and the stripped text of each line that is not blank."""
        for number, line in enumerate(self.lines(), 1):
            text = line.strip().strip("\ufeff\u200b\x1a").strip()
            if text:
                yield number, text


@dataclass(frozen=True, slots=True)
class InputRecord:
    location: str  # Where the record is in its file, such as "line 3".
    cells: Json
    has_decimal_commas: bool = False


@lru_cache(1024)
def normalize_name(name: str) -> str:
    """Return a column name in the form used for comparison: casefolded, with underscores between words."""
    return re.sub(r"[\s_-]+", "_", name.strip(INVISIBLE_CHARACTERS).casefold())
