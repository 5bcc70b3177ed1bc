"""The keys of an agent file, which tools.toml is too. docs/agent.schema.json is made from these models."""

import re
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import Field, ValidationError

from reactcli.core.errors import suggest
from reactcli.core.messages import CODE_TOOL, TOOL_NAME, Json
from reactcli.models.catalog import OPENAI_WIRES, Wire
from reactcli.spec.tables import (
    Count,
    Key,
    Mistake,
    Positive,
    Switch,
    Table,
    Text,
    Texts,
    first_mistake,
    must_be,
)
from reactcli.spec.targets import as_template

T = TypeVar("T", bound=Table)

FlowChoice = Annotated[str | list[str], must_be("a tool's name or a list of names")]

_Protocol = Literal["auto", "native", "text"]
_ParameterType = Literal["string", "integer", "number", "boolean", "array"]
_Grant = Literal["authorization_code", "client_credentials"]
_Arguments = Annotated[list[str], Field(min_length=1)]
_Paths = Annotated[list[Annotated[str, Field(pattern=r"^[^*\x00]+$")]], must_be("a list of paths, with no *")]
_Cost = Annotated[float, Field(gt=0, allow_inf_nan=False), must_be("a number above 0")]
_Price = Annotated[float, Field(ge=0), must_be("a number")]


class SharedKeys(Table):
    """The settings that a file, a flag and a keyword can each give."""

    model: Text | None = Field(None, description="The model, as -m takes it.")
    protocol: Annotated[_Protocol, must_be('"auto", "native" or "text"', get_args(_Protocol))] = Field(
        "auto", description="How tools are offered to the model."
    )
    options: Json = Field({}, description="Provider options, as -o takes them.")
    max_steps: Count = Field(15, description="Most model replies for a question.")
    token_budget: Count | None = Field(None, description="Most tokens for a question.")
    max_cost: _Cost | None = Field(None, description="Most usd for a question, or for a whole batch.")
    timeout: Positive | None = Field(None, description="Most seconds for a question.")
    retries: Annotated[int, Field(ge=0), must_be("a whole number, 0 or more")] | None = Field(
        None, description="Most retries of a request that met a passing fault."
    )


class Price(Table):
    """In usd for a million tokens."""

    input: _Price = 0
    output: _Price = 0
    cache_read: _Price | None = Field(None, description="As input, unless it is given.")
    cache_write: _Price | None = Field(None, description="As input, unless it is given.")


class ModelFacts(Table):
    context: Positive | None = Field(None, description="The context window, in tokens.")
    price: Price | None = None
    images: Switch | None = Field(None, description="Whether it takes images.")
    pdfs: Switch | None = Field(None, description="Whether it takes a PDF as it is, and not only its text.")


class ProviderKeys(Table):
    """A provider, which -m NAME:MODEL then takes. For a built-in one, what is to differ."""

    wire: Annotated[Wire, must_be(f"one of {', '.join(get_args(Wire))}", get_args(Wire))] | None = Field(
        None, description="The format of its API. A new provider's is openai-chat."
    )
    base_url: Text | None = Field(None, description="Where its requests go.")
    key: Text | None = Field(None, description="The name of the variable that holds its key.")
    headers: dict[str, Text] = Field({}, description="HTTP headers, with ${NAME} for a variable.")


class FlowKeys(Table):
    """Which tool may follow which: a list to choose from, or one forced name."""

    start: FlowChoice | None = None
    after: dict[str, FlowChoice] = {}


class SandboxKeys(Table):
    """The sandbox, with changes to what it allows."""

    network: Switch = Field(False, description="Whether commands may use the network.")
    read: _Paths = Field([], description="Files and folders that commands may read, though they are hidden.")
    write: _Paths = Field([], description="More folders that commands may write to.")
    hide: _Paths = Field([], description="More files and folders that commands may not read.")


class FileKeys(SharedKeys):
    """A reactcli agent. Paths are relative to this file."""

    description: Text = Field("", description="What the agent is for. An agent that calls it is told this.")
    extends: Text | None = Field(None, description="The path or name of an agent that this one builds on.")
    system: Text | None = Field(None, description="The system prompt's file, or the name of one in prompts/.")
    models: dict[str, ModelFacts] = Field({}, description="Facts about models, by the name that -m takes.")
    providers: dict[str, ProviderKeys] = Field({}, description="Providers, by the name that -m takes.")
    sandbox: Annotated[bool | SandboxKeys, must_be("true, false or a table")] = Field(
        False, description="Whether shell and command tools run in the sandbox, where shell does not ask."
    )
    tools: dict[str, Json] = {}
    flow: FlowKeys = Field(default_factory=lambda: FlowKeys.model_construct())


