"""A batch's progress bar and warnings, on stderr."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reactcli.core.errors import Warn
from reactcli.ui.plain import safe, warn

_QUIET_SECONDS = 30


@contextmanager
def progress(label: str, total: int, is_shown: bool) -> Iterator[tuple[Callable[[], None], Warn]]:
    """Gives a function that counts one question, and one that warns."""
    last_said: dict[str, float] = {}

    def warn_sparingly(text: str) -> None:
        """Thirty workers that meet one fault need one line."""
        kind, now = re.sub(r"\(retry .*", "", text), time.monotonic()
        if now - last_said.get(kind, -_QUIET_SECONDS) >= _QUIET_SECONDS:
            last_said[kind] = now
            warn(text)

    if not (is_shown and sys.stderr.isatty()):
        yield (lambda: None), warn_sparingly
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
        task = bar.add_task(safe(label), total=total)
        yield (lambda: bar.advance(task)), warn_sparingly
