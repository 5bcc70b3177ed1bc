"""The `load_skill` tool, which returns a skill's instructions or one of its files."""

from dataclasses import replace

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.text_encoding import read_text_with_lf
from reactcli.spec.skills import Skill
from reactcli.tools.actions import ActionOptions
from reactcli.tools.sources.python import build_function_tool
from reactcli.tools.tool import Tool

SKILL_TOOL = "load_skill"
OUTPUT_LIMIT_FACTOR = 4  # instructions are of little use with their middle left out


def build_skill_tool(skills: dict[str, Skill]) -> Tool:
    def load_skill(name: str, file: str | None = None) -> str:
        """Get a skill's instructions, or with `file` one of the files that come with it."""
        if name not in skills:
            raise ToolError(f"There is no skill {name!r}. {suggest(name, skills)}")
        skill = skills[name]
        if file is None:
            return skill.render()
        path = skill.find_file(file)
        if path is None:
            raise ToolError(f"The skill {name} has no file {file}.")
        try:
            return read_text_with_lf(path)
        except UsageError as error:
            raise ToolError(str(error)) from None

    tool = build_function_tool(load_skill, ActionOptions(read_only=True, side_effects=False), SKILL_TOOL)
    # As with any built-in, an upgrade does not make it another tool.
    return replace(tool, version=lambda: "", output_limit_factor=OUTPUT_LIMIT_FACTOR)
