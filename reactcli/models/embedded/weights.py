"""Resolves the name after `local:` to a GGUF file on this machine, and downloads it if necessary."""

import os
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path

from reactcli.core.errors import AccountError, UsageError, Warn
from reactcli.core.files import get_user_directory, make_private_directory
from reactcli.core.install import format_extra_command
from reactcli.models.embedded import gguf_files, hub, resources

DEFAULT_REPOSITORY = "ggml-org/SmolLM3-3B-GGUF"
# The same model as safetensors. It is converted to GGUF if the hub does not serve DEFAULT_REPOSITORY.
DEFAULT_SOURCE = "HuggingFaceTB/SmolLM3-3B"

_CONVERTED_SIZE_RATIO = 0.32  # the size of the GGUF file, as a fraction of the safetensors
_SOURCE_PATTERNS = [
    "config.json",
    "generation_config.json",
    "tokenizer*",
    "chat_template.*",
    "model*.safetensors*",
]


def is_engine_installed() -> bool:
    return all(find_spec(name) for name in ("xllamacpp", "gguf", "huggingface_hub", "filelock"))


def require_engine() -> None:
    if not is_engine_installed():
        raise UsageError(f"The embedded model needs the extra `local`: {format_extra_command('local')}")


def find_on_disk(model: str) -> Path | None:
    """Return the model's file if it can run without a download. An empty name means the default model."""
    if _is_default(model):
        model = DEFAULT_REPOSITORY
    elif _is_path(model):
        return _resolve_path(model)
    repository, _, quantisation = model.partition(":")
    if directory := hub.find_cached(repository):
        file = _find_complete_gguf(directory, quantisation)
        if file:
            return file
    if model == DEFAULT_REPOSITORY and _get_converted_path().exists():
        return _get_converted_path()
    return None


def fetch(model: str, context_size: int, warn: Warn) -> Path:
    """Return the model's GGUF file, after downloading or converting the model if necessary."""
    require_engine()
    if found := find_on_disk(model):
        return found
    if not _is_default(model):
        return _download(model, context_size, warn)
    try:
        return _download(DEFAULT_REPOSITORY, context_size, warn)
    except hub.NotServedError:
        warn(f"The hub does not serve {DEFAULT_REPOSITORY}, so {DEFAULT_SOURCE} is converted instead.")
    return _convert_default(context_size, warn)


def _is_default(model: str) -> bool:
    return model in ("", DEFAULT_REPOSITORY, DEFAULT_SOURCE)


def _is_path(model: str) -> bool:
    is_bare_file = model.lower().endswith(".gguf") and ":" not in model
    return is_bare_file or model.startswith((".", "/", "~")) or os.path.exists(model)


def _resolve_path(model: str) -> Path:
    path = Path(os.path.expanduser(model)).absolute()
    if path.suffix.lower() == ".safetensors" or _has_safetensors(path):
        raise _build_safetensors_error(model)
    if not os.path.isfile(path) and path.suffix.lower() != ".gguf":
        raise UsageError(f"{path} is not a GGUF file. Name one, as in -m local:model.gguf.")
    gguf_files.measure_size(path)  # raises if a shard is missing
    return Path(gguf_files.list_shards(str(path))[0])


def _has_safetensors(directory: Path | None) -> bool:
    return directory is not None and os.path.isdir(directory) and any(directory.glob("*.safetensors"))


def _build_safetensors_error(model: str) -> UsageError:
    return UsageError(
        f"{model} is a safetensors model, and the embedded engine runs only GGUF files.\n"
        "Name a GGUF version of it with -m local:HUB_ID:QUANT or -m local:FILE.gguf, or use the default "
        "model with -m local. A saved conversation continues on the model that -m names."
    )


def _find_complete_gguf(directory: Path, quantisation: str) -> Path | None:
    names = [str(path.relative_to(directory)) for path in directory.rglob("*")]
    name = gguf_files.choose_model(names, quantisation)
    if name and all((directory / shard).exists() for shard in gguf_files.list_shards(name)):
        return directory / name
    return None


def _download(model: str, context_size: int, warn: Warn) -> Path:
    repository, _, quantisation = model.partition(":")
    if not quantisation and _has_safetensors(hub.find_cached(repository)):  # this needs no network
        raise _build_safetensors_error(repository)
    files = hub.list_files(repository)
    available = gguf_files.list_models(files)
    if not available:
        if any(name.endswith(".safetensors") for name in files):
            raise _build_safetensors_error(repository)
        raise UsageError(f"{repository} has no GGUF file. Name another model.")
    name = gguf_files.choose_model(files, quantisation)
    if not name:
        raise UsageError(
            f"Name a GGUF file of {repository} by its ending, as in :Q8_0. It has: {', '.join(available)}."
        )
    shard_sizes = {shard: files.get(shard, 0) for shard in gguf_files.list_shards(name)}
    memory = gguf_files.estimate_memory(sum(shard_sizes.values()), context_size)
    return hub.download(repository, shard_sizes, memory, warn) / name


def _get_converted_path() -> Path:
    return get_user_directory("cache") / "models" / f"{Path(DEFAULT_SOURCE).name}-Q4_0.gguf"


def _convert_default(context_size: int, warn: Warn) -> Path:
    from filelock import FileLock

    from reactcli.models.embedded.convert import convert

    target = _get_converted_path()
    temporary = target.with_suffix(".partial")
    try:
        make_private_directory(target.parent)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():  # another process may have converted it while this one waited
                temporary.unlink(missing_ok=True)
                source = _find_cached_source() or _download_source(context_size, warn)
                source_size = sum(file.stat().st_size for file in source.glob("*.safetensors"))
                resources.require_disk(target.parent, source_size * _CONVERTED_SIZE_RATIO)
                warn("Converting the model. This takes a minute or two, once.")
                convert(source, temporary)
                temporary.rename(target)
    except (OSError, ValueError) as error:
        raise AccountError(f"Cannot convert {DEFAULT_SOURCE} into {target}: {error}") from None
    return target


def _find_cached_source() -> Path | None:
    """Return the cache directory of the default model's safetensors, or None if any file is missing."""
    directory = hub.find_cached(DEFAULT_SOURCE)
    if directory is None:
        return None
    shards = sorted(directory.glob("*.safetensors"))
    if not shards:
        return None
    expected_shards = int(shards[0].stem.partition("-of-")[2] or 1)
    required = ["config.json", "tokenizer.json", "tokenizer_config.json"]
    if len(shards) < expected_shards or not all((directory / name).exists() for name in required):
        return None
    return directory


def _download_source(context_size: int, warn: Warn) -> Path:
    files = {
        name: size
        for name, size in hub.list_files(DEFAULT_SOURCE).items()
        if any(fnmatch(name, pattern) for pattern in _SOURCE_PATTERNS)
    }
    size = int(sum(files.values()) * _CONVERTED_SIZE_RATIO)
    resources.require_disk(_get_converted_path().parent, size)
    memory = gguf_files.estimate_memory(size, context_size)
    return hub.download(DEFAULT_SOURCE, files, memory, warn, spare_disk_bytes=size)
