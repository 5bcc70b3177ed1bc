"""Resolves the name after `local:` to a GGUF file on this machine, and downloads it if necessary."""

import os
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path

from reactcli.core.errors import AccountError, UsageError, Warn
from reactcli.core.files import make_private_folder, user_folder
from reactcli.core.install import command_for_extra
from reactcli.models.embedded import gguf_files, hub, room

DEFAULT = "ggml-org/SmolLM3-3B-GGUF"
DEFAULT_SOURCE = "HuggingFaceTB/SmolLM3-3B"  # its safetensors are converted if the hub does not serve DEFAULT

_CONVERTED_SIZE_RATIO = 0.32  # the size of the GGUF file, as a fraction of the safetensors
_SOURCE_PATTERNS = [
    "config.json",
    "generation_config.json",
    "tokenizer*",
    "chat_template.*",
    "model*.safetensors*",
]


def is_installed() -> bool:
    return all(find_spec(name) for name in ("xllamacpp", "gguf", "huggingface_hub", "filelock"))


def require_engine() -> None:
    if not is_installed():
        raise UsageError(f"The embedded model needs the extra `local`: {command_for_extra('local')}")


def on_disk(model: str) -> Path | None:
    """Return the model's file if it can run without a download. An empty name means the default model."""
    if _is_default(model):
        model = DEFAULT
    elif _is_path(model):
        return _at_path(model)
    repository, _, quantisation = model.partition(":")
    if (folder := hub.cached(repository)) and (file := _gguf_in(folder, quantisation)):
        return file
    if model == DEFAULT and _converted().exists():
        return _converted()
    return None


def fetch(model: str, context: int, say: Warn) -> Path:
    require_engine()
    if found := on_disk(model):
        return found
    if not _is_default(model):
        return _download(model, context, say)
    try:
        return _download(DEFAULT, context, say)
    except hub.NotServedError:
        say(f"The hub does not serve {DEFAULT}, so {DEFAULT_SOURCE} is converted instead.")
    return _convert_default(context, say)


def _is_default(model: str) -> bool:
    return model in ("", DEFAULT, DEFAULT_SOURCE)


def _is_path(model: str) -> bool:
    is_bare_file = model.lower().endswith(".gguf") and ":" not in model
    return is_bare_file or model.startswith((".", "/", "~")) or os.path.exists(model)


def _at_path(model: str) -> Path:
    path = Path(os.path.expanduser(model)).absolute()
    if path.suffix.lower() == ".safetensors" or _has_safetensors(path):
        raise _safetensors_error(model)
    if not os.path.isfile(path) and path.suffix.lower() != ".gguf":
        raise UsageError(f"{path} is not a GGUF file. Name one, as in -m local:model.gguf.")
    gguf_files.size_of(path)  # raises if a part is missing
    return Path(gguf_files.parts(str(path))[0])


def _has_safetensors(folder: Path | None) -> bool:
    return folder is not None and os.path.isdir(folder) and any(folder.glob("*.safetensors"))


def _safetensors_error(model: str) -> UsageError:
    return UsageError(
        f"{model} is a safetensors model, and the embedded engine runs only GGUF files.\n"
        "Name a GGUF version of it with -m local:HUB_ID or -m local:FILE.gguf, or use the default model "
        "with -m local. A saved conversation continues on the model that -m names."
    )


def _gguf_in(folder: Path, quantisation: str) -> Path | None:
    names = [str(path.relative_to(folder)) for path in folder.rglob("*")]
    name = gguf_files.choose(names, quantisation)
    if name and all((folder / part).exists() for part in gguf_files.parts(name)):
        return folder / name
    return None


def _download(model: str, context: int, say: Warn) -> Path:
    repository, _, quantisation = model.partition(":")
    try:
        files = hub.listing(repository)
    except AccountError:
        if _has_safetensors(hub.cached(repository)):  # the cache can explain it without the network
            raise _safetensors_error(repository) from None
        raise
    available = gguf_files.models(files)
    if not available:
        if any(name.endswith(".safetensors") for name in files):
            raise _safetensors_error(repository)
        raise UsageError(f"{repository} has no GGUF file. Name another model.")
    name = gguf_files.choose(files, quantisation)
    if not name:
        raise UsageError(
            f"Name a GGUF file of {repository} by its ending, as in :Q8_0. It has: {', '.join(available)}."
        )
    wanted = {part: files.get(part, 0) for part in gguf_files.parts(name)}
    memory = gguf_files.memory_needed(sum(wanted.values()), context)
    return hub.download(repository, wanted, memory, say) / name


def _converted() -> Path:
    return user_folder("cache") / "models" / f"{Path(DEFAULT_SOURCE).name}-Q4_0.gguf"


def _convert_default(context: int, say: Warn) -> Path:
    from filelock import FileLock

    from reactcli.models.embedded.convert import convert

    target = _converted()
    draft = target.with_suffix(".partial")
    try:
        make_private_folder(target.parent)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():  # another process may have converted it while this one waited
                draft.unlink(missing_ok=True)
                source = _cached_source() or _download_source(context, say)
                source_size = sum(file.stat().st_size for file in source.glob("*.safetensors"))
                room.require_disk(target.parent, source_size * _CONVERTED_SIZE_RATIO)
                say("Converting the model. This takes a minute or two, once.")
                convert(source, draft)
                draft.rename(target)
    except (OSError, ValueError) as error:
        raise AccountError(f"Cannot convert {DEFAULT_SOURCE} into {target}: {error}") from None
    return target


def _cached_source() -> Path | None:
    """Return the default model's safetensors, unless an interrupted download left some files out."""
    folder = hub.cached(DEFAULT_SOURCE)
    if folder is None:
        return None
    shards = sorted(folder.glob("*.safetensors"))
    if not shards:
        return None
    expected_shards = int(shards[0].stem.partition("-of-")[2] or 1)
    required = ["config.json", "tokenizer.json", "tokenizer_config.json"]
    if len(shards) < expected_shards or not all((folder / name).exists() for name in required):
        return None
    return folder


def _download_source(context: int, say: Warn) -> Path:
    files = {
        name: size
        for name, size in hub.listing(DEFAULT_SOURCE).items()
        if any(fnmatch(name, pattern) for pattern in _SOURCE_PATTERNS)
    }
    size = int(sum(files.values()) * _CONVERTED_SIZE_RATIO)
    room.require_disk(_converted().parent, size)
    return hub.download(DEFAULT_SOURCE, files, gguf_files.memory_needed(size, context), say, spare_disk=size)
