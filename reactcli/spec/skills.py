"""Skills: folders of instructions in .agents/skills, which the model loads when it needs one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import digest, home_folder
from reactcli.core.walking import up_to_repository
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import is_secret_file
from reactcli.spec import trust
from reactcli.spec.context import Context

MAX_SKILLS, MAX_DESCRIPTION = 200, 1024

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
_DESCRIPTION = re.compile(r"^description *:(.*\n(?:[ \t].*\n|\n)*)", re.MULTILINE)
_ONLY_FOR_PEOPLE = re.compile(r"^disable-model-invocation *: *true\b", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path


@dataclass(frozen=True)
class Shelf:
    """One .agents/skills folder of a project."""

    folder: Path
    skills: list[Skill]

    @property
    def is_trusted(self) -> bool:
        return trust.is_trusted(self.folder, self._fingerprint, self.folder.parents[1])

    def grant_trust(self) -> None:
        trust.grant(self.folder, self._fingerprint)

    @property
    def _fingerprint(self) -> str:
        return digest(repr([(skill.name, skill.description, skill.body) for skill in self.skills]))


def find_skills(context: Context) -> dict[str, Skill]:
    """The user's own, and those of the project if it is trusted. The nearest of a name wins."""
    skills = list(_skills_in(home_folder() / ".agents/skills", None, context.warn))
    for shelf in project_shelves(context.warn):
        if not shelf.is_trusted:
            names = ", ".join(skill.name for skill in shelf.skills)
            if not context.confirm(
                f"The skills in {shelf.folder} are new or have changed: {names}.\nTrust them?"
            ):
                context.warn(
                    f"The skills in {shelf.folder} are left out. Read them, then run `reactcli trust`."
                )
                continue
            shelf.grant_trust()
        skills += shelf.skills
    return {skill.name: skill for skill in skills}


def project_shelves(warn: Warn) -> Iterator[Shelf]:
    """The outermost first."""
    folders = up_to_repository(Path.cwd())
    for project in reversed(folders):
        folder = project / ".agents/skills"
        if project != real_path(home_folder()) and (skills := list(_skills_in(folder, folders[-1], warn))):
            yield Shelf(folder, skills)


def _skills_in(folder: Path, project: Path | None, warn: Warn) -> Iterator[Skill]:
    files = sorted(folder.glob("*/SKILL.md"))
    if len(files) > MAX_SKILLS:
        warn(f"{folder} has over {MAX_SKILLS} skills. The rest are left out.")
    for file in files[:MAX_SKILLS]:
        real = real_path(file)
        leaves_project = project is not None and not is_within(real, project)
        try:
            if leaves_project or not real.is_file() or is_secret_file(real, project or real.parent):
                raise UsageError(f"{file} leads to no ordinary file of the project.")
            yield from filter(None, [_read(file, warn)])
        except UsageError as error:
            warn(f"{error} That skill is left out.")


def _read(file: Path, warn: Warn) -> Skill | None:
    """A skill is named by its folder. None if it says that it is not for the model."""
    if not (parts := _FRONT_MATTER.match(read_lines_as_lf(file, warn))):
        raise UsageError(f"{file} does not begin with front matter between two lines of ---.")
    if _ONLY_FOR_PEOPLE.search(parts[1]):
        return None
    written = _DESCRIPTION.search(parts[1])
    if not (written and (description := " ".join(_text_of(written[1]).split()))):
        raise UsageError(f"{file} has no description.")
    return Skill(file.parent.name, description[:MAX_DESCRIPTION], parts[2].strip(), real_path(file.parent))


def _text_of(value: str) -> str:
    """Front matter is often not quite YAML, with colons and brackets unquoted. So only this value is read."""
    if not value.lstrip().startswith(("'", '"', "|", ">")):
        return value
    import yaml

    try:
        text = yaml.load(f"text:{value}", yaml.BaseLoader)["text"]
    except (yaml.YAMLError, RecursionError, TypeError):
        return value
    return text if isinstance(text, str) else value
