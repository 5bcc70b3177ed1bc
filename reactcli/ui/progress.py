"""A batch's progress bar and warnings, on stderr."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reactcli.core.errors import Warn
from reactcli.ui.plain import sanitize, warn

_WARNING_INTERVAL_SECONDS = 30


@contextmanager
def progress(label: str, total: int, is_shown: bool) -> Iterator[tuple[Callable[[], None], Warn]]:
    """Show a progress bar. Yield a function that advances it by one question, and a function that warns."""
    last_warned_at: dict[str, float] = {}

    def warn_throttled(text: str) -> None:
        """Drop a warning that was shown recently, since many workers may hit the same error."""
        kind = re.sub(r"\(retry .*", "", text)
        now = time.monotonic()
        if now - last_warned_at.get(kind, -_WARNING_INTERVAL_SECONDS) >= _WARNING_INTERVAL_SECONDS:
            last_warned_at[kind] = now
            warn(text)

    if not (is_shown and sys.stderr.isatty()):
        yield (lambda: None), warn_throttled
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    from reactcli.ui.panels import make_console

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=make_console(sys.stderr), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(sanitize(label), total=total)
        yield (lambda: bar.advance(task)), warn_throttled
