"""Turns a conversation into a case for `eval`, in which no real tool can run."""

import json
import os
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import set_error_filename
from reactcli.core.messages import ATTACHMENT_TOOL, CODE_TOOL, Json, User, to_json
from reactcli.core.stubs import ANY_TOOL, NOT_RECORDED
from reactcli.guard.secrets import Mask, mask_json
from reactcli.history.conversation import Conversation
from reactcli.history.journal import is_journal
from reactcli.history.recorded_stubs import build_recorded_stubs
from reactcli.history.records import (
    FinishedCall,
    Record,
    is_from_user,
    iter_finished_calls,
    list_tools_with_nested_calls,
)


def format_case(conversation: Conversation, mask: Mask, warn: Warn) -> str:
    """Return the case as one line of JSON. Questions that were undone are left out."""
    if not conversation.questions:
        raise UsageError("The conversation has no question, so there is nothing to make a case of.")
    questions = [conversation.get_question_records(asked.position) for asked in conversation.questions]
    records = [record for question in questions for record in question]
    calls = [call for call in iter_finished_calls(records) if call.call.tool != ATTACHMENT_TOOL]
    stubs = build_recorded_stubs(calls)
    # Sub-agents and code run again, so that they are tested too. Their own calls are stubbed.
    stubs |= {name: {"passthrough": "nested"} for name in list_tools_with_nested_calls(records)}
    case = {
        "id": conversation.id,
        "turns": [_join_user_messages(question) for question in questions],
        "stubs": {**stubs, ANY_TOOL: {"error": NOT_RECORDED}},
        **_build_expectation(calls, warn),
    }
    if not conversation.id:
        del case["id"]
    _warn_of_missing_files(records, calls, warn)
    for number, asked in enumerate(conversation.questions, 1):
        end = conversation.run_states[asked.position].end
        if end is None or end.answer is None:
            warn(f"Turn {number} ended without an answer. The case fails if that happens again.")
    return to_json(mask_json(case, mask))


def append_case(path: Path, line: str) -> None:
    """Add a line to a file of cases, or start one. Any other kind of file is left as it is."""
    is_special_file = path.exists() and not path.is_file()  # such as a pipe or /dev/stdout
    if path.suffix.lower() not in (".jsonl", ".ndjson") and not is_special_file:
        raise UsageError(f"Cases go in a .jsonl file, not {path}.")
    existing = path.read_bytes() if path.is_file() else b""
    if existing.strip() and (is_journal(path) or not _holds_cases(existing)):
        raise UsageError(f"{path} is not a UTF-8 file with a case on each line, so it is left as it is.")
    separator = "\n" if existing.strip() and not existing.endswith((b"\n", b"\r")) else ""
    with set_error_filename(path):
        try:
            with path.open("ab") as stream:
                stream.write(f"{separator}{line}\n".encode(errors="replace"))
        except OSError:
            if path.is_file():
                os.truncate(path, len(existing))  # half a line would make the whole file unreadable
            raise


def _holds_cases(data: bytes) -> bool:
    try:
        rows = [json.loads(line.decode("utf-8-sig")) for line in data.splitlines() if line.strip()]
    except (ValueError, RecursionError):
        return False
    is_output = any(isinstance(row, dict) and {"status", "steps"} <= row.keys() for row in rows)
    return not is_output and all(isinstance(row, dict | str) for row in rows)


def _join_user_messages(records: list[Record]) -> str:
    """What the user added during a run becomes a part of the question."""
    return "\n\n".join(record.text for record in records if is_from_user(record))


def _build_expectation(calls: list[FinishedCall], warn: Warn) -> Json:
    # run_code is only a way to make calls, which the model may as well make directly.
    succeeded = [call.call.tool for call in calls if call.result.ok]
    tools = [tool for tool in succeeded if tool != CODE_TOOL] or succeeded
    if tools:
        return {"expect_tools": list(dict.fromkeys(tools))}
    if not calls:
        return {"expect_tools": [], "expect_not_tools": ANY_TOOL}
    warn('No call succeeded, so any answer passes this case. Add an "expect".')
    return {"expect_tools": [], "expect_regex": r"\S"}


def _warn_of_missing_files(records: list[Record], calls: list[FinishedCall], warn: Warn) -> None:
    files = [file for record in records if isinstance(record, User) for file in record.attachments]
    files += [file for call in calls for file in call.result.attachments if not file.is_text]
    if names := list(dict.fromkeys(file.name for file in files)):
        warn(f"A case holds only text, so it lacks: {', '.join(names[:5])}. `eval --attach` can add files.")
