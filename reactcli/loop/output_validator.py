"""Judges whether what the model gave is the answer."""

from dataclasses import dataclass, replace
from typing import Any

from reactcli.core.errors import AnswerError, LimitError
from reactcli.core.messages import Reply
from reactcli.loop.budget import Budget
from reactcli.loop.run_state import RunState
from reactcli.loop.schema import AnswerSchema

SCHEMA_CORRECTIONS = 2


@dataclass(frozen=True)
class Answer:
    text: str
    value: Any = None  # as the object that a schema asked for


@dataclass(frozen=True)
class RetryPrompt:
    to_model: str
    to_user: str


class OutputValidator:
    """Objects while corrections are left, and then raises."""

    def __init__(self, schema: AnswerSchema | None, trail: RunState, budget: Budget) -> None:
        self._schema, self._trail, self._budget = schema, trail, budget
        self._empty_replies = self._schema_misses = 0

    def examine(self, text: str, reply: Reply, is_earlier: bool) -> Answer | RetryPrompt:
        """`is_earlier` says that an earlier run got this reply, perhaps under lower limits."""
        if reply.stop == "length" and not reply.calls:
            if is_earlier:
                return RetryPrompt(
                    "Your answer was cut off. Give it again, whole.", "The answer was cut off."
                )
            self._budget.check_spending()
            raise LimitError(
                "The answer was cut off at the output limit; raise it with -o max_output_tokens=N."
            )
        if not text.strip():
            self._empty_replies += 1
            if self._empty_replies > 1:
                raise AnswerError("The model's reply was empty, twice. Try again, or another model.")
            return RetryPrompt("You gave no answer. Give it now, or use a tool.", "The reply held no answer.")
        allowed = self._trail.next
        if allowed.forced and not reply.calls:
            return RetryPrompt(f"Do not answer yet. Allowed now: {allowed}.", f"The flow allows {allowed}.")
        if self._schema is None:
            return Answer(text)
        try:
            return Answer(*self._schema.validate(text))
        except ValueError as fault:
            return self._correction(fault)

    def _correction(self, fault: ValueError) -> RetryPrompt:
        self._schema_misses += 1
        mismatch = f"The answer does not match the schema: {fault}."
        if self._schema_misses > SCHEMA_CORRECTIONS:
            raise AnswerError(f"{mismatch}\nGave up after {SCHEMA_CORRECTIONS} corrections.") from None
        if self._schema_misses == SCHEMA_CORRECTIONS:  # with no tools, servers can enforce the schema
            self._trail.next = replace(self._trail.next, tools=(), forced=False)
        return RetryPrompt(f"{mismatch} Reply with only the corrected JSON.", mismatch)
