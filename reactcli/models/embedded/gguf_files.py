"""Chooses among a repository's GGUF files. A large model is split into numbered shards."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from reactcli.core.errors import UsageError

_SHARD_SUFFIX = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_PREFERRED_QUANTISATIONS = ("Q4_K_M", "Q4_0", "Q8_0")
# The memory for each token of context. The default model needs 74,000 bytes, and larger models need more.
_BYTES_PER_TOKEN = 100_000


def list_shards(name: str) -> list[str]:
    """Return, in order, the names of all the files of the model that the file `name` belongs to."""
    suffix = _SHARD_SUFFIX.search(name)
    if not suffix:
        return [name]
    stem = name[: suffix.start()]
    count = suffix[1]
    return [f"{stem}-{number:05}-of-{count}.gguf" for number in range(1, int(count) + 1)]


def list_models(names: Iterable[str]) -> list[str]:
    """Return the first file of each language model in `names`. `mmproj` files are only image encoders."""
    files = (name for name in names if name.lower().endswith(".gguf") and "mmproj" not in name.lower())
    return sorted({list_shards(name)[0] for name in files})


def choose_model(names: Iterable[str], quantisation: str) -> str | None:
    """Return the first file of the model that has this quantisation, or None if there is no such model.

    If `quantisation` is empty, choose a model with a preferred quantisation, or else the only model.
    """
    candidates = list_models(names)
    quantisations = (quantisation,) if quantisation else _PREFERRED_QUANTISATIONS
    for wanted in quantisations:
        ending = re.compile(rf"(^|[-._/]){re.escape(wanted)}(-\d+-of-\d+)?(\.gguf)?$", re.IGNORECASE)
        matches = [name for name in candidates if ending.search(name)]
        if matches:
            return min(matches, key=len)
    if len(candidates) == 1 and not quantisation:
        return candidates[0]
    return None


def measure_size(model: Path) -> int:
    """Return the total size in bytes of the model's shards. Raise UsageError if a shard is missing."""
    size = 0
    for shard in map(Path, list_shards(str(model))):
        if not os.path.isfile(shard):
            raise UsageError(f"There is no file {shard}.")
        size += shard.stat().st_size
    return size


def estimate_memory(model_bytes: int, context_size: int) -> float:
    """Return roughly how many bytes of memory it takes to run a model."""
    return model_bytes * 1.1 + context_size * _BYTES_PER_TOKEN
