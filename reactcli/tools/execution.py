"""One run of a tool's function on another thread, so that a timeout or Ctrl-C never has to wait for it."""

import inspect
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from reactcli.core.attachment import MAX_REQUEST_PAGES, Attachment
from reactcli.core.concurrency import call_on_run_thread
from reactcli.core.deadline import Deadline
from reactcli.core.errors import Terminated, ToolError
from reactcli.guard.rules import Restriction
from reactcli.guard.secrets import Secrets
from reactcli.tools.futures import wait_for_result
from reactcli.tools.output import MAX_OBSERVATION_CHARS, BoundedOutput, CommandOutput
from reactcli.tools.results import result_to_json, result_to_text

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from reactcli.guard.sandbox import Sandbox

T = TypeVar("T")

STOP_GRACE_SECONDS = 0.5  # how long a stopped tool gets to exit
POLL_SECONDS = 0.1  # how often a waiting thread shows new output and handles signals

_current: ContextVar["ToolExecution"] = ContextVar("tool_execution")


class Stopped(BaseException):
    """Raised inside a tool that is being stopped. It is not an Exception, so a retry loop lets it through."""


class _TimeoutClock:
    """The clock for tool timeouts. It stands still while a tool's prompt waits for the user."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_prompts = 0
        self._paused_at = 0.0
        self._paused_seconds = 0.0

    def now(self) -> float:
        with self._lock:
            return (self._paused_at if self._open_prompts else time.monotonic()) - self._paused_seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if not self._open_prompts:
                self._paused_at = time.monotonic()
            self._open_prompts += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_prompts -= 1
                if not self._open_prompts:
                    self._paused_seconds += time.monotonic() - self._paused_at


_clock = _TimeoutClock()  # one for the process, since an MCP server does not say which call is asking


class ToolExecution:
    """Calls a function once, and collects its result, its output and its attachments."""

    any_was_stopped: ClassVar[bool] = False  # if so, this process may have threads that never exit

    def __init__(
        self,
        function: Callable[[], Any],
        timeout: float,
        max_output_chars: int = MAX_OBSERVATION_CHARS,
        secrets: Secrets | None = None,
        for_code: bool = False,
        sandbox: "Sandbox | None" = None,
        restriction: Restriction | None = None,
    ) -> None:
        self.timeout = timeout
        self.max_output_chars = max_output_chars
        self.secrets = secrets or Secrets()
        self.for_code = for_code
        self.sandbox = sandbox  # the one that its commands must run in
        self.restriction = restriction  # what it has been approved to do despite the usual limits
        self.text = ""
        self.ok = False
        self.is_json = False
        self.progress = ""  # the latest progress that the tool has reported
        self.command_output: CommandOutput | None = None  # what its child process has printed so far
        self.output: BoundedOutput | None = None  # that, or any other output that may be too long to send
        self.attachments: list[Attachment] = []
        self.files: dict[str, str] = {}  # the version of each file that it read or wrote, by resolved path
        self.error: BaseException | None = None  # the exception that it raised, unless that was a ToolError
        self.done = threading.Event()
        self._done_or_cancelled = threading.Event()
        self._function = function
        self._context = copy_context()
        self._expires_at = _clock.now() + timeout
        self._prompts: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._custom_stop: Callable[[], object] | None = None
        self._is_stopped = False
        self._thread_id: int | None = None
        self._lock = threading.Lock()

    def run(self) -> None:
        try:
            self._context.run(self._run)
        except Stopped:
            pass
        finally:
            self.done.set()
            self._done_or_cancelled.set()

    def _run(self) -> None:
        _current.set(self)
        try:
            self._thread_id = threading.get_ident()
            if not self._is_stopped:
                self.text = self._collect(self._function())
                self.ok = True
        except ToolError as error:
            self.text = str(error)
        except (Stopped, Terminated):
            raise
        except BaseException as error:  # sys.exit() in a tool must not end the run
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise
            self.text = f"{type(error).__name__}: {error}"
            self.error = error
        finally:
            with self._lock:
                self._thread_id = None

    def _collect(self, result: Any) -> str:
        """Await or iterate the function's result if necessary, and return it as text."""
        if inspect.isawaitable(result):
            result = wait_for(result)
        if isinstance(result, Iterator):
            output = bounded_output()
            for item in result:
                output.add(result_to_text(item, attach).removesuffix("\n").encode(errors="replace") + b"\n")
            result = output.text().removesuffix("\n")
        if self.for_code:
            encoded = result_to_json(result, attach)
            if encoded is not None:
                self.is_json = True
                return encoded
        return result_to_text(result, attach)

    def wait(self, deadline: Deadline) -> bool:
        """Wait for up to POLL_SECONDS. Return True if it has finished, timed out or been cancelled."""
        self._show_prompts()
        remaining = max(0.0, self._expires_at - _clock.now())
        with deadline.on_cancel(self._done_or_cancelled.set):
            return self._done_or_cancelled.wait(min(remaining, POLL_SECONDS)) or remaining <= POLL_SECONDS

    def prompt_user(self, prompt: Callable[[], T]) -> Future[T]:
        """From any thread, have `prompt` called on the thread that has the terminal."""
        answer: Future[T] = Future()
        self._prompts.append((prompt, answer))
        return answer

    def _show_prompts(self) -> None:
        while self._prompts:
            prompt, answer = self._prompts.popleft()
            try:
                if answer.set_running_or_notify_cancel():
                    with _clock.paused():
                        answer.set_result(call_on_run_thread(prompt))
            except Exception as error:
                answer.set_exception(error)
            except BaseException:
                answer.set_exception(ToolError("The user stopped it."))
                raise

    def stop(self) -> None:
        """Stop the function: with its custom stop if it has one, and otherwise at its next line of Python."""
        import ctypes

        ToolExecution.any_was_stopped = True
        with self._lock:
            was_stopped = self._is_stopped
            self._is_stopped = True
            if self._custom_stop:
                self._custom_stop()
            elif self._thread_id is not None and not was_stopped:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread_id), ctypes.py_object(Stopped)
                )

    def time_out(self) -> str:
        """Stop the function, and return the message for the model."""
        self.stop()
        message = f"Timed out after {self.timeout:.3g} s."
        if not self.done.wait(STOP_GRACE_SECONDS):
            return f"{message} It could not be stopped and is possibly still running."
        if self.text:
            return f"{message} Output so far:\n{self.text}"
        return message


