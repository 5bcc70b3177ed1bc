"""A tool that calls a function: the user's own, a built-in, or one that runs a command or an MCP request."""

import os
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Any

from reactcli.core.concurrency import call_on_run_thread
from reactcli.core.deadline import Deadline
from reactcli.core.events import Notice, Output, StepEvent
from reactcli.core.install import format_import_hint
from reactcli.core.messages import Json
from reactcli.guard.secrets import Secrets
from reactcli.tools.execution import STOP_GRACE_SECONDS, ToolExecution
from reactcli.tools.threads import ToolThread, run_on_current_thread, start_on_new_thread
from reactcli.tools.tool import Tool, ToolContext, ToolOutput


@dataclass(frozen=True)
class FunctionTool(Tool):
    function: Callable[[Json], Any]  # takes the validated arguments

    def execute(self, arguments: Json, context: ToolContext) -> Generator[StepEvent, None, ToolOutput]:
        timeout = min(self.timeout, self.requested_timeout(arguments) or self.timeout)
        execution = ToolExecution(
            partial(self.function, arguments),
            min(timeout, context.deadline.remaining),
            context.max_output_chars,
            context.secrets,
            context.for_code,
            context.sandbox,
            context.restriction,
        )
        try:
            timeout_message = yield from run_execution(
                execution, context.deadline, context.thread, context.sqlite_connections
            )
        except BaseException:
            if execution.command_output:
                execution.done.wait(STOP_GRACE_SECONDS)
                context.partial_output = execution.command_output.text().rstrip("\n")
            raise
        if not execution.done.is_set():
            return ToolOutput(timeout_message, ok=False)
        if execution.error:
            yield from build_error_notices(execution.error, context.secrets)
        return ToolOutput(
            timeout_message or execution.text,
            ok=execution.ok and not timeout_message,
            attachments=tuple(execution.attachments),
            full_output=execution.output.get_full_output() if execution.output else None,
            is_json=execution.is_json,
            files=execution.files,
            error=execution.error,
        )


def run_execution(
    execution: ToolExecution, deadline: Deadline, thread: ToolThread | None, sqlite_connections: list[Any]
) -> Generator[Output, None, str]:
    """Run a function until it returns or times out, and yield its output meanwhile.

    Return "" if it finished, and otherwise the message about the timeout. A cancelled deadline raises.
    """
    try:
        if sqlite_connections:
            run = partial(run_on_current_thread, execution, sqlite_connections, deadline)
            has_finished = call_on_run_thread(run)
        else:
            if thread:
                thread.start(execution)
            else:
                start_on_new_thread(execution)
            yield from _stream_output(execution, deadline)
            has_finished = execution.done.is_set()
    except BaseException:
        if not execution.done.is_set():
            execution.stop()
        raise
    if has_finished:
        return ""
    message = execution.time_out()
    if deadline.is_cancelled:
        raise deadline.error()
    return message


def _stream_output(execution: ToolExecution, deadline: Deadline) -> Generator[Output, None, None]:
    """Wait for the execution, and yield its command's output or its progress whenever that changes."""
    shown = ""
    while not execution.wait(deadline):
        latest = execution.progress
        if execution.command_output:
            latest = execution.command_output.get_recent_text()
        if latest != shown:
            shown = latest
            yield Output(latest)


def build_error_notices(error: BaseException, secrets: Secrets) -> list[Notice]:
    """Return what a tool's author needs to know about an exception. The model is not sent these."""
    notices = []
    if os.environ.get("REACTCLI_DEBUG") == "1":
        notices.append(Notice(secrets.mask("".join(traceback.format_exception(error)).rstrip())))
    if hint := format_import_hint(error):
        notices.append(Notice(hint))
    return notices
