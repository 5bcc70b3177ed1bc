"""Builds the Typer app, and turns exceptions into error messages and exit codes."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from reactcli.cli.flags import Command
from reactcli.core import __version__
from reactcli.core.errors import (
    InterruptError,
    ReactError,
    Terminated,
    UsageError,
    format_os_error,
    unwrap_signals,
)

# Each value is "module:name" of a function, or of a Typer app with subcommands. --help uses this order.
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
    "usage": "usage:usage",
    "init": "project:init",
    "agents": "project:agents",
    "models": "project:models",
    "login": "login:login",
    "logout": "login:logout",
    "trust": "project:trust",
    "doctor": "doctor:doctor",
    "tools": "tools:app",
    "mcp": "mcp:app",
    "serve": "serve:app",
    "history": "history:app",
}


def make_app(only: str = "") -> typer.Typer:
    """Return the Typer app. If `only` names a command, the others are left out: each takes 2 ms to build."""
    app = typer.Typer(
        name="reactcli",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    names = [only] if only in COMMANDS else list(COMMANDS)
    for name in names:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"reactcli.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            # These refuse extra arguments themselves, since Typer's error would print a key.
            app.command(name, cls=Command, context_settings={"allow_extra_args": module == "login"})(command)
    return app


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"reactcli {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """A ReAct agent for the terminal: your tools, every step visible, safe in scripts."""


def run_app() -> int:
    """Run the command in `sys.argv`, and return its exit code."""
    try:
        with unwrap_signals():
            app = make_app(sys.argv[1] if len(sys.argv) > 1 else "")
            return int(app(prog_name="reactcli", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return _report_error(InterruptError("Interrupted."))
    except Terminated as terminated:
        return _report_error(terminated.as_error())
    except SystemExit as system_exit:
        # Typer and Rich both turn a broken pipe into exit code 1. Shells expect 128 + SIGPIPE.
        if isinstance(system_exit.__context__, BrokenPipeError):
            return 141
        raise
    except ReactError as error:
        return _report_error(error)
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            print(error.format_message(), file=sys.stderr)
            return 2
        return _report_error(UsageError(f"{error.format_message()} See --help."))
    except OSError as error:
        return _report_error(UsageError(format_os_error(error)))
    except Exception as error:
        return _report_error(ReactError(f"A bug: {error!r}. Set REACTCLI_DEBUG=1 for a traceback."))


def _report_error(error: ReactError) -> int:
    """Print the error, and return its exit code."""
    from reactcli.cli.ask import print_json_error
    from reactcli.ui.plain import warn

    if os.environ.get("REACTCLI_DEBUG") == "1":
        import traceback

        warn(traceback.format_exc())
    warn(str(error))
    print_json_error(error)
    return error.exit_code
