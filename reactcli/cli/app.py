"""The commands, and how their failures reach the user."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from reactcli.cli.flags import Command
from reactcli.core import __version__
from reactcli.core.errors import InterruptError, ReactError, Terminated, UsageError, signals_unwrapped

# Each is a function, or a Typer of further commands, as "module:name". The order is that of --help.
COMMANDS = {
    "ask": "ask:ask",
    "chat": "chat:chat",
    "approve": "approve:approve",
    "deny": "approve:deny",
    "batch": "batch:batch",
    "eval": "evaluate:evaluate",
    "diff": "changes:diff",
    "undo": "changes:undo",
    "replay": "replay:replay",
    "init": "project:init",
    "agents": "project:agents",
    "models": "project:models",
    "trust": "project:trust",
    "doctor": "project:doctor",
    "tools": "tools:app",
    "mcp": "mcp:app",
    "serve": "serve:app",
    "history": "history:app",
}


def make_app(wanted: str = "") -> typer.Typer:
    """With only the command that is `wanted`, if there is one: Typer takes 2 ms to build each."""
    app = typer.Typer(
        name="reactcli",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"reactcli.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=Command)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"reactcli {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """A ReAct agent for the terminal: your tools, every step visible, safe in scripts."""


def run_app() -> int:
    try:
        with signals_unwrapped():
            app = make_app("".join(sys.argv[1:2]))
            return int(app(prog_name="reactcli", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return _report(InterruptError("Interrupted."))
    except Terminated as signal:
        return _report(signal.as_error())
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer and Rich both make that exit 1
            return 141
        raise
    except ReactError as error:
        return _report(error)
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            print(error.format_message(), file=sys.stderr)
            return 2
        return _report(UsageError(f"{error.format_message()} See --help."))
    except OSError as error:
        return _report(UsageError(_in_words(error)))
    except Exception as error:
        return _report(ReactError(f"A bug: {error!r}. REACTCLI_DEBUG=1 shows where."))


def _in_words(error: OSError) -> str:
    if error.filename:
        return f"{error.strerror}: {error.filename}."
    try:
        os.getcwd()
    except FileNotFoundError:
        return "The working folder no longer exists. Change to another."
    return f"{error.strerror or error}."


def _report(error: ReactError) -> int:
    from reactcli.cli.ask import report_early_failure
    from reactcli.ui.plain import warn

    if os.environ.get("REACTCLI_DEBUG") == "1":
        import traceback

        warn(traceback.format_exc())
    warn(str(error))
    report_early_failure(error)
    return error.exit_code
