"""Choosing among a model's GGUF files. A large model is split into numbered parts."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from reactcli.core.errors import UsageError

_PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_USUAL = ("Q4_K_M", "Q4_0", "Q8_0")
_BYTES_PER_TOKEN = 100_000  # of context: 74,000 for the default model, and more for larger ones


def parts(name: str) -> list[str]:
    """All the files of the model that this one belongs to, in order."""
    if not (part := _PART.search(name)):
        return [name]
    stem, count = name[: part.start()], part[1]
    return [f"{stem}-{number:05}-of-{count}.gguf" for number in range(1, int(count) + 1)]


def models(names: Iterable[str]) -> list[str]:
    """The first file of each language model among `names`. An `mmproj` file only reads images."""
    found = (name for name in names if name.lower().endswith(".gguf") and "mmproj" not in name.lower())
    return sorted({parts(name)[0] for name in found})


def choose(names: Iterable[str], quantisation: str) -> str | None:
    """The model with this quantisation or, if none is named, the usual or the only one."""
    candidates = models(names)
    for wanted in [quantisation] if quantisation else _USUAL:
        ending = re.compile(rf"(^|[-._/]){re.escape(wanted)}(-\d+-of-\d+)?(\.gguf)?$", re.IGNORECASE)
        if matching := list(filter(ending.search, candidates)):
            return min(matching, key=len)
    if len(candidates) == 1 and not quantisation:
        return candidates[0]
    return None


def size_of(model: Path) -> int:
    size = 0
    for part in map(Path, parts(str(model))):
        if not os.path.isfile(part):
            raise UsageError(f"There is no file {part}.")
        size += part.stat().st_size
    return size


def memory_needed(size: int, context: int) -> float:
    return size * 1.1 + context * _BYTES_PER_TOKEN
