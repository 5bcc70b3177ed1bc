"""Finds agent files and system prompts by name."""

import os
from pathlib import Path

from reactcli.core.errors import UsageError, suggest
from reactcli.core.file_walker import list_up_to_repo_root
from reactcli.core.files import get_bundled_path, get_user_directory


def find_tools_file() -> Path:
    """Return the default agent file: tools.toml in the working or config directory, or the bundled one."""
    for directory in (Path.cwd(), get_user_directory("config")):
        if (directory / "tools.toml").is_file():
            return directory / "tools.toml"
    return get_bundled_path("tools.toml")


def is_bundled(file: Path) -> bool:
    return file == get_bundled_path("tools.toml") or file.parent == get_bundled_path("agents")


def find_project(file: Path) -> Path:
    """Return an agent file's project: the directory that contains the file, or that contains its agents/."""
    is_in_agents = file.parent.name == "agents" and file.name != "tools.toml"
    if is_in_agents and not os.path.exists(file.parent / ".git"):
        return file.parent.parent
    return file.parent


def is_path(reference: str) -> bool:
    """Return whether a reference to an agent is a path rather than a name."""
    return "/" in reference or reference.endswith(".toml")


def list_agent_directories(start: Path) -> list[Path]:
    """Return the directories that are searched for agents, nearest first."""
    directories = [
        parent / "agents" for parent in (*list_up_to_repo_root(start), get_user_directory("config"))
    ]
    return list(dict.fromkeys([*directories, get_bundled_path("agents")]))


def find_agents(directories: list[Path]) -> dict[str, Path]:
    """Return every agent file by name. If two directories have the same name, the earlier one wins."""
    agents: dict[str, Path] = {}
    for directory in directories:
        for path in sorted(directory.glob("*.toml")):
            if path.is_file():
                agents.setdefault(path.stem, path)
    return agents


def find_agent(name: str, directories: list[Path], exclude: Path | None = None) -> Path:
    """Return the first agent file with this name. Raises UsageError if there is none.

    `exclude` is skipped, so that a file can extend the agent of the same name that it shadows.
    """
    for directory in directories:
        path = directory / f"{name}.toml"
        if os.path.isfile(path) and path != exclude:
            return path
    searched = ", ".join(
        str(directory) for directory in directories if directory != get_bundled_path("agents")
    )
    raise UsageError(f"There is no agent {name!r} in {searched}. {suggest(name, find_agents(directories))}")


def _list_prompt_directories(*projects: Path) -> list[Path]:
    return [
        *(parent / "prompts" for parent in (*projects, get_user_directory("config"))),
        get_bundled_path("prompts"),
    ]


def find_prompt(name: str, base: Path, project: Path) -> Path | None:
    """Return the file `name` relative to `base`, or else the prompt of that name in prompts/, or None."""
    candidates = [base / os.path.expanduser(name)]
    for directory in _list_prompt_directories(base, project):
        candidates += [directory / f"{name}{suffix}" for suffix in (".md", ".txt", "")]
    return next((path for path in candidates if os.path.exists(path) and not path.is_dir()), None)


def describe_missing_prompt(name: str, base: Path, project: Path) -> str:
    """Return the error message for a prompt that `find_prompt` did not find."""
    directories = _list_prompt_directories(base, project)
    known = [path.stem for directory in directories for path in sorted(directory.glob("*.md"))]
    return f"{name[:60]!r} is neither a file nor a name in prompts/. {suggest(Path(name).stem, known)}"
