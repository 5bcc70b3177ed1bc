"""Runs a tool on another thread, so that a timeout or Ctrl-C never has to wait for it."""

import inspect
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from reactcli.core.attachment import MAX_REQUEST_PAGES, Attachment
from reactcli.core.deadline import Deadline
from reactcli.core.errors import Terminated, ToolError
from reactcli.guard.secrets import Secrets
from reactcli.tools.output import MAX_OBSERVATION_CHARS, BoundedOutput, CommandOutput
from reactcli.tools.results import result_to_json, result_to_text

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")

STOP_GRACE_SECONDS = 0.5  # for a stopped tool to end

_current: ContextVar["ToolExecution"] = ContextVar("job")


class Stopped(BaseException):
    """Raised inside a tool whose time is up. Not an Exception, so that a retry loop lets it through."""


class ToolExecution:
    """One call of a tool."""

    any_was_stopped: ClassVar[bool] = False  # in this process, which may then hold threads that never end

    def __init__(
        self,
        work: Callable[[], Any],
        timeout: float,
        limit: int = MAX_OBSERVATION_CHARS,
        secrets: Secrets | None = None,
        for_code: bool = False,
    ) -> None:
        self.for_code = for_code  # which wants values where a model gets words
        self.timeout, self.limit, self.secrets = timeout, limit, secrets or Secrets()
        self.text, self.ok = "", False
        self.is_json = False
        self.progress = ""  # how far it says that it has come
        self._took: float | None = None
        self.printed: CommandOutput | None = None  # what its process has written so far
        self.output: BoundedOutput | None = None  # that, or what it has collected in another way
        self.attachments: list[Attachment] = []
        self.files: dict[str, str] = {}  # the version of each that it has read or written, by real path
        self.error: BaseException | None = None  # what the tool raised, unless it was a ToolError
        self.done = threading.Event()
        self._settled = threading.Event()  # done, or no longer waited for
        self._work, self._context = work, copy_context()
        self._began = time.monotonic()
        self._ends = self._began + timeout
        self._errands: deque[tuple[Callable[[], Any], Future[Any], float]] = deque()
        self._group: Sequence[ToolExecution] = ()  # the jobs that run beside it, and itself
        self._stop: Callable[[], object] | None = None
        self._is_stopped = False
        self._thread: int | None = None
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        """How long it ran, or has been running."""
        return self._took or time.monotonic() - self._began

    def run(self) -> None:
        try:
            self._context.run(self._run)
        except Stopped:
            pass
        finally:
            self._took = self.seconds
            self.done.set()
            self._settled.set()

    def _run(self) -> None:
        _current.set(self)
        try:
            self._thread = threading.get_ident()
            if not self._is_stopped:
                self.text, self.ok = self._finish(self._work()), True
        except ToolError as error:
            self.text = str(error)
        except (Stopped, Terminated):
            raise
        except BaseException as error:  # sys.exit() in a tool must not end the run
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise
            self.text, self.error = f"{type(error).__name__}: {error}", error
        finally:
            with self._lock:
                self._thread = None

    def _finish(self, result: Any) -> str:
        if inspect.isawaitable(result):
            result = wait_for(result)
        if not isinstance(result, Iterator):
            return self._worded(result)
        output = bounded_output()
        for item in result:
            output.add(result_to_text(item, attach).removesuffix("\n").encode(errors="replace") + b"\n")
        return self._worded(output.text().removesuffix("\n"))

    def _worded(self, result: Any) -> str:
        if self.for_code and (value := result_to_json(result, attach)) is not None:
            self.is_json = True
            return value
        return result_to_text(result, attach)

    def wait(self, deadline: Deadline = Deadline(), seconds: float = threading.TIMEOUT_MAX) -> bool:
        """Whether the waiting is over: the job has ended, its time is up or the question is cancelled."""
        self._run_errands()
        left = max(0.0, self._ends - time.monotonic())
        with deadline.on_cancel(self._settled.set):
            return self._settled.wait(min(left, seconds)) or left <= seconds

    def call_on_waiting_thread(self, work: Callable[[], T]) -> Future[T]:
        """Have the thread that waits for the job, and so has the screen, ask the user. The clock stops."""
        outcome: Future[T] = Future()
        self._errands.append((work, outcome, time.monotonic()))
        return outcome

    def _run_errands(self) -> None:
        while self._errands:
            work, outcome, since = self._errands.popleft()
            try:
                if outcome.set_running_or_notify_cancel():
                    outcome.set_result(work())
            except BaseException as error:
                is_signal = not isinstance(error, Exception)
                outcome.set_exception(ToolError("The user stopped it.") if is_signal else error)
                if is_signal:
                    raise
            for job in self._group or [self]:
                job._ends += time.monotonic() - since

    def join(self, group: Sequence["ToolExecution"]) -> None:
        """Whoever waits for one job of a group runs the errands of all."""
        self._errands, self._group = group[0]._errands, group

    def stop(self) -> None:
        """End the tool in its own way if it has one, and otherwise at its next line of Python."""
        import ctypes

        ToolExecution.any_was_stopped = True
        with self._lock:
            was_stopped, self._is_stopped = self._is_stopped, True
            if self._stop:
                self._stop()
            elif self._thread is not None and not was_stopped:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread), ctypes.py_object(Stopped)
                )

    def time_out(self) -> str:
        """Stop the tool, and word the Observation."""
        self.stop()
        late = f"Timed out after {self.timeout:.3g} s."
        if not self.done.wait(STOP_GRACE_SECONDS):
            return f"{late} It could not be stopped and is possibly still running."
        if self.text:
            return f"{late} Output so far:\n{self.text}"
        return late


