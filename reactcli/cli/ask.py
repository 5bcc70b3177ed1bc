"""`reactcli ask`."""

import sys
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import AgentFlags, ConversationFlags, ModelFlag, SchemaFlag, with_flag_groups
from reactcli.core.errors import ReactError, UsageError

if TYPE_CHECKING:
    from reactcli.core.events import Event, Result
    from reactcli.loop.run import Run


@with_flag_groups
def ask(
    *,
    question: Annotated[list[str] | None, typer.Argument(help="Read from stdin when left out.")] = None,
    model: ModelFlag = None,
    flags: AgentFlags,
    saving: ConversationFlags,
    file: Annotated[
        list[str] | None, typer.Option("--file", "-f", metavar="PATH", help="Attach a file; - is stdin.")
    ] = None,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", "-n", help="Do not read stdin.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event as a line of JSON.")] = False,
    schema: SchemaFlag = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Hide the trace.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show the whole trace, also in a pipe.")
    ] = False,
) -> int:
    """Ask one question. stdout gets the answer and nothing else."""
    from reactcli.cli import assembly
    from reactcli.cli.stdin import read_question
    from reactcli.loop.schema import load_schema
    from reactcli.ui.plain import stdout, warn

    if as_json and jsonl:
        raise UsageError("Choose one of --json and --jsonl.")
    stdout()
    answer_schema = load_schema(schema) if schema else None
    text = read_question(question or [], file or [], no_stdin)
    with closing(assembly.open_session(model, flags, saving, assembly.AT_TERMINAL)) as session:
        if session.options.resume and not quiet:
            warn(f"Continuing conversation {session.conversation.id}.")
        session.connection.model.load()
        lifetime.imports_are_done()
        form = "json" if as_json else "jsonl" if jsonl else "plain" if schema else "markdown"
        is_traced = not quiet and (verbose or sys.stderr.isatty())
        return _show(session.ask(text, answer_schema), form, is_traced, verbose).exit_code


def _show(run: "Run", form: str, is_traced: bool, verbose: bool) -> "Result":
    from reactcli.core.events import Delta, Notice, event_to_dict
    from reactcli.ui.plain import stdout, warn

    out, trace = stdout(), None

    def show(event: "Event") -> None:
        if trace:
            trace.show(event)
        elif isinstance(event, Notice) and event.level == "warning":
            warn(event.text)
        if form == "jsonl" and not isinstance(event, Delta):
            out.json(event_to_dict(event))

    with ExitStack() as cleanup:
        if is_traced:
            from reactcli.ui.panels import make_console
            from reactcli.ui.trace import Trace

            hint, is_live = None if verbose else "; -v shows all", not (form == "jsonl" and out.is_terminal)
            trace = cleanup.enter_context(Trace(make_console(sys.stderr), hint, is_live))
        result = run.watch(show)
    if result.error:
        warn(result.error)
    if form == "json":
        out.json(result.to_dict())
    elif result.answer is not None and form == "markdown" and out.is_terminal:
        from reactcli.ui.panels import make_console, markdown

        make_console(out.stream).print(markdown(result.answer))
    elif result.answer is not None and form != "jsonl":
        out.line(result.answer.rstrip("\n"))
    if trace:
        trace.conclude(result)
    return result


def report_early_failure(error: ReactError) -> None:
    """`--json` promises its object even when the flags themselves could not be read."""
    words = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    if words[:1] == ["ask"] and {"--json", "--jsonl"} & set(words):
        from reactcli.core.events import Result, event_to_dict
        from reactcli.ui.plain import stdout

        result = Result(failure=error)
        stdout().json(result.to_dict() if "--json" in words else event_to_dict(result))
