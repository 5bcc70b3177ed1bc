"""Builds tools from Python functions, objects with `@action` methods, and LangChain tools."""

import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from types import ModuleType
from typing import Annotated, Any, Optional, get_args, get_origin, get_type_hints

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, ToolSpec
from reactcli.tools.actions import ActionOptions, find_actions, get_action_options
from reactcli.tools.function_tool import FunctionTool
from reactcli.tools.results import StructuredResult
from reactcli.tools.schemas import build_lenient_check, coerce_arguments, inline_references, normalize_schema
from reactcli.tools.tool import DEFAULT_TIMEOUT, Tool, build_arguments_error

# The type hint that a parameter without one gets from the type of its default value.
_HINT_BY_DEFAULT_TYPE = {int: int | float, float: float, str: str, bool: bool}
_PARAMETER_SECTION = r"""(?mx)
    ^(Args|Arguments|Parameters|Params):\ *\n (\n*[ \t].*\n)+                        # Google
    | ^(Other\ )?(Parameters|Params|Args|Arguments)\ *\n-+\ *\n                       # NumPy
        (\n*([ \t].*|[\w*]+(,\ \w+)*\ *(:.*)?)\n(?!-+\ *\n))+
    | (^[:@](param|parameter|arg|argument|key|keyword|type)\ .*\n([ \t].*\n)*)+       # Sphinx
    """


def build_python_tools(source: Any, name: str | None = None) -> list[Tool]:
    """Build the tools of a function, a LangChain tool, or a class, object or module with actions.

    `name` renames a function or a LangChain tool. An object's actions keep their own names.
    """
    if inspect.isclass(source):
        source = source()
    if hasattr(source, "invoke") and hasattr(source, "tool_call_schema"):
        return [_build_langchain_tool(source, name)]
    if inspect.ismodule(source):
        return _build_module_tools(source)
    if not inspect.isroutine(source):
        actions = list(find_actions(source))
        if actions:
            return [build_function_tool(method, options) for method, options in actions]
    if not callable(source):
        raise UsageError(f"{type(source).__name__} is not a function, and has no method marked with @action.")
    return [build_function_tool(source, get_action_options(source) or ActionOptions(), name)]


def _build_module_tools(module: ModuleType) -> list[Tool]:
    """An action that the module imports is only offered if its `__all__` lists it."""
    exported = [getattr(module, name, None) for name in getattr(module, "__all__", ())]
    actions = {
        function: options
        for function, options in find_actions(module)
        if function.__module__ == module.__name__ or function in exported
    }
    if not actions:
        name = os.path.basename(module.__file__ or module.__name__)
        raise UsageError(
            f'{name} has no function marked with @action. Mark some, or name one as "{name}:NAME".'
        )
    return [replace(build_function_tool(*action), kind="module") for action in actions.items()]


def build_function_tool(
    function: Callable[..., Any], options: ActionOptions, name: str | None = None
) -> Tool:
    """Build a tool whose schema and description come from a function's type hints and docstring."""
    from pydantic import ValidationError

    underlying = function.func if isinstance(function, partial) else function
    name = name or options.name or getattr(underlying, "__name__", type(underlying).__name__)
    description, parameter_descriptions = _parse_docstring(inspect.getdoc(underlying) or "")
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    try:
        # The model may not override the keywords that a `partial` has bound.
        bound = function.keywords if isinstance(function, partial) else {}
        parameters = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind not in variadic and parameter.name not in bound
        ]
        model = _build_arguments_model(parameters, _resolve_hints(underlying), parameter_descriptions)
        schema = normalize_schema(model.model_json_schema())
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise UsageError(f"The parameters of {name} cannot be described to a model: {cause}.") from None
    spec = ToolSpec(name, options.description or description or name.replace("_", " "), schema)

    def check(arguments: Json) -> Json:
        try:
            checked = model.model_validate(coerce_arguments(arguments, spec))
        except ValidationError as error:
            errors = [f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()]
            raise build_arguments_error(spec, errors) from None
        return {parameter.name: getattr(checked, f"p{index}") for index, parameter in enumerate(parameters)}

    def run(arguments: Json) -> Any:
        positional = [
            parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_ONLY
        ]
        keywords = {key: value for key, value in arguments.items() if key not in positional}
        return function(*(arguments[key] for key in positional), **keywords)

    return FunctionTool(
        spec,
        check,
        run,
        needs_approval=options.approve == "ask",
        timeout=options.timeout or DEFAULT_TIMEOUT,
        parallel=options.parallel,
        stop=options.stop,
        read_only=options.read_only,
        side_effects=options.side_effects,
        polled=options.polled,
        return_schema=cache(partial(_build_return_schema, underlying)),
        sqlite_connections=partial(find_sqlite_connections, underlying),
        version=partial(_read_source, underlying),
    )


