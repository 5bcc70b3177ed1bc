"""Runs the model's code in pydantic-monty, a process with no files, network or children of its own."""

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
from reactcli.core.errors import ToolError
from reactcli.core.events import StepEvent
from reactcli.core.messages import Call, Observation
from reactcli.tools.code.functions import Function, returned_by
from reactcli.tools.output import note_of_cut, size_before_cut

MOST_PRINTED = 5_000_000  # characters

# Makes a call of the code's. Yields its steps, and gives its result.
MakeCall = Callable[[Call], Generator[StepEvent, None, Observation]]


class Interpreter:
    """For one program. With the same `began` and the same results, it makes the same calls again."""

    def __init__(
        self, functions: Mapping[str, Function], seconds: float, megabytes: float, max_calls: int
    ) -> None:
        self._functions, self._seconds, self._megabytes = functions, seconds, megabytes
        self._max_calls, self._calls, self._slept = max_calls, 0, 0.0
        self._printed: list[str] = []
        self._size = 0

    def run(
        self, code: str, began: datetime, make_call: MakeCall, deadline: Deadline
    ) -> Generator[StepEvent, None, str]:
        """Gives what the code printed and its last value, or raises ToolError."""
        try:
            value = yield from self._execute(code, began, make_call, deadline)
        except monty.MontyError as error:
            deadline.check()
            raise ToolError(self._after_output(self._explain(error))) from None
        except ToolError as error:
            raise ToolError(self._after_output(str(error))) from None
        return self._after_output(_shown(value))

    def _execute(
        self, code: str, began: datetime, make_call: MakeCall, deadline: Deadline
    ) -> Generator[StepEvent, None, Any]:
        limits: monty.ResourceLimits = {
            "max_feed_duration_secs": min(self._seconds, 1e6),
            "max_memory": int(min(self._megabytes, 1e9) * 1e6),
            "max_suspensions": 10 * self._max_calls + 10_000,  # a name that is looked up is one too
        }
        policy: monty.OSPolicy = {
            "datetime": began,
            "random_start": {"seed": str(began)},
            "sleep": "call_host",
        }
        with (
            monty.Monty() as pool,
            pool.checkout(limits=limits, os_policy=policy) as session,
            ThreadPoolExecutor(1, "reactcli-code") as thread,  # so that this one stays open to Ctrl-C
        ):
            kill = partial(_kill, session.worker_pid)
            step: Callable[[], Any] = partial(session.feed_start, code, print_callback=self._print)
            with deadline.on_end(kill):
                while not isinstance(paused := _wait(thread, step, kill), monty.MontyComplete):
                    step = yield from self._answer(paused, make_call, deadline)
            return paused.output

    def _answer(
        self, paused: Any, make_call: MakeCall, deadline: Deadline
    ) -> Generator[StepEvent, None, Callable[[], Any]]:
        """Do what the code waits for. Gives what lets it go on."""
        if isinstance(paused, monty.NameLookupSnapshot):
            if paused.variable_name in self._functions:
                return partial(paused.resume, value=_stand_in(paused.variable_name))
            return paused.resume
        if paused.is_os_function and paused.function_name.endswith(".sleep"):
            self._sleep(paused.args[0], deadline)
            return partial(paused.resume, {"return_value": None})
        if paused.is_os_function:
            return partial(paused.resume_not_handled)
        if (function := self._functions.get(paused.function_name)) is None:
            unknown = NameError(f"name {paused.function_name!r} is not defined")
            return partial(paused.resume, {"exception": unknown})
        try:
            call = function.call(paused.args, paused.kwargs)
        except TypeError as error:
            return partial(paused.resume, {"exception": error})
        self._calls += 1
        if self._calls > self._max_calls:
            raise ToolError(f"Stopped at the limit of {self._max_calls:,} calls in one run.")
        return partial(paused.resume, _outcome((yield from make_call(call))))

    def _sleep(self, seconds: float, deadline: Deadline) -> None:
        self._slept += seconds
        if self._slept > self._seconds:
            raise ToolError(f"Stopped: the code may sleep for {self._seconds:g} s in all.")
        deadline.sleep(seconds)

    def _print(self, _stream: str, text: str) -> None:
        if self._size <= MOST_PRINTED:
            self._printed.append(text)
        self._size += len(text)

    def _after_output(self, ending: str) -> str:
        printed = "".join(self._printed)
        if self._size > len(printed):  # whole lines, so that no secret is cut in two
            printed = printed.rpartition("\n")[0] + note_of_cut(self._size)
        return "\n".join(filter(None, [printed.removesuffix("\n"), ending]))

    def _explain(self, error: monty.MontyError) -> str:
        text = str(error)
        if "feed time limit exceeded" in text or getattr(error, "timed_out", False):
            return f"Stopped at the time limit of {self._seconds:g} s."
        if "memory limit exceeded" in text:
            return f"Stopped at the memory limit of {self._megabytes:g} MB."
        if isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            return error.display().replace("<python-input-0>", "<code>")
        return f"The interpreter failed: {text}"


def _wait(thread: ThreadPoolExecutor, step: Callable[[], Any], kill: Callable[[], None]) -> Any:
    try:
        return thread.submit(step).result()
    except Exception:
        raise
    except BaseException:  # a signal. The thread ends only when the code does
        kill()
        raise


def _kill(pid: int | None) -> None:
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _stand_in(name: str) -> Callable[..., None]:
    """For code that passes a function on. The interpreter keeps only its name."""

    def function(*_: object) -> None: ...

    function.__name__ = name
    return function


def _outcome(result: Observation) -> Any:
    for attachment in result.attachments:
        if result.ok and attachment.is_text and size_before_cut(attachment.read()):
            complaint = f"{result.tool} ran, but its result is {attachment.about}. Ask for a part of it."
            return {"exception": RuntimeError(complaint)}
    if result.ok:
        return {"return_value": returned_by(result)}
    if result.outcome == "interrupted":  # not for the code to catch, and try again
        raise ToolError(f"Stopped at the call to {result.tool}. {result.text}")
    if result.outcome == "denied":
        return {"exception": PermissionError(result.text)}
    return {"exception": RuntimeError(result.text)}


def _shown(value: Any) -> str:
    if value is None:
        return ""
    try:
        return value if isinstance(value, str) else repr(value)
    except (RecursionError, ValueError):
        raise ToolError("The last value is too large, or too deeply nested, to show.") from None
