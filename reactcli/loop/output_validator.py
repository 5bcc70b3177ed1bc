"""Decides whether the model's text is an acceptable answer, or has to be tried again."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from reactcli.core.errors import AnswerError, LimitError
from reactcli.core.events import Notice
from reactcli.core.messages import Reply, truncate_middle
from reactcli.loop.budget import Budget
from reactcli.loop.schema import AnswerSchema
from reactcli.tools.flow import NextStep
from reactcli.tools.hooks.runner import HookRunner

MAX_SCHEMA_RETRIES = 2
MAX_SHOWN_FEEDBACK_CHARS = 600


@dataclass(frozen=True)
class Answer:
    text: str
    value: Any = None  # the parsed answer, if there is a schema


@dataclass(frozen=True)
class RetryPrompt:
    """Feedback that asks the model to try again."""

    to_model: str
    to_user: str


class OutputValidator:
    """Returns a RetryPrompt for a bad answer while retries are left, and then raises an error."""

    def __init__(
        self, schema: AnswerSchema | None, budget: Budget, hooks: HookRunner, max_feedback_chars: int
    ) -> None:
        self._hooks = hooks
        self._max_feedback_chars = max_feedback_chars
        self._schema = schema
        self._budget = budget
        self._empty_replies = 0
        self._schema_errors = 0
        self.forbids_tools = False  # set for the last retry: without tools, a server can enforce the schema
        self.last_objection = ""  # which hook sent the latest answer back, and why

    def validate(
        self, text: str, reply: Reply, allowed: NextStep, is_resumed: bool
    ) -> Generator[Notice, None, Answer | RetryPrompt]:
        """`is_resumed` means that an earlier run got this reply, possibly under lower limits."""
        answer = self._validate_form(text, reply, allowed, is_resumed)
        if isinstance(answer, RetryPrompt):
            return answer
        deadline = self._budget.deadline
        objection = yield from self._hooks.run_before_answer(answer.text, deadline, self._max_feedback_chars)
        if objection is None:
            return answer
        hook, feedback = objection
        excerpt = truncate_middle(feedback, MAX_SHOWN_FEEDBACK_CHARS)
        self.last_objection = f"{hook.title} sent the last answer back: {excerpt}"
        return RetryPrompt(feedback, f"The answer was sent back to the model: {excerpt}")

    def _validate_form(
        self, text: str, reply: Reply, allowed: NextStep, is_resumed: bool
    ) -> Answer | RetryPrompt:
        if reply.stop == "length" and not reply.calls:
            if is_resumed:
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
        if allowed.forced and not reply.calls:
            return RetryPrompt(f"Do not answer yet. Allowed now: {allowed}.", f"The flow allows {allowed}.")
        if self._schema is None:
            return Answer(text)
        try:
            answer = Answer(*self._schema.validate(text))
        except ValueError as error:
            return self._build_schema_retry(error)
        self.forbids_tools = False
        return answer

    def _build_schema_retry(self, error: ValueError) -> RetryPrompt:
        self._schema_errors += 1
        message = f"The answer does not match the schema: {error}."
        if self._schema_errors > MAX_SCHEMA_RETRIES:
            raise AnswerError(f"{message}\nGave up after {MAX_SCHEMA_RETRIES} corrections.") from None
        self.forbids_tools = self._schema_errors == MAX_SCHEMA_RETRIES
        return RetryPrompt(f"{message} Reply with only the corrected JSON.", message)
