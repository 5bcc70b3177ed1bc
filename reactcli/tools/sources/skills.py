"""The `load_skill` tool, which returns a skill's instructions or one of its files."""

from dataclasses import replace

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.file_walker import walk_files
from reactcli.core.text_encoding import read_text_with_lf
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import is_secret_file
from reactcli.spec.skills import Skill
from reactcli.tools.actions import ActionOptions
from reactcli.tools.sources.python import build_function_tool
from reactcli.tools.tool import Tool

SKILL_TOOL = "load_skill"
MAX_LISTED = 50


def build_skill_tool(skills: dict[str, Skill]) -> Tool:
    # This function's source is part of an evaluation's digest, so an edit invalidates saved answers.
    def load_skill(name: str, file: str | None = None) -> str:
        """Get a skill's instructions, or with `file` one of the files that come with it."""
        if name not in skills:
            raise ToolError(f"There is no skill {name!r}. {suggest(name, skills)}")
        skill = skills[name]
        if file is None:
            others = [path for path in walk_files(skill.directory) if path != "SKILL.md"][:MAX_LISTED]
            return skill.body + f"\n\nIts files: {', '.join(others)}" * bool(others)
        path = real_path(skill.directory / file)
        if not (is_within(path, skill.directory) and path.is_file()) or is_secret_file(path, skill.directory):
            raise ToolError(f"The skill {name} has no file {file}.")
        try:
            return read_text_with_lf(path)
        except UsageError as error:
            raise ToolError(str(error)) from None

    tool = build_function_tool(load_skill, ActionOptions(read_only=True), SKILL_TOOL)
    return replace(tool, version=lambda: "")  # as with any built-in, an upgrade does not make it another tool
