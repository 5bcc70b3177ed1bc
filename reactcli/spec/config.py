"""The pydantic models of an agent file, such as tools.toml.

Their docstrings and field descriptions are published in docs/agent.schema.json.
"""

import re
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import Field, ValidationError

from reactcli.core.errors import suggest
from reactcli.core.messages import CODE_TOOL, TOOL_NAME_PATTERN, Json
from reactcli.guard.modes import MODES, Mode
from reactcli.models.catalog import OPENAI_WIRES
from reactcli.spec.hook_config import HookConfig
from reactcli.spec.mcp_targets import mark_as_template
from reactcli.spec.model_config import ModelConfig, ProviderConfig
from reactcli.spec.validation import (
    Boolean,
    Command,
    ConfigError,
    Count,
    KeyPath,
    Positive,
    PythonSource,
    Table,
    Text,
    TextList,
    convert_validation_error,
    must_be,
)

T = TypeVar("T", bound=Table)

FlowChoice = Annotated[str | list[str], must_be("a tool's name or a list of names")]

_Protocol = Literal["auto", "native", "text"]
_ParameterType = Literal["string", "integer", "number", "boolean", "array"]
_Grant = Literal["authorization_code", "client_credentials"]
_Arguments = Annotated[list[str], Field(min_length=1)]
_Paths = Annotated[list[Annotated[str, Field(pattern=r"^[^*\x00]+$")]], must_be("a list of paths, with no *")]
_Cost = Annotated[float, Field(gt=0, allow_inf_nan=False), must_be("a number above 0")]

_INVALID_NAME = "is not a usable name: use up to 64 of A-Z, a-z, 0-9, _ and -."


class SharedConfig(Table):
    """The options that can be set in an agent file, by a flag or by a keyword argument."""

    model: Text | None = Field(None, description="The model, in the same form as for -m.")
    protocol: Annotated[_Protocol, must_be('"auto", "native" or "text"', get_args(_Protocol))] = Field(
        "auto", description="How tools are offered to the model."
    )
    mode: Annotated[Mode, must_be('"plan", "ask" or "auto"', MODES)] = Field(
        "ask", description="What runs without asking. With plan, tools that have side effects are refused."
    )
    instructions: Text = Field("", description="Text that is added to the system prompt.")
    options: Json = Field({}, description="Provider options, the same as for -o.")
    max_steps: Count = Field(15, description="Maximum model replies per question.")
    token_budget: Count | None = Field(None, description="Maximum tokens per question.")
    max_cost: _Cost | None = Field(None, description="Maximum cost in USD per question, or per whole batch.")
    timeout: Positive | None = Field(None, description="Timeout per question, in seconds.")
    retries: Annotated[int, Field(ge=0), must_be("a whole number, 0 or more")] | None = Field(
        None, description="Maximum retries of a request after a transient error."
    )


class FlowConfig(Table):
    """Which tools may be called first, and after each tool. A list is a choice; one name forces that tool."""

    start: FlowChoice | None = None
    after: dict[str, FlowChoice] = {}


class SandboxConfig(Table):
    """Turns the sandbox on and changes what it allows."""

    network: Boolean = Field(False, description="Whether commands may use the network.")
    read: _Paths = Field([], description="Normally hidden files and directories that commands may read.")
    write: _Paths = Field([], description="Additional directories that commands may write to.")
    hide: _Paths = Field([], description="Additional files and directories that commands may not read.")


class AgentFileConfig(SharedConfig):
    """A reactcli agent. Paths are relative to this file."""

    description: Text = Field("", description="What the agent is for. A parent agent is shown this text.")
    extends: Text | None = Field(None, description="The path or name of an agent to inherit from.")
    system: Text | None = Field(None, description="The system prompt: a path, or a name in prompts/.")
    # pydantic has a method named `schema`.
    answer_schema: Annotated[Json | str, must_be("a table, or the path of a JSON file")] | None = Field(
        None,
        alias="schema",
        description="The JSON Schema that an answer must match: a table, JSON or a path.",
    )
    models: dict[str, ModelConfig] = Field({}, description="Model details, by the name used with -m.")
    providers: dict[str, ProviderConfig] = Field({}, description="Providers, by the name used with -m.")
    sandbox: Annotated[bool | SandboxConfig, must_be("true, false or a table")] = Field(
        False,
        description="Whether shell and command tools run in the sandbox. There, shell needs no approval.",
    )
    tools: dict[str, Json] = {}
    hooks: list[HookConfig] = Field([], description="Hooks. They add to those of the file that is extended.")
    flow: FlowConfig = Field(default_factory=lambda: FlowConfig.model_construct())


class ToolConfig(Table):
    """The options that every tool has."""

    approve: Annotated[Literal["ask", "never"], must_be('"ask" or "never"', ["ask", "never"])] | None = Field(
        None, description="Whether each call needs approval."
    )
    allow: TextList = Field([], description="Commands, paths, hosts or tool names that need no approval.")
    deny: TextList = Field([], description="Commands, paths, hosts or tool names that are always denied.")
    timeout: Positive | None = Field(None, description="Timeout per call, in seconds.")
    description: Text | None = Field(None, description="The description that the model sees.")


