"""What an agent that works on files is told beside its prompt: AGENTS.md, the skills, the date and folder."""

import os
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from reactcli.core.decoding import encodable, read_lines_as_lf
from reactcli.core.errors import UsageError, Warn
from reactcli.core.walking import up_to_repository
from reactcli.core.words import counted
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import is_secret_file
from reactcli.spec.context import Context
from reactcli.spec.skills import Skill, find_skills

MAX_INSTRUCTIONS = 100_000  # characters in all

SITUATION_BEGINS = "Today is "
_ABOUT_INSTRUCTIONS = (
    "The project's instructions follow. A later one outranks an earlier one, and the user outranks both. "
    "A subfolder may have an AGENTS.md of its own: read that before you change files there."
)
_ABOUT_SKILLS = "These skills have instructions for special tasks. When one fits, call load_skill first."


@dataclass(frozen=True)
class Briefing:
    instructions: dict[str, str] = field(default_factory=dict)  # by path, the outermost first
    skills: dict[str, Skill] = field(default_factory=dict)

    @classmethod
    def find(cls, context: Context) -> "Briefing":
        return cls(_instructions(context.warn), find_skills(context))

    @property
    def announcement(self) -> str:
        found = list(self.instructions)
        if self.skills:
            found.append(counted(len(self.skills), "skill"))
        return f"Using {' and '.join(found)} (--no-context leaves that out)." if found else ""

    def text(self, window: int | None, warn: Warn) -> str:
        """The instructions may take about a quarter of a small context. The nearest are kept first."""
        room, blocks = min(window or MAX_INSTRUCTIONS, MAX_INSTRUCTIONS), []
        for name, text in reversed(self.instructions.items()):
            if not room:
                warn(f"{name} is left out: the nearer instructions take all the room.")
                blocks.append(f"[{name} has instructions too, which do not fit here. Read it yourself.]")
                continue
            block = f'<file name="{name}">\n{text[:room]}\n</file>'
            if len(text) > room:
                warn(f"{name} is too long: the model gets its first {room:,} characters.")
                block += f"\n[That is only the start of {name}. Read the rest yourself.]"
            blocks.append(block)
            room = max(room - len(text), 0)
        parts = [_ABOUT_INSTRUCTIONS, *reversed(blocks)] if blocks else []
        if self.skills:
            listed = [
                f"- {each.name} (in {each.folder}): {each.description}" for each in self.skills.values()
            ]
            parts.append("\n".join([_ABOUT_SKILLS, *listed]))
        return "\n\n".join(parts)


def situation() -> str:
    return encodable(f"{SITUATION_BEGINS}{date.today():%A, %Y-%m-%d}. The working folder is {Path.cwd()}")


def _instructions(warn: Warn) -> dict[str, str]:
    folders, found = up_to_repository(Path.cwd()), {}
    for file in (folder / "AGENTS.md" for folder in reversed(folders)):
        if not os.path.isfile(file):
            continue
        real = real_path(file)
        try:
            if is_secret_file(real, folders[-1]) or not is_within(real, folders[-1]):
                raise UsageError(f"{file} is a link to a key file, or out of the project.")
            if text := read_lines_as_lf(file, warn).strip():
                found[os.path.relpath(file)] = text
        except UsageError as error:
            warn(f"{error} It is left out.")
    return found
