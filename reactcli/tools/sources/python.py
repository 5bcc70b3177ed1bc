"""Makes tools of Python things: functions, objects with actions, and LangChain tools."""

import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Annotated, Any, Optional, get_args, get_origin, get_type_hints

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, ToolSpec
from reactcli.tools.actions import ActionOptions, actions_of, options_of
from reactcli.tools.results import Worded
from reactcli.tools.schemas import converted, lenient_check, tidy_schema, written_out
from reactcli.tools.tool import DEFAULT_TIMEOUT, Tool, bad_arguments

_IMPLIED = {int: int | float, float: float, str: str, bool: bool}  # by the default, where there is no hint
_PARAMETER_SECTION = re.compile(
    r"""
    ^(Args|Arguments|Parameters|Params):\ *\n (\n*[ \t].*\n)+                        # Google
    | ^(Other\ )?(Parameters|Params|Args|Arguments)\ *\n-+\ *\n                       # NumPy
        (\n*([ \t].*|[\w*]+(,\ \w+)*\ *(:.*)?)\n(?!-+\ *\n))+
    | (^[:@](param|parameter|arg|argument|key|keyword|type)\ .*\n([ \t].*\n)*)+       # Sphinx
    """,
    re.MULTILINE | re.VERBOSE,
)


def tools_from(source: Any, name: str | None = None) -> list[Tool]:
    """`name` renames a single tool. The actions of an object keep their own names."""
    if inspect.isclass(source):
        source = source()
    if hasattr(source, "invoke") and hasattr(source, "tool_call_schema"):
        return [_from_langchain(source, name)]
    if not inspect.isroutine(source) and (actions := list(actions_of(source))):
        return [from_function(method, options) for method, options in actions]
    if not callable(source):
        raise UsageError(f"{type(source).__name__} is not a function, and has no method marked with @action.")
    return [from_function(source, options_of(source) or ActionOptions(), name)]


def from_function(function: Callable[..., Any], options: ActionOptions, name: str | None = None) -> Tool:
    from pydantic import ValidationError

    plain = function.func if isinstance(function, partial) else function
    name = name or options.name or getattr(plain, "__name__", type(plain).__name__)
    summary, notes = _read_docstring(inspect.getdoc(plain) or "")
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    try:
        bound = function.keywords if isinstance(function, partial) else {}  # not the model's to change
        parameters = inspect.signature(function).parameters.values()
        named = [each for each in parameters if each.kind not in variadic and each.name not in bound]
        model = _arguments_model(named, _hints(plain), notes)
        schema = tidy_schema(model.model_json_schema())
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise UsageError(f"The parameters of {name} cannot be described to a model: {cause}.") from None
    spec = ToolSpec(name, options.description or summary or name.replace("_", " "), schema)

    def check(arguments: Json) -> Json:
        try:
            checked = model.model_validate(converted(arguments, spec))
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
            raise bad_arguments(spec, faults) from None
        return {each.name: getattr(checked, f"p{number}") for number, each in enumerate(named)}

    def run(arguments: Json) -> Any:
        positional = [each.name for each in named if each.kind is each.POSITIONAL_ONLY]
        keywords = {key: value for key, value in arguments.items() if key not in positional}
        return function(*(arguments[key] for key in positional), **keywords)

    return Tool(
        spec,
        check,
        run,
        asks=options.approve == "ask",
        timeout=options.timeout or DEFAULT_TIMEOUT,
        parallel=options.parallel,
        stop=options.stop,
        read_only=options.read_only,
        polled=options.polled,
        returns=cache(partial(_returns, plain)),
        holds=partial(_sqlite_connections, plain),
        version=partial(_source, plain),
    )


def _source(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):  # it was typed at a prompt, or is not written in Python
        return ""


def _returns(function: Any) -> Json:
    """The schema of what code gets from it. Empty where that cannot be told."""
    from pydantic import TypeAdapter

    if inspect.isgeneratorfunction(function):
        return {"type": "string"}
    with suppress(Exception):  # there is no hint, or it cannot be imported or described
        hint = _hints(function, of_result=True)["return"]
        if get_origin(hint) is Worded:
            (hint,) = get_args(hint)
        return written_out(TypeAdapter(hint).json_schema(mode="serialization", by_alias=False))
    return {}


def _hints(function: Any, of_result: bool = False) -> dict[str, Any]:
    """The parameters' hints, or else the result's. A return type need not be importable."""
    target = inspect.unwrap(function if inspect.isroutine(function) else function.__call__)
    annotations = getattr(target, "__annotations__", {})
    written = {key: hint for key, hint in annotations.items() if (key == "return") == of_result}
    holder = type("Hints", (), {"__annotations__": written})
    return get_type_hints(holder, getattr(target, "__globals__", {}), {}, include_extras=True)


def _arguments_model(
    parameters: list[inspect.Parameter], hints: dict[str, Any], notes: dict[str, str]
) -> Any:
    from pydantic import ConfigDict, Field, create_model

    fields: dict[str, Any] = {}
    for number, parameter in enumerate(parameters):
        default = ... if parameter.default is parameter.empty else parameter.default
        hint = hints.get(parameter.name, _IMPLIED.get(type(default), Any))
        metadata = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        note = notes.get(parameter.name) or next((each for each in metadata if isinstance(each, str)), None)
        hint = Optional[hint] if default is None else hint  # noqa: UP045  (not every hint takes `|`)
        # Aliases let a parameter be called `json`, `schema` or `_id`, which a model's field cannot.
        described: Any = {"description": " ".join(note.split())} if note else {}
        fields[f"p{number}"] = (Annotated[hint, Field(alias=parameter.name, **described)], default)
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    return create_model("Arguments", __config__=config, **fields)


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """What is said of each parameter, in Google, NumPy or Sphinx style, and all the rest of the docstring."""
    if "\n" not in text:
        return text, {}
    import docstring_parser

    notes: dict[str, str] = {}

    def take_notes(section: re.Match[str]) -> str:
        parameters = docstring_parser.parse(f"Summary.\n\n{section[0]}").params
        notes.update({each.arg_name: each.description for each in parameters if each.description})
        return "" if parameters else section[0]

    rest = _PARAMETER_SECTION.sub(take_notes, f"{text}\n")
    return re.sub(r"\n{3,}", "\n\n", rest).strip(), notes


def _sqlite_connections(function: Any) -> list[Any]:
    if not (sqlite3 := sys.modules.get("sqlite3")):
        return []
    owner = getattr(function, "__self__", function)
    function = inspect.unwrap(getattr(function, "__func__", function))
    near = list(getattr(owner, "__dict__", {}).values())
    if inspect.isfunction(function):
        near += [*function.__globals__.values(), *inspect.getclosurevars(function).nonlocals.values()]
    return [value for value in near if isinstance(value, sqlite3.Connection)]


def _from_langchain(tool: Any, name: str | None) -> Tool:
    schema = tool.tool_call_schema
    schema = schema if isinstance(schema, dict) else schema.model_json_schema()
    if not schema.get("properties") or getattr(tool, "args_schema", None) is None:
        schema = {
            "properties": tool.args,
            "required": [k for k, v in tool.args.items() if "default" not in v],
        }
    spec = ToolSpec(name or tool.name, tool.description, tidy_schema(schema))
    is_async = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
    run = tool.ainvoke if is_async else tool.invoke
    return Tool(spec, lenient_check(spec), run, kind="langchain", returns=dict, stop=bool(tool.return_direct))
