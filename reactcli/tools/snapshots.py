"""The step around a call that may write: a snapshot for undo, or the user's consent to run without one."""

import os
import threading
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from reactcli.core.deadline import Deadline
from reactcli.core.events import Notice
from reactcli.guard.approval_requests import ApprovalRequest
from reactcli.guard.snapshots.activity import ActivityAnnouncer
from reactcli.guard.snapshots.recorder import SnapshotError, SnapshotRecorder
from reactcli.guard.subjects import CommandLine, FilePath
from reactcli.tools.approval import ApprovalGate, CheckedCall, Rejection

MAX_MENTIONED_PATHS = 1_000

_RUN_WITHOUT_UNDO = "To run it without undo, use --no-save, or set read_only = true for the tool."


class SnapshotStep:
    """An agent shares one of these with its sub-agents."""

    def __init__(self, recorder: SnapshotRecorder | ActivityAnnouncer, gate: ApprovalGate) -> None:
        self._recorder = recorder
        self._gate = gate
        self._lock = _ReadWriteLock()
        self._has_consent = False  # to run without snapshots for as long as they keep failing
        self.remedy = ""  # for the latest snapshot that failed when nobody could be asked

    @property
    def is_recording(self) -> bool:
        """False for an unsaved conversation, which only announces its writes to other conversations."""
        return isinstance(self._recorder, SnapshotRecorder)

    def record_question(
        self, conversation_id: str, title: str, position: int
    ) -> AbstractContextManager[None]:
        """Group the calls in the block, so that `undo` reverts them together."""
        if isinstance(self._recorder, SnapshotRecorder):
            return self._recorder.question(conversation_id, title, position)
        return nullcontext()

    def begin(
        self, checked: CheckedCall, cleanup: ExitStack, deadline: Deadline
    ) -> Generator[Notice, None, Rejection | None]:
        """Record what the call changes until `cleanup` closes. Reject it if that fails without consent."""
        if checked.tool.read_only or checked.tool.makes_nested_calls:
            return None
        targets = _find_targets(checked)
        mentioned_paths = _find_mentioned_paths(checked)
        # Calls that may write anywhere share one snapshot. A file edit has a snapshot of its own target.
        cleanup.enter_context(self._lock.hold(is_exclusive=targets is not None, deadline=deadline))
        try:
            cleanup.enter_context(self._recorder.call(targets, mentioned_paths))
        except SnapshotError as error:
            assert isinstance(self._recorder, SnapshotRecorder)
            if not self._has_consent:
                yield Notice(str(error))
                if rejection := self._ask_for_consent(checked, str(error), deadline):
                    return rejection
                self._has_consent = True
            cleanup.enter_context(self._recorder.unrecorded_call(targets, mentioned_paths))
        else:
            self._has_consent = False
            self.remedy = ""
        return None

    def _ask_for_consent(self, checked: CheckedCall, cause: str, deadline: Deadline) -> Rejection | None:
        """No allow rule can answer this, because whoever wrote the rule was counting on undo."""
        note = "There is no snapshot, so it could not be undone."
        request = ApprovalRequest(checked.call, checked.preview, note=note, remedy=_RUN_WITHOUT_UNDO)
        rejection = self._gate.ask_user(checked, request, deadline)
        if rejection is None:
            return None
        if rejection.notices:
            self.remedy = f"{cause} {_RUN_WITHOUT_UNDO}"
        return Rejection(rejection.text)


class _ReadWriteLock:
    """A lock with any number of shared holders or one exclusive holder. Waiting ends with the deadline."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holders: list[bool] = []  # for each holder, whether it is exclusive

    @contextmanager
    def hold(self, is_exclusive: bool, deadline: Deadline) -> Iterator[None]:
        with self._changed:
            while self._holders and (is_exclusive or any(self._holders)):
                self._changed.wait(0.1)
                deadline.check()
            self._holders.append(is_exclusive)
        try:
            yield
        finally:
            with self._changed:
                self._holders.remove(is_exclusive)
                self._changed.notify_all()


def _find_targets(checked: CheckedCall) -> list[Path] | None:
    """Return the files that the call will write, or None if it may write anywhere."""
    subject = checked.tool.subject(checked.arguments)
    if checked.tool.file_change and isinstance(subject, FilePath):
        return [subject.real]
    return None


def _find_mentioned_paths(checked: CheckedCall) -> list[Path]:
    """Return each argument of the call's command as a path. Arguments that name no file are harmless."""
    subject = checked.tool.subject(checked.arguments)
    if not isinstance(subject, CommandLine):
        return []
    paths: list[Path] = []
    directory = Path.cwd()
    for command in subject.parsed.commands:
        words = [word for word in command[1:] if word and "\0" not in word]
        if command[:1] in (("cd",), ("pushd",)):
            directory = _resolve(words[-1] if words else "~", directory)
            continue
        # The `cd` may no longer apply, for example after a subshell has ended.
        paths += [_resolve(word, base) for word in words for base in (directory, Path.cwd())]
    return list(dict.fromkeys(paths))[:MAX_MENTIONED_PATHS]


def _resolve(word: str, directory: Path) -> Path:
    return Path(os.path.normpath(directory / os.path.expanduser(os.path.expandvars(word))))
