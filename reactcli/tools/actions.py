"""`@action`, which marks a function or method as a tool and leaves it as it was."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__reactcli_action__"


@dataclass(frozen=True)
class ActionOptions:
    name: str | None = None
    description: str | None = None
    stop: bool = False
    parallel: bool = False
    approve: Literal["ask", "never"] = "never"
    timeout: float | None = None
    read_only: bool | None = None
    polled: bool = False


@overload
def action(function: F, /) -> F: ...
@overload
def action(
    *,
    name: str | None = None,
    description: str | None = None,
    stop: bool = False,
    parallel: bool = False,
    approve: Literal["ask", "never"] = "never",
    timeout: float | None = None,
    read_only: bool | None = None,
    polled: bool = False,
) -> Callable[[F], F]: ...
def action(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Make a function or method a tool. Its type hints and docstring tell the model how to call it.

    Args:
        name: The tool's name, if not the function's.
        description: What the model is told, if not the docstring.
        stop: The tool's result is the answer.
        parallel: Calls in one reply may run side by side.
        approve: "ask" needs the user's approval for each call.
        timeout: Seconds that a call may take, if not 60.
        read_only: False if it changes files in the working folder, so that `undo` covers them.
        polled: The same call with the same result is no sign of a loop.
    """
    marked = ActionOptions(**options)
    if marked.approve not in ("ask", "never"):
        raise ValueError(f'approve is "ask" or "never", not {marked.approve!r}')

    def mark(function: F) -> F:
        if not callable(target := getattr(function, "__func__", function)):
            raise TypeError(f"@action takes keywords only, as in @action(name={function!r})")
        setattr(target, _MARK, marked)
        return function

    return mark if function is None else mark(function)


def options_of(function: Any) -> ActionOptions | None:
    options = getattr(getattr(function, "__func__", function), _MARK, None)
    return options if isinstance(options, ActionOptions) else None


def actions_of(owner: object) -> Iterator[tuple[Callable[..., Any], ActionOptions]]:
    """An object's actions, bound to it. A method that overrides an action is that action."""
    found: dict[str, ActionOptions] = {}
    for base in [owner] if inspect.ismodule(owner) else reversed(type(owner).__mro__):
        for name, member in vars(base).items():
            if options := options_of(member):
                found[name] = options
    for name, options in found.items():
        if callable(method := getattr(owner, name)):
            yield method, options
