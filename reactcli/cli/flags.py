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
_AGENT = typer.Option(
    "--agent", "-a", metavar="NAME", help="The name of an agent in agents/, or the path of its file."
)
_TOOLS = typer.Option(
    "--tools", "-t", metavar="FILE", help="The agent file with the tools, such as tools.toml."
)
_SYSTEM = typer.Option(
    "--system", "-s", metavar="FILE_OR_NAME", help="The system prompt: a file, or a name in prompts/."
)

ModelFlag = Annotated[str | None, _MODEL]
AgentFlag = Annotated[str | None, _AGENT]
ToolsFlag = Annotated[Path | None, _TOOLS]
BaseUrlFlag = Annotated[str | None, typer.Option(metavar="URL", help="The base URL of the model's API.")]
ProtocolFlag = Annotated[
    Literal["auto", "native", "text"] | None,
    typer.Option(metavar="NAME", help="Tool calling: native, text, or auto (native if supported)."),
]
NoToolsFlag = Annotated[bool, typer.Option("--no-tools", help="Run without tools.")]
NoSaveFlag = Annotated[bool, typer.Option("--no-save", help="Do not save the conversation to history.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SchemaFlag = Annotated[
    str | None, typer.Option(metavar="FILE_OR_JSON", help="A JSON Schema that the answer must match.")
]
ConversationIdArgument = Annotated[
    str | None,
    typer.Argument(metavar="[ID]", help="An id or a job's key. Defaults to this directory's latest."),
]
DeferFlag = Annotated[
    bool | None, typer.Option("--defer", help="Pause and exit with code 6 when a call needs approval.")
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
class VariantFlags:
    """The same flags as AgentFlags, but repeatable, for the variants that `eval` compares."""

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
        typer.Option(
            metavar="RULE", help="Approve a tool, or matching calls: 'shell(pytest *)'. Repeatable."
        ),
    ] = None
    deny: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Deny a tool, or matching calls. Repeatable.")
    ] = None
    sandbox: Annotated[
        bool | None,
        typer.Option(
            "--sandbox/--no-sandbox", help="Run commands in the sandbox, without asking for approval."
        ),
    ] = None
    mode: Annotated[
        Literal["plan", "ask", "auto"] | None,
        typer.Option(
            "--mode", metavar="NAME", help="plan only reads, ask asks, and auto works unasked in the sandbox."
        ),
    ] = None
    no_context: Annotated[bool, typer.Option("--no-context", help="Do not load AGENTS.md or skills.")] = False


@dataclass
class RunFlags(ApprovalFlags):
    """Each of these flags sets the AgentSpec field with the same name."""

    instructions: Annotated[
        list[str] | None,
        typer.Option("--instructions", "-i", metavar="TEXT", help="Add to the system prompt. Repeatable."),
    ] = None
    base_url: BaseUrlFlag = None
    protocol: ProtocolFlag = None
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--option",
            "-o",
            metavar="KEY=VALUE",
            help="A provider option, such as effort, temperature or max_output_tokens.",
        ),
    ] = None
    max_steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Maximum model replies per question. Defaults to 15."),
    ] = None
    token_budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Maximum tokens per question.")
    ] = None
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="Maximum cost per question, or per whole batch.")
    ] = None
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Timeout per question.")] = None
    check: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMMAND", help="A shell command that must succeed before the agent is done. Repeatable."
        ),
    ] = None
    retries: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Maximum retries per request. Defaults to 3, or 8 after a 429."
        ),
    ] = None


@dataclass
class OutputFlags:
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event as a line of JSON.")] = False
    schema: SchemaFlag = None
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Hide the trace.")] = False
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show the full trace, even when stderr is not a terminal.")
    ] = False

    def __post_init__(self) -> None:
        if self.as_json and self.jsonl:
            raise UsageError("Choose one of --json and --jsonl.")


@dataclass
class ConversationFlags:
    continue_: Annotated[
        bool, typer.Option("--continue", "-c", help="Continue the latest conversation in this directory.")
    ] = False
    resume: Annotated[
        str | None,
        typer.Option("--resume", "-r", metavar="ID", help="Continue the conversation with this id or key."),
    ] = None
    no_save: NoSaveFlag = False
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the conversation to FILE, for replay.")
    ] = None


def with_flag_groups(command: Callable[..., int]) -> Callable[..., int]:
    """Let a command take a dataclass of flags as one parameter. Typer sees a parameter for each field."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for parameter in inspect.signature(command).parameters.values():
        group = parameter.annotation
        if is_dataclass(group) and isinstance(group, type):
            groups[parameter.name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def wrapper(**values: Any) -> int:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        return command(**values)

    flattened = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    wrapper.__signature__ = inspect.Signature(flattened)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in flattened}
    return wrapper


class Command(TyperCommand):
    """A Typer command that warns when a single-valued flag is repeated."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, parsed_flags = self.make_parser(ctx).parse_args(args=list(args))
        for flag, count in Counter(parsed_flags).items():
            is_single_valued = isinstance(flag, TyperOption) and not (flag.multiple or flag.is_flag)
            if is_single_valued and count > 1 and not ctx.resilient_parsing:
                from reactcli.ui.plain import warn

                warn(f"{flag.opts[0]} is given {count} times, and takes one value. Only the last is used.")
        return super().parse_args(ctx, args)
