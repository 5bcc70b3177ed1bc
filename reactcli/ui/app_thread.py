"""Runs a prompt-toolkit application on its own thread, so that the main thread can run the agent."""

import sys
import threading
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from typing import IO, Any, TextIO, cast

from prompt_toolkit import Application

from reactcli.core.errors import defer_signals


class AppThread:
    """Shows and hides the application, and prints text above it. Any thread may call these methods."""

    def __init__(self, app: Application[Any], stream: IO[str]) -> None:
        self.result: Any = None  # what the application last exited with, or the exception that it raised
        self._app = app
        self._stream = stream
        self._is_shown = False
        self._hidden = threading.Event()
        self._hidden.set()
        self._must_exit = False
        self._unprinted: list[str] = []
        self._print_lock = threading.RLock()
        self._switch_lock = threading.RLock()
        app.before_render += self._before_render

    def show(self) -> None:
        if not (self._hidden.is_set() or self._must_exit):
            return  # the usual case during a run, which needs no lock
        # Here and in `hide`, Ctrl-C in between would leave the flags and the thread disagreeing.
        with defer_signals(), self._switch_lock:
            if not self._hidden.is_set():
                return
            crash = self.result
            self.result = None
            if isinstance(crash, Exception) and not isinstance(crash, EOFError | OSError):
                raise crash
            self._must_exit = False
            self._hidden.clear()
            with self._print_lock:
                self._is_shown = True
            threading.Thread(target=self._run, daemon=True, name="reactcli-input").start()

    def hide(self) -> None:
        """Erase the application, and restore the terminal."""
        with defer_signals(), self._switch_lock:
            self._must_exit = True
            self.redraw()
            while not self._hidden.wait(0.05):
                self.redraw()  # it may not have been running yet

    def redraw(self) -> None:
        # `invalidate` must run on the application's thread. If Ctrl-C interrupts it, drawing stops for good.
        if loop := self._app.loop:
            with suppress(RuntimeError):  # the loop has just been closed
                loop.call_soon_threadsafe(self._app.invalidate)

    def wait_until_hidden(self) -> None:
        self._hidden.wait()

    def print(self, text: str) -> None:
        """Print whole lines above the application. This never waits for it, so a caller may hold any lock."""
        with self._print_lock:
            self._unprinted.append(text)
            if not self._is_shown:
                self._flush()
        self.redraw()

    def _run(self) -> None:
        try:
            with ExitStack() as redirects:
                # Anything else that reaches the terminal would be drawn over.
                if sys.stderr.isatty():
                    above = redirects.enter_context(LinesAbove(self, sys.stderr))
                    redirects.enter_context(redirect_stderr(cast(TextIO, above)))
                    redirects.enter_context(redirect_stdout(cast(TextIO, above)))
                self.result = self._app.run(handle_sigint=False, set_exception_handler=False)
        except BaseException as error:
            self.result = error
        finally:
            with self._print_lock, suppress(OSError):  # the terminal has been closed
                self._is_shown = False
                self._flush()
            self._hidden.set()

    def _before_render(self, app: Application[Any]) -> None:
        with self._print_lock:
            if self._unprinted:
                app.renderer.erase()
                self._flush()
        if self._must_exit and not app.is_done:
            app.exit()

    def _flush(self) -> None:
        text = "".join(self._unprinted)
        self._unprinted.clear()
        self._stream.write(text)
        self._stream.flush()


class LinesAbove:
    """A text stream that prints each complete line above the application. It is otherwise like `original`."""

    def __init__(self, app_thread: AppThread, original: IO[str]) -> None:
        self._app_thread = app_thread
        self._original = original
        self._partial_line = ""

    def write(self, text: str) -> int:
        lines, newline, self._partial_line = (self._partial_line + text).rpartition("\n")
        if newline:
            self._app_thread.print(lines + newline)
        return len(text)

    def flush(self) -> None:
        """An unfinished line has to wait, since the application would draw over it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __enter__(self) -> "LinesAbove":
        return self

    def __exit__(self, *_: object) -> None:
        if self._partial_line:
            self.write("\n")
