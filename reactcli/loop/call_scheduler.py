"""Decides which of a reply's open calls run next, which are skipped, and which wait for approval."""

import time
from collections.abc import Iterator, Mapping

from reactcli.core.deadline import Deadline
from reactcli.core.errors import WaitingError
from reactcli.core.events import Notice
from reactcli.core.messages import Call, PendingCall, to_json
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.approval_requests import ApprovalRequest, ApprovalResponse
from reactcli.guard.secrets import MASK_PLACEHOLDER, mask_json
from reactcli.history.conversation import Conversation
from reactcli.history.interrupted import INTERRUPTED
from reactcli.history.records import Waiting
from reactcli.loop.steering import Steering
from reactcli.tools.approval import CheckedCall, Rejection, compute_approval_digests
from reactcli.tools.call_checks import CallChecker, validate_call
from reactcli.tools.flow import NextStep
from reactcli.tools.toolbox import Toolbox

MAX_PARALLEL_CALLS = 16

CHANGED = "its tool or its target has changed since the preview"
MASKED = "its arguments held a key, and keys are not saved"
SKIPPED_AFTER_DENIAL = (
    "Not run: the user has just denied another call. Heed that, and call this again if it is still wanted."
)
SKIPPED_FOR_MESSAGE = (
    "Not run: the user has just sent a message. Read it, and call this again if it is still wanted."
)

ApprovalResponses = Mapping[str, ApprovalResponse]  # by the id of the waiting call
ScheduledCall = tuple[Call, CheckedCall | Rejection]


class CallScheduler:
    def __init__(
        self,
        toolbox: Toolbox,
        conversation: Conversation,
        steering: Steering,
        defer_approvals: bool,
        deadline: Deadline,
    ) -> None:
        self._checker = CallChecker(toolbox, deadline)
        self._toolbox = toolbox
        self._conversation = conversation
        self._steering = steering
        self._defer_approvals = defer_approvals
        self._approved: set[str] = set()  # the ids of calls that the user approved before this run

    def is_approved(self, call: Call) -> bool:
        return call.id in self._approved

    def review_resumed_calls(self, responses: ApprovalResponses) -> list[tuple[Call, Rejection]]:
        """Go through the calls that an earlier run left open, and return those that must not run.

        All calls are reviewed before any runs, since one approved call may change the target of the next.
        """
        reviewed = [(call, self._review(call, responses)) for call in self._conversation.unanswered]
        return [(call, rejection) for call, rejection in reviewed if rejection]

    def _review(self, call: Call, responses: ApprovalResponses) -> Rejection | None:
        calls = self._conversation.calls
        if call.id in calls.may_have_run:
            tool = self._toolbox.tools.get(call.tool)
            if tool and tool.makes_nested_calls and calls.is_in_progress(call.id):
                self._approved.add(call.id)
                return None
            notice = Notice(f"The earlier call to {call.tool} was interrupted and may have partly run.")
            return Rejection(INTERRUPTED, "interrupted", (notice,))
        if MASK_PLACEHOLDER in to_json(call.arguments):
            return Rejection(f"Not run: {MASKED}.", notices=(Notice(f"{call.tool} was not run: {MASKED}."),))
        pending = calls.waiting.get(call.id)
        response = responses.get(call.id)
        if pending is None or response is None:
            return None
        if not response.approved:
            return Rejection.by_user(response.reason)
        if not pending.seal or pending.seal not in self._compute_digests(call):
            notice = Notice(f"{call.tool} was not run: {CHANGED}.")
            return Rejection(f"Not run: {CHANGED}. Look again before you ask for it anew.", notices=(notice,))
        self._approved.add(call.id)
        return None

    def select_next(self, allowed: NextStep) -> list[ScheduledCall]:
        """Return the calls to handle now, which may run in parallel. Raise WaitingError to pause.

        Calls run in order, so one that needs no approval still waits behind a pending one. Only a call that
        the user has approved may go ahead of it.
        """
        selected: list[ScheduledCall] = []
        for call in self._iter_first_group():
            if call.id in self._conversation.calls.waiting and not self.is_approved(call):
                break
            checked = self._check(call, allowed)
            if self._must_wait(call, checked):
                break
            selected.append((call, checked))
        if selected:
            return selected
        for call in self._conversation.unanswered:
            if self.is_approved(call):
                return [(call, self._check(call, allowed))]
        self._record_waiting_calls(allowed)
        if self._conversation.pending:
            raise WaitingError
        return []  # a file has just changed, so that the first call needs no approval after all

    def find_reason_to_skip(self, call: Call) -> Rejection | None:
        """The model must see what the user has just said before another call starts."""
        if self.is_approved(call) or call.id in self._conversation.calls.waiting:
            return None
        if self._conversation.has_unreported_denial:
            return Rejection(SKIPPED_AFTER_DENIAL, "interrupted")
        if self._steering.has_unread_messages:
            return Rejection(SKIPPED_FOR_MESSAGE, "interrupted")
        return None

    def _iter_first_group(self) -> Iterator[Call]:
        """Yield the first open call, and the calls right after it that may run at the same time."""
        first, *others = self._conversation.unanswered[:MAX_PARALLEL_CALLS]
        yield first
        if not self._is_parallel(first):
            return
        for call in others:
            if not self._is_parallel(call):
                return
            yield call

    def _is_parallel(self, call: Call) -> bool:
        tool = self._toolbox.tools.get(call.tool)
        return tool is not None and tool.parallel and not self._toolbox.sqlite_connections.get(tool.name)

    def _check(self, call: Call, allowed: NextStep) -> CheckedCall | Rejection:
        return self.find_reason_to_skip(call) or self._checker.check(call, allowed)

    def _must_wait(self, call: Call, checked: CheckedCall | Rejection) -> bool:
        if self.is_approved(call) or not self._defer_approvals:
            return False
        return isinstance(checked, CheckedCall) and checked.approval is not None

    def _record_waiting_calls(self, allowed: NextStep) -> None:
        """A call that is already waiting keeps its preview, because someone may have reviewed that."""
        new = []
        for call in self._conversation.unanswered:
            if call.id in self._conversation.calls.waiting or not self._defer_approvals:
                continue
            checked = self._check(call, allowed)
            if isinstance(checked, CheckedCall) and checked.approval:
                new.append(self._build_pending_call(call, checked.approval))
        if new:
            self._conversation.add(Waiting(tuple(new)))

    def _build_pending_call(self, call: Call, request: ApprovalRequest) -> PendingCall:
        mask = self._toolbox.secrets.mask
        seal, portable_seal = self._compute_digests(call)
        return PendingCall(
            call.id,
            call.tool,
            mask_json(call.arguments, mask),
            sanitize_surrogates(mask(request.preview)),
            seal=seal,
            since=time.time(),
            portable_seal=portable_seal,
        )

    def _compute_digests(self, call: Call) -> tuple[str, str]:
        """Return the local and the portable digest of what the call would do now. They are "" if unknown."""
        try:
            return compute_approval_digests(validate_call(self._toolbox, call))
        except Exception:  # the tool may be gone, and a user's validator may raise anything
            return "", ""
