"""What is added to the system prompt: AGENTS.md, skills, the date and working directory."""

import os
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Self

from reactcli.core.errors import UsageError, Warn
from reactcli.core.file_walker import list_up_to_repo_root
from reactcli.core.files import get_user_directory
from reactcli.core.plurals import format_count
from reactcli.core.text_encoding import read_text_with_lf, sanitize_surrogates
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import is_secret_file
from reactcli.spec.context import AgentContext
from reactcli.spec.skills import Skill, find_skills

MAX_INSTRUCTION_CHARS = 100_000  # for all AGENTS.md files together

ENVIRONMENT_PROMPT_PREFIX = "Today is "
_INSTRUCTIONS_PREAMBLE = (
    "The project's instructions follow. A later one outranks an earlier one, and the user outranks both. "
    "A subfolder may have an AGENTS.md of its own: read that before you change files there."
)
_SKILLS_PREAMBLE = "These skills have instructions for special tasks. When one fits, call load_skill first."


@dataclass(frozen=True)
class ProjectContext:
    """The AGENTS.md files and skills that apply in the working directory."""

    instructions: dict[str, str] = field(default_factory=dict)  # text by path, outermost file first
    skills: dict[str, Skill] = field(default_factory=dict)

    @classmethod
    def find(cls, context: AgentContext, with_instructions: bool) -> Self:
        return cls(_read_instructions(context.warn) if with_instructions else {}, find_skills(context))

    @property
    def model_skills(self) -> dict[str, Skill]:
        """The skills that the model is offered. The user can run the others too."""
        return {name: skill for name, skill in self.skills.items() if skill.is_for_model}

    @property
    def announcement(self) -> str:
        """A line that tells the user which files and skills are in use, or "" if there are none."""
        names = list(self.instructions)
        if self.skills:
            names.append(format_count(len(self.skills), "skill"))
        return f"Using {' and '.join(names)} (--no-context leaves that out)." if names else ""

    @property
    def size(self) -> int:
        """The number of characters in all the instructions."""
        return sum(map(len, self.instructions.values()))

    def render_instructions(self, window: int | None, warn: Warn) -> str:
        """Return the instructions to add to the system prompt.

        The instructions get one character per token of the context window, which is about a quarter of
        the window, up to MAX_INSTRUCTION_CHARS. Files nearer to the working directory have priority.
        """
        chars_left = min(window or MAX_INSTRUCTION_CHARS, MAX_INSTRUCTION_CHARS)
        blocks = []
        for name, text in reversed(self.instructions.items()):
            if not chars_left:
                warn(f"{name} is left out: nearer AGENTS.md files already reach the size limit.")
                blocks.append(f"[{name} has instructions too, which do not fit here. Read it yourself.]")
                continue
            block = f'<file name="{name}">\n{text[:chars_left]}\n</file>'
            if len(text) > chars_left:
                warn(f"{name} is too long: the model gets its first {chars_left:,} characters.")
                block += f"\n[That is only the start of {name}. Read the rest yourself.]"
            blocks.append(block)
            chars_left = max(chars_left - len(text), 0)
        return "\n\n".join([_INSTRUCTIONS_PREAMBLE, *reversed(blocks)]) if blocks else ""

    def render_skills(self) -> str:
        """Return the list of skills to add to the system prompt."""
        lines = [
            f"- {skill.name} (in {skill.directory}): {skill.description}"
            for skill in self.model_skills.values()
        ]
        return "\n".join([_SKILLS_PREAMBLE, *lines]) if lines else ""


def environment_prompt() -> str:
    """Return the text that tells the model today's date and the working directory."""
    return sanitize_surrogates(
        f"{ENVIRONMENT_PROMPT_PREFIX}{date.today():%A, %Y-%m-%d}. The working folder is {Path.cwd()}"
    )


def _read_instructions(warn: Warn) -> dict[str, str]:
    """Return the user's own AGENTS.md, then each one from the repository root down to the working directory.

    A directory that has no AGENTS.md may have a CLAUDE.md instead.
    """
    directories = list_up_to_repo_root(Path.cwd())
    root = directories[-1]
    personal_file = get_user_directory("config") / "AGENTS.md"
    names = {personal_file: str(personal_file)}
    for directory in reversed(directories):
        file = directory / "AGENTS.md"
        if not os.path.isfile(file):
            file = directory / "CLAUDE.md"
        names.setdefault(file, os.path.relpath(file))
    instructions = {}
    for file, name in names.items():
        if not os.path.isfile(file):
            continue
        target = real_path(file)
        try:
            if file != personal_file and (is_secret_file(target, root) or not is_within(target, root)):
                raise UsageError(f"{file} is a symlink to a secret file, or to a file outside the project.")
            if text := read_text_with_lf(file, warn).strip():
                instructions[name] = text
        except UsageError as error:
            warn(f"{error} It is left out.")
    return instructions