def _read_source(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):  # The function was typed at a prompt, or is not written in Python.
        return ""


def _build_return_schema(function: Any) -> Json:
    """Return the schema of the value that `run_code` receives from the function, or {} if it is unknown."""
    from pydantic import TypeAdapter

    if inspect.isgeneratorfunction(function):
        return {"type": "string"}
    with suppress(Exception):  # There is no return hint, or it cannot be resolved or turned into a schema.
        hint = _resolve_hints(function, for_return=True)["return"]
        if get_origin(hint) is StructuredResult:
            (hint,) = get_args(hint)
        return inline_references(TypeAdapter(hint).json_schema(mode="serialization", by_alias=False))
    return {}


def _resolve_hints(function: Any, for_return: bool = False) -> dict[str, Any]:
    """Return the type hints of the parameters, or with `for_return` only the return hint.

    The two are resolved separately, so that a return type that cannot be imported does not break the tool.
    """
    target = inspect.unwrap(function if inspect.isroutine(function) else function.__call__)
    annotations = getattr(target, "__annotations__", {})
    selected = {key: hint for key, hint in annotations.items() if (key == "return") == for_return}
    holder = type("Hints", (), {"__annotations__": selected})
    return get_type_hints(holder, getattr(target, "__globals__", {}), {}, include_extras=True)


def _build_arguments_model(
    parameters: list[inspect.Parameter], hints: dict[str, Any], descriptions: dict[str, str]
) -> Any:
    """Return a pydantic model with a field for each parameter, named p0, p1 and so on."""
    from pydantic import ConfigDict, Field, create_model

    fields: dict[str, Any] = {}
    for index, parameter in enumerate(parameters):
        default = ... if parameter.default is parameter.empty else parameter.default
        hint = hints.get(parameter.name, _HINT_BY_DEFAULT_TYPE.get(type(default), Any))
        description = descriptions.get(parameter.name)
        if not description and get_origin(hint) is Annotated:
            description = next((item for item in get_args(hint)[1:] if isinstance(item, str)), None)
        if default is None:
            hint = Optional[hint]  # noqa: UP045  (not every hint supports `|`)
        field_options: Any = {"description": " ".join(description.split())} if description else {}
        # The alias allows parameter names that a pydantic field cannot have, such as `json` or `_id`.
        fields[f"p{index}"] = (Annotated[hint, Field(alias=parameter.name, **field_options)], default)
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    return create_model("Arguments", __config__=config, **fields)


def _parse_docstring(text: str) -> tuple[str, dict[str, str]]:
    """Return a docstring without its parameter sections, and the description of each parameter.

    The sections may be in Google, NumPy or Sphinx style.
    """
    if "\n" not in text:
        return text, {}
    import docstring_parser

    descriptions: dict[str, str] = {}

    def extract_section(section: re.Match[str]) -> str:
        parameters = docstring_parser.parse(f"Summary.\n\n{section[0]}").params
        for parameter in parameters:
            if parameter.description:
                descriptions[parameter.arg_name] = parameter.description
        return "" if parameters else section[0]

    rest = re.sub(_PARAMETER_SECTION, extract_section, f"{text}\n")
    return re.sub(r"\n{3,}", "\n\n", rest).strip(), descriptions


def find_sqlite_connections(function: Any) -> list[Any]:
    """Return the SQLite connections among the function's globals, its closure and its object's attributes."""
    sqlite3 = sys.modules.get("sqlite3")
    if not sqlite3:
        return []
    owner = getattr(function, "__self__", function)
    function = inspect.unwrap(getattr(function, "__func__", function))
    reachable = list(getattr(owner, "__dict__", {}).values())
    if inspect.isfunction(function):
        reachable += [*function.__globals__.values(), *inspect.getclosurevars(function).nonlocals.values()]
    return [value for value in reachable if isinstance(value, sqlite3.Connection)]


def no_connections() -> list[Any]:
    """Stand in for `find_sqlite_connections` in a tool that never needs to run on the caller's thread."""
    return []


def _unknown_return_schema() -> Json:
    return {}


def _build_langchain_tool(tool: Any, name: str | None) -> Tool:
    schema = tool.tool_call_schema
    if not isinstance(schema, dict):
        schema = schema.model_json_schema()
    if not schema.get("properties") or getattr(tool, "args_schema", None) is None:
        schema = {
            "properties": tool.args,
            "required": [key for key, argument in tool.args.items() if "default" not in argument],
        }
    spec = ToolSpec(name or tool.name, tool.description, normalize_schema(schema))
    is_async = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
    return FunctionTool(
        spec,
        build_lenient_check(spec),
        tool.ainvoke if is_async else tool.invoke,
        kind="langchain",
        return_schema=_unknown_return_schema,
        stop=bool(tool.return_direct),
    )