class ToolKeys(Table):
    """What any tool may have."""

    approve: Annotated[Literal["ask", "never"], must_be('"ask" or "never"', ["ask", "never"])] | None = Field(
        None, description="Whether each call needs approval."
    )
    allow: Texts = Field([], description="Commands, paths, hosts or the table's tools that run unasked.")
    deny: Texts = Field([], description="Commands, paths, hosts or the table's tools that never run.")
    timeout: Positive | None = Field(None, description="Most seconds for one call.")
    description: Text | None = Field(None, description="What the model is told.")


class AgentTool(ToolKeys):
    """Another agent, as a tool with one parameter, `task`."""

    agent: Text = Field(description="Its name, or the path of its file.")


class JobKeys(ToolKeys):
    """A built-in tool."""

    env: Texts = Field([], description="Variables from .env that the tool is given.")
    parallel: Switch | None = Field(None, description="Whether neighbouring calls run side by side.")
    read_only: Switch | None = Field(None, description="Whether it leaves the working folder as it is.")
    polled: Switch | None = Field(None, description="Whether the same call may be made again and again.")


class PythonTool(JobKeys):
    """A function, a LangChain tool, or a class or object with @action methods."""

    python: Annotated[
        str, Field(pattern=r"^.+:[^:/]+$"), must_be('like "file.py:name" or "package.module:name"')
    ] = Field(description='"file.py:name" or "package.module:name".')
    args: Json = Field({}, description="Keyword arguments for the class.")


class Parameter(Table):
    """A command's parameter, in JSON Schema's words."""

    type: Annotated[_ParameterType, must_be("a JSON type", get_args(_ParameterType))] = "string"
    description: Text | None = None
    default: Any = None
    required: Switch | None = None
    enum: Annotated[list[Any], must_be("a list")] | None = None
    items: Json | None = None
    pattern: Text | None = None
    minimum: Annotated[int | float, must_be("a number")] | None = None
    maximum: Annotated[int | float, must_be("a number")] | None = None
    minLength: int | None = None
    maxLength: int | None = None
    minItems: int | None = None
    maxItems: int | None = None


class CommandTool(JobKeys):
    """A program. No shell reads the model's text."""

    command: Annotated[_Arguments, must_be('a list such as ["wc", "-l"]')] = Field(
        description="The program and its arguments, with {name} for each parameter."
    )
    params: dict[str, Parameter] = {}


class OAuthKeys(Table):
    """How to sign in, where the server cannot tell. A value may be ${NAME}, for a variable."""

    client_id: Text | None = Field(None, description="Of a client that you have registered.")
    client_secret: Text | None = None
    private_key: Text | None = Field(None, description="In PEM, to sign with in place of a secret.")
    algorithm: Text = Field("RS256", description="Of that signature.")
    grant: Annotated[_Grant, must_be('"authorization_code" or "client_credentials"', get_args(_Grant))] = (
        Field("authorization_code", description="With client_credentials, no person signs in.")
    )
    scopes: Texts | None = Field(None, description="In place of those that the server asks for.")
    issuer: Text | None = Field(None, description="The only authorization server that may be used.")
    check_issuer: Switch = Field(True, description="Whether that server's metadata has to name it rightly.")
    redirect_uri: Text | None = Field(None, description="On 127.0.0.1, if the client is bound to one.")
    metadata_url: Text | None = Field(None, description="Of a client metadata document of your own.")


class McpTool(JobKeys):
    """The tools of an MCP server."""

    mcp: Annotated[
        Annotated[str, Field(pattern="^https?://")] | _Arguments, must_be("a URL or a command as a list")
    ] = Field(description="The server's URL, or the command that starts it.")
    only: Texts | None = Field(None, description="Offer only these of its tools.")
    optional: Switch = Field(False, description="Whether the agent starts without it when it is down.")
    env: Annotated[list[str] | dict[str, str], must_be("a list of names, or a table of texts")] = Field(  # type: ignore[assignment]
        [], description="Variables from .env that it is given, or a table of values, with ${NAME} for one."
    )
    oauth: OAuthKeys | None = None
    headers: dict[str, Text] = Field({}, description="HTTP headers, with ${NAME} for a variable.")


class CodeTool(JobKeys):
    """Python in which the other tools are functions. Its `timeout` leaves out the time of their calls."""

    max_calls: Count = Field(1000, description="Most calls of other tools in one run.")
    max_memory: Positive = Field(256, description="In MB.")


class FileTool(JobKeys):
    root: Text | None = Field(None, description="The folder that the tool stays in.")


class ReadTool(FileTool):
    line_numbers: Switch = Field(False, description="Whether lines are numbered unless the model says.")


