"""Finds where a conversation resumes: at a job's question, or at the calls that the user has decided on."""

from collections.abc import Collection
from dataclasses import dataclass

from reactcli.agent.stored_results import ResultInputs, has_same_files
from reactcli.core.errors import StoredResultError, UsageError
from reactcli.core.messages import Observation, Started, User
from reactcli.core.prices import sum_known_costs
from reactcli.guard.approval_requests import ApprovalResponse
from reactcli.guard.secrets import Mask
from reactcli.history.conversation import Conversation
from reactcli.history.records import End, Record, Setup, Waiting, charges_in, innermost
from reactcli.loop.run import ResumePoint
from reactcli.media.file_blocks import strip_files
from reactcli.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Decision:
    """The user's approval or denial of waiting calls."""

    response: ApprovalResponse
    call_ids: Collection[str] | None = None  # None means all waiting calls
    made_at: float = float("inf")  # the decision cannot apply to a call that started waiting after this


def find_earlier_attempt(
    conversation: Conversation, question: User, inputs: ResultInputs, key: str | None
) -> ResumePoint | None:
    """Return where a job, or with no `key` a batch row, was asked before. Return None to ask it afresh.

    Raises StoredResultError if the stored work is for something other than what is asked now.
    """
    if key:
        subject = f"The key {key!r}"
        start_over = "use a new key"
    else:
        subject = f"The row {strip_files(question.text)[:60]!r}"
        start_over = "name another --output"
    remedy = (
        f"Run it as before, or {start_over} to ask afresh. See `reactcli history show {conversation.id}`."
    )
    attempts: list[int] = []
    for position in conversation.run_states:
        difference = _describe_difference(conversation.records[position], question, inputs.mask)
        if not difference:
            attempts.append(position)
        elif not attempts:
            if position == conversation.unfinished:  # its own calls may have changed an attached file
                remedy += f" `reactcli ask -r {conversation.id}` resumes it as it was asked."
            raise StoredResultError(f"{subject} belongs to {difference}. {remedy}")
    for position in attempts:
        records = conversation.get_question_records(position)
        up_to_answer = conversation.records[: position + len(records)]
        setups = [record for record in up_to_answer if isinstance(record, Setup)]
        if position == conversation.unfinished:
            if setups and inputs.is_other_schema(setups[-1]):
                raise StoredResultError(f"{subject} was begun with another schema. {remedy}")
            return ResumePoint(position)
        if isinstance(records[-1], End) and records[-1].status == "answered":
            differences = inputs.find_differences(setups[-1]) if setups else []
            if differences:
                changed = " and ".join(differences)
                raise StoredResultError(f"{subject} was answered with another {changed}. {remedy}")
            return ResumePoint(position)
    if conversation.last_question:
        raise StoredResultError(
            f"{subject} was left unfinished, and its conversation has gone on with another question. {remedy}"
        )
    return None


def find_later_turn(conversation: Conversation, turn: User, number: int, mask: Mask) -> ResumePoint | None:
    """Return where a batch row's turn with this number was asked before, or None if it is new."""
    if len(conversation.questions) < number:
        return None
    asked = conversation.questions[number - 1]
    if _describe_difference(asked.message, turn, mask):
        raise StoredResultError(
            f"Turn {number} of conversation {conversation.id} is not that of its row. Name another --output."
        )
    return ResumePoint(asked.position)


def _describe_difference(stored: Record, question: User, mask: Mask) -> str:
    assert isinstance(stored, User)
    if strip_files(f"\n\n{mask(stored.text)}") != strip_files(f"\n\n{mask(question.text)}"):
        return "another question"
    if not has_same_files(stored, question, mask):
        return "other attachments: a file was added, left out or changed"
    return ""


def sum_cost_of_undone_attempts(conversation: Conversation, question: User | ResumePoint) -> float:
    """Return the USD spent on a job's earlier attempts that were undone, as a refused one is."""
    end = question.position if isinstance(question, ResumePoint) else None
    return sum_known_costs(charges_in(conversation.records[:end]))


