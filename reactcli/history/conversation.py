"""A conversation in memory: a log of records, and the state that one reducer derives from them."""

import os
import threading
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from typing import TypeVar

from reactcli.core.errors import defer_signals
from reactcli.core.events import Step, StepCall
from reactcli.core.messages import Call, Json, Message, Observation, PendingCall, Reply, Started, User
from reactcli.history.open_calls import OpenCalls
from reactcli.history.records import (
    Called,
    Delegated,
    Dumped,
    End,
    Permitted,
    Program,
    Record,
    Setup,
    Summary,
    Undo,
    Waiting,
    innermost,
    is_from_user,
    is_question,
    iter_finished_calls,
)
from reactcli.history.run_state import AskedQuestion, RunState, UnapprovedCall

MessageT = TypeVar("MessageT", bound=Message)


class Conversation:
    """`add` is the only way to change a conversation, and any thread may call it.

    A sub-agent or a `run_code` program works in a child conversation, which belongs to one call of its
    parent. The child's records are stored in the parent's log, wrapped in `Delegated`.
    """

    def __init__(self, id: str | None = None) -> None:
        self.id = id
        self.records: list[Record] = []  # everything that happened
        self.messages: list[Message] = []  # what the model is sent
        self.user_messages: list[User] = []  # what the user wrote and did not undo, summarised or not
        self.questions: list[AskedQuestion] = []  # likewise
        self.setup: Setup | None = None
        self.calls = OpenCalls()
        self.run_state = RunState()  # of the latest question
        self.run_states: dict[int, RunState] = {}  # of every question, by its position in `records`
        self.unfinished: int | None = None  # the position of the latest question, until it is answered
        self.unapproved: list[UnapprovedCall] = []  # in the latest question, including nested calls
        self.writers: list[Callable[[Record], None]] = []
        self.is_saved = False  # whether it has a journal file, which this process has locked
        self.dumped_call_ids: set[str] = set()  # the calls that were dumped before the journal was read
        self.lock = threading.RLock()  # only the root conversation's lock is used
        self._message_count = 0
        self._used_call_ids: set[str] = set()
        self._parent: tuple[Conversation, Call] | None = None
        self._children: dict[str, Conversation] = {}  # by the id of an open call
        self._unfinished_children: list[tuple[Call, Conversation]] = []  # each with its last call

    def add(self, record: Record) -> None:
        """Apply a record and write it to the journal."""
        if self._parent:
            parent, call = self._parent
            parent.add(Delegated(call.tool, record, call.id))
            return
        # A signal in between would leave memory and the file disagreeing about the record.
        with self.lock, defer_signals() if self.writers else nullcontext():
            self._apply(record)
            for write in self.writers:
                write(record)

    @property
    def root(self) -> "Conversation":
        return self._parent[0].root if self._parent else self

    @property
    def unanswered(self) -> list[Call]:
        return self.calls.unanswered

    @property
    def job(self) -> Json | None:
        """The options that were persisted for an unattended run, or None if this is not one."""
        setup = self.root.setup
        return setup.job if setup else None

    @property
    def is_job(self) -> bool:
        return self.job is not None

    @property
    def is_program(self) -> bool:
        """Whether its calls come from `run_code`, and not from a model."""
        return bool(self.records) and isinstance(self.records[0], Program)

    @property
    def pending(self) -> list[PendingCall]:
        """The calls that wait for approval. While a nested call waits, the calls behind it are left out."""
        with self.root.lock:
            nested = [
                replace(pending, agent=f"{call.tool}/{pending.agent}".rstrip("/"))
                for call in self.unanswered
                if call.id in self._children
                for pending in self._children[call.id].pending
            ]
            return nested or list(self.calls.waiting.values())

    @property
    def has_unreported_denial(self) -> bool:
        """Whether the user has denied a call since the model's last reply."""
        if self.is_program and self._parent:
            return self._parent[0].has_unreported_denial
        return self.calls.has_user_denial

    @property
    def was_edited(self) -> bool:
        """Whether a program has changed `messages` directly, which leaves no record."""
        return len(self.messages) != self._message_count

    @property
    def last_question(self) -> User | None:
        found = next(filter(is_question, reversed(self.messages)), None)
        return found if isinstance(found, User) else None

    def is_paused_despite(self, decided_call_ids: Collection[str]) -> bool:
        """Return whether the run paused for approval, and none of its waiting calls is among these."""
        steps = (record for record in reversed(self.records) if not isinstance(record, Setup | Dumped))
        last = next(steps, None)
        if not (isinstance(last, End) and last.status == "waiting"):
            return False
        return not any(call.id in decided_call_ids for call in self.pending)

    def get_child(self, call_id: str) -> "Conversation":
        """Return the conversation of the sub-agent or code that works on an open call."""
        with self.root.lock:
            if call_id not in self._children:
                call = self.calls.calls[call_id]
                if call_id not in self.calls.started:  # an older format, which has no Started record
                    self._reuse_unfinished_child(call)
                self._children.setdefault(call_id, Conversation(self.id))._parent = (self, call)
            return self._children[call_id]

    def with_unique_ids(self, calls: tuple[Call, ...]) -> tuple[Call, ...]:
        """Return the calls with new ids where a server has reused one. Records and approvals rely on ids."""
        root = self.root
        unique = []
        with root.lock:
            for call in calls:
                if call.id in root._used_call_ids:
                    call = replace(call, id=os.urandom(5).hex()[:9])  # some servers accept only 9 characters
                root._used_call_ids.add(call.id)
                unique.append(call)
        return tuple(unique)

    def assume_open_calls_started(self) -> None:
        """Treat every open call as in flight, because the journal may be missing its Started record."""
        self.calls.may_have_run.update(call.id for call in self.unanswered)
        for child in self._children.values():
            child.assume_open_calls_started()

    def get_question_records(self, position: int) -> list[Record]:
        """Return the records of the question at `position`, up to its answer."""
        found = self.records[position : position + 1]
        for record in self.records[position + 1 :]:
            if is_question(record):
                break
            found.append(record)
            if isinstance(record, End) and record.status == "answered":
                break
        return found

    def list_finished_calls(self) -> list[tuple[Call, Observation]]:
        """Return its own calls with their results, without those of its sub-agents and code."""
        own_records = (record for record in self.records if not isinstance(record, Delegated))
        return [(finished.call, finished.result) for finished in iter_finished_calls(own_records)]

    # The reducer: everything below derives the state from one record.

    def _apply(self, record: Record) -> None:
        self.calls.check_order(record)
        if self.was_edited:  # what a program has removed must not come back in a summary
            self.user_messages = [message for message in self.messages if is_from_user(message)]
        match record:
            case Setup():
                self.setup = record
            case User():
                self._apply_user(record)
            case Reply() | Called():
                self._apply_reply(record)
            case Program():
                # For the flow, the program's first call comes after the call to run_code.
                self.run_state.succeeded_tools = [self._parent[1].tool] if self._parent else []
            case Waiting():
                self.calls.waiting |= {call.id: call for call in record.calls}
            case Started():
                self.calls.mark_started(record.calls)
                for call in self.unanswered:
                    if call.id in record.calls and call.id not in self._children:
                        self._reuse_unfinished_child(call)
            case Delegated():
                self._apply_delegated(record)
            case Observation():
                self._apply_observation(record)
            case Permitted():
                self.unapproved = [item for item in self.unapproved if item.call not in record.calls]
            case Summary():
                self.messages = record.apply_to(self.messages)
                self.run_state.reply = None
            case End():
                self._apply_end(record)
            case Undo():
                self._apply_undo(record.questions)
        self.records.append(record)
        self._message_count = len(self.messages)

    def _apply_user(self, message: User) -> None:
        if is_question(message):
            self._open_question(message)
        else:
            self.run_state.reply = None
            if self.run_state.end:  # the run has resumed, so that answer is outdated
                self.run_state.end = replace(self.run_state.end, answer=None)
        self.messages.append(message)
        if is_from_user(message):
            self.user_messages.append(message)

    def _open_question(self, question: User) -> None:
        position = len(self.records)
        asked = AskedQuestion(question, position, self.messages, len(self.messages), len(self.user_messages))
        self.questions.append(asked)
        self.unfinished = position
        self.unapproved = []
        self.run_state = self.run_states[position] = RunState()

    def _apply_reply(self, reply: Reply | Called) -> None:
        self.calls = OpenCalls(reply.calls)
        self.root._used_call_ids.update(self.calls.calls)
        if not reply.records_starts:
            self.assume_open_calls_started()
        state = self.run_state
        state.succeeded_before_reply = len(state.succeeded_tools)
        if isinstance(reply, Called):
            state.steps.append(Step("", []))
            return
        self.messages.append(reply)
        state.steps.append(Step(reply.display_thought, []))
        state.reply = reply
        state.step_count += 1

    def _apply_delegated(self, delegated: Delegated) -> None:
        self.get_child(delegated.call_id)._apply(delegated.record)
        self.calls.with_nested_records.add(delegated.call_id)
        self.calls.may_have_run.add(delegated.call_id)
        if isinstance(innermost(delegated), Reply):
            self.run_state.step_count += 1

    def _apply_observation(self, result: Observation) -> None:
        call, later_results = self.calls.mark_answered(result.call_id)
        self.messages.insert(len(self.messages) - later_results, result)
        step_calls = self.run_state.steps[-1].calls
        step_call = StepCall(result.tool, call.arguments, result.text, result.ok)
        step_calls.insert(len(step_calls) - later_results, step_call)
        if result.outcome == "denied":
            self._apply_denial(call, result, agent="")

        child = self._children.pop(call.id, None)
        succeeded_in_code = child.run_state.succeeded_tools[1:] if child and child.is_program else []
        if succeeded_in_code:  # the flow continues from the code's last call
            self.run_state.succeeded_tools += succeeded_in_code
        elif result.ok:
            self.run_state.succeeded_tools.append(result.tool)
        if child and not child.is_program and (result.outcome == "interrupted" or child.unapproved):
            self._unfinished_children.append((call, child))

    def _apply_denial(self, call: Call, result: Observation, agent: str) -> None:
        """Note a denied call here and in every ancestor. `agent` is the path from here to the call."""
        self.run_state.denied_tools.append(call.tool)
        if result.is_denied_by_user:
            self.calls.has_user_denial = True
        if result.is_unapproved:
            self.unapproved.append(UnapprovedCall(agent, call, result.text))
        if self._parent:
            parent, parent_call = self._parent
            parent._apply_denial(call, result, f"{parent_call.tool}/{agent}".rstrip("/"))

    def _reuse_unfinished_child(self, call: Call) -> None:
        """Give a sub-agent the conversation that it could not finish, so that it repeats none of its calls.

        It gets the one with the same task. A reworded task gets one only if there is no other to choose.
        """
        candidates = [entry for entry in self._unfinished_children if entry[0].tool == call.tool]
        open_tasks = [other.arguments for other in self.unanswered if other.tool == call.tool]
        matches = [entry for entry in candidates if entry[0].arguments == call.arguments]
        unclaimed = [entry for entry in candidates if entry[0].arguments not in open_tasks]
        if not matches and len(unclaimed) == 1:
            matches = unclaimed
        if matches:
            self._unfinished_children.remove(matches[0])
            child = self._children[call.id] = matches[0][1]
            child._parent = (self, call)

    def _apply_end(self, end: End) -> None:
        self.run_state.end = end
        if end.status in ("limit", "unapproved"):
            self.run_state.step_count = 0  # the next attempt gets the full step limit again
        elif end.status == "answered":
            self._close_question()

    def _apply_undo(self, question_count: int) -> None:
        if not 0 <= question_count <= len(self.questions):
            raise ValueError("an undo of more questions than were asked")
        self._close_question()
        self.unapproved = []
        if question_count:
            first = self.questions[-question_count]
            del self.questions[-question_count:]
            self.messages = first.messages[: first.message_count]
            self.user_messages = self.user_messages[: first.user_message_count]
        elif self.last_question:
            del self.questions[-1:]
            self.messages = _remove_last_question(self.messages)
            self.user_messages = _remove_last_question(self.user_messages)

    def _close_question(self) -> None:
        self.unfinished = None
        self._unfinished_children.clear()
        self.run_state = RunState()  # later records, such as a summary, must not change a finished run


def _remove_last_question(messages: list[MessageT]) -> list[MessageT]:
    """Return the messages that come before the last question."""
    positions = [index for index, message in enumerate(messages) if is_question(message)]
    return messages[: positions[-1]] if positions else messages