class AgentToolConfig(ToolConfig):
    """A sub-agent, offered as a tool with one parameter, `task`."""

    agent: Text = Field(description="The sub-agent's name, or the path of its file.")
    parallel: Boolean | None = Field(None, description="Whether consecutive calls run in parallel.")


class ExecutableToolConfig(ToolConfig):
    """The options of any tool that is not a sub-agent."""

    env: TextList = Field([], description="Variables from .env to pass to the tool.")
    parallel: Boolean | None = Field(None, description="Whether consecutive calls run in parallel.")
    read_only: Boolean | None = Field(None, description="Whether it leaves the working directory unchanged.")
    side_effects: Boolean | None = Field(None, description="If false, the tool may run in plan mode.")
    polled: Boolean | None = Field(None, description="Whether the model may keep repeating the same call.")


class PythonToolConfig(ExecutableToolConfig):
    """A function, a LangChain tool, or a class, object or module with @action functions."""

    python: PythonSource = Field(description='"file.py:name" or "package.module:name", or only the module.')
    args: Json = Field({}, description="Keyword arguments for the class.")


class Parameter(Table):
    """A parameter of a command, described with JSON Schema keywords."""

    type: Annotated[_ParameterType, must_be("a JSON type", get_args(_ParameterType))] = "string"
    description: Text | None = None
    default: Any = None
    required: Boolean | None = None
    enum: Annotated[list[Any], must_be("a list")] | None = None
    items: Json | None = None
    pattern: Text | None = None
    minimum: Annotated[int | float, must_be("a number")] | None = None
    maximum: Annotated[int | float, must_be("a number")] | None = None
    minLength: int | None = None
    maxLength: int | None = None
    minItems: int | None = None
    maxItems: int | None = None


class CommandToolConfig(ExecutableToolConfig):
    """An external program. The model's arguments are never interpreted by a shell."""

    command: Command = Field(description="The program and its arguments, with {name} for each parameter.")
    params: dict[str, Parameter] = {}


class OAuthConfig(Table):
    """OAuth options that cannot be discovered from the server. ${NAME} expands to a variable."""

    client_id: Text | None = Field(None, description="The ID of a client that you have registered.")
    client_secret: Text | None = None
    private_key: Text | None = Field(None, description="A PEM signing key, instead of a client secret.")
    algorithm: Text = Field("RS256", description="The signing algorithm for private_key.")
    grant: Annotated[_Grant, must_be('"authorization_code" or "client_credentials"', get_args(_Grant))] = (
        Field("authorization_code", description="The grant type. client_credentials needs no user sign-in.")
    )
    scopes: TextList | None = Field(None, description="Scopes to use instead of those the server asks for.")
    issuer: Text | None = Field(None, description="The only authorization server that may be used.")
    check_issuer: Boolean = Field(True, description="Whether to verify the issuer in the server metadata.")
    redirect_uri: Text | None = Field(None, description="The client's fixed redirect URI, on 127.0.0.1.")
    metadata_url: Text | None = Field(None, description="The URL of your own client metadata document.")


class McpToolConfig(ExecutableToolConfig):
    """The tools of an MCP server."""

    mcp: Annotated[
        Annotated[str, Field(pattern="^https?://")] | _Arguments, must_be("a URL or a command as a list")
    ] = Field(description="The server's URL, or the command that starts it.")
    only: TextList | None = Field(None, description="Offer only these of the server's tools.")
    optional: Boolean = Field(False, description="Whether the agent still starts if the server is down.")
    env: Annotated[list[str] | dict[str, str], must_be("a list of names, or a table of strings")] = Field(  # type: ignore[assignment]
        [],
        description="Variables from .env to pass to the server, or a table of values that may use ${NAME}.",
    )
    oauth: OAuthConfig | None = None
    headers: dict[str, Text] = Field({}, description="HTTP headers. ${NAME} expands to a variable.")


class CodeToolConfig(ExecutableToolConfig):
    """Runs Python code that calls the other tools as functions. `timeout` excludes time in those calls."""

    max_calls: Count = Field(1000, description="Maximum calls to other tools in one run.")
    max_memory: Positive = Field(256, description="The memory limit, in MB.")


class FileToolConfig(ExecutableToolConfig):
    root: Text | None = Field(None, description="The directory that the tool is confined to.")


class ReadToolConfig(FileToolConfig):
    line_numbers: Boolean = Field(False, description="Whether lines are numbered by default.")


class WebToolConfig(ExecutableToolConfig):
    base_url: Text = Field("", description="The base URL that requests are sent to.")


class WikipediaToolConfig(WebToolConfig):
    language: Text = Field("en", description="A language code, such as de.")
    contact: Text = Field(
        "a ReAct agent for the terminal",
        description="Contact details. With them, Wikipedia allows more requests.",
    )


