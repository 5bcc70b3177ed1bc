"""`reactcli init`, `trust`, `agents` and `models`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from reactcli.cli.flags import AgentFlag, FileFlags, JsonFlag, ToolsFlag

_EXAMPLE_TOOL = '''"""Your own tools. The type hints and the docstring tell the model how to call each."""


def word_count(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())
'''


def init() -> int:
    """Write a starter tools.toml, prompt and tool. Overwrites nothing."""
    from reactcli.core.files import get_bundled_path, read_bundled_prompt
    from reactcli.spec import trust

    tools_toml = get_bundled_path("tools.toml").read_text(encoding="utf-8")
    for line in ('system = "prompts/default.md"', "[tools.word_count]", 'python = "my_tools.py:word_count"'):
        tools_toml = tools_toml.replace(f"# {line}", line)
    starter_files = {
        "tools.toml": tools_toml,
        "prompts/default.md": f"{read_bundled_prompt('default')}\n",
        "my_tools.py": _EXAMPLE_TOOL,
    }
    kept = [name for name in starter_files if os.path.lexists(name)]
    for name, text in starter_files.items():
        if name in kept:
            print(f"Kept {name}, which already exists.")
        else:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
            print(f"Wrote {name}.")
    if kept:
        print("Read the existing files, then run `reactcli trust`.")
    else:
        trust.grant_directory(Path.cwd())
        print('This directory is trusted. Try: reactcli tools call word_count text="one two three"')
    return 0


def trust(
    folder: Annotated[
        bool, typer.Option("--folder", help="Keep trusting this directory after its files change.")
    ] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Revoke trust.")] = False,
) -> int:
    """Trust this directory's tools.toml, agents and .env."""
    from reactcli.spec import projects
    from reactcli.ui.plain import escape_controls, warn

    directory = Path.cwd()
    if revoke:
        projects.revoke_trust()
        print(escape_controls(f"{directory} is no longer trusted."))
        return 0
    allowed = projects.grant_trust(whole_directory=folder, warn=warn)
    duration = "also after edits" if folder else "until these files change"
    print(escape_controls("\n  ".join([f"Trusted {directory}, {duration}.", *allowed])))
    return 0


def agents(
    as_json: JsonFlag = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of an agent file.")] = False,
) -> int:
    """List the agents that -a can find from this directory. Runs none of their code."""
    from reactcli.spec.json_schema import build_agent_file_schema
    from reactcli.spec.projects import list_agents
    from reactcli.ui.plain import stdout, warn

    if schema:
        stdout().line(json.dumps(build_agent_file_schema(), indent=2))
        return 0
    listings = list_agents()
    if as_json:
        stdout().json([vars(listing) for listing in listings])
    elif listings:
        from reactcli.ui.panels import make_console
        from reactcli.ui.views import show_agents

        show_agents(make_console(stdout().stream), listings)
    else:
        warn("There are no agents here. An agent is a file agents/NAME.toml, in the format of tools.toml.")
    return 0


def models(
    provider: Annotated[str | None, typer.Argument(help="List this provider's models.")] = None,
    agent: AgentFlag = None,
    tools: ToolsFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """List the configured providers, or one provider's models."""
    from reactcli.agent.provider_listing import list_models, list_providers
    from reactcli.cli import bootstrap
    from reactcli.spec.loader import load_spec
    from reactcli.ui.plain import escape_controls, stdout, warn

    out = stdout()
    context = bootstrap.build_unattended_context()
    choice = bootstrap.choose_file(FileFlags(agent, tools, no_tools=not (agent or tools)))
    spec = load_spec({"system": ""}, context, choice)
    if provider:
        lines = list_models(provider, spec, context.environment)
        json_items: list[object] = list(lines)
    else:
        listings = list_providers(spec, context.environment)
        lines = [f"{listing.name:<11} {listing}" for listing in listings]
        json_items = [vars(listing) for listing in listings]
        unconfigured = spec.vendors.keys() - {listing.name for listing in listings}
        if unconfigured and not as_json:
            warn(f"Not set up: {', '.join(sorted(unconfigured))}. See `reactcli doctor -m NAME:MODEL`.")
    if as_json:
        out.json(json_items)
    else:
        for line in lines:
            out.line(escape_controls(context.environment.mask(line)))
    return 0
