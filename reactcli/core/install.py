"""Builds the command that adds a package to reactcli's Python environment, using pipx, uv or pip."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reactcli.core.errors import UsageError


def format_extra_command(extra: str) -> str:
    """Return the command that installs an extra.

    The command lists the extra's packages, so that it works without a copy of reactcli's source.
    """
    from importlib.metadata import requires

    packages = []
    for requirement in requires("reactcli") or ():
        package, _, marker = requirement.partition(";")
        if f"'{extra}'" in marker:
            packages.append(package.strip())
    return format_install_command(*packages)


def require_extra(extra: str, *modules: str, needed_by: str = "This") -> None:
    """Raise UsageError, with the command that installs `extra`, if any of the modules is missing."""
    if not all(map(find_spec, modules)):
        raise UsageError(f"{needed_by} needs the extra `{extra}`: {format_extra_command(extra)}")


def format_import_hint(error: BaseException | None) -> str:
    """Return a hint on how to install a missing module, or "" for any other kind of error."""
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return ""
    module = error.name.partition(".")[0]
    command = format_install_command(module)
    return f"Tools run in reactcli's Python. Add the package that has {module} to it: {command}"


def format_install_command(*packages: str) -> str:
    """Return the shell command that installs packages with the same tool that installed reactcli."""
    environment = Path(sys.prefix)
    if (environment / "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", environment.name, *packages])
    if (environment / "uv-receipt.toml").exists():
        return shlex.join(_build_uv_tool_install(environment / "uv-receipt.toml", packages))
    return format_pip_command(*packages)


def format_pip_command(*arguments: str) -> str:
    """Return a `pip install` command for reactcli's Python environment, through uv if that has no pip."""
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *arguments])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *arguments])


def _build_uv_tool_install(receipt: Path, packages: tuple[str, ...]) -> list[str]:
    """Return the arguments of a `uv tool install` command that adds the packages.

    uv replaces a tool's whole environment, so the command repeats the requirements in uv's receipt.
    """
    import tomllib

    requirements = tomllib.loads(receipt.read_text("utf-8")).get("tool", {}).get("requirements")
    main_requirement, *other_requirements = requirements or [{"name": "reactcli"}]
    command = ["uv", "tool", "install"]
    if "editable" in main_requirement:
        command.append("--editable")
    command.append(_format_requirement(main_requirement))
    for package in [*map(_format_requirement, other_requirements), *packages]:
        command += ["--with", package]
    return command


def _format_requirement(entry: dict[str, Any]) -> str:
    name: str = entry["name"]
    if entry.get("extras"):
        name += f"[{','.join(entry['extras'])}]"
    if "git" in entry:
        url, _, revision = entry["git"].partition("?")
        return f"{name} @ git+{url}@{revision.partition('=')[2]}".removesuffix("@")
    for key in ("directory", "editable", "path", "url"):
        if key in entry:
            return f"{name} @ {entry[key]}"
    return f"{name}{entry.get('specifier', '')}"
