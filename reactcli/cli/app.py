"""The commands, and how their failures reach the user."""

import os
import sys
from typing import Annotated

import typer

from reactcli.cli import (
    approve,
    ask,
    batch,
    changes,
    chat,
    evaluate,
    history,
    mcp,
    project,
    replay,
    serve,
    tools,
)
from reactcli.cli.flags import Command
from reactcli.core import __version__
from reactcli.core.errors import InterruptError, ReactError, Terminated, UsageError, signals_unwrapped

app = typer.Typer(
    name="reactcli",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (ask.ask, chat.chat, approve.approve, approve.deny, batch.batch):
    app.command(cls=Command)(command)
app.command("eval", cls=Command)(evaluate.evaluate)
for other in (
    changes.diff,
    changes.undo,
    replay.replay,
    project.init,
    project.agents,
    project.models,
    project.trust,
    project.doctor,
):
    app.command(cls=Command)(other)
app.add_typer(tools.app, name="tools")
app.add_typer(mcp.app, name="mcp")
app.add_typer(serve.app, name="serve")
app.add_typer(history.app, name="history")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"reactcli {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """A ReAct agent for the terminal: your tools, every step visible, safe in scripts."""


def run_app() -> int:
    try:
        with signals_unwrapped():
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
    from reactcli.ui.plain import warn

    if os.environ.get("REACTCLI_DEBUG") == "1":
        import traceback

        warn(traceback.format_exc())
    warn(str(error))
    ask.report_early_failure(error)
    return error.exit_code
