"""The `load_skill` tool, which returns a skill's instructions or one of its files."""

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.walking import walk_files
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import is_secret_file
from reactcli.spec.skills import Skill
from reactcli.tools.actions import ActionOptions
from reactcli.tools.sources.python import build_function_tool
from reactcli.tools.tool import Tool

SKILL_TOOL = "load_skill"
MAX_LISTED = 50


def skill_tool(skills: dict[str, Skill]) -> Tool:
    # This function's source is part of an evaluation's digest, so an edit invalidates saved answers.
    def load_skill(name: str, file: str | None = None) -> str:
        """Get a skill's instructions, or with `file` one of the files that come with it."""
        if name not in skills:
            raise ToolError(f"There is no skill {name!r}. {suggest(name, skills)}")
        skill = skills[name]
        if file is None:
            others = [path for path in walk_files(skill.folder) if path != "SKILL.md"][:MAX_LISTED]
            return skill.body + f"\n\nIts files: {', '.join(others)}" * bool(others)
        path = real_path(skill.folder / file)
        if not (is_within(path, skill.folder) and path.is_file()) or is_secret_file(path, skill.folder):
            raise ToolError(f"The skill {name} has no file {file}.")
        try:
            return read_lines_as_lf(path)
        except UsageError as error:
            raise ToolError(str(error)) from None

    return build_function_tool(load_skill, ActionOptions(read_only=True), SKILL_TOOL)
