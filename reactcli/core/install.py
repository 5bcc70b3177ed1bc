"""The command that adds a package to reactcli's own environment, for the way that it was installed."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reactcli.core.errors import UsageError


def command_for_extra(extra: str) -> str:
    """Names the extra's own packages, so that the command works without reactcli's source at hand."""
    from importlib.metadata import requires

    declared = (line.partition(";") for line in requires("reactcli") or ())
    return install_command(*(name.strip() for name, _, marker in declared if f"'{extra}'" in marker))


def require_extra(extra: str, *modules: str, needed_by: str = "This") -> None:
    if not all(map(find_spec, modules)):
        raise UsageError(f"{needed_by} needs the extra `{extra}`: {command_for_extra(extra)}")


def hint_for_import(error: BaseException | None) -> str:
    """What to do about a failed import. Empty for any other error."""
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return ""
    module = error.name.partition(".")[0]
    return (
        f"Tools run in reactcli's Python. Add the package that has {module} to it: {install_command(module)}"
    )


def install_command(*packages: str) -> str:
    environment = Path(sys.prefix)
    if (environment / "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", environment.name, *packages])
    if (environment / "uv-receipt.toml").exists():
        return shlex.join(_uv_tool_install(environment / "uv-receipt.toml", packages))
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])


def _uv_tool_install(receipt: Path, packages: tuple[str, ...]) -> list[str]:
    """uv replaces a tool's whole environment, so the command repeats what it was installed with."""
    import tomllib

    requirements = tomllib.loads(receipt.read_text("utf-8")).get("tool", {}).get("requirements")
    own, *others = requirements or [{"name": "reactcli"}]
    command = ["uv", "tool", "install"]
    if "editable" in own:
        command.append("--editable")
    command.append(_as_requirement(own))
    for package in [*map(_as_requirement, others), *packages]:
        command += ["--with", package]
    return command


def _as_requirement(entry: dict[str, Any]) -> str:
    name: str = entry["name"]
    if entry.get("extras"):
        name += f"[{','.join(entry['extras'])}]"
    if "git" in entry:
        address, _, revision = entry["git"].partition("?")
        return f"{name} @ git+{address}@{revision.partition('=')[2]}".removesuffix("@")
    for key in ("directory", "editable", "path", "url"):
        if key in entry:
            return f"{name} @ {entry[key]}"
    return f"{name}{entry.get('specifier', '')}"
