"""`reactcli ask`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import (
    AgentFlags,
    ConversationFlags,
    DeferFlag,
    OutputFlags,
    RunFlags,
    with_flag_groups,
)
from reactcli.core.errors import ReactError, UsageError

if TYPE_CHECKING:
    from reactcli.agent.session import Task
    from reactcli.cli.question import Asked
    from reactcli.core.messages import Json


@with_flag_groups
def ask(
    *,
    question: Annotated[list[str] | None, typer.Argument(help="Read from stdin when left out.")] = None,
    which: AgentFlags,
    flags: RunFlags,
    saving: ConversationFlags,
    defer: DeferFlag = None,
    key: Annotated[
        str | None,
        typer.Option("--key", metavar="KEY", help="Name the job, so that running it again repeats nothing."),
    ] = None,
    file: Annotated[
        list[str] | None,
        typer.Option("--file", "-f", metavar="PATH", help="Attach a file, folder or glob; - is stdin."),
    ] = None,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", "-n", help="Do not read stdin.")] = False,
    output: OutputFlags,
) -> int:
    """Ask one question. stdout gets the answer and nothing else.

    With -c or -r and no question, an unfinished run goes on from its last step.
    """
    from reactcli.cli import opening
    from reactcli.cli.question import read_question
    from reactcli.ui.plain import stdout

    stdout()
    if defer and saving.no_save:
        raise UsageError("--defer and --no-save contradict each other: what waits has to be saved.")
    given = opening.saving(saving) | {"defer": defer, "key": key}
    asked = read_question(question or [], file or [], no_stdin)
    if asked is None and "resume" not in given:
        raise UsageError('There is no question. Write one, as in: reactcli ask "What is 17 * 23?"')
    return answer(asked, which, flags, given, output)


def answer(
    task: "Task | Asked",
    which: AgentFlags,
    flags: RunFlags,
    given: "Json",
    output: OutputFlags,
) -> int:
    """Run to an end or a pause, and show it. `given` is as `opening.spec_from` takes it."""
    from reactcli.cli import opening
    from reactcli.cli.question import Asked
    from reactcli.loop.schema import AnswerSchema
    from reactcli.loop.view import View
    from reactcli.ui.answering import Form, show_answering
    from reactcli.ui.plain import stdout, warn

    stdout()
    schema = AnswerSchema.of(output.schema) if output.schema else None
    carries_on = not isinstance(task, Asked)
    if carries_on:
        given["record"] = given.get("record") and given["record"].absolute()
        opening.enter_folder_of(given["resume"], which)
    context = opening.at_terminal()
    with opening.open_agent(opening.spec_from(which, flags, given, context), context) as agent:
        session = agent.session()
        model = session.connect().model
        if isinstance(task, Asked):
            task = task.message(session)
            View(model).check(task)  # before a model is loaded for it
        if session.spec.resume and not (output.quiet or carries_on):
            warn(f"Continuing conversation {session.conversation.id}.")
        if not (session.spec.key and session.conversation.records):  # a stored result needs no model
            model.load()
        lifetime.imports_are_done()
        setup = session.conversation.setup
        form: Form = "markdown"
        if output.as_json:
            form = "json"
        elif output.jsonl:
            form = "jsonl"
        elif schema or (carries_on and setup and setup.schema is not None):
            form = "plain"
        is_traced = not output.quiet and (output.verbose or sys.stderr.isatty())
        records = len(session.conversation.records)
        result = show_answering(agent, task, schema, form, is_traced, output.verbose)
        if result.status == "answered" and records == len(session.conversation.records) and not output.quiet:
            warn(
                f"That is the key's stored result. `reactcli history delete {result.conversation}` frees it."
            )
        return result.exit_code


def report_early_failure(error: ReactError) -> None:
    """`--json` promises its object even when the flags themselves could not be read."""
    words = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    if words[:1] in (["ask"], ["approve"], ["deny"]) and {"--json", "--jsonl"} & set(words):
        from reactcli.core.events import Result, event_to_dict
        from reactcli.ui.plain import stdout

        result = Result(failure=error)
        stdout().json(result.to_dict() if "--json" in words else event_to_dict(result))
