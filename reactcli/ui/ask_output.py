"""The output of `ask`: the trace on stderr, and the answer on stdout."""

import sys
from contextlib import ExitStack
from typing import Literal

from reactcli.agent import Agent, Task
from reactcli.core.events import Delta, Event, Notice, Output, Progress, Result, event_to_dict
from reactcli.loop.schema import AnswerSchema
from reactcli.ui.plain import escape_controls, stdout, warn

OutputFormat = Literal["text", "json", "jsonl"]


def run_and_show(
    agent: Agent,
    task: Task,
    schema: AnswerSchema | None,
    output_format: OutputFormat,
    is_traced: bool,
    verbose: bool,
) -> Result:
    """Run the task, show its progress and its result, and return the result."""
    out = stdout()
    trace = None
    warned: set[str] = set()

    def on_event(event: Event) -> None:
        if trace:
            trace.show(event)
        elif isinstance(event, Notice) and event.level == "warning":
            warn(event.text)
            warned.add(event.text)
        if output_format == "jsonl" and not isinstance(event, Delta | Output | Progress):
            out.json(event_to_dict(event))

    with ExitStack() as cleanup:
        if is_traced:
            from reactcli.ui.panels import make_console
            from reactcli.ui.trace import Trace

            fold_hint = None if verbose else "; -v shows all"
            shares_screen = output_format == "jsonl" and out.is_terminal
            trace = cleanup.enter_context(
                Trace(make_console(sys.stderr), fold_hint, is_live=not shares_screen)
            )
        result = agent.watch(task, on_event, schema)
    if result.error:
        # The hint on how to allow an unapproved call may already have been shown as a warning.
        new_lines = [line for line in result.error.split("\n") if line not in warned]
        warn("\n".join(new_lines) or result.error)
    _show_result(result, output_format)
    if result.status == "waiting" and output_format == "text":
        _show_pending(result, is_traced)
    conversation = agent.get_conversation()
    if result.status == "unapproved" and conversation.is_saved:
        warn(f"Once the call can run, `reactcli ask -r {conversation.id}` resumes without repeating a call.")
    elif conversation.is_job and conversation.unfinished is not None and not result.pending:
        warn(f"`reactcli ask -r {conversation.id}` resumes from the last step without repeating a call.")
    if trace:
        trace.show_footer(result, agent.get_spec())
    return result


def _show_pending(result: Result, is_traced: bool) -> None:
    if is_traced:
        from reactcli.ui.panels import make_console
        from reactcli.ui.views import show_pending

        show_pending(make_console(sys.stderr), result.pending)
    else:
        for call in result.pending:
            tool = f"{call.agent}/{call.tool}".lstrip("/")
            warn(f"{tool} ({call.id}): {escape_controls(call.preview)}")
    warn(f"Run `reactcli approve {result.conversation}`, or `reactcli deny {result.conversation}`.")


def _show_result(result: Result, output_format: OutputFormat) -> None:
    out = stdout()
    if output_format == "json":
        out.json(result.to_dict())
    elif result.answer is None or output_format == "jsonl":
        return
    elif out.is_terminal and not result.has_schema:
        from reactcli.ui.panels import make_console, print_markdown

        print_markdown(make_console(out.stream), result.answer)
    else:
        out.line(result.answer.rstrip("\n"))
