"""The live area: the bottom lines of the screen, which are redrawn continuously below the printed output."""

import threading

from rich.console import Console, RenderableType
from rich.live import Live

REDRAW_INTERVAL_SECONDS = 0.08


class LiveArea:
    """Wraps Rich's Live display, with a refresh thread that shares a lock with `print`.

    Rich's own refresh timer may redraw in the middle of a print, which then erases one line too many.
    """

    def __init__(self, console: Console, content: RenderableType) -> None:
        self._console = console
        self._content = content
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
            threading.Thread(target=self._redraw_until_stopped, args=[self._stopped], daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        with self._lock:
            live = self._live
            self._live = None
            if live:
                # Rich draws the content once more on stopping, and tall content would scroll.
                live.update("")
                live.stop()

    def print(self, renderable: RenderableType) -> None:
        with self._lock:
            self._console.print(renderable)

    def redraw(self) -> None:
        with self._lock:
            if self._live:
                self._live.refresh()

    def _redraw_until_stopped(self, stopped: threading.Event) -> None:
        while not stopped.wait(REDRAW_INTERVAL_SECONDS):
            self.redraw()
