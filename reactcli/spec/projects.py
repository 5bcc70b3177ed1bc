"""Lists the agents that can be run from the working directory, and grants or revokes trust in its project."""

import os
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError, Warn, ignore_warning
from reactcli.core.files import get_user_directory
from reactcli.guard.git_programs import find_configured_programs
from reactcli.spec import discovery, git_trust, risks, trust
from reactcli.spec.agentfile import read_agent_file
from reactcli.spec.environment import Environment, get_overrides_trust_key
from reactcli.spec.skills import find_skill_directories


@dataclass(frozen=True)
class AgentListing:
    """One row of `reactcli agents`. The field names are the keys of its JSON output."""

    name: str
    path: str
    description: str = ""
    model: str | None = None
    trusted: bool = False
    error: str | None = None


def list_agents() -> list[AgentListing]:
    listings = []
    for name, path in sorted(discovery.find_agents(discovery.list_agent_directories(Path.cwd())).items()):
        try:
            file = read_agent_file(path)
        except UsageError as error:
            listings.append(AgentListing(name, str(path), error=str(error)))
        else:
            is_trusted = not risks.needs_trust(file)
            listings.append(
                AgentListing(name, str(path), file.config.description, file.config.model, is_trusted)
            )
    return listings


def grant_trust(whole_directory: bool, warn: Warn) -> list[str]:
    """Trust the working directory's tools.toml, and the project's agents, skills, `.env` and git config.

    With `whole_directory`, the trust also covers later edits. Returns lines that say what is now allowed.
    """
    tools_file = Path.cwd() / "tools.toml"
    agents = _find_project_agents()
    environment = Environment(warn)
    files = [read_agent_file(tools_file, warn)] if tools_file.is_file() else []
    for path in agents:
        try:
            file = read_agent_file(path, warn)
            environment.add_project(discovery.find_project(path))
            files.append(file)
        except UsageError as error:
            warn(f"{error} That agent is left out.")
    dotenvs = [path for path in environment.project_files if path.is_file()]
    skill_directories = list(find_skill_directories(warn))
    git_programs = find_configured_programs(Path.cwd())
    if not (whole_directory or files or dotenvs or skill_directories or git_programs):
        raise UsageError(f"{Path.cwd()} has no tools.toml, no usable agent, no skill and no .env to trust.")
    allowed = []
    for directory in skill_directories:
        directory.grant_trust()
        names = ", ".join(skill.name for skill in directory.skills)
        allowed.append(f"{os.path.relpath(directory.path)}: {names}")
    for file in files:
        risks.grant(file)
        allowed += [f"{os.path.relpath(str(file.path))}: {risk}" for risk in risks.find_risks(file)]
    for path in dotenvs:
        environment.grant_trust(path)
        for name, url in environment.find_endpoints(path).items():
            allowed.append(f"{os.path.relpath(path)}: {name} is {url}")
        if overrides := environment.find_overrides(path):
            allowed.append(f"{os.path.relpath(path)}: {', '.join(overrides)} may replace your own settings")
    if git_programs:
        git_trust.grant(Path.cwd(), git_programs)
        allowed += [f"git runs {program}" for program in git_programs]
    if whole_directory:
        for project in {Path.cwd(), *map(discovery.find_project, agents)}:
            trust.grant_directory(project)
    return [environment.mask(line) for line in allowed]


def revoke_trust() -> None:
    agents = _find_project_agents()
    trust.revoke(git_trust.get_trust_key(Path.cwd()))
    skill_paths = [directory.path for directory in find_skill_directories(ignore_warning)]
    trust.revoke(Path.cwd() / "tools.toml", *agents, *skill_paths)
    for project in {Path.cwd(), *map(discovery.find_project, agents)}:
        trust.revoke(project, project / ".env", get_overrides_trust_key(project / ".env"))


def _find_project_agents() -> list[Path]:
    """Return the agent files that may need trust: all except the bundled ones and the user's own."""
    paths = discovery.find_agents(discovery.list_agent_directories(Path.cwd())).values()
    not_bundled = [path for path in paths if not discovery.is_bundled(path)]
    return [path for path in not_bundled if discovery.find_project(path) != get_user_directory("config")]