def current_execution() -> ToolExecution:
    """The call that this code runs in. A built-in that is called as a plain function gets a stand-in."""
    return _current.get(None) or ToolExecution(list, 0)


def bounded_output() -> BoundedOutput:
    """Where the running tool collects output that may be too long."""
    job = current_execution()
    job.output = BoundedOutput(job.limit, job.secrets)
    return job.output


def attach(attachment: Attachment) -> str:
    """Send an image or a PDF with the running tool's result. Gives what stands for it in the text."""
    attachments = current_execution().attachments
    if len(attachments) >= MAX_REQUEST_PAGES:
        return f"[{attachment.about}, left out: a result takes at most {MAX_REQUEST_PAGES}]"
    attachments.append(attachment)
    return attachment.marker


def process_output() -> CommandOutput:
    """Where a child process's output is collected. It is shown as it comes, and kept after a stop."""
    job = current_execution()
    job.output = job.printed = CommandOutput(job.limit, job.secrets, is_raw=job.for_code)
    return job.printed


def max_output_chars() -> int:
    """In characters."""
    return current_execution().limit


def masked(text: str) -> str:
    return current_execution().secrets.mask(text)


def shorten(text: str, length: int) -> str:
    """The start of a text. A tool cuts text with this, so that no part of a secret is left."""
    return masked(text)[:length]


def wait_for(work: Awaitable[T], loop: "AbstractEventLoop | None" = None) -> T:
    """Run async work, which is cancelled if the running job is stopped."""
    from reactcli.tools.background import submit

    with custom_stop() as end_with:
        future = submit(work, loop)
        end_with(future.cancel)
        try:
            return future.result()
        except CancelledError:
            if current_execution()._is_stopped:
                raise Stopped from None
            raise ToolError("The tool was cancelled before it gave a result.") from None


@contextmanager
def custom_stop() -> Iterator[Callable[[Callable[[], object]], None]]:
    """A block that starts some work, and then says how to end it.

    Stopping the job does not interrupt the block, which could leave that work running with nobody to end it.
    """
    job = current_execution()
    stopped: Future[None] = Future()
    with job._lock:
        if job._is_stopped:
            raise Stopped
        job._stop = stopped.cancel
    try:
        yield lambda end: stopped.add_done_callback(lambda _: end())
    finally:
        job._stop = None
