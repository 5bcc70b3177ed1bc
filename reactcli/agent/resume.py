"""Finds what there is to go on with in a conversation: a key's question, or the calls that a person means."""

from collections.abc import Collection
from dataclasses import dataclass

from reactcli.agent.stored_results import ResultInputs, has_same_files
from reactcli.core.errors import StoredResultError, UsageError
from reactcli.core.messages import Observation, Started, User
from reactcli.core.prices import sum_known_costs
from reactcli.guard.approvals import ApprovalResponse
from reactcli.guard.secrets import Mask
from reactcli.history.conversation import Conversation
from reactcli.history.records import End, Record, Setup, Waiting, charges_in, innermost
from reactcli.loop.run import ResumePoint
from reactcli.media.file_blocks import strip_files
from reactcli.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Decision:
    """What a person says of the calls that wait."""

    verdict: ApprovalResponse
    calls: Collection[str] | None = None  # by their ids. None is all
    made_at: float = float("inf")  # it cannot be about a call that began to wait later


def asked_before(
    conversation: Conversation, question: User, inputs: ResultInputs, key: str | None
) -> ResumePoint | None:
    """The run of a job's question, or with no `key` of a batch's. None if it has had none that stands."""
    job = f"The key {key!r}" if key else f"The row {strip_files(question.text)[:60]!r}"
    anew = "use a new key" if key else "name another --output"
    remedy = f"Run it as before, or {anew} to ask afresh. See `reactcli history show {conversation.id}`."
    same: list[int] = []
    for position in conversation.questions():
        difference = _difference(conversation.records[position], question, inputs.mask)
        if difference and not same:
            if position == conversation.unfinished:  # its own calls may have changed the file
                remedy += f" `reactcli ask -r {conversation.id}` goes on with it as it was asked."
            raise StoredResultError(f"{job} belongs to {difference}. {remedy}")
        if not difference:
            same.append(position)
    for position in same:
        exchange = conversation.exchange(position)
        setups = [
            each for each in conversation.records[: position + len(exchange)] if isinstance(each, Setup)
        ]
        if position == conversation.unfinished:
            if setups and inputs.is_other_schema(setups[-1]):
                raise StoredResultError(f"{job} was begun with another schema. {remedy}")
            return ResumePoint(position)
        if isinstance(exchange[-1], End) and exchange[-1].status == "answered":
            if setups and (parts := inputs.find_differences(setups[-1])):
                raise StoredResultError(f"{job} was answered with another {' and '.join(parts)}. {remedy}")
            return ResumePoint(position)
    if conversation.last_question:
        raise StoredResultError(
            f"{job} was left unfinished, and its conversation has gone on with another question. {remedy}"
        )
    return None


def _difference(stored: Record, question: User, mask: Mask) -> str:
    assert isinstance(stored, User)
    if strip_files(f"\n\n{mask(stored.text)}") != strip_files(f"\n\n{mask(question.text)}"):
        return "another question"
    if not has_same_files(stored, question, mask):
        return "other attachments: a file was added, left out or changed"
    return ""


def spent_before(conversation: Conversation, question: User | ResumePoint) -> float:
    """In usd, on the attempts at a job's question that were taken back, as a refused one is."""
    end = question.position if isinstance(question, ResumePoint) else None
    return sum_known_costs(charges_in(conversation.records[:end]))


def taken_up(
    conversation: Conversation, task: Decision | ResumePoint | None, toolbox: Toolbox
) -> ResumePoint:
    """The unfinished question, with what a person says of its calls."""
    if isinstance(task, ResumePoint):
        return task
    if task:
        return _decided(conversation, task, toolbox)
    if conversation.unfinished is None:
        raise UsageError("There is no question, and no unfinished one to carry on.")
    return ResumePoint(conversation.unfinished)


def _decided(conversation: Conversation, decision: Decision, toolbox: Toolbox) -> ResumePoint:
    """Raises, and so changes nothing, unless the decision is about calls that wait."""
    pending = {call.id: call for call in conversation.pending}
    chosen = set(pending if decision.calls is None else decision.calls)
    if decision.calls is not None and not chosen:
        raise UsageError("No call is named.")
    if not (chosen and chosen <= pending.keys()):
        taken = _taken_before_a_kill(conversation, decision.verdict.approved)
        if not taken or not chosen <= taken | pending.keys():
            raise UsageError(_not_waiting(conversation, sorted(chosen - pending.keys())))
    for call in (pending[each] for each in chosen & pending.keys()):
        if call.since > decision.made_at and decision.calls is None:
            raise UsageError(
                f"{call.tool} began to wait only after this command started, so you cannot have seen it. "
                "See `reactcli history list --waiting`."
            )
        if decision.verdict.approved and not toolbox.find(call.agent, call.tool):
            raise UsageError(
                f"{call.tool} is not among this agent's tools. If a program gave it, approve there: "
                "resume the conversation with the same `tools`, or the same subclass."
            )
    assert conversation.unfinished is not None
    return ResumePoint(conversation.unfinished, dict.fromkeys(chosen & pending.keys(), decision.verdict))


def _taken_before_a_kill(conversation: Conversation, approved: bool) -> set[str]:
    """The calls that got this verdict in a run that was then cut short. Saying it again carries that on."""
    waiting: set[str] = set()
    taken: dict[str, bool] = {}
    for record in conversation.records[conversation.unfinished or 0 :]:
        if isinstance(record, End) and record.status != "interrupted":
            taken = {}
        match innermost(record):
            case Waiting(calls):
                waiting |= {call.id for call in calls}
            case Started(ids):
                taken |= dict.fromkeys(waiting.intersection(ids), True)
            case Observation(call_id) if call_id in waiting:
                taken.setdefault(call_id, False)
                waiting.remove(call_id)
    if conversation.unfinished is None:
        return set()
    return {call_id for call_id, verdict in taken.items() if verdict == approved}


def _not_waiting(conversation: Conversation, unknown: list[str]) -> str:
    where = f" in conversation {conversation.id}" if conversation.id else ""
    if conversation.pending:
        others = ", ".join(f"{call.id} ({call.tool})" for call in conversation.pending)
        return f"No call {unknown[0]!r} is waiting{where}. These are: {others}."
    hint = ""
    if conversation.id and conversation.unfinished is not None:
        hint = f" `reactcli ask -r {conversation.id}` carries its run on."
    return f"Nothing is waiting{where}.{hint}"


def refuse_while_waiting(conversation: Conversation) -> None:
    """A question, or anything else that would close the waiting calls, must not decide them in passing."""
    if not conversation.pending:
        return
    tools = ", ".join(dict.fromkeys(call.tool for call in conversation.pending))
    how = f": `reactcli approve {conversation.id}`, or `deny`" if conversation.id else ""
    raise UsageError(f"This conversation is waiting for approval of {tools}. Settle that first{how}.")
