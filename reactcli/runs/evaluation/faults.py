"""Fault injection reruns a case that passed, with the first call of one tool failing."""

from dataclasses import dataclass

from reactcli.core.messages import ATTACHMENT_TOOL, Json
from reactcli.core.stubs import ANY_TOOL, NOT_RECORDED
from reactcli.history.conversation import Conversation
from reactcli.history.recorded_stubs import build_recorded_stubs
from reactcli.history.records import FinishedCall, iter_finished_calls, list_tools_with_nested_calls
from reactcli.runs.evaluation.attempts import Attempt, AttemptId
from reactcli.tools.stubs import KnownTools

INJECTED_ERROR = "ConnectionError: The service is temporarily unavailable."


@dataclass(frozen=True)
class FaultScore:
    """The reruns of one variant in which one tool failed."""

    tool: str
    attempts: list[Attempt]
    planned_attempts: int

    @property
    def passed(self) -> int:
        return sum(attempt.verdict == "passed" for attempt in self.attempts)

    @property
    def total(self) -> int:
        return sum(attempt.verdict in ("passed", "failed") for attempt in self.attempts)

    @property
    def unscored(self) -> int:
        return self.planned_attempts - self.total

    @property
    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.verdict in ("failed", "error")]

    @property
    def summary(self) -> str:
        text = f"{self.passed}/{self.total} ({self.passed / self.total:.0%})" if self.total else "none"
        return f"{text}, {self.unscored} not scored" if self.unscored else text


def record_real_calls(conversation: Conversation, known: KnownTools) -> Json:
    """Return stubs for the calls that a rerun must not make again.

    If any call had side effects, that includes the reads, which would now see what it has changed.
    """
    parent_tools = list_tools_with_nested_calls(conversation.records)
    calls = [
        call
        for call in iter_finished_calls(conversation.records)
        if not (call.result.stubbed or call.call.tool in (*parent_tools, ATTACHMENT_TOOL))
    ]
    if not any(_may_have_side_effects(call.call.tool, known) for call in calls):
        return {}
    return build_recorded_stubs(call for call in calls if not _is_media_read(call, known))


def was_injected(rerun: Attempt) -> bool:
    """Return False if the agent did not call the tool this time, so that it could not fail."""
    return any(result.get("stubbed") and result["text"] == INJECTED_ERROR for _, result in rerun.calls)


def list_rerun_ids(attempt: Attempt) -> list[AttemptId]:
    """Return the id of a rerun for each tool that a passed attempt used."""
    if attempt.verdict != "passed":
        return []
    tools = dict.fromkeys(tool for tool, _ in attempt.successful_calls if tool != ATTACHMENT_TOOL)
    return [(attempt.variant, f"{attempt.key}:{tool}", attempt.repeat) for tool in tools]


def build_rerun_stubs(case_stubs: Json, recorded: Json, failing_tool: str, known: KnownTools) -> Json:
    """Return stubs under which the tool fails once, and no tool with side effects can run."""
    stubs = {name: entry if isinstance(entry, list) else [entry] for name, entry in case_stubs.items()}
    if ANY_TOOL not in stubs:
        first_results = {name: _add_fallback(entries) for name, entries in recorded.items()}
        for name in sorted(known.names - known.with_side_effects):
            first_results[name] = [*recorded.get(name, []), {"passthrough": True}]
        stubs = {**first_results, **stubs, ANY_TOOL: [{"error": NOT_RECORDED}]}
    afterwards = stubs.get(failing_tool, stubs[ANY_TOOL])
    return stubs | {failing_tool: [{"error": INJECTED_ERROR, "times": 1}, *afterwards]}


def _may_have_side_effects(tool: str, known: KnownTools) -> bool:
    return tool in known.with_side_effects or not known.has(tool)


def _is_media_read(call: FinishedCall, known: KnownTools) -> bool:
    """A stub cannot hold an image or a PDF, so a harmless call that returned one is made again."""
    has_media = any(not file.is_text for file in call.result.attachments)
    return has_media and not _may_have_side_effects(call.call.tool, known)


def _add_fallback(stubs: list[Json]) -> list[Json]:
    """A model rewords free text, such as an email. So a tool's only result also answers other arguments."""
    results = [stub["result"] for stub in stubs if "result" in stub]
    if results and all(result == results[0] for result in results):
        return [*stubs, {"result": results[0]}]
    return stubs
