"""The steps of a batch's unfinished rows, from which a rerun goes on without repeating a call."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import digest, make_private_folder
from reactcli.core.prices import known_cost
from reactcli.history import store
from reactcli.history.journal import read_journal
from reactcli.history.records import charges_in
from reactcli.runs.output import Output

SWEEP_EVERY = 256  # rows


class RowJournals:
    """A row's file is removed once its answer is safe in the output. With no output, rows have no files."""

    def __init__(self, results: Output | None) -> None:
        self._results = results
        self._finished: list[Hashable] = []
        if results is None:
            return
        self._folder = store.batch_folder(results.name)
        try:
            make_private_folder(self._folder)
        except OSError as error:
            raise UsageError(
                f"Cannot keep the rows' steps in {self._folder}: {error.strerror}. A rerun could repeat "
                "their calls. Set REACTCLI_HOME to a writable directory, or leave out --output."
            ) from None
        if results.is_new:  # whoever removed the output wants to start afresh
            for path in self._folder.glob("*.jsonl"):
                store.remove(path)
        elif any(self._folder.glob("*.jsonl")):
            self._finished += results.settled
        for number in sorted(results.begun):
            if not ((file := self.file_of(number)) and file.exists()):
                raise UsageError(
                    f"Question {number} is unfinished, and its steps are not found: the output was moved, or "
                    "its conversation deleted. Move the output back, or remove that row to ask it afresh."
                )

    def file_of(self, key: Hashable) -> Path | None:
        if self._results is None:
            return None
        return self._folder / f"{digest(f'{self._results.name} {key}')[:12]}.jsonl"

    def spent_earlier(self, keys: Iterable[Hashable]) -> float:
        """On these rows, in usd. A row's own file knows more than the output, where it has one."""
        if not self._results:
            return 0.0
        files, spent = set(self._folder.glob("*.jsonl")), 0.0
        for key in keys:
            if (path := self.file_of(key)) not in files:
                spent += self._results.costs.get(key, 0.0)
            elif path:
                with suppress(UsageError):  # its row reports the damage
                    spent += known_cost(charges_in(read_journal(path).conversation.records))
        return spent

    def note(self, key: Hashable, is_settled: bool) -> None:
        """Call it when the row's result has been written."""
        if is_settled and self._results:
            self._finished.append(key)
        if len(self._finished) >= SWEEP_EVERY:
            self._sweep()

    def _sweep(self) -> None:
        if self._results:
            self._results.sync()
        while self._finished:
            if path := self.file_of(self._finished.pop()):
                store.remove(path)

    def close(self) -> None:
        self._sweep()
        if self._results:
            with suppress(OSError):  # some rows are unfinished
                self._folder.rmdir()
