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
    from reactcli.agent import Task
    from reactcli.cli.question import QuestionInput
    from reactcli.core.messages import Json


@with_flag_groups
def ask(
    *,
    question: Annotated[
        list[str] | None, typer.Argument(help="The question. Read from stdin if omitted.")
    ] = None,
    agent_flags: AgentFlags,
    run_flags: RunFlags,
    conversation_flags: ConversationFlags,
    defer: DeferFlag = None,
    key: Annotated[
        str | None,
        typer.Option("--key", metavar="KEY", help="An idempotency key: rerunning the job repeats no work."),
    ] = None,
    file: Annotated[
        list[str] | None,
        typer.Option("--file", "-f", metavar="PATH", help="Attach a file, directory or glob; - is stdin."),
    ] = None,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", "-n", help="Do not read stdin.")] = False,
    output_flags: OutputFlags,
) -> int:
    """Ask one question. Only the answer is written to stdout.

    With -c or -r and no question, an unfinished run resumes from its last step.
    """
    from reactcli.cli import bootstrap
    from reactcli.cli.question import read_question
    from reactcli.ui.plain import stdout

    stdout()  # claim the real stdout before anything else can write to it
    if defer and conversation_flags.no_save:
        raise UsageError("--defer and --no-save contradict each other: a paused run has to be saved.")
    overrides = bootstrap.build_conversation_overrides(conversation_flags) | {"defer": defer, "key": key}
    question_input = read_question(question or [], file or [], no_stdin)
    if question_input is None and "resume" not in overrides:
        raise UsageError('There is no question. Write one, as in: reactcli ask "What is 17 * 23?"')
    return run_task(question_input, agent_flags, run_flags, overrides, output_flags)


def run_task(
    task: "Task | QuestionInput",
    agent_flags: AgentFlags,
    run_flags: RunFlags,
    overrides: "Json",
    output_flags: OutputFlags,
) -> int:
    """Run a new question or resume a run until it ends or pauses, print the result, and return the exit code.

    `overrides` holds the AgentSpec fields that the command sets in addition to its flags.
    """
    from reactcli.cli import bootstrap
    from reactcli.cli.question import QuestionInput
    from reactcli.loop.schema import AnswerSchema
    from reactcli.ui.ask_output import OutputFormat, run_and_show
    from reactcli.ui.plain import stdout, warn

    stdout()
    schema = AnswerSchema.from_source(output_flags.schema) if output_flags.schema is not None else None
    is_resuming = not isinstance(task, QuestionInput)
    if is_resuming:
        if overrides.get("record"):  # the working directory is about to change
            overrides["record"] = overrides["record"].absolute()
        bootstrap.enter_run_directory(overrides["resume"], agent_flags)
    context = bootstrap.build_interactive_context()
    spec = bootstrap.build_spec(agent_flags, run_flags, overrides, context)
    with bootstrap.open_agent(spec, context) as agent:
        model = agent.connect().model
        conversation = agent.get_conversation()
        if isinstance(task, QuestionInput):
            task = task.build_message(agent)
            agent.check_question(task)  # fail before spending time on loading the model
        if spec.resume and not (output_flags.quiet or is_resuming):
            warn(f"Continuing conversation {conversation.id}.")
        if not (spec.key and conversation.records):  # a stored result needs no model
            model.load()
        lifetime.enable_gc()
        output_format: OutputFormat = "text"
        if output_flags.as_json:
            output_format = "json"
        elif output_flags.jsonl:
            output_format = "jsonl"
        shows_trace = not output_flags.quiet and (output_flags.verbose or sys.stderr.isatty())
        records_before = len(conversation.records)
        result = run_and_show(agent, task, schema, output_format, shows_trace, output_flags.verbose)
        is_stored_result = result.status == "answered" and len(conversation.records) == records_before
        if is_stored_result and not output_flags.quiet:
            warn(
                "That is the stored result for this key. "
                f"To run the job again, first run `reactcli history delete {result.conversation}`."
            )
        return result.exit_code


def print_json_error(error: ReactError) -> None:
    """Print the error as a JSON result if the command has `--json` or `--jsonl`.

    This reads `sys.argv` directly, because those flags promise a result even if argument parsing failed.
    """
    arguments = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    if arguments[:1] in (["ask"], ["approve"], ["deny"]) and {"--json", "--jsonl"} & set(arguments):
        from reactcli.core.events import Result, event_to_dict
        from reactcli.ui.plain import stdout

        result = Result(failure=error)
        stdout().json(result.to_dict() if "--json" in arguments else event_to_dict(result))
