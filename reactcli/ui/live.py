"""The last lines of the screen, which are drawn again and again below what is printed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.live import Live

REDRAW_EVERY = 0.08  # seconds


class LiveArea:
    """Rich's own timer may redraw in the middle of a print, which then erases a line too many."""

    def __init__(self, console: Console, content: RenderableType) -> None:
        self._console, self._content = console, content
        self._live: Live | None = None
        self._stopped = threading.Event()
        self._lock = threading.RLock()

    def start(self) -> None:
        with self._lock:
            if self._live:
                return
            self._live = Live(
                self._content,
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            self._live.start(refresh=True)
            self._stopped = threading.Event()
            threading.Thread(target=self._keep_redrawing, args=[self._stopped], daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        with self._lock:
            live, self._live = self._live, None
            if live:
                live.update("")  # Rich draws it once more, and what is tall would scroll
                live.stop()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        with self._lock:
            was_shown = self._live is not None
            self.stop()
            yield
            if was_shown:
                self.start()

    def print(self, drawn: RenderableType) -> None:
        with self._lock:
            self._console.print(drawn)

    def redraw(self) -> None:
        with self._lock:
            if self._live:
                self._live.refresh()

    def _keep_redrawing(self, stopped: threading.Event) -> None:
        while not stopped.wait(REDRAW_EVERY):
            self.redraw()
