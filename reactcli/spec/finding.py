"""Finds agent files and system prompts by name."""

import os
from pathlib import Path

from reactcli.core.errors import UsageError, suggest
from reactcli.core.files import bundled, user_folder
from reactcli.core.walking import up_to_repository


def find_tools_file() -> Path:
    """The default agent's file."""
    for folder in (Path.cwd(), user_folder("config")):
        if (folder / "tools.toml").is_file():
            return folder / "tools.toml"
    return bundled("tools.toml")


def is_bundled(file: Path) -> bool:
    return file == bundled("tools.toml") or file.parent == bundled("agents")


def project_of(file: Path) -> Path:
    """The folder that an agent file belongs to: its own, or the one that holds its agents/."""
    is_in_agents = file.parent.name == "agents" and file.name != "tools.toml"
    if is_in_agents and not os.path.exists(file.parent / ".git"):
        return file.parent.parent
    return file.parent


def is_path(written: str) -> bool:
    """Whether an agent is given by its path, and not by its name."""
    return "/" in written or written.endswith(".toml")


def agent_folders(start: Path) -> list[Path]:
    """Where agents are looked for, the nearest first."""
    folders = [folder / "agents" for folder in (*up_to_repository(start), user_folder("config"))]
    return list(dict.fromkeys([*folders, bundled("agents")]))


def agents_in(folders: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in folders:
        for path in sorted(folder.glob("*.toml")):
            if path.is_file():
                found.setdefault(path.stem, path)
    return found


def find_agent(name: str, folders: list[Path], besides: Path | None = None) -> Path:
    """`besides` is passed over, so that a file may extend the agent of its own name that it hides."""
    for folder in folders:
        path = folder / f"{name}.toml"
        if os.path.isfile(path) and path != besides:
            return path
    places = ", ".join(str(folder) for folder in folders if folder != bundled("agents"))
    raise UsageError(f"There is no agent {name!r} in {places}. {suggest(name, agents_in(folders))}")


def prompt_folders(*projects: Path) -> list[Path]:
    return [*(each / "prompts" for each in (*projects, user_folder("config"))), bundled("prompts")]


def find_prompt(name: str, base: Path, project: Path) -> Path | None:
    """The file `name` in `base`, or else the prompt of that name in a prompts folder."""
    candidates = [base / os.path.expanduser(name)]
    for folder in prompt_folders(base, project):
        candidates += [folder / f"{name}{suffix}" for suffix in (".md", ".txt", "")]
    return next((path for path in candidates if os.path.exists(path) and not path.is_dir()), None)


def no_such_prompt(name: str, base: Path, project: Path) -> str:
    known = [path.stem for folder in prompt_folders(base, project) for path in sorted(folder.glob("*.md"))]
    return f"{name[:60]!r} is neither a file nor a name in prompts/. {suggest(Path(name).stem, known)}"
