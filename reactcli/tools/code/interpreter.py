"""Runs the model's code in pydantic-monty, a process that cannot use files, the network or subprocesses."""

import os
import signal
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import pydantic_monty as monty

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ToolError, defer_signals
from reactcli.core.events import StepEvent
from reactcli.core.messages import Call, Observation
from reactcli.tools.code.functions import Function, read_return_value
from reactcli.tools.futures import wait_for_result
from reactcli.tools.output import find_original_size, format_truncation_note

MAX_PRINTED_CHARS = 5_000_000

# Runs one tool call that the code makes. It yields the call's events and returns its Observation.
MakeCall = Callable[[Call], Generator[StepEvent, None, Observation]]


class Interpreter:
    """Runs one program.

    A run is deterministic: given the same start time and tool results, the program makes the same calls.
    """

    def __init__(
        self, functions: Mapping[str, Function], timeout: float, max_megabytes: float, max_calls: int
    ) -> None:
        self._functions = functions
        self._timeout = timeout
        self._max_megabytes = max_megabytes
        self._max_calls = max_calls
        self._call_count = 0
        self._seconds_slept = 0.0
        self._printed: list[str] = []
        self._printed_chars = 0  # This includes output that was over the limit and not kept.

    def run(
        self, code: str, started_at: datetime, make_call: MakeCall, deadline: Deadline
    ) -> Generator[StepEvent, None, str]:
        """Return what the code printed, followed by its last value. Raise ToolError if the code fails."""
        try:
            value = yield from self._execute(code, started_at, make_call, deadline)
        except monty.MontyError as error:
            deadline.check()
            raise ToolError(self._prepend_output(self._format_error(error))) from None
        except ToolError as error:
            raise ToolError(self._prepend_output(str(error))) from None
        return self._prepend_output(_format_value(value))

    def _execute(
        self, code: str, started_at: datetime, make_call: MakeCall, deadline: Deadline
    ) -> Generator[StepEvent, None, Any]:
        limits: monty.ResourceLimits = {
            "max_feed_duration_secs": min(self._timeout, 1e6),
            "max_memory": int(min(self._max_megabytes, 1e9) * 1e6),
            "max_suspensions": 10 * self._max_calls + 10_000,  # Name lookups count as suspensions too.
        }
        policy: monty.OSPolicy = {
            "datetime": started_at,
            "random_start": {"seed": str(started_at)},
            "sleep": "call_host",
        }
        with (
            monty.Monty() as pool,
            pool.checkout(limits=limits, os_policy=policy) as session,
            # Wait for monty on another thread, so that this thread can still handle Ctrl-C.
            ThreadPoolExecutor(1, "reactcli-code") as executor,
        ):
            kill = partial(_kill, session.worker_pid)
            step: Callable[[], Any] = partial(session.feed_start, code, print_callback=self._record_print)
            with deadline.on_cancel_or_timeout(kill):
                state = _run_step(executor, step, kill)
                while not isinstance(state, monty.MontyComplete):
                    step = yield from self._handle_suspension(state, make_call, deadline)
                    state = _run_step(executor, step, kill)
            return state.output

    def _handle_suspension(
        self, suspension: Any, make_call: MakeCall, deadline: Deadline
    ) -> Generator[StepEvent, None, Callable[[], Any]]:
        """Do the lookup, sleep or tool call that the code waits for. Return a function that resumes it."""
        if isinstance(suspension, monty.NameLookupSnapshot):
            if suspension.variable_name in self._functions:
                return partial(suspension.resume, value=_make_placeholder(suspension.variable_name))
            return suspension.resume
        if suspension.is_os_function and suspension.function_name.endswith(".sleep"):
            self._sleep(suspension.args[0], deadline)
            return partial(suspension.resume, {"return_value": None})
        if suspension.is_os_function:
            return partial(suspension.resume_not_handled)
        function = self._functions.get(suspension.function_name)
        if function is None:
            name_error = NameError(f"name {suspension.function_name!r} is not defined")
            return partial(suspension.resume, {"exception": name_error})
        try:
            call = function.build_call(suspension.args, suspension.kwargs)
        except TypeError as error:
            return partial(suspension.resume, {"exception": error})
        self._call_count += 1
        if self._call_count > self._max_calls:
            raise ToolError(f"Stopped at the limit of {self._max_calls:,} calls in one run.")
        result = yield from make_call(call)
        return partial(suspension.resume, _to_monty_result(result))

    def _sleep(self, seconds: float, deadline: Deadline) -> None:
        self._seconds_slept += seconds
        if self._seconds_slept > self._timeout:
            raise ToolError(f"Stopped: the code may sleep for {self._timeout:g} s in all.")
        deadline.sleep(seconds)

    def _record_print(self, _stream: str, text: str) -> None:
        if self._printed_chars <= MAX_PRINTED_CHARS:
            self._printed.append(text)
        self._printed_chars += len(text)

    def _prepend_output(self, ending: str) -> str:
        """Return what the code printed, followed by `ending` on a new line."""
        printed = "".join(self._printed)
        if self._printed_chars > len(printed):
            # Keep only whole lines, so that no partial secret escapes masking.
            printed = printed.rpartition("\n")[0] + format_truncation_note(self._printed_chars)
        printed = printed.removesuffix("\n")
        if printed and ending:
            return f"{printed}\n{ending}"
        return printed or ending

    def _format_error(self, error: monty.MontyError) -> str:
        text = str(error)
        if "feed time limit exceeded" in text or getattr(error, "timed_out", False):
            return f"Stopped at the time limit of {self._timeout:g} s."
        if "memory limit exceeded" in text:
            return f"Stopped at the memory limit of {self._max_megabytes:g} MB."
        if isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            return error.display().replace("<python-input-0>", "<code>")
        return f"The interpreter failed: {text}"


def _run_step(executor: ThreadPoolExecutor, step: Callable[[], Any], kill: Callable[[], None]) -> Any:
    """Run the code until it next suspends or completes, and return monty's state."""
    try:
        with defer_signals():  # A signal inside the executor could leave a lock held.
            future = executor.submit(step)
        return wait_for_result(future)
    except Exception:
        raise
    except BaseException:
        # A signal arrived. The executor's thread cannot exit until the code does, so kill the code.
        kill()
        raise


def _kill(pid: int | None) -> None:
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _make_placeholder(name: str) -> Callable[..., None]:
    """Return an empty function, for code that uses a tool as a value. Monty keeps only its name."""

    def function(*_: object) -> None: ...

    function.__name__ = name
    return function


def _to_monty_result(result: Observation) -> Any:
    """Return the value or exception with which the code resumes after a tool call."""
    for attachment in result.attachments:
        if result.ok and attachment.is_text and find_original_size(attachment.read()):
            message = f"{result.tool} ran, but its result is {attachment.about}. Ask for a part of it."
            return {"exception": RuntimeError(message)}
    if result.ok:
        return {"return_value": read_return_value(result)}
    if result.outcome == "interrupted":  # Stop the program, so that it cannot catch this and retry.
        raise ToolError(f"Stopped at the call to {result.tool}. {result.text}")
    if result.outcome == "denied":
        return {"exception": PermissionError(result.text)}
    return {"exception": RuntimeError(result.text)}


def _format_value(value: Any) -> str:
    if value is None:
        return ""
    try:
        return value if isinstance(value, str) else repr(value)
    except (RecursionError, ValueError):
        raise ToolError("The last value is too large, or too deeply nested, to show.") from None
