"""`reactcli init`, `trust` and `doctor`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from reactcli.cli.flags import ModelFlag, ToolsFlag
from reactcli.core.errors import UsageError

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
    """Allow what this folder's tools.toml and .env do."""
    from reactcli.spec import risks, trust
    from reactcli.spec.settings import Settings
    from reactcli.spec.toolsfile import read_tools_file
    from reactcli.ui.plain import escaped, warn

    here = Path.cwd()
    registry, dotenv = here / "tools.toml", here / ".env"
    if revoke:
        trust.revoke(here, registry, dotenv)
        print(f"{here} is no longer trusted.")
        return 0
    if not (folder or registry.is_file() or dotenv.is_file()):
        raise UsageError(f"{here} has no tools.toml and no .env to trust.")
    allowed = []
    if registry.is_file():
        risks.grant(file := read_tools_file(registry, warn))
        allowed += [f"tools.toml: {risk}" for risk in risks.risks(file)]
    if dotenv.is_file():
        (settings := Settings(warn)).trust_project()
        allowed += [
            settings.mask(f".env: {name} is {url}") for name, url in settings.project_addresses.items()
        ]
    if folder:
        trust.grant_folder(here)
    lasting = "also after edits" if folder else "until these files change"
    print(escaped("\n  ".join([f"Trusted {here}, {lasting}.", *allowed])))
    return 0


def doctor(model: ModelFlag = None, tools: ToolsFlag = None) -> int:
    """Say what is set up and what is wrong. Calls no model."""
    from reactcli.cli import assembly
    from reactcli.spec.checkup import check_up
    from reactcli.ui.plain import stdout

    out, code = stdout(), 0
    settings = assembly.settings()
    for topic, finding in check_up(settings, model, tools):
        code = 2 if topic == "problem" else code
        out.line(settings.mask(f"{topic:<9} {finding}".replace("\n", "\n" + " " * 10)))
    return code
