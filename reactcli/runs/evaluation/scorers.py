"""Scorers: the user's own functions that decide whether an answer is correct."""

import inspect
from pathlib import Path

from reactcli.core.errors import Terminated, UsageError, unwrap_signals
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.runs.evaluation.attempts import Attempt
from reactcli.tools.sources.importer import import_target


class ScoringError(Exception):
    """An answer could not be scored. This does not mean that the answer is wrong."""


class Scorer:
    """Wraps `function(answer)` or `function(answer, row)`, which returns True, False or a failure reason."""

    def __init__(self, target: str) -> None:
        module, _, self._name = target.rpartition(":")
        if not (module and self._name):
            raise UsageError(f"--scorer takes file.py:function or package.module:function, not {target!r}.")
        try:
            self._function = import_target(target, Path.cwd())
        except UsageError as error:
            raise UsageError(f"--scorer {target}: {error}") from error
        is_plain = not (inspect.isclass(self._function) or inspect.iscoroutinefunction(self._function))
        self._takes_row = self._accepts_arguments(2)
        if not (is_plain and (self._takes_row or self._accepts_arguments(1))):
            raise UsageError(f"--scorer {target} must be a plain function of (answer) or of (answer, row).")

    def _accepts_arguments(self, count: int) -> bool:
        try:
            inspect.signature(self._function).bind(*range(count))
        except (TypeError, ValueError):
            return False
        return True

    def find_failure(self, attempt: Attempt) -> str | None:
        """Return why the function rejects the answer, or None if it accepts it. Raises ScoringError."""
        arguments: list[object] = [attempt.answer]
        if self._takes_row:
            arguments.append(attempt.model_dump(exclude={"verdict", "fault", "judge"}))
        try:
            with unwrap_signals():
                verdict = self._function(*arguments)
        except Terminated:
            raise
        except (Exception, SystemExit) as error:
            raise ScoringError(
                sanitize_surrogates(f"{self._name} raised {type(error).__name__}: {error}")
            ) from None
        if verdict is True:
            return None
        if verdict is False:
            return f"{self._name} did not accept it"
        if isinstance(verdict, str) and verdict.strip():
            return sanitize_surrogates(f"{self._name}: {verdict}")
        raise ScoringError(f"{self._name} gave {verdict!r:.100}, which is not True, False or a reason")
