"""Flags that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

_MODEL_HELP = "claude-..., gpt-..., openai:NAME, ollama:NAME or local."
ModelFlag = Annotated[str | None, typer.Option("--model", "-m", metavar="SPEC", help=_MODEL_HELP)]
ModelsFlag = Annotated[
    list[str] | None, typer.Option("--model", "-m", metavar="SPEC", help=f"{_MODEL_HELP} Repeatable.")
]
ToolsFlag = Annotated[Path | None, typer.Option("--tools", "-t", metavar="FILE", help="The tool registry.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SchemaFlag = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A JSON Schema that the answer must match.")
]


@dataclass
class ToolFlags:
    tools: ToolsFlag = None
    no_tools: Annotated[bool, typer.Option("--no-tools", help="Offer no tools.")] = False
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve every tool.")] = False
    allow: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="Approve this tool. Repeatable.")
    ] = None


@dataclass
class AgentFlags(ToolFlags):
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Where the model is served.")] = None
    protocol: Annotated[
        Literal["auto", "native", "text"] | None,
        typer.Option(help="auto is native tool use where there is one."),
    ] = None
    system: Annotated[
        str | None,
        typer.Option("--system", "-s", metavar="FILE_OR_NAME", help="A system prompt, or one in prompts/."),
    ] = None
    option: Annotated[
        list[str] | None,
        typer.Option(
            "--option", "-o", metavar="KEY=VALUE", help="effort, temperature, max_output_tokens or any other."
        ),
    ] = None
    max_steps: Annotated[int, typer.Option(min=1, metavar="N", help="Most replies for a question.")] = 15
    token_budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Most tokens for a question.")
    ] = None
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Most time for a question.")] = None


@dataclass
class ConversationFlags:
    continue_: Annotated[
        bool, typer.Option("--continue", "-c", help="Continue this folder's latest conversation.")
    ] = False
    resume: Annotated[
        str | None, typer.Option("--resume", "-r", metavar="ID", help="Continue this conversation.")
    ] = None
    no_save: Annotated[bool, typer.Option("--no-save", help="Keep the conversation out of history.")] = False
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it to FILE, for replay.")
    ] = None


def with_flag_groups(command: Callable[..., int]) -> Callable[..., int]:
    """Let a command take a dataclass of flags as one parameter. Typer sees each field as its own."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(group := parameter.annotation) and isinstance(group, type):
            groups[parameter.name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def gathered(**values: Any) -> int:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        return command(**values)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathered
