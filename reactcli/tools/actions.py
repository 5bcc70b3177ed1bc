"""`@action`, a decorator that marks a function or method as a tool without wrapping it."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS_ATTRIBUTE = "__reactcli_action__"


@dataclass(frozen=True)
class ActionOptions:
    name: str | None = None
    description: str | None = None
    stop: bool = False
    parallel: bool = False
    approve: Literal["ask", "never"] = "never"
    timeout: float | None = None
    read_only: bool | None = None
    side_effects: bool = True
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
    side_effects: bool = True,
    polled: bool = False,
) -> Callable[[F], F]: ...
def action(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Make a function or method a tool. Its type hints and docstring tell the model how to call it.

    Args:
        name: The tool's name. Defaults to the function's name.
        description: The description sent to the model. Defaults to the docstring.
        stop: End the run and use the tool's result as the answer.
        parallel: Allow calls from the same reply to run concurrently.
        approve: "ask" requires the user's approval for each call.
        timeout: The time limit for a call, in seconds. Defaults to 60.
        read_only: False if the tool changes files in the working directory, so that `undo` covers them.
        side_effects: False if the tool changes nothing anywhere, so that it may run in `plan` mode.
        polled: Do not treat repeated calls with the same result as a loop.
    """
    action_options = ActionOptions(**options)
    if action_options.approve not in ("ask", "never"):
        raise ValueError(f'approve is "ask" or "never", not {action_options.approve!r}')

    def mark(function: F) -> F:
        target = getattr(function, "__func__", function)
        if not callable(target):
            raise TypeError(f"@action takes keywords only, as in @action(name={function!r})")
        setattr(target, _OPTIONS_ATTRIBUTE, action_options)
        return function

    return mark if function is None else mark(function)


def get_action_options(function: Any) -> ActionOptions | None:
    """Return the options that `@action` put on a function or method, or None if it is not an action."""
    options = getattr(getattr(function, "__func__", function), _OPTIONS_ATTRIBUTE, None)
    return options if isinstance(options, ActionOptions) else None


def find_actions(owner: object) -> Iterator[tuple[Callable[..., Any], ActionOptions]]:
    """Yield the actions of an object or module, each as a bound method with its options.

    A method that overrides an action inherits its options, and need not be decorated again.
    """
    namespaces = [owner] if inspect.ismodule(owner) else reversed(type(owner).__mro__)
    options_by_name: dict[str, ActionOptions] = {}
    for namespace in namespaces:
        for name, member in vars(namespace).items():
            if options := get_action_options(member):
                options_by_name[name] = options
    for name, options in options_by_name.items():
        method = getattr(owner, name)
        if callable(method):
            yield method, options
