"""The state of the tool calls in the latest reply."""

from reactcli.core.messages import Call, Observation, PendingCall, Reply, User
from reactcli.history.records import Called, Delegated, End, Record, Summary, Undo, Waiting


class OpenCalls:
    """Tracks each call from the reply that requests it to its result. Results may arrive in any order."""

    def __init__(self, calls: tuple[Call, ...] = ()) -> None:
        self.calls = {call.id: call for call in calls}
        # The calls with no result, started ones first. The list is replaced and never changed in place,
        # because other threads read it.
        self.unanswered = list(calls)
        self.started: set[str] = set()  # the calls that have a Started record
        self.may_have_run: set[str] = set()  # those, and any call whose start could have gone unrecorded
        self.with_nested_records: set[str] = set()  # the calls for which a sub-agent or code has done work
        self.waiting: dict[str, PendingCall] = {}
        self.has_user_denial = False  # the user has denied one of the calls, or a call nested in one
        self._order = list(calls)

    def is_open(self, call_id: str) -> bool:
        return any(call.id == call_id for call in self.unanswered)

    def is_in_progress(self, call_id: str) -> bool:
        """Return whether the call is known to have been approved and started."""
        return call_id in self.started or call_id in self.with_nested_records

    def mark_started(self, call_ids: tuple[str, ...]) -> None:
        self.started.update(call_ids)
        self.may_have_run.update(call_ids)
        self.unanswered = sorted(self.unanswered, key=lambda call: call.id not in self.started)
        for call_id in call_ids:
            self.waiting.pop(call_id, None)

    def mark_answered(self, call_id: str) -> tuple[Call, int]:
        """Close a call. Return it, and the number of later calls in the reply that already have a result."""
        call = next(call for call in self.unanswered if call.id == call_id)
        self.unanswered = [other for other in self.unanswered if other is not call]
        self.waiting.pop(call_id, None)
        position = next(index for index, other in enumerate(self._order) if other is call)
        still_open = set(map(id, self.unanswered))
        return call, sum(id(later) not in still_open for later in self._order[position + 1 :])

    def check_order(self, record: Record) -> None:
        """Raise ValueError if the record cannot come next."""
        match record:
            case Observation() if not self.is_open(record.call_id):
                raise ValueError("a result without its call")
            case Waiting():
                for call in record.calls:
                    if not self.is_open(call.id) or call.id in self.may_have_run:
                        raise ValueError("a waiting call that is not open")
            case Delegated() if not self.is_open(record.call_id):
                raise ValueError("a sub-agent's step without its call")
            case User() | Reply() | Called() | Summary() | Undo() | End("answered") if self.unanswered:
                raise ValueError(f"the call to {self.unanswered[0].tool} before it has no result")
