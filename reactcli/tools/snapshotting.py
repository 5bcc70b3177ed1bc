"""The step around calls that may write: a snapshot for undo, or a person's consent to go without one."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.deadline import Deadline
from reactcli.core.events import Notice
from reactcli.core.messages import Call, Json
from reactcli.guard.approvals import ApprovalRequest
from reactcli.guard.snapshots.activity import ActivityAnnouncer
from reactcli.guard.snapshots.recorder import SnapshotError, SnapshotRecorder
from reactcli.guard.subjects import CommandLine, FilePath
from reactcli.tools.approval import ApprovalGate, Denial, preview_of
from reactcli.tools.running import Admitted, Running
from reactcli.tools.tool import Tool

MAX_NAMED_PATHS = 1_000

_WITHOUT_UNDO = "To run it without undo, use --no-save, or set read_only = true for the tool."


@dataclass(frozen=True)
class _WritingCall:
    tool: Tool
    call: Call
    arguments: Json


class SnapshotStep:
    """One is shared by an agent and its sub-agents."""

    def __init__(self, recorder: SnapshotRecorder | ActivityAnnouncer, gate: ApprovalGate) -> None:
        self._recorder, self._gate = recorder, gate
        self._has_consent = False  # to go without snapshots, for as long as they keep failing
        self.remedy = ""  # for the latest snapshot that failed with nobody to ask

    def begin(
        self, group: list[Admitted], tools: Mapping[str, Tool], recording: ExitStack, running: Running
    ) -> Generator[Notice, None, list[Admitted]]:
        """Record a group of calls until `recording` is closed.

        Returns the group, with those calls denied that could not be undone and have no consent.
        """
        writing = {
            call.id: _WritingCall(tools[call.tool], call, arguments)
            for call, arguments in group
            if isinstance(arguments, dict) and not tools[call.tool].read_only
        }
        if not writing:
            return group
        denial = yield from self._record(list(writing.values()), recording, running.deadline)
        if denial is None:
            return group
        return [
            (call, running.observe(call, denial.to_model, "denied") if call.id in writing else each)
            for call, each in group
        ]

    def _record(
        self, calls: Sequence[_WritingCall], recording: ExitStack, deadline: Deadline
    ) -> Generator[Notice, None, Denial | None]:
        targets, named = _targets(calls), _named_paths(calls)
        try:
            recording.enter_context(self._recorder.call(targets, named))
        except SnapshotError as error:
            assert isinstance(self._recorder, SnapshotRecorder)  # an Announcer takes no snapshot
            if not self._has_consent:
                if denial := (yield from self._ask(calls[0], str(error), deadline)):
                    return denial
                self._has_consent = True
            recording.enter_context(self._recorder.unrecorded_call(targets, named))
        else:
            self._has_consent, self.remedy = False, ""
        return None

    def _ask(
        self, first: _WritingCall, cause: str, deadline: Deadline
    ) -> Generator[Notice, None, Denial | None]:
        """No rule answers this question, since whoever wrote the rule counted on undo."""
        yield Notice(cause)
        preview = preview_of(first.tool, first.call, first.arguments)
        remark = "There is no snapshot, so it could not be undone."
        approval = ApprovalRequest(first.call, preview, (), remark, _WITHOUT_UNDO)
        denial = self._gate.ask(first.tool, approval, deadline)
        if denial and denial.to_user:
            self.remedy = f"{cause} {_WITHOUT_UNDO}"
        return denial


def _targets(calls: Sequence[_WritingCall]) -> list[Path] | None:
    """The files that the calls will write, or None if one of them may write anywhere."""
    targets = []
    for each in calls:
        subject = each.tool.subject(each.arguments)
        if each.tool.file_change is None or not isinstance(subject, FilePath):
            return None
        targets.append(subject.real)
    return targets


def _named_paths(calls: Sequence[_WritingCall]) -> list[Path]:
    """Each word of the calls' commands, read as a path. Those that name nothing do no harm."""
    paths: list[Path] = []
    for each in calls:
        subject = each.tool.subject(each.arguments)
        if not isinstance(subject, CommandLine):
            continue
        directory = Path.cwd()
        for command in subject.parsed.commands:
            words = [word for word in command[1:] if word and "\0" not in word]
            if command[:1] in (("cd",), ("pushd",)):
                directory = _as_path(words[-1] if words else "~", directory)
                continue
            # The `cd` may have been undone since, as at the end of a subshell.
            paths += [_as_path(word, start) for word in words for start in (directory, Path.cwd())]
    return list(dict.fromkeys(paths))[:MAX_NAMED_PATHS]


def _as_path(word: str, directory: Path) -> Path:
    return Path(os.path.normpath(directory / os.path.expanduser(os.path.expandvars(word))))
