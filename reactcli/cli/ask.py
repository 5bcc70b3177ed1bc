"""`reactcli ask`."""

import sys
from typing import Annotated

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import AgentFlags, ConversationFlags, RunFlags, SchemaFlag, with_flag_groups
from reactcli.core.errors import ReactError, UsageError


@with_flag_groups
def ask(
    *,
    question: Annotated[list[str] | None, typer.Argument(help="Read from stdin when left out.")] = None,
    which: AgentFlags,
    flags: RunFlags,
    saving: ConversationFlags,
    file: Annotated[
        list[str] | None,
        typer.Option("--file", "-f", metavar="PATH", help="Attach a file or a quoted glob; - is stdin."),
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
    from reactcli.cli import opening
    from reactcli.cli.question import read_question
    from reactcli.loop.schema import AnswerSchema
    from reactcli.ui.answering import Form, show_answering
    from reactcli.ui.plain import stdout, warn

    if as_json and jsonl:
        raise UsageError("Choose one of --json and --jsonl.")
    stdout()
    answer_schema = AnswerSchema.of(schema) if schema else None
    text = read_question(question or [], file or [], no_stdin)
    context = opening.at_terminal()
    with opening.open_agent(opening.spec_from(which, flags, saving, context), context) as agent:
        session = agent.session()
        model = session.connect().model
        if session.spec.resume and not quiet:
            warn(f"Continuing conversation {session.conversation.id}.")
        model.load()
        lifetime.imports_are_done()
        form: Form = "markdown"
        if as_json:
            form = "json"
        elif jsonl:
            form = "jsonl"
        elif schema:
            form = "plain"
        is_traced = not quiet and (verbose or sys.stderr.isatty())
        return show_answering(agent, text, answer_schema, form, is_traced, verbose).exit_code


def report_early_failure(error: ReactError) -> None:
    """`--json` promises its object even when the flags themselves could not be read."""
    words = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    if words[:1] == ["ask"] and {"--json", "--jsonl"} & set(words):
        from reactcli.core.events import Result, event_to_dict
        from reactcli.ui.plain import stdout

        result = Result(failure=error)
        stdout().json(result.to_dict() if "--json" in words else event_to_dict(result))
