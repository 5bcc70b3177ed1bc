"""`reactcli init`, `trust`, `agents`, `models` and `doctor`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from reactcli.cli.flags import AgentFlag, FileFlags, JsonFlag, ModelFlag, ToolsFlag

_EXAMPLE_TOOL = '''"""Your own tools. The type hints and the docstring tell the model how to call each."""


def word_count(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())
'''


def init() -> int:
    """Write a starter tools.toml, prompt and tool. Overwrites nothing."""
    from reactcli.core.files import bundled, bundled_prompt
    from reactcli.spec import trust

    registry = bundled("tools.toml").read_text(encoding="utf-8")
    for line in ('system = "prompts/default.md"', "[tools.word_count]", 'python = "my_tools.py:word_count"'):
        registry = registry.replace(f"# {line}", line)
    starters = {
        "tools.toml": registry,
        "prompts/default.md": f"{bundled_prompt('default')}\n",
        "my_tools.py": _EXAMPLE_TOOL,
    }
    kept = [name for name in starters if os.path.lexists(name)]
    for name, text in starters.items():
        if name not in kept:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        print(f"Kept {name}, which was there." if name in kept else f"Wrote {name}.")
    if kept:
        print("Read the files that were there, then run `reactcli trust`.")
    else:
        trust.grant_folder(Path.cwd())
        print('This folder is trusted. Try: reactcli tools call word_count text="one two three"')
    return 0


def trust(
    folder: Annotated[
        bool, typer.Option("--folder", help="Keep trusting this folder through edits.")
    ] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take trust back.")] = False,
) -> int:
    """Allow what this folder's tools.toml, agents and .env do."""
    from reactcli.spec import projects
    from reactcli.ui.plain import escaped, warn

    here = Path.cwd()
    if revoke:
        projects.revoke_trust()
        print(escaped(f"{here} is no longer trusted."))
        return 0
    allowed = projects.grant_trust(through_edits=folder, warn=warn)
    lasting = "also after edits" if folder else "until these files change"
    print(escaped("\n  ".join([f"Trusted {here}, {lasting}.", *allowed])))
    return 0


def agents(
    as_json: JsonFlag = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of an agent file.")] = False,
) -> int:
    """List the agents that -a finds from here. Runs none of their code."""
    from reactcli.spec.editors import file_schema
    from reactcli.spec.projects import list_agents
    from reactcli.ui.plain import stdout, warn

    if schema:
        stdout().line(json.dumps(file_schema(), indent=2))
        return 0
    found = list_agents()
    if as_json:
        stdout().json([vars(listing) for listing in found])
    elif found:
        from reactcli.ui.panels import make_console
        from reactcli.ui.views import show_agents

        show_agents(make_console(stdout().stream), found)
    else:
        warn("There are no agents here. An agent is a file agents/NAME.toml, in the format of tools.toml.")
    return 0


def models(
    provider: Annotated[str | None, typer.Argument(help="Ask this provider for its models.")] = None,
    agent: AgentFlag = None,
    tools: ToolsFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """List the providers that are set up, or the models of one."""
    from reactcli.agent.directory import list_models, list_providers
    from reactcli.cli import opening
    from reactcli.spec.loading import load_spec
    from reactcli.ui.plain import escaped, stdout, warn

    out, context = stdout(), opening.unattended()
    choice = opening.file_choice(FileFlags(agent, tools, no_tools=not (agent or tools)))
    spec = load_spec({"system": ""}, context, choice)
    if provider:
        lines = list_models(provider, spec, context.settings)
        found: list[object] = list(lines)
    else:
        listings = list_providers(spec, context.settings)
        lines, found = [f"{each.name:<11} {each}" for each in listings], list(map(vars, listings))
        others = spec.vendors.keys() - {each.name for each in listings}
        if others and not as_json:
            warn(f"Not set up: {', '.join(sorted(others))}. See `reactcli doctor -m NAME:MODEL`.")
    if as_json:
        out.json(found)
    else:
        for line in lines:
            out.line(escaped(context.settings.mask(line)))
    return 0


def doctor(model: ModelFlag = None, agent: AgentFlag = None, tools: ToolsFlag = None) -> int:
    """Say what is set up and what is wrong. Calls no model."""
    from reactcli.agent.checkup import check_up
    from reactcli.cli import opening
    from reactcli.spec.context import Context
    from reactcli.spec.loading import FileChoice
    from reactcli.ui.plain import stdin, stdout, warn

    out, code = stdout(), 0
    stdin()  # kept from the tools
    context = Context(opening.settings(), warn)
    choice = opening.file_choice(FileFlags(agent, tools)) or FileChoice.default()
    for topic, finding in check_up(context, model, choice):
        if topic == "problem":
            code = 2
        out.line(context.settings.mask(f"{topic:<9} {finding}".replace("\n", "\n" + " " * 10)))
    return code
