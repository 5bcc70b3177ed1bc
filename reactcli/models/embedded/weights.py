"""Fetching, quantising and loading the embedded model's weights."""

import json
import os
import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reactcli.core.errors import AccountError, UsageError, Warn, ignore
from reactcli.core.files import digest, make_private_folder, user_folder
from reactcli.core.install import command_for_extra
from reactcli.models.catalog import DEFAULT_LOCAL

GB = 1e9
_FILES = ["config.json", "generation_config.json", "tokenizer*", "chat_template.*", "model*.safetensors*"]
# Peak memory and the cache's size, as measured multiples of the size of 16-bit weights.
_TO_RUN, _TO_QUANTISE, _TO_WRITE_CACHE, _CACHE_SIZE = 1.2, 1.6, 2.2, 0.6


def is_installed() -> bool:
    return all(find_spec(name) for name in ("mistralrs", "huggingface_hub", "filelock"))


def require_engine() -> None:
    if not is_installed():
        raise UsageError(f"The embedded model needs the extra `local`: {command_for_extra('local')}")


def quantisation() -> str:
    """Q8_0, but Q6K on x86 without VNNI, where the engine's Q8_0 reads prompts several times slower."""
    if chosen := os.environ.get("REACTCLI_QUANTISATION"):
        return chosen.upper()
    cpu = Path("/proc/cpuinfo")
    lacks_vnni = platform.machine() == "x86_64" and cpu.exists() and "vnni" not in cpu.read_text()
    return "Q6K" if lacks_vnni else "Q8_0"


def is_downloaded(model: str = DEFAULT_LOCAL) -> bool:
    return is_installed() and (_cache_folder(model).is_dir() or _on_disk(model) is not None)


def load_runner(model: str = DEFAULT_LOCAL, say: Warn = ignore) -> Any:
    """A `mistralrs.Runner` for a hub id or a folder. Only the first call needs the network."""
    require_engine()
    cache = _cache_folder(model)
    if cache.is_dir():
        _require_memory(_size(cache, "*.uqff") / _CACHE_SIZE * _TO_RUN)
    else:
        source = _on_disk(model) or _download(model, say)
        size = _size(source, "*.safetensors")
        _require_memory(size * _TO_QUANTISE)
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
    folder = _cache_folder(model) if _cache_folder(model).is_dir() else _on_disk(model) or Path(model)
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
            disk_is_short = shutil.disk_usage(cache.parent).free < size * _CACHE_SIZE
            if disk_is_short or free_memory() < size * _TO_WRITE_CACHE:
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

    folder = Path(model).expanduser()
    edits = [(str(file.resolve()), file.stat().st_mtime) for file in sorted(folder.glob("*.safetensors"))]
    key = digest(f"{edits or model} {version('mistralrs')}")
    return user_folder("cache") / "models" / f"{folder.name.replace('.', '_')}-{quantisation()}-{key}"


def _on_disk(model: str) -> Path | None:
    """The folder that holds all of the model's files, if there is one."""
    folder = Path(model).expanduser()
    if folder.exists() or model.startswith((".", "/", "~")):
        if not _is_whole(folder):
            raise UsageError(f"{folder} is not a folder with config.json, tokenizer files and safetensors.")
        return folder.absolute()
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(model, allow_patterns=_FILES, local_files_only=True))
    except (OSError, ValueError):
        return None
    return folder if _is_whole(folder) else None


def _is_whole(folder: Path) -> bool:
    """An interrupted download leaves some of the files, or some of the shards."""
    shards = sorted(folder.glob("*.safetensors"))
    expected = shards[0].stem.partition("-of-")[2] if shards else ""
    needed = ["config.json", "tokenizer.json", "tokenizer_config.json"]
    return len(shards) >= int(expected or 1) and all((folder / name).exists() for name in needed)


def _download(model: str, say: Warn) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with disable_progress_bars():  # this only asks for the sizes
            files = snapshot_download(model, allow_patterns=_FILES, dry_run=True)
        size = sum(file.file_size or 0 for file in files)
        memory = size * _TO_QUANTISE
        say(f"Downloading {model}: {size / GB:.1f} GB, once. It needs {memory / GB:.1f} GB of memory.")
        _require_memory(memory)
        folder = Path(snapshot_download(model, allow_patterns=_FILES))
    except UsageError:
        raise
    except Exception as error:  # the hub's client raises errors of several unrelated families
        cause = " ".join(str(error).split())[:300]
        raise AccountError(f"Cannot download {model}: {cause} Check its name and the network.") from None
    if not _is_whole(folder):
        raise UsageError(f"{model} lacks safetensors weights or tokenizer files. Name another model.")
    return folder


def _size(folder: Path, pattern: str) -> float:
    return sum(file.stat().st_size for file in folder.glob(pattern))


def used_memory() -> float:
    import psutil

    return float(psutil.Process().memory_info().rss)


def free_memory() -> float:
    import psutil

    free = float(psutil.virtual_memory().available)
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        return min(free, int(limit))
    return free


def _require_memory(needed: float) -> None:
    if (free := free_memory()) < needed:
        raise UsageError(
            f"This model needs {needed / GB:.1f} GB of memory and {free / GB:.1f} GB is free. "
            "Close other programs, or name a smaller model with -m local:HUB_ID."
        )


if __name__ == "__main__":  # the child of _write_cache. BF16 lowers its peak by a third
    _runner(Path(sys.argv[1]), quantisation(), "BF16", write_uqff=str(Path(sys.argv[2]) / "model.uqff"))
    os._exit(0)