class SearchToolConfig(WebToolConfig):
    provider: Text | None = Field(None, description="tavily, brave, searxng or ddgs.")
    optional: Boolean = Field(False, description="Whether to offer it only if a key or an address is set.")


class FetchToolConfig(WebToolConfig):
    allow_private: Boolean = Field(False, description="Whether private addresses may be fetched.")


# A tool's table names its source with one of these keys. A table with none of them is a built-in tool.
SOURCE_CONFIGS: dict[str, type[ToolConfig]] = {
    "python": PythonToolConfig,
    "command": CommandToolConfig,
    "mcp": McpToolConfig,
    "agent": AgentToolConfig,
}
BUILTIN_CONFIGS: dict[str, type[ExecutableToolConfig]] = {
    "calculate": ExecutableToolConfig,
    "get_current_date": ExecutableToolConfig,
    "search_wikipedia": WikipediaToolConfig,
    "lookup_wikipedia": WikipediaToolConfig,
    "web_search": SearchToolConfig,
    "fetch_url": FetchToolConfig,
    "forex_conversion": WebToolConfig,
    "list_files": FileToolConfig,
    "read_file": ReadToolConfig,
    "search_files": FileToolConfig,
    "write_file": FileToolConfig,
    "edit_file": FileToolConfig,
    "shell": ExecutableToolConfig,
    CODE_TOOL: CodeToolConfig,
}


def validate_file(data: Json) -> AgentFileConfig:
    """Validate everything in an agent file except the contents of its tool tables. Raises ConfigError."""
    # The sandbox table is validated separately, so that an error names the exact key inside it.
    if isinstance(data.get("sandbox"), dict):
        _validate(SandboxConfig, data["sandbox"], ("sandbox",))
    config = _validate(AgentFileConfig, data, ())
    for name, provider in config.providers.items():
        _validate_provider(name, provider)
    return config


def _validate_provider(name: str, provider: ProviderConfig) -> None:
    key = ("providers", name)
    if name in ("local", *OPENAI_WIRES) or name.startswith(("claude-", "gpt-")):
        raise ConfigError(key, "is a reserved name, which has another meaning in -m. Choose another.")
    if not re.fullmatch(TOOL_NAME_PATTERN, name):
        raise ConfigError(key, _INVALID_NAME)
    variable = provider.key
    if variable is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_][a-z0-9_]{0,30}", variable):
        # The value may be the API key itself, so the message does not show it.
        raise ConfigError((*key, "key"), "must be the name of a variable, such as WORK_LLM_KEY.")


def validate_tool(name: str, data: Json) -> ToolConfig:
    """Validate one table under [tools] against the model for its source. Raises ConfigError."""
    key = ("tools", name)
    sources = [source for source in SOURCE_CONFIGS if source in data]
    if len(sources) > 1:
        raise ConfigError(key, f"has both {sources[0]} and {sources[1]}; a tool has one source.")
    if not re.fullmatch(TOOL_NAME_PATTERN, name):
        raise ConfigError(key, _INVALID_NAME)
    if "mcp" in data:
        config = _validate(McpToolConfig, data, key)
        _validate_oauth(config, (*key, "oauth"))
        return config.model_copy(update={"mcp": mark_as_template(config.mcp)})
    if sources:
        return _validate(SOURCE_CONFIGS[sources[0]], data, key)
    if name in BUILTIN_CONFIGS:
        return _validate(BUILTIN_CONFIGS[name], data, key)
    models = (*SOURCE_CONFIGS.values(), *BUILTIN_CONFIGS.values())
    known_fields = [field for model in models for field in model.model_fields]
    for field in data:
        if field not in known_fields:
            raise ConfigError((*key, field), f"is not a known key. {suggest(field, known_fields)}")
    hint = suggest(name, BUILTIN_CONFIGS)
    raise ConfigError(key, f"has no python, command, mcp or agent key, and is not a built-in tool. {hint}")


def _validate_oauth(config: McpToolConfig, key: KeyPath) -> None:
    oauth = config.oauth
    if not oauth:
        return
    if not isinstance(config.mcp, str):
        raise ConfigError(key, "is only for a server with a URL. Pass a local server its API key with env.")
    if any(header.lower() == "authorization" for header in config.headers):
        raise ConfigError(key, "cannot be combined with an Authorization header.")
    has_credential = bool(oauth.client_secret or oauth.private_key)
    if has_credential and not oauth.client_id:
        raise ConfigError(key, "needs the client_id too.")
    if oauth.grant == "client_credentials" and not has_credential:
        raise ConfigError(key, "needs a client_id, and a client_secret or a private_key.")


def _validate(model: type[T], data: Json, table_key: KeyPath) -> T:
    try:
        return model.model_validate(data, strict=True)
    except ValidationError as validation_error:
        error = convert_validation_error(validation_error, table_key)
    # In TOML, a top-level key that is written below a table header becomes part of that table.
    is_unknown_key = error.problem.startswith("is not a known key")
    if is_unknown_key and error.key[-1] in AgentFileConfig.list_keys():
        error.problem = "is not a known key here. Put it above the first table."
    raise error
