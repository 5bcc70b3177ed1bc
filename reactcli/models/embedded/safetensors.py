"""A model in safetensors: fetching it, quantising it and loading it into mistral.rs."""

import json
import os
import platform
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from reactcli.core.errors import AccountError, UsageError, Warn, ignore
from reactcli.core.files import digest, make_private_folder, user_folder
from reactcli.models.embedded import hub, room

_FILES = ["config.json", "generation_config.json", "tokenizer*", "chat_template.*", "model*.safetensors*"]
# Peak memory and the cache's size, as measured multiples of the size of 16-bit weights.
_TO_RUN, _TO_QUANTISE, _TO_WRITE_CACHE, _CACHE_SIZE = 1.2, 1.6, 2.2, 0.6


def quantisation() -> str:
    """Q8_0, but Q6K on x86 without VNNI, where the engine's Q8_0 reads prompts several times slower."""
    if chosen := os.environ.get("REACTCLI_QUANTISATION"):
        return chosen.upper()
    cpu = Path("/proc/cpuinfo")
    lacks_vnni = platform.machine() == "x86_64" and cpu.exists() and "vnni" not in cpu.read_text()
    return "Q6K" if lacks_vnni else "Q8_0"


def is_ready(model: str) -> bool:
    return _cache_folder(model).is_dir() or on_disk(model) is not None


def load_runner(model: str, say: Warn = ignore) -> Any:
    """A `mistralrs.Runner` for a hub id or a folder. Only the first call needs the network."""
    cache = _cache_folder(model)
    if cache.is_dir():
        room.require_memory(size_of(cache, "*.uqff") / _CACHE_SIZE * _TO_RUN)
    else:
        source = on_disk(model) or download(model, hub.listing(model), say)
        size = size_of(source)
        room.require_memory(size * _TO_QUANTISE)
        if not _write_cache(source, cache, size, say):
            say("Quantising the model in memory, without a cache, so each start is slow.")
            return _runner(source, quantise=quantisation())
    try:
        return _runner(cache, from_uqff=sorted(map(str, cache.glob("*.uqff"))))
    except AccountError as error:
        shutil.rmtree(cache, ignore_errors=True)
        raise AccountError(f"{error} Its cache is removed; run again to rebuild it.") from None


def end_tokens(model: str) -> list[int]:
    """The ids that end a reply, for a model that has been loaded."""
    folder = _cache_folder(model) if _cache_folder(model).is_dir() else on_disk(model) or Path(model)
    found: set[int] = set()
    for path in folder.glob("*config.json"):
        ids = json.loads(path.read_bytes()).get("eos_token_id")
        found.update(ids if isinstance(ids, list) else [] if ids is None else [ids])
    if not found:
        raise UsageError(f"{model} names no eos_token_id in its config.json. Name another model.")
    return sorted(found)


def _runner(folder: Path, quantise: str | None = None, dtype: str = "F32", **files: Any) -> Any:
    os.environ.setdefault("RUST_LOG", "off")  # the engine logs to stdout, and has no other switch
    from mistralrs import ModelDType, Runner, Which

    try:
        which: Any = Which.Plain(model_id=str(folder), dtype=getattr(ModelDType, dtype), **files)
        return Runner(which, in_situ_quant=quantise, token_source="none")
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a Rust panic is no Exception
        raise AccountError(f"The model in {folder} does not load: {str(error).rstrip('.')}.") from None


def _write_cache(source: Path, cache: Path, size: float, say: Warn) -> bool:
    """Quantise in a child, so that its peak memory is returned, and publish the result by renaming."""
    from filelock import FileLock

    draft = cache.with_suffix(".partial")
    try:
        make_private_folder(cache.parent)
        with FileLock(cache.with_suffix(".lock")):
            shutil.rmtree(draft, ignore_errors=True)
            if cache.is_dir():
                return True
            disk_is_short = room.free_disk(cache.parent) < size * _CACHE_SIZE
            if disk_is_short or room.free_memory() < size * _TO_WRITE_CACHE:
                return False
            say(f"Quantising the model to {quantisation()}. This takes a minute or two, once.")
            draft.mkdir()
            command = [sys.executable, "-P", "-m", __name__, str(source), str(draft)]
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
            draft.rename(cache)
    except (OSError, subprocess.CalledProcessError):
        shutil.rmtree(draft, ignore_errors=True)
    return cache.is_dir()


def _cache_folder(model: str) -> Path:
    from importlib.metadata import version

    folder = Path(os.path.expanduser(model))
    edits = [(str(file.resolve()), file.stat().st_mtime) for file in sorted(folder.glob("*.safetensors"))]
    key = digest(f"{edits or model} {version('mistralrs')}")
    return user_folder("cache") / "models" / f"{folder.name.replace('.', '_')}-{quantisation()}-{key}"


def on_disk(model: str) -> Path | None:
    """The folder that holds all of the model's files, if there is one."""
    folder = Path(os.path.expanduser(model))
    if os.path.exists(folder) or model.startswith((".", "/", "~")):
        if not (os.path.isdir(folder) and _is_whole(folder)):
            raise UsageError(f"{folder} is no GGUF file, nor a folder of safetensors and their JSON files.")
        return folder.absolute()
    cached = hub.cached(model)
    return cached if cached and _is_whole(cached) else None


def _is_whole(folder: Path) -> bool:
    """An interrupted download leaves some of the files, or some of the shards."""
    shards = sorted(folder.glob("*.safetensors"))
    expected = shards[0].stem.partition("-of-")[2] if shards else ""
    needed = ["config.json", "tokenizer.json", "tokenizer_config.json"]
    return len(shards) >= int(expected or 1) and all((folder / name).exists() for name in needed)


def among(files: hub.Listing) -> hub.Listing:
    """Those of a repository's files that the model needs. Empty, if it has no safetensors."""
    needed = {name: size for name, size in files.items() if any(fnmatch(name, each) for each in _FILES)}
    return needed if any(name.endswith(".safetensors") for name in needed) else {}


def download(model: str, files: hub.Listing, say: Warn) -> Path:
    if needed := among(files):
        folder = hub.download(model, needed, sum(needed.values()) * _TO_QUANTISE, say)
        if _is_whole(folder):
            return folder
    raise UsageError(f"{model} has neither a GGUF file nor safetensors with a tokenizer. Name another model.")


def size_of(folder: Path, pattern: str = "*.safetensors") -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))


if __name__ == "__main__":  # the child of _write_cache. BF16 lowers its peak by a third
    _runner(Path(sys.argv[1]), quantisation(), "BF16", write_uqff=str(Path(sys.argv[2]) / "model.uqff"))
    os._exit(0)