def current_execution() -> ToolExecution:
    """Return the execution that this code runs in. A built-in that is called directly gets a placeholder."""
    return _current.get(None) or ToolExecution(lambda: None, 0)


def bounded_output() -> BoundedOutput:
    """Return a buffer in which the running tool can collect output that may be too long."""
    execution = current_execution()
    execution.output = BoundedOutput(execution.max_output_chars, execution.secrets)
    return execution.output


def attach(attachment: Attachment) -> str:
    """Add an image or a PDF to the running tool's result, and return the text that marks its place."""
    attachments = current_execution().attachments
    if len(attachments) >= MAX_REQUEST_PAGES:
        return f"[{attachment.about}, left out: a result takes at most {MAX_REQUEST_PAGES}]"
    attachments.append(attachment)
    return attachment.marker


def process_output() -> CommandOutput:
    """Return the buffer for a child process's output, which is shown live and survives an interruption."""
    execution = current_execution()
    output = CommandOutput(execution.max_output_chars, execution.secrets, is_raw=execution.for_code)
    execution.output = output
    execution.command_output = output
    return output


def max_output_chars() -> int:
    return current_execution().max_output_chars


def masked(text: str) -> str:
    return current_execution().secrets.mask(text)


def shorten(text: str, length: int) -> str:
    """Return the start of a text. It is masked first, so that truncation cannot leave a part of a secret."""
    return masked(text)[:length]


def wait_for(awaitable: Awaitable[T], loop: "AbstractEventLoop | None" = None) -> T:
    """Run an awaitable and return its result. It is cancelled if the running tool is stopped."""
    from reactcli.tools.event_loop import submit

    with custom_stop() as on_stop:
        future = submit(awaitable, loop)
        on_stop(future.cancel)
        try:
            return wait_for_result(future)
        except CancelledError:
            if current_execution()._is_stopped:
                raise Stopped from None
            raise ToolError("The tool was cancelled before it gave a result.") from None


@contextmanager
def custom_stop() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Let a block start some work, and then register the function that stops that work.

    Stopping the tool does not raise inside the block, because that could leave the work running forever.
    """
    execution = current_execution()
    stopped: Future[None] = Future()
    with execution._lock:
        if execution._is_stopped:
            raise Stopped
        execution._custom_stop = stopped.cancel
    try:
        yield lambda stop: stopped.add_done_callback(lambda _: stop())
    finally:
        execution._custom_stop = None
