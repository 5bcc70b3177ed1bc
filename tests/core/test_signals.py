"""Deferring signals, and noticing Ctrl-C while generators run in parallel."""

import signal
import threading
import time

import pytest

from reactcli.core.concurrency import run_concurrently
from reactcli.core.errors import defer_signals


def test_a_ctrl_c_that_does_not_wake_the_main_thread_still_cancels_parallel_calls():
    cancelled = threading.Event()
    was_cancelled = []

    def generate():
        time.sleep(0.2)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        was_cancelled.append(cancelled.wait(10))
        yield "done"

    with pytest.raises(KeyboardInterrupt):
        list(run_concurrently([generate()], [], cancelled.set, lambda _: False))
    assert was_cancelled == [True]


def test_a_handler_of_a_program_that_embeds_python_is_left_alone(monkeypatch):
    get_handler = signal.getsignal
    handler = get_handler(signal.SIGHUP)
    monkeypatch.setattr(
        signal, "getsignal", lambda number: None if number == signal.SIGHUP else get_handler(number)
    )
    with defer_signals():
        assert get_handler(signal.SIGHUP) is handler


def test_a_ctrl_c_while_the_handlers_are_restored_leaves_no_signal_deferred(monkeypatch):
    set_handler = signal.signal
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}

    def set_handler_and_interrupt(number, handler):
        previous = set_handler(number, handler)
        if number == signal.SIGINT and handler is before[number]:
            raise KeyboardInterrupt
        return previous

    with monkeypatch.context() as patch:
        patch.setattr(signal, "signal", set_handler_and_interrupt)
        with pytest.raises(KeyboardInterrupt), defer_signals():
            pass
    assert {number: set_handler(number, handler) for number, handler in before.items()} == before
