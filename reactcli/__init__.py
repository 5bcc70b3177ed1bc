"""A ReAct agent for the terminal, and the same agent as a library."""

from reactcli.core import __version__ as __version__

TYPE_CHECKING = False  # importing typing would double the time of `reactcli --version`
if TYPE_CHECKING:
    from reactcli.agent import Agent
    from reactcli.core.errors import ReactError
    from reactcli.core.events import Result
    from reactcli.tools.actions import action

__all__ = ["Agent", "ReactError", "Result", "action"]

# The public names are imported lazily, each from its module.
_MODULES = {"Agent": "agent", "ReactError": "core.errors", "Result": "core.events", "action": "tools.actions"}


def _import_name(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'reactcli' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"reactcli.{_MODULES[name]}"), name)


if not TYPE_CHECKING:  # with a __getattr__, a type checker would accept a misspelt import
    __getattr__ = _import_name
