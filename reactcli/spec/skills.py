"""Finds skills: directories of instructions in .agents/skills, which the model loads on demand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.file_walker import list_up_to_repo_root
from reactcli.core.files import get_home_directory, hash_text
from reactcli.core.text_encoding import read_text_with_lf
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import is_secret_file
from reactcli.spec import trust
from reactcli.spec.context import AgentContext

MAX_SKILLS = 200  # per .agents/skills directory
MAX_DESCRIPTION_CHARS = 1024

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
_DESCRIPTION = re.compile(r"^description *:(.*\n(?:[ \t].*\n|\n)*)", re.MULTILINE)
_MODEL_INVOCATION_DISABLED = re.compile(r"^disable-model-invocation *: *true\b", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    directory: Path


@dataclass(frozen=True)
class SkillDirectory:
    """One .agents/skills directory of a project. Its skills are trusted together."""

    path: Path
    skills: list[Skill]

    @property
    def is_trusted(self) -> bool:
        return trust.is_trusted(self.path, self._fingerprint, self.path.parents[1])

    def grant_trust(self) -> None:
        trust.grant(self.path, self._fingerprint)

    @property
    def _fingerprint(self) -> str:
        return hash_text(repr([(skill.name, skill.description, skill.body) for skill in self.skills]))


def find_skills(context: AgentContext) -> dict[str, Skill]:
    """Return the user's own skills and the project's trusted skills, by name.

    If several skills have the same name, the one nearest to the working directory wins.
    """
    skills = list(_read_skills(get_home_directory() / ".agents/skills", None, context.warn))
    for directory in find_skill_directories(context.warn):
        if not directory.is_trusted:
            names = ", ".join(skill.name for skill in directory.skills)
            question = f"The skills in {directory.path} are new or have changed: {names}.\nTrust them?"
            if not context.confirm(question):
                context.warn(
                    f"The skills in {directory.path} are left out. Read them, then run `reactcli trust`."
                )
                continue
            directory.grant_trust()
        skills += directory.skills
    return {skill.name: skill for skill in skills}


def find_skill_directories(warn: Warn) -> Iterator[SkillDirectory]:
    """Yield the non-empty skill directories from the repository root down to the working directory."""
    parents = list_up_to_repo_root(Path.cwd())
    for parent in reversed(parents):
        if parent == real_path(get_home_directory()):  # these are the user's own skills, not a project's
            continue
        path = parent / ".agents/skills"
        if skills := list(_read_skills(path, parents[-1], warn)):
            yield SkillDirectory(path, skills)


def _read_skills(directory: Path, project: Path | None, warn: Warn) -> Iterator[Skill]:
    """Yield the valid skills in a directory. `project` is None for the user's own skills."""
    files = sorted(directory.glob("*/SKILL.md"))
    if len(files) > MAX_SKILLS:
        warn(f"{directory} has over {MAX_SKILLS} skills. The rest are left out.")
    for file in files[:MAX_SKILLS]:
        target = real_path(file)
        is_outside_project = project is not None and not is_within(target, project)
        try:
            if is_outside_project or not target.is_file() or is_secret_file(target, project or target.parent):
                raise UsageError(f"{file} does not resolve to a regular, non-secret file in the project.")
            if skill := _read_skill(file, warn):
                yield skill
        except UsageError as error:
            warn(f"{error} That skill is left out.")


def _read_skill(file: Path, warn: Warn) -> Skill | None:
    """Return the skill in a SKILL.md, named after its directory, or None if it is hidden from the model."""
    match = _FRONT_MATTER.match(read_text_with_lf(file, warn))
    if not match:
        raise UsageError(f"{file} does not begin with front matter between two lines of ---.")
    front_matter, body = match.groups()
    if _MODEL_INVOCATION_DISABLED.search(front_matter):
        return None
    description = ""
    if field := _DESCRIPTION.search(front_matter):
        description = " ".join(_parse_yaml_string(field[1]).split())
    if not description:
        raise UsageError(f"{file} has no description.")
    return Skill(file.parent.name, description[:MAX_DESCRIPTION_CHARS], body.strip(), real_path(file.parent))


def _parse_yaml_string(value: str) -> str:
    """Return the text of a quoted or block YAML string. Any other value is returned unchanged.

    Only this one value is parsed, because front matter often has unquoted colons and brackets that make
    it invalid YAML as a whole.
    """
    if not value.lstrip().startswith(("'", '"', "|", ">")):
        return value
    import yaml

    try:
        text = yaml.load(f"text:{value}", yaml.BaseLoader)["text"]
    except (yaml.YAMLError, RecursionError, TypeError):
        return value
    return text if isinstance(text, str) else value
