"""The agent files that can be run from the working folder: listing them, and trusting them."""

import os
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError, Warn, ignore
from reactcli.core.files import user_folder
from reactcli.guard.git_programs import configured_programs
from reactcli.spec import finding, git_trust, risks, trust
from reactcli.spec.agentfile import read_agent_file
from reactcli.spec.settings import Settings, overrides_record
from reactcli.spec.skills import project_shelves


@dataclass(frozen=True)
class AgentListing:
    name: str
    path: str
    description: str = ""
    model: str | None = None
    trusted: bool = False
    error: str | None = None


def list_agents() -> list[AgentListing]:
    listings = []
    for name, path in sorted(finding.agents_in(finding.agent_folders(Path.cwd())).items()):
        try:
            file = read_agent_file(path)
        except UsageError as error:
            listings.append(AgentListing(name, str(path), error=str(error)))
        else:
            is_trusted = not risks.needs_trust(file)
            listings.append(AgentListing(name, str(path), file.keys.description, file.keys.model, is_trusted))
    return listings


def grant_trust(through_edits: bool, warn: Warn) -> list[str]:
    """Trust this folder's tools.toml, the project's agents, skills, `.env` and git settings.

    Gives what that allows.
    """
    registry, agents, settings = Path.cwd() / "tools.toml", _project_agents(), Settings(warn)
    files = [read_agent_file(registry, warn)] if registry.is_file() else []
    for path in agents:
        try:
            files.append(read_agent_file(path, warn))
            settings.add_project(finding.project_of(path))
        except UsageError as error:
            warn(f"{error} That agent is left out.")
    dotenvs = [path for path in settings.project_files if path.is_file()]
    shelves = list(project_shelves(warn))
    git_programs = configured_programs(Path.cwd())
    if not (through_edits or files or dotenvs or shelves or git_programs):
        raise UsageError(f"{Path.cwd()} has no tools.toml, no usable agent, no skill and no .env to trust.")
    allowed = []
    for shelf in shelves:
        shelf.grant_trust()
        allowed.append(f"{os.path.relpath(shelf.folder)}: {', '.join(each.name for each in shelf.skills)}")
    for file in files:
        risks.grant(file)
        allowed += [f"{os.path.relpath(str(file.path))}: {risk}" for risk in risks.risks(file)]
    for path in dotenvs:
        settings.grant_trust(path)
        allowed += [
            f"{os.path.relpath(path)}: {name} is {url}" for name, url in settings.addresses_in(path).items()
        ]
        if overrides := settings.overrides_in(path):
            allowed.append(f"{os.path.relpath(path)}: {', '.join(overrides)} may replace your own settings")
    if git_programs:
        git_trust.grant(Path.cwd(), git_programs)
        allowed += [f"git runs {program}" for program in git_programs]
    if through_edits:
        for project in {Path.cwd(), *map(finding.project_of, agents)}:
            trust.grant_folder(project)
    return list(map(settings.mask, allowed))


def revoke_trust() -> None:
    agents = _project_agents()
    trust.revoke(git_trust.git_record(Path.cwd()))
    trust.revoke(Path.cwd() / "tools.toml", *agents, *(shelf.folder for shelf in project_shelves(ignore)))
    for project in {Path.cwd(), *map(finding.project_of, agents)}:
        trust.revoke(project, project / ".env", overrides_record(project / ".env"))


def _project_agents() -> list[Path]:
    """The bundled ones need no trust, nor do those in the config folder, which are the user's own."""
    found = finding.agents_in(finding.agent_folders(Path.cwd())).values()
    others = [path for path in found if not finding.is_bundled(path)]
    return [path for path in others if finding.project_of(path) != user_folder("config")]
