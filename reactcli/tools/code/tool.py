"""The tool itself. Like a sub-agent it is run by the loop, since its calls are the loop's own."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec

from reactcli.core.install import format_extra_command
from reactcli.core.messages import CODE_TOOL, ToolSpec
from reactcli.spec.config import CodeToolConfig
from reactcli.tools.builtin import Unavailable
from reactcli.tools.code.functions import Function
from reactcli.tools.tool import Tool, single_text_tool

SECONDS = 30.0

_DESCRIPTION = (
    "Run Python that calls your other tools as plain functions, with no await. Use it for many calls, "
    "loops, filtering and sums. You see only what it prints and the value of its last line. A call that "
    "fails raises RuntimeError, and one that is denied PermissionError. Call them in statements and "
    "comprehensions, not in a `key=` or `map`. It is a subset of Python with no files, network or packages; "
    "json, re, math, datetime and csv can be imported. Nothing is kept from one run to the next."
)


def code_tool(keys: CodeToolConfig) -> Tool:
    if not find_spec("pydantic_monty"):
        raise Unavailable(f"needs the extra `code`: {format_extra_command('code')}")
    return single_text_tool(
        CODE_TOOL,
        _DESCRIPTION,
        "code",
        run=lambda _: keys,  # all that the interpreter needs of it
        kind="code",
        read_only=True,  # each of its calls speaks for itself
        timeout=SECONDS,
    )


def with_signatures(spec: ToolSpec, functions: Iterable[Function]) -> ToolSpec:
    listed = "\n".join(f"def {function.signature}" for function in functions) or "(none)"
    return replace(spec, description=f"{spec.description}\nThe functions:\n{listed}")
