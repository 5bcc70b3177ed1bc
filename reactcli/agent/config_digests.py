"""Digests of an agent's config. `eval` stores them, so the way they are computed must not change."""

from dataclasses import replace

from reactcli.agent.loaded_tools import list_all_tools
from reactcli.agent.session import Session
from reactcli.core.files import hash_text
from reactcli.core.messages import ToolSpec
from reactcli.loop.schema import AnswerSchema
from reactcli.spec.fingerprint import compute_hook_versions
from reactcli.tools.approval import get_digested_parameters
from reactcli.tools.tool import Tool


def digest_config(session: Session, schema: AnswerSchema | None) -> dict[str, str]:
    specs = list(session.spec.walk())
    toolboxes = list(session.toolbox.walk())
    tool_configs = [entry.config for spec in specs for entry in spec.file.entries.values()]
    tools = list_all_tools(session.toolbox)
    parts = {
        "model": [spec.model_name for spec in specs if spec.model],
        "prompt": [[spec.system for spec in specs], session.loaded_tools.project_context.instructions],
        "tools": [(_get_digested_spec(tool), tool.version()) for tool in tools if not tool.requires_tool],
        "flow": [toolbox.flow.describe() for toolbox in toolboxes],
        "rules": [(config.approve, config.allow, config.deny) for config in tool_configs],
        "options": [(sorted(spec.options.items()), spec.protocol) for spec in specs],
        "limits": [(spec.max_steps, spec.token_budget, spec.timeout) for spec in specs],
        "approvals": [(spec.yes, sorted(spec.allow), sorted(spec.deny), spec.sandbox) for spec in specs],
        "hooks": [(compute_hook_versions(spec.file), spec.check) for spec in specs],
        "schema": schema.json if schema else None,
    }
    if session.spec.mode != "ask":  # the default is left out, so that older digests still match
        parts["approvals"] = [parts["approvals"], session.spec.mode]
    if session.workspace.stubs:  # likewise
        parts["tools"] = [parts["tools"], session.workspace.stubs.data]
    if sub_agent_schemas := [spec.schema_text for spec in specs[1:] if spec.schema_text]:  # likewise
        parts["schema"] = [parts["schema"], sub_agent_schemas]
    return {name: hash_text(repr(part)) for name, part in parts.items()}


def _get_digested_spec(tool: Tool) -> ToolSpec:
    """Digests were stored when `shell` had only `command`, and an upgrade does not make it another tool."""
    description = tool.spec.description
    if tool.is_builtin_shell:
        description = description.partition(" `timeout` is in seconds.")[0]
    return replace(tool.spec, description=description, parameters=get_digested_parameters(tool))