def find_resume_point(conversation: Conversation, decision: Decision | None, toolbox: Toolbox) -> ResumePoint:
    """Return the unfinished question. Raise UsageError, changing nothing, if the decision does not apply."""
    responses = {} if decision is None else _resolve_decision(conversation, decision, toolbox)
    if conversation.unfinished is None:
        raise UsageError("There is no question, and no unfinished one to resume.")
    return ResumePoint(conversation.unfinished, responses)


def _resolve_decision(
    conversation: Conversation, decision: Decision, toolbox: Toolbox
) -> dict[str, ApprovalResponse]:
    pending = {call.id: call for call in conversation.pending}
    chosen = set(pending if decision.call_ids is None else decision.call_ids)
    if decision.call_ids is not None and not chosen:
        raise UsageError("No call is named.")
    if not (chosen and chosen <= pending.keys()):
        already_decided = _find_decided_before_crash(conversation, decision.response.approved)
        if not already_decided or not chosen <= already_decided | pending.keys():
            raise UsageError(_format_not_waiting(conversation, sorted(chosen - pending.keys())))
    calls = [call for call in pending.values() if call.id in chosen]
    for call in calls:
        if call.since > decision.made_at and decision.call_ids is None:
            raise UsageError(
                f"{call.tool} began to wait only after this command started, so you cannot have seen it. "
                "See `reactcli history list --waiting`."
            )
        if decision.response.approved and not toolbox.find_tool(call.agent, call.tool):
            raise UsageError(
                f"{call.tool} is not among this agent's tools. If a program gave it, approve there: "
                "resume the conversation with the same `tools`, or the same subclass."
            )
    return {call.id: decision.response for call in calls}


def _find_decided_before_crash(conversation: Conversation, approved: bool) -> set[str]:
    """Return the calls that got the same decision in a run that was then killed, and that can resume."""
    if conversation.unfinished is None:
        return set()
    waiting: set[str] = set()
    was_approved: dict[str, bool] = {}
    for record in conversation.records[conversation.unfinished :]:
        if isinstance(record, End) and record.status != "interrupted":
            was_approved = {}
        match innermost(record):
            case Waiting(calls):
                waiting |= {call.id for call in calls}
            case Started(call_ids):
                was_approved |= dict.fromkeys(waiting.intersection(call_ids), True)
            case Observation(call_id) if call_id in waiting:
                was_approved.setdefault(call_id, False)
                waiting.remove(call_id)
    return {call_id for call_id, outcome in was_approved.items() if outcome == approved}


def _format_not_waiting(conversation: Conversation, unknown_ids: list[str]) -> str:
    where = f" in conversation {conversation.id}" if conversation.id else ""
    if conversation.pending:
        others = ", ".join(f"{call.id} ({call.tool})" for call in conversation.pending)
        return f"No call {unknown_ids[0]!r} is waiting{where}. These are: {others}."
    hint = ""
    if conversation.id and conversation.unfinished is not None:
        hint = f" `reactcli ask -r {conversation.id}` resumes its run."
    return f"Nothing is waiting{where}.{hint}"


def check_not_dumped(conversation: Conversation, point: ResumePoint) -> None:
    """A call that went into a dump may have run there, so its copy in history can only be denied."""
    for call_id, response in point.responses.items():
        if response.approved and call_id in conversation.dumped_call_ids:
            raise UsageError(
                f"Call {call_id} went into an agent dump, and may have run there. "
                "Approve it in the agent that restores the dump, or deny it here."
            )


def check_nothing_is_waiting(conversation: Conversation) -> None:
    """A new question would close the waiting calls, and so would decide them without anyone meaning to."""
    if not conversation.pending:
        return
    tools = ", ".join(dict.fromkeys(call.tool for call in conversation.pending))
    commands = f": `reactcli approve {conversation.id}`, or `deny`" if conversation.id else ""
    raise UsageError(f"This conversation is waiting for approval of {tools}. Decide that first{commands}.")
