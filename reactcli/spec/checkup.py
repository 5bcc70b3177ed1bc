"""What `doctor` reports: which model, key, files and tools a question would use, and why."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from reactcli import __version__
from reactcli.core.errors import UsageError, ignore
from reactcli.core.files import user_folder
from reactcli.models.embedded import weights
from reactcli.spec import risks
from reactcli.spec.models import ModelChoice, connect
from reactcli.spec.prompts import find_prompt, read_prompt
from reactcli.spec.registry import Registry
from reactcli.spec.settings import SECRETS, Settings
from reactcli.spec.toolsfile import ToolsFile, find_tools_file, read_tools_file
from reactcli.tools.jobs import Worker

Finding = tuple[str, str]


def check_up(settings: Settings, model: str | None, tools: Path | None) -> Iterator[Finding]:
    yield "reactcli", f"{__version__} on Python {platform.python_version()}"
    extras = {"local": weights.is_installed(), "mcp": find_spec("mcp"), "search": find_spec("ddgs")}
    yield (
        "extras",
        ", ".join(f"{name} ({'installed' if found else 'missing'})" for name, found in extras.items()),
    )
    for path in (settings.project_file, settings.user_file):
        yield ".env", f"{path} ({'read' if path.is_file() else 'not there'})"
    for name in SECRETS:
        if key := settings.find(name):
            yield "key", f"{name} is set in {key.source}"
    file = ToolsFile()
    try:
        file = read_tools_file(tools or find_tools_file())
        yield from _tools(file, settings, is_named=tools is not None)
    except UsageError as error:
        yield "problem", str(error)
    for findings in (_prompt(file), _model(model, settings, file), _history()):
        try:
            yield from findings
        except UsageError as error:
            yield "problem", str(error)


def _tools(file: ToolsFile, settings: Settings, is_named: bool) -> Iterator[Finding]:
    found = "in this folder" if file.folder == Path.cwd() else "in your config folder"
    yield (
        "registry",
        f"{file.path} ({'--tools' if is_named else 'the bundled one' if file.is_bundled else found})",
    )
    if not is_named and risks.needs_trust(file):
        raise UsageError(
            "\n  ".join(["It is not trusted. Read it, then run `reactcli trust`.", *risks.risks(file)])
        )
    with closing(Registry(file, settings)) as registry:
        tools = registry.tools(Worker())
        registry.flow(tools)
    yield "tools", ", ".join(tool.name for tool in tools) or "none"
    yield from (("tools", f"{name} is not offered: it {why}") for name, why in registry.unavailable.items())


def _prompt(file: ToolsFile) -> Iterator[Finding]:
    path = find_prompt(None, file)
    read_prompt(path, ignore)
    yield "prompt", str(path or "the bundled default")


def _model(model: str | None, settings: Settings, file: ToolsFile) -> Iterator[Finding]:
    connection = connect(ModelChoice(model), settings, file, ignore)
    yield "model", f"{connection.spec} ({connection.reason})"
    if access := connection.access:
        url = re.sub(r"(?<=//)[^/]*@|\?.*", "", access.url.value)
        key = f"the key from {access.key.source}" if access.key else "no key"
        yield "server", f"{url} ({access.url.source}), with {key}"
    else:
        weights.require_engine()
        state = "downloaded" if weights.is_downloaded(connection.spec.name) else "not downloaded yet"
        yield (
            "weights",
            f"{state}; {weights.quantisation()}; {weights.free_memory() / weights.GB:.1f} GB of memory free",
        )


def _history() -> Iterator[Finding]:
    folder = user_folder("data")
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(f"{folder} is not writable, so conversations are not saved.")
    yield "history", str(folder / "conversations")
