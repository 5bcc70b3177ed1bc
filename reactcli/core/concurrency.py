"""Runs several generators at once, each on its own thread, and merges what they yield.

Only the thread that drives a run may use the terminal, since it draws the events and receives Ctrl-C. A
generator on another thread passes its prompts to that thread with `call_on_run_thread`.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from reactcli.core.errors import SIGNAL_POLL_SECONDS, InterruptError

T = TypeVar("T")

SHUTDOWN_SECONDS = 4.0  # how long cancelled generators get to save their state

_current = threading.local()  # on a generator's thread, `channel` is the pair (inbox, index)


def wait_for_item(items: "queue.SimpleQueue[T]") -> T:
    """Like `items.get()`, but never misses a Ctrl-C."""
    while True:
        try:
            return items.get(timeout=SIGNAL_POLL_SECONDS)
        except queue.Empty:
            continue


@dataclass(frozen=True)
class _Finished:
    error: BaseException | None


@dataclass(frozen=True)
class _Request:
    """A function that a generator needs the run's thread to call."""

    function: Callable[[], Any]
    result: Future[Any] = field(default_factory=Future)

    def fulfil(self) -> None:
        try:
            self.result.set_result(call_on_run_thread(self.function))
        except Exception as error:
            self.result.set_exception(error)


class _Inbox:
    """The items that the generators have sent, each with the index of its generator."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        self._postponed: deque[tuple[int, Any]] = deque()
        self._closed = threading.Event()

    def put(self, index: int, item: object) -> None:
        self._queue.put((index, item))

    def take(self, only_from: int | None) -> tuple[int, Any]:
        """Wait for the next item. With `only_from`, the items of the other generators are postponed."""
        for position, entry in enumerate(self._postponed):
            if only_from in (None, entry[0]):
                del self._postponed[position]
                return entry
        while True:
            entry = wait_for_item(self._queue)
            if only_from in (None, entry[0]):
                return entry
            self._postponed.append(entry)

    def request(self, index: int, function: Callable[[], T]) -> T:
        request = _Request(function)
        answered = threading.Event()
        request.result.add_done_callback(lambda _: answered.set())
        self.put(index, request)
        while not answered.wait(SIGNAL_POLL_SECONDS):
            if self._closed.is_set():
                raise InterruptError
        result: T = request.result.result()
        return result

    def close(self) -> None:
        self._closed.set()


def call_on_run_thread(function: Callable[[], T]) -> T:
    """Call a function on the thread that drives the run, and return its result. Such calls never overlap."""
    channel: tuple[_Inbox, int] | None = getattr(_current, "channel", None)
    if channel is None:
        return function()
    inbox, index = channel
    return inbox.request(index, function)


def run_concurrently(
    generators: Sequence[Iterator[T]],
    errors: list[BaseException],
    cancel: Callable[[], None],
    precedes_prompt: Callable[[T], bool],
) -> Generator[T, None, None]:
    """Yield the items of all generators as they arrive.

    An error in a generator is added to `errors`, and does not stop the others. If the consumer stops, as it
    does on Ctrl-C, `cancel` is called and must make the generators end. After an item for which
    `precedes_prompt` is true, the same generator is served next, so that nothing is drawn between a tool call
    and the question about it.
    """
    inbox = _Inbox()
    threads = []
    try:
        for index, generator in enumerate(generators):
            arguments = (_forward, generator, inbox, index)
            thread = threading.Thread(target=copy_context().run, args=arguments, daemon=True)
            thread.start()
            threads.append(thread)
        running = len(threads)
        only_from = None
        while running:
            index, item = inbox.take(only_from)
            only_from = None
            if isinstance(item, _Request):
                item.fulfil()
            elif isinstance(item, _Finished):
                running -= 1
                if item.error:
                    errors.append(item.error)
            else:
                if precedes_prompt(item):
                    only_from = index
                yield item
    except BaseException:
        cancel()
        inbox.close()
        give_up_at = time.monotonic() + SHUTDOWN_SECONDS
        for thread in threads:
            thread.join(max(0.0, give_up_at - time.monotonic()))
        raise


def _forward(generator: Iterator[object], inbox: _Inbox, index: int) -> None:
    _current.channel = (inbox, index)
    try:
        for item in generator:
            inbox.put(index, item)
    except BaseException as error:
        inbox.put(index, _Finished(error))
    else:
        inbox.put(index, _Finished(None))
