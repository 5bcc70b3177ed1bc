"""From what follows `local:` to a model on this machine, downloading it if need be."""

import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from reactcli.core.errors import AccountError, UsageError, Warn
from reactcli.core.files import make_private_folder, user_folder
from reactcli.core.install import command_for_extra
from reactcli.models.embedded import gguf_files, hub, room, safetensors

DEFAULT = "ggml-org/SmolLM3-3B-GGUF"
DEFAULT_SOURCE = "HuggingFaceTB/SmolLM3-3B"  # converted, where the hub does not serve the GGUF
FORMER_DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_CONVERTED_SHARE = 0.32  # of the source's size

Weights = Path | str  # a GGUF file, or the name of a model in safetensors


def is_installed(*engine: str) -> bool:
    """Whether the packages are here for this engine, or for either. An older install has only mistralrs."""
    if not engine:
        return is_installed("xllamacpp") or is_installed("mistralrs")
    return all(find_spec(name) for name in (*engine, "huggingface_hub", "filelock"))


def require_engine(*engine: str) -> None:
    if not is_installed(*engine):
        raise UsageError(f"The embedded model needs the extra `local`: {command_for_extra('local')}")


def on_disk(model: str) -> Weights | None:
    """The model, if it can run without a download. An empty name is the default."""
    if not model:
        return on_disk(DEFAULT) or on_disk(FORMER_DEFAULT)
    if _is_path(model):
        return _at_path(model)
    repository, _, quantisation = model.partition(":")
    if not quantisation and safetensors.is_ready(model):
        return model
    if (folder := hub.cached(repository)) and (file := _gguf_in(folder, quantisation)):
        return file
    if model == DEFAULT and _converted().exists():
        return _converted()
    return None


def fetch(model: str, context: int, say: Warn) -> Weights:
    require_engine()
    found = on_disk(model)
    if found == FORMER_DEFAULT and not model:
        _mention_new_default(say)
    if found:
        require_engine("xllamacpp" if isinstance(found, Path) else "mistralrs")
        return found
    try:
        return _download(model or DEFAULT, context, say)
    except hub.NotServedError:
        if model not in ("", DEFAULT):
            raise
    say(f"The hub does not serve {DEFAULT}, so {DEFAULT_SOURCE} is converted instead.")
    return _convert_default(context, say)


def _is_path(model: str) -> bool:
    is_bare_file = model.lower().endswith(".gguf") and ":" not in model
    return is_bare_file or model.startswith((".", "/", "~")) or os.path.exists(model)


def _at_path(model: str) -> Weights:
    path = Path(os.path.expanduser(model)).absolute()
    if os.path.isfile(path) or path.suffix.lower() == ".gguf":
        gguf_files.size_of(path)  # raises if a part is missing
        return Path(gguf_files.parts(str(path))[0])
    safetensors.on_disk(model)  # raises if the folder is not a model
    return model


def _gguf_in(folder: Path, quantisation: str) -> Path | None:
    names = [str(path.relative_to(folder)) for path in folder.rglob("*")]
    name = gguf_files.choose(names, quantisation)
    if name and all((folder / part).exists() for part in gguf_files.parts(name)):
        return folder / name
    return None


def _download(model: str, context: int, say: Warn) -> Weights:
    repository, _, quantisation = model.partition(":")
    files = hub.listing(repository)
    if not quantisation and (safetensors.among(files) or not gguf_files.models(files)):
        require_engine("mistralrs")
        safetensors.download(repository, files, say)
        return repository
    if not (name := gguf_files.choose(files, quantisation)):
        offered = ", ".join(gguf_files.models(files)) or "none"
        raise UsageError(f"Name a GGUF file of {repository} by its ending, as in :Q8_0. It has: {offered}.")
    require_engine("xllamacpp")
    wanted = {part: files.get(part, 0) for part in gguf_files.parts(name)}
    memory = gguf_files.memory_needed(sum(wanted.values()), context)
    return hub.download(repository, wanted, memory, say) / name


def _converted() -> Path:
    return user_folder("cache") / "models" / f"{Path(DEFAULT_SOURCE).name}-Q4_0.gguf"


def _convert_default(context: int, say: Warn) -> Path:
    require_engine("xllamacpp", "gguf")
    from filelock import FileLock

    from reactcli.models.embedded.convert import convert

    target = _converted()
    draft = target.with_suffix(".partial")
    try:
        make_private_folder(target.parent)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():  # or another process has just done it
                draft.unlink(missing_ok=True)
                source = safetensors.on_disk(DEFAULT_SOURCE) or _download_source(context, say)
                room.require_disk(target.parent, safetensors.size_of(source) * _CONVERTED_SHARE)
                say("Converting the model. This takes a minute or two, once.")
                convert(source, draft)
                draft.rename(target)
    except (OSError, ValueError) as error:
        raise AccountError(f"Cannot convert {DEFAULT_SOURCE} into {target}: {error}") from None
    return target


def _download_source(context: int, say: Warn) -> Path:
    files = safetensors.among(hub.listing(DEFAULT_SOURCE))
    size = int(sum(files.values()) * _CONVERTED_SHARE)
    room.require_disk(_converted().parent, size)
    return hub.download(DEFAULT_SOURCE, files, gguf_files.memory_needed(size, context), say, spare_disk=size)


def _mention_new_default(say: Warn) -> None:
    told = user_folder("cache") / "models" / "told-of-new-default"
    if told.exists():
        return
    say(
        f"Using {FORMER_DEFAULT}, which is on this machine. The default is now SmolLM3-3B, which is better "
        f"with tools and needs less memory. To download it, run once with -m local:{DEFAULT}"
    )
    with suppress(OSError):
        make_private_folder(told.parent)
        told.touch()
