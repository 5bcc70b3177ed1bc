"""Takes the snapshots around the calls of a question."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reactcli.core.errors import Warn
from reactcli.guard.snapshots.changes import Changes
from reactcli.guard.snapshots.scanning import Snapshot, take_snapshot
from reactcli.guard.snapshots.store import Entry, new_entry, store_of


class Recorder:
    """Does nothing until a call may write. A failure costs one warning, and never the run."""

    def __init__(self, warn: Warn, hidden: Iterable[Path] = ()) -> None:
        self._hidden = list(map(str, hidden))
        self._warn, self._folder = warn, Path.cwd()
        self._store = store_of(self._folder)
        self._has_failed = False
        self._question: tuple[str, Changes] | None = None
        self._entry: Entry | None = None
        self._last = Snapshot()
        self._cleanup = ExitStack()

    @contextmanager
    def question(self, conversation: str, text: str, position: int) -> Iterator[None]:
        changes = Changes(str(self._folder), text, position, self._hidden)
        self._question = conversation, changes
        try:
            yield
        finally:
            entry, self._entry, self._question = self._entry, None, None
            self._cleanup.close()
            with suppress(OSError):
                if entry and not (changes.after or changes.uncovered or entry.open_call.exists()):
                    entry.delete()

    @contextmanager
    def call(self) -> Iterator[None]:
        """Whatever changes outside such a block is the user's doing."""
        if self._has_failed or not self._question:
            yield
            return
        conversation, changes = self._question
        with self._giving_up_on_failure():
            entry = self._entry or self._begin(conversation, changes)
            self._last = take_snapshot(
                self._folder, self._store.objects, self._last, self._hidden, is_after=False
            )
            entry.begin_call(self._last)
        try:
            yield
        finally:
            if not self._has_failed:
                with self._giving_up_on_failure():
                    self._end_call(entry, changes)

    def _begin(self, conversation: str, changes: Changes) -> Entry:
        self._store.objects.create()
        with suppress(OSError):  # as when another process is at it
            self._store.prune_if_due()
        self._last = self._store.last_snapshot()
        self._entry = entry = new_entry(self._store, conversation)
        self._cleanup.enter_context(entry.claimed())
        entry.save(changes)
        self._cleanup.enter_context(_marking_death(entry.killed))
        return entry

    def _end_call(self, entry: Entry, changes: Changes) -> None:
        before = self._last
        self._last = take_snapshot(self._folder, self._store.objects, before, self._hidden, is_after=True)
        changes.add_call(before, self._last, entry.open_call.stat().st_mtime_ns)
        entry.save(changes)
        entry.end_call()

    @contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._has_failed = True
            self._warn(f"Changes in this folder cannot be undone: {error.strerror or error}.")


@contextmanager
def _marking_death(marker: Path) -> Iterator[None]:
    """If this process dies in the block, a file is made at that moment. Later changes are not the agent's."""
    import subprocess

    watch = ["/bin/sh", "-c", 'read alive || : >"$0"', str(marker)]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        watch, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}, start_new_session=True
    )
    try:
        yield
    finally:
        process.communicate(b"\n")
