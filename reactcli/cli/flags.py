"""Flags that several commands share."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperOption

from reactcli.core.errors import UsageError

_MODEL = typer.Option(
    "--model", "-m", metavar="SPEC", help="claude-..., gpt-..., local, or PROVIDER:NAME as in ollama:qwen3."
)
_AGENT = typer.Option("--agent", "-a", metavar="NAME", help="An agent in agents/, or the path of its file.")
_TOOLS = typer.Option("--tools", "-t", metavar="FILE", help="The tool registry.")
_SYSTEM = typer.Option("--system", "-s", metavar="FILE_OR_NAME", help="A system prompt, or one in prompts/.")

ModelFlag = Annotated[str | None, _MODEL]
AgentFlag = Annotated[str | None, _AGENT]
ToolsFlag = Annotated[Path | None, _TOOLS]
NoToolsFlag = Annotated[bool, typer.Option("--no-tools", help="Offer no tools.")]
NoSaveFlag = Annotated[bool, typer.Option("--no-save", help="Keep the conversation out of history.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SchemaFlag = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A JSON Schema that the answer must match.")
]
DeferFlag = Annotated[
    bool | None, typer.Option("--defer", help="Pause at a call that needs approval, with exit 6.")
]


@dataclass
class FileFlags:
    agent: AgentFlag = None
    tools: ToolsFlag = None
    no_tools: NoToolsFlag = False


@dataclass
class AgentFlags(FileFlags):
    model: ModelFlag = None
    system: Annotated[str | None, _SYSTEM] = None


@dataclass
class ComparedFlags:
    """AgentFlags for `eval`, where each may repeat."""

    agents: Annotated[list[str] | None, _AGENT] = None
    tools: Annotated[list[Path] | None, _TOOLS] = None
    no_tools: NoToolsFlag = False
    models: Annotated[list[str] | None, _MODEL] = None
    systems: Annotated[list[str] | None, _SYSTEM] = None


@dataclass
class ApprovalFlags:
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve every call that is not denied.")] = False
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="Approve a tool, or some calls: 'shell(pytest *)'. Repeatable."),
    ] = None
    deny: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Never run these calls. Repeatable.")
    ] = None
    sandbox: Annotated[
        bool | None, typer.Option("--sandbox/--no-sandbox", help="Run commands in the sandbox, unasked.")
    ] = None
    no_context: Annotated[bool, typer.Option("--no-context", help="Leave out AGENTS.md and skills.")] = False


@dataclass
class RunFlags(ApprovalFlags):
    """Each sets the field of its own name in the AgentSpec."""

    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Where the model is served.")] = None
    protocol: Annotated[
        Literal["auto", "native", "text"] | None,
        typer.Option(metavar="NAME", help="native, text, or auto: native tool use where there is one."),
    ] = None
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--option", "-o", metavar="KEY=VALUE", help="effort, temperature, max_output_tokens or any other."
        ),
    ] = None
    max_steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Most replies for a question; 15 by default.")
    ] = None
    token_budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Most tokens for a question.")
    ] = None
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="Most money for a question, or for a whole batch.")
    ] = None
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Most time for a question.")] = None
    retries: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Most retries of a request; 3, or 5 after a 429.")
    ] = None


@dataclass
class OutputFlags:
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event as a line of JSON.")] = False
    schema: SchemaFlag = None
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Hide the trace.")] = False
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show the whole trace, also in a pipe.")
    ] = False

    def __post_init__(self) -> None:
        if self.as_json and self.jsonl:
            raise UsageError("Choose one of --json and --jsonl.")


@dataclass
class ConversationFlags:
    continue_: Annotated[
        bool, typer.Option("--continue", "-c", help="Continue this folder's latest conversation.")
    ] = False
    resume: Annotated[
        str | None, typer.Option("--resume", "-r", metavar="ID", help="Continue this conversation.")
    ] = None
    no_save: NoSaveFlag = False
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


class Command(TyperCommand):
    """Warns when a flag that takes one value is given several."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for flag, count in Counter(given).items():
            takes_one = isinstance(flag, TyperOption) and not (flag.multiple or flag.is_flag)
            if takes_one and count > 1 and not ctx.resilient_parsing:
                from reactcli.ui.plain import warn

                warn(f"{flag.opts[0]} is given {count} times, and takes one value. Only the last is used.")
        return super().parse_args(ctx, args)