class WebTool(JobKeys):
    base_url: Text = Field("", description="Where the requests go.")


class WikipediaTool(WebTool):
    language: Text = Field("en", description="A code such as de.")
    contact: Text = Field("a ReAct agent for the terminal", description="Wikipedia allows more with one.")


class SearchTool(WebTool):
    provider: Text | None = Field(None, description="tavily, brave, searxng or ddgs.")


class FetchTool(WebTool):
    allow_private: Switch = Field(False, description="Whether private addresses may be fetched.")


# The key that says where a tool comes from.
SOURCES: dict[str, type[ToolKeys]] = {
    "python": PythonTool,
    "command": CommandTool,
    "mcp": McpTool,
    "agent": AgentTool,
}
BUILTIN_KEYS: dict[str, type[JobKeys]] = {
    "calculate": JobKeys,
    "get_current_date": JobKeys,
    "search_wikipedia": WikipediaTool,
    "lookup_wikipedia": WikipediaTool,
    "web_search": SearchTool,
    "fetch_url": FetchTool,
    "forex_conversion": WebTool,
    "list_files": FileTool,
    "read_file": ReadTool,
    "search_files": FileTool,
    "write_file": FileTool,
    "edit_file": FileTool,
    "shell": JobKeys,
    CODE_TOOL: CodeTool,
}


def check_file(data: Json) -> FileKeys:
    if isinstance(data.get("sandbox"), dict):  # by itself, so that a mistake is named by its own key
        _checked(SandboxKeys, data["sandbox"], ("sandbox",))
    keys = _checked(FileKeys, data, ())
    for name, table in keys.providers.items():
        _check_provider(name, table)
    return keys


def _check_provider(name: str, table: ProviderKeys) -> None:
    if name in ("local", *OPENAI_WIRES) or name.startswith(("claude-", "gpt-")):
        raise Mistake(("providers", name), "is a name that -m reads in another way. Choose another.")
    if not re.fullmatch(TOOL_NAME, name):
        raise Mistake(("providers", name), "is not a usable name: use up to 64 of A-Z, a-z, 0-9, _ and -.")
    is_name = table.key is None or re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_][a-z0-9_]{0,30}", table.key)
    if not is_name:  # it may be the key itself, so it is not shown
        raise Mistake(("providers", name, "key"), "must be the name of a variable, such as WORK_LLM_KEY.")


def check_tool(name: str, data: Json) -> ToolKeys:
    key = ("tools", name)
    sources = [source for source in SOURCES if source in data]
    if len(sources) > 1:
        raise Mistake(key, f"has both {sources[0]} and {sources[1]}; a tool has one source.")
    if not re.fullmatch(TOOL_NAME, name):
        raise Mistake(key, "is not a usable name: use up to 64 of A-Z, a-z, 0-9, _ and -.")
    if "mcp" in data:
        return _with_usable_oauth(_checked(McpTool, data, key), key)
    if sources:
        return _checked(SOURCES[sources[0]], data, key)
    if name in BUILTIN_KEYS:
        return _checked(BUILTIN_KEYS[name], data, key)
    known = [word for keys in (*SOURCES.values(), *BUILTIN_KEYS.values()) for word in keys.model_fields]
    for word in data:
        if word not in known:
            raise Mistake((*key, word), f"is not a known key. {suggest(word, known)}")
    hint = suggest(name, BUILTIN_KEYS)
    raise Mistake(key, f"has no python, command, mcp or agent key, and is no built-in. {hint}")


def _with_usable_oauth(keys: McpTool, key: Key) -> McpTool:
    keys = keys.model_copy(update={"mcp": as_template(keys.mcp)})
    if not (oauth := keys.oauth):
        return keys
    if not isinstance(keys.mcp, str):
        raise Mistake((*key, "oauth"), "is for a server that has a URL. Give a local one its key with env.")
    if "authorization" in map(str.lower, keys.headers):
        raise Mistake((*key, "oauth"), "cannot go with an Authorization header.")
    has_proof = oauth.client_secret or oauth.private_key
    if has_proof and not oauth.client_id:
        raise Mistake((*key, "oauth"), "needs the client_id too.")
    if oauth.grant == "client_credentials" and not has_proof:
        raise Mistake((*key, "oauth"), "needs a client_id, and a client_secret or a private_key.")
    return keys


def _checked(keys: type[T], data: Json, under: Key) -> T:
    try:
        return keys.model_validate(data, strict=True)
    except ValidationError as error:
        mistake = first_mistake(error, under)
    is_unknown = mistake.problem.startswith("is not a known key")
    if is_unknown and mistake.key[-1] in FileKeys.model_fields:
        mistake.problem = "is not a known key here. Put it above the first table."
    raise mistake
