"""What `ask` shows: the trace on stderr, and the answer on stdout."""

import sys
from contextlib import ExitStack
from typing import Literal

from reactcli.agent import Agent
from reactcli.agent.session import Task
from reactcli.core.events import Delta, Event, Notice, Output, Result, event_to_dict
from reactcli.loop.schema import AnswerSchema
from reactcli.ui.plain import escaped, stdout, warn

Form = Literal["markdown", "plain", "json", "jsonl"]


def show_answering(
    agent: Agent, task: Task, schema: AnswerSchema | None, form: Form, is_traced: bool, verbose: bool
) -> Result:
    out, trace = stdout(), None
    warned: set[str] = set()

    def show(event: Event) -> None:
        if trace:
            trace.show(event)
        elif isinstance(event, Notice) and event.level == "warning":
            warn(event.text)
            warned.add(event.text)
        if form == "jsonl" and not isinstance(event, Delta | Output):
            out.json(event_to_dict(event))

    with ExitStack() as cleanup:
        if is_traced:
            from reactcli.ui.panels import make_console
            from reactcli.ui.trace import Trace

            fold_hint = None if verbose else "; -v shows all"
            shares_screen = form == "jsonl" and out.is_terminal
            trace = cleanup.enter_context(
                Trace(make_console(sys.stderr), fold_hint, is_live=not shares_screen)
            )
        result = agent.watch(task, show, schema)
    if result.error:  # a remedy for an unapproved call may have been given already
        warn("\n".join(line for line in result.error.split("\n") if line not in warned) or result.error)
    _show_result(result, form)
    if result.status == "waiting" and form in ("markdown", "plain"):
        _show_pending(result, is_traced)
    conversation = agent.session().conversation
    if result.status == "unapproved" and conversation.is_saved:
        warn(f"With that permission, `reactcli ask -r {conversation.id}` goes on, and repeats no call.")
    elif conversation.is_job and conversation.unfinished is not None and not result.pending:
        warn(f"`reactcli ask -r {conversation.id}` goes on from the last step, and repeats no call.")
    if trace:
        trace.conclude(result)
    return result


def _show_pending(result: Result, is_traced: bool) -> None:
    if is_traced:
        from reactcli.ui.panels import make_console
        from reactcli.ui.views import show_pending

        show_pending(make_console(sys.stderr), result.pending)
    else:
        for call in result.pending:
            tool = f"{call.agent}/{call.tool}".lstrip("/")
            warn(f"{tool} ({call.id}): {escaped(call.preview)}")
    warn(f"Run `reactcli approve {result.conversation}`, or `reactcli deny {result.conversation}`.")


def _show_result(result: Result, form: Form) -> None:
    out = stdout()
    if form == "json":
        out.json(result.to_dict())
    elif result.answer is None or form == "jsonl":
        return
    elif form == "markdown" and out.is_terminal:
        from reactcli.ui.panels import make_console, markdown

        make_console(out.stream).print(markdown(result.answer))
    else:
        out.line(result.answer.rstrip("\n"))
