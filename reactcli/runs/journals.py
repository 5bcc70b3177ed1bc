"""Journals of a batch's unfinished rows, from which a rerun resumes without repeating a tool call."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import hash_text, make_private_directory
from reactcli.core.prices import sum_known_costs
from reactcli.history import store
from reactcli.history.journal import read_journal
from reactcli.history.records import charges_in
from reactcli.runs.output import OutputFile

CLEANUP_INTERVAL_ROWS = 256


class RowJournals:
    """Keeps a journal file for each row until the row's answer is synced to the output file.

    Without an output file, rows have no journals. A row is identified by its key in the output file.
    """

    def __init__(self, output: OutputFile | None) -> None:
        self._output = output
        self._removable_keys: list[Hashable] = []
        if output is None:
            return
        self._directory = store.find_batch_directory(output.identity)
        try:
            make_private_directory(self._directory)
        except OSError as error:
            raise UsageError(
                f"Cannot save the rows' steps in {self._directory}: {error.strerror}. A rerun could repeat "
                "their calls. Set REACTCLI_HOME to a writable directory, or leave out --output."
            ) from None
        if output.is_new:  # A user who deleted the output wants to start over.
            for path in self._directory.glob("*.jsonl"):
                store.remove_files(path)
        elif any(self._directory.glob("*.jsonl")):
            self._removable_keys += output.settled
        for number in sorted(output.in_progress):
            journal = self.journal_path(number)
            if journal is None or not journal.exists():
                raise UsageError(
                    f"Question {number} is unfinished, and its steps are not found: the output was moved, or "
                    "its conversation deleted. Move the output back, or remove that row to ask it again."
                )

    def journal_path(self, key: Hashable) -> Path | None:
        """Return the path of a row's journal, or None if there is no output file."""
        if self._output is None:
            return None
        name = hash_text(f"{self._output.identity} {key}")[:12]
        return self._directory / f"{name}.jsonl"

    def read_previous_cost(self, keys: Iterable[Hashable]) -> float:
        """Return what earlier runs spent on these rows, in USD.

        A row's journal is more complete than the output file, so it is preferred where it exists.
        """
        if not self._output:
            return 0.0
        journals = set(self._directory.glob("*.jsonl"))
        spent = 0.0
        for key in keys:
            path = self.journal_path(key)
            if path is None or path not in journals:
                spent += self._output.costs.get(key, 0.0)
            else:
                with suppress(UsageError):  # A damaged journal is reported when its row runs.
                    spent += sum_known_costs(charges_in(read_journal(path).conversation.records))
        return spent

    def mark_written(self, key: Hashable, is_settled: bool) -> None:
        """Record that a row's result has been written. A settled row's journal can then be removed."""
        if is_settled and self._output:
            self._removable_keys.append(key)
        if len(self._removable_keys) >= CLEANUP_INTERVAL_ROWS:
            self._remove_settled_journals()

    def _remove_settled_journals(self) -> None:
        if self._output:
            self._output.sync()
        while self._removable_keys:
            if path := self.journal_path(self._removable_keys.pop()):
                store.remove_files(path)

    def close(self) -> None:
        self._remove_settled_journals()
        if self._output:
            with suppress(OSError):  # The directory is not empty if some rows are unfinished.
                self._directory.rmdir()
