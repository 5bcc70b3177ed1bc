"""Finds skills: directories of instructions in .agents/skills, which the model loads on demand."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.file_walker import is_always_skipped, list_up_to_repo_root
from reactcli.core.files import get_home_directory, hash_text
from reactcli.core.text_encoding import read_text_with_lf
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import is_secret_file
from reactcli.spec import trust
from reactcli.spec.context import AgentContext

MAX_SKILLS = 200  # per .agents/skills directory
MAX_DESCRIPTION_CHARS = 1024
MAX_LISTED_FILES = 50
MAX_DIRECTORIES = 2000  # that are searched for skills, or for the files of one skill

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
_DESCRIPTION = re.compile(r"^description *:(.*\n(?:[ \t].*\n|\n)*)", re.MULTILINE)
_MODEL_INVOCATION_DISABLED = re.compile(r"^disable-model-invocation *: *true\b", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    directory: Path
    project: Path | None  # its symlinks may not lead out of this directory. None for the user's own skills
    is_for_model: bool  # if false, only the user can run it
    is_grouped: bool  # it is in a subdirectory, as in group/name/SKILL.md

    def find_file(self, name: str) -> Path | None:
        """Return the real path of a file that comes with the skill, or None if it may not be read."""
        if os.path.isabs(name) or ".." in Path(name).parts or "\0" in name:
            return None
        target = real_path(self.directory / name)
        if not _may_read(target, self.project) or is_secret_file(self.directory / name, self.directory):
            return None
        return target

    def list_files(self) -> list[str]:
        """Return the names of the first files that come with the skill."""
        found = []
        for directory, _, names in _walk(self.directory):
            paths = (str((directory / name).relative_to(self.directory)) for name in sorted(names))
            found += [path for path in paths if path != "SKILL.md" and self.find_file(path)]
            if len(found) >= MAX_LISTED_FILES:
                break
        return found[:MAX_LISTED_FILES]

    def render(self) -> str:
        """Return the instructions, followed by the names of the skill's files."""
        files = self.list_files()
        return f"{self.body}\n\nIts files: {', '.join(files)}" if files else self.body


@dataclass(frozen=True)
class SkillDirectory:
    """One .agents/skills directory of a project. Its skills are trusted together."""

    path: Path
    skills: list[Skill]

    @property
    def is_trusted(self) -> bool:
        return self._is_trusted(self.skills)

    def list_trusted_earlier(self) -> list[Skill]:
        """Return the skills that a trust record of version 0.2 covers, which did not know the other kinds."""
        known = [skill for skill in self.skills if skill.is_for_model and not skill.is_grouped]
        return known if self._is_trusted(known) else []

    def grant_trust(self) -> None:
        trust.grant(self.path, _compute_fingerprint(self.skills))

    def _is_trusted(self, skills: list[Skill]) -> bool:
        return trust.is_trusted(self.path, _compute_fingerprint(skills), self.path.parents[1])


def _compute_fingerprint(skills: list[Skill]) -> str:
    return hash_text(repr([(skill.name, skill.description, skill.body) for skill in skills]))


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
                trusted = directory.list_trusted_earlier()
                which = "Some skills" if trusted else "The skills"
                context.warn(
                    f"{which} in {directory.path} are left out. Read them, then run `reactcli trust`."
                )
                skills += trusted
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
    files = []
    for parent, subdirectories, names in _walk(directory):
        if "SKILL.md" in names and parent != directory:
            files.append(parent / "SKILL.md")
            subdirectories.clear()  # whatever is below belongs to this skill
    if len(files) > MAX_SKILLS:
        warn(f"{directory} has over {MAX_SKILLS} skills. The rest are left out.")
    seen: dict[str, Path] = {}
    for file in sorted(files)[:MAX_SKILLS]:
        try:
            if not _may_read(real_path(file), project):
                raise UsageError(f"{file} does not resolve to a regular, non-secret file in the project.")
            if (first := seen.setdefault(file.parent.name, file)) != file:
                raise UsageError(f"{file} has the same name as {first}.")
            yield _read_skill(file, project, file.parent.parent != directory, warn)
        except UsageError as error:
            warn(f"{error} That skill is left out.")


def _walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but follow symlinks, stop at a loop, and skip directories such as node_modules."""
    for name, subdirectories, files in islice(os.walk(top, followlinks=True), MAX_DIRECTORIES):
        directory = Path(name)
        ancestors = {real_path(path) for path in (directory, *directory.parents)}
        subdirectories[:] = [
            child
            for child in sorted(subdirectories)
            if not is_always_skipped(f"{name}/{child}") and real_path(directory / child) not in ancestors
        ]
        yield directory, subdirectories, files


def _may_read(target: Path, project: Path | None) -> bool:
    if project is not None and not is_within(target, project):
        return False
    return target.is_file() and not is_secret_file(target, project or target.parent)


def _read_skill(file: Path, project: Path | None, is_grouped: bool, warn: Warn) -> Skill:
    """Return the skill in a SKILL.md, named after its directory."""
    match = _FRONT_MATTER.match(read_text_with_lf(file, warn))
    if not match:
        raise UsageError(f"{file} does not begin with front matter between two lines of ---.")
    front_matter, body = match.groups()
    is_for_model = not _MODEL_INVOCATION_DISABLED.search(front_matter)
    description = ""
    if field := _DESCRIPTION.search(front_matter):
        description = " ".join(_parse_yaml_string(field[1]).split())[:MAX_DESCRIPTION_CHARS]
    if is_for_model and not description:
        raise UsageError(f"{file} has no description.")
    directory = real_path(file.parent)
    return Skill(file.parent.name, description, body.strip(), directory, project, is_for_model, is_grouped)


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
