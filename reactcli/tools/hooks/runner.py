"""Runs an agent's hooks, and gives their return values the meaning that each event defines."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ReactError
from reactcli.core.events import Notice
from reactcli.core.messages import NO_APPROVER_MESSAGE, Json, Observation, PendingCall, truncate_middle
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.secrets import Secrets
from reactcli.tools.approval import CheckedCall, Rejection
from reactcli.tools.hooks.hook import Hook, HookFailure
from reactcli.tools.output import MAX_OBSERVATION_CHARS, split_hint
from reactcli.tools.workspace import Workspace

MAX_MESSAGE_CHARS = 2000  # of a failure, or of the reason for a denial

_HOOK_FAILURE_START = f"{NO_APPROVER_MESSAGE} The before_call hook "


class HookRunner:
    """Hooks for the same event run in order: a parent agent's first, then the agent's own."""

    def __init__(self, hooks: Sequence[Hook], secrets: Secrets, workspace: Workspace) -> None:
        self.hooks = tuple(hooks)
        self._secrets = secrets
        self._workspace = workspace

    def with_hooks(self, hooks: Sequence[Hook]) -> "HookRunner":
        return HookRunner([*self.hooks, *hooks], self._secrets, self._workspace)

    def run_before_call(self, checked: CheckedCall, deadline: Deadline) -> Rejection | bool:
        """Return a Rejection if any hook denies the call or fails, and otherwise whether one approved it."""
        is_approved = False
        for hook in self._select("before_call", checked.call.tool):
            try:
                value = self._run(hook, _build_call_parameters(checked), deadline)
                if not isinstance(value, bool | str | None):
                    raise _build_type_failure(hook, value, "None, True, False or a string")
            except HookFailure as failure:
                cause = self._clean(str(failure), MAX_MESSAGE_CHARS).replace("\n", " ")
                text = f"{NO_APPROVER_MESSAGE} {cause}"
                warning = Notice(format_hook_remedy(checked.call.tool, text))
                return Rejection(text, notices=(*failure.notices, warning))
            if value is False or isinstance(value, str):
                text = "Not run: the user's policy denies this call."
                if reason := self._clean(value or "", MAX_MESSAGE_CHARS):
                    text += f" The reason: {reason}"
                return Rejection(text)
            if value is True:
                is_approved = True
        return is_approved

    def run_after_call(
        self, checked: CheckedCall, observation: Observation, deadline: Deadline, max_chars: int
    ) -> tuple[Observation, list[Notice]]:
        """Return the Observation with the hooks' output added, and a warning for each hook that failed."""
        outputs = []
        warnings = []
        for hook in self._select("after_call", checked.call.tool):
            try:
                parameters = _build_call_parameters(checked) | {"observation": observation.text}
                value = self._run(hook, parameters, deadline, max_chars)
                if not isinstance(value, str | None):
                    raise _build_type_failure(hook, value, "None or a string")
            except HookFailure as failure:
                warnings += [*failure.notices, Notice(self._clean(str(failure), MAX_MESSAGE_CHARS))]
            else:
                if value and value.strip():
                    outputs.append(value.strip())
        if not outputs:
            return observation, warnings
        hook_output = self._clean("\n".join(outputs), max_chars)
        text, hint = split_hint(observation.text)
        return replace(observation, text=f"{text}\n\n{hook_output}{hint}", hook_output=hook_output), warnings

    def run_before_answer(
        self, answer: str, deadline: Deadline, max_chars: int
    ) -> Generator[Notice, None, tuple[Hook, str] | None]:
        """Return the first hook that objects to the answer, with its feedback for the model."""
        for hook in self._select("before_answer"):
            if hook.is_check:
                yield Notice(self._secrets.mask(f"Running the check: {hook.name}"), "info")
            try:
                value = self._run(hook, {"answer": answer}, deadline, max_chars)
                if not (value is None or value is True or isinstance(value, str)):
                    raise _build_type_failure(hook, value, "None to accept the answer, or a string")
            except HookFailure as failure:
                yield from failure.notices
                if not failure.timed_out:
                    # The model cannot fix a broken hook, and the answer must not pass unchecked.
                    raise ReactError(self._clean(str(failure), MAX_MESSAGE_CHARS)) from None
                value = str(failure)  # the model's code may be what hangs
            if isinstance(value, str) and value.strip():
                return hook, self._clean(value, max_chars)
        return None

    def run_on_wait(
        self, conversation_id: str | None, pending: Sequence[PendingCall], deadline: Deadline
    ) -> Iterator[Notice]:
        """Yield a warning for each hook that fails. The run stays paused either way."""
        parameters = {"conversation": conversation_id, "pending": [call.to_dict() for call in pending]}
        for hook in self._select("on_wait"):
            try:
                self._run(hook, parameters, deadline)
            except HookFailure as failure:
                yield from failure.notices
                yield Notice(self._clean(str(failure), MAX_MESSAGE_CHARS))
            except ReactError as error:  # the run's own time is up
                yield Notice(f"{hook.title} did not finish. {error}")

    def _select(self, event: str, tool: str | None = None) -> list[Hook]:
        return [
            hook for hook in self.hooks if hook.event == event and (tool is None or hook.applies_to(tool))
        ]

    def _run(
        self, hook: Hook, parameters: Json, deadline: Deadline, max_chars: int = MAX_OBSERVATION_CHARS
    ) -> object:
        return hook.run(parameters, deadline, max_chars, self._secrets, self._workspace)

    def _clean(self, text: str, max_chars: int) -> str:
        return sanitize_surrogates(truncate_middle(self._secrets.mask(text.strip()), max_chars))


def format_hook_remedy(tool: str, observation: str) -> str:
    """If a failed before_call hook is why a call was not run, return what to tell the user. Otherwise ""."""
    if not observation.startswith(_HOOK_FAILURE_START):
        return ""
    return f"{tool} was not run.{observation.removeprefix(NO_APPROVER_MESSAGE)}"


def _build_type_failure(hook: Hook, value: object, expected: str) -> HookFailure:
    return HookFailure(hook, f"it returned {repr(value)[:60]}, and must return {expected}.")


def _build_call_parameters(checked: CheckedCall) -> Json:
    """A hook sees the arguments that the tool gets, after validation and with defaults, as plain JSON."""
    properties = checked.tool.spec.properties
    defaults = {name: schema["default"] for name, schema in properties.items() if "default" in schema}
    return {"tool": checked.call.tool, "arguments": _to_json_value(defaults | checked.arguments)}


def _to_json_value(value: Any) -> Any:
    from pydantic import BaseModel
    from pydantic_core import to_jsonable_python

    if isinstance(value, BaseModel):
        value = dict(value)
    if isinstance(value, dict):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, Decimal):  # pydantic would make it a string, which cannot be compared with a limit
        return float(value)
    return to_jsonable_python(value, fallback=str, bytes_mode="base64")
