"""An agent dump is a conversation as plain JSON data, which a program keeps in its own database.

It holds the journal's records, and the attachments in base64. The model, prompt, tools and permissions are
not restored from it: they come from the Agent that it is given to.
"""

import base64
import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, Message
from reactcli.guard.modes import Mode
from reactcli.guard.secrets import Mask
from reactcli.history import journal
from reactcli.history.conversation import Conversation
from reactcli.history.migration import migrate_record
from reactcli.history.portable import remove_local_data
from reactcli.history.records import Dumped, Record, Setup, attachments_in
from reactcli.spec.spec import AgentSpec

FORMAT = 1

_TYPE = "reactcli-agent"
# The options of a paused run that still apply when it is restored. None of them grants a permission.
_KEPT_JOB_OPTIONS = ("defer", "deny", "max_steps", "token_budget", "max_cost", "timeout")


def dump(conversation: Conversation, mask: Mask) -> Json:
    with conversation.lock:
        messages = list(conversation.messages)
        was_cleared = conversation.was_edited and not messages
        records = [] if was_cleared else list(conversation.records)
    if not _lead_to_messages(records, messages):
        raise UsageError(
            "An agent whose `messages` have been edited cannot be dumped. They may only be cleared."
        )
    _mark_calls_as_dumped(conversation)
    lines = journal.encode(_convert_records(records), mask).splitlines()
    return {
        "type": _TYPE,
        "format": FORMAT,
        "journal_format": journal.FORMAT,
        "records": [json.loads(line) for line in lines],
        "files": {file.sha256: file.base64() for file in attachments_in(records) if file.is_intact()},
        "lost_files": [file.sha256 for file in attachments_in(records) if not file.is_intact()],
    }


def _mark_calls_as_dumped(conversation: Conversation) -> None:
    """Otherwise `reactcli approve` could run a call that the dump's owner has already run."""
    with conversation.lock:
        if conversation.is_saved and conversation.pending:
            record = Dumped(tuple(call.id for call in conversation.pending))
            if conversation.records[-1] != record:
                conversation.add(record)


def _lead_to_messages(records: list[Record], messages: list[Message]) -> bool:
    rebuilt = Conversation()
    for record in records:
        rebuilt.add(record)
    return rebuilt.messages == messages


def _convert_records(records: list[Record]) -> Iterator[Record]:
    """Every restored agent adds a Setup, which is left out unless it differs in what a dump keeps."""
    last_setup = None
    for record in records:
        portable = remove_local_data(record, _convert_setup)
        if portable != last_setup and not isinstance(portable, Dumped):
            yield portable
        if isinstance(portable, Setup):
            last_setup = portable


def _convert_setup(setup: Setup) -> Setup:
    job = setup.job
    if job is not None:
        job = {name: value for name, value in job.items() if name in _KEPT_JOB_OPTIONS}
    return replace(setup, tools=None, options={}, situation="", job=job, digests=None)


def restore(state: Any, conversation: Conversation, spec: AgentSpec, mask: Mask) -> None:
    """Add a dump's records to an empty conversation. Raises UsageError, adding none, if it is unusable."""
    _check_format(state)
    restored = Conversation()
    for number, data in enumerate(state["records"], 1):
        try:
            record = migrate_record(journal.parse_record(data), restored)
            restored.add(remove_local_data(record, _convert_setup))
        except (ValueError, RecursionError) as error:
            raise _build_damage_error(f"record {number} cannot be used: {error}") from None
    _restore_attachments(restored.records, state)
    if restored.setup:
        _check_job_options(restored.setup.job or {})
        if restored.unfinished is not None:
            _check_has_checks(restored.setup, spec, mask)
    elif restored.records:
        raise _build_damage_error("it has no setup record")
    for record in restored.records:
        conversation.add(record)


def choose_mode(spec: AgentSpec, conversation: Conversation) -> Mode:
    """A dump keeps a conversation in `plan`, but never grants `auto`."""
    was_planning = conversation.setup is not None and conversation.setup.mode == "plan"
    if spec.restore is not None and was_planning and "mode" not in spec.given:
        return "plan"
    return spec.mode


def _check_format(state: Any) -> None:
    if isinstance(state, str | bytes):
        raise UsageError(
            "`restore` takes the data that dump() returned. Parse its text with json.loads first."
        )
    if not isinstance(state, dict) or state.get("type") != _TYPE:
        raise UsageError("`restore` is not an agent dump, or is damaged. Pass what dump() returned.")
    for key, newest in (("format", FORMAT), ("journal_format", journal.FORMAT)):
        version = state.get(key)
        if type(version) is not int or version < 1:
            raise _build_damage_error(f"its {key} is missing or wrong")
        if version > newest:
            raise UsageError(
                f"The dump's {key} is {version}, newer than {newest}. Upgrade reactcli to open it."
            )
    for key, expected_type in (("records", list), ("files", dict), ("lost_files", list)):
        if not isinstance(state.get(key), expected_type):
            raise _build_damage_error(f"its {key} are missing or wrong")


def _restore_attachments(records: list[Record], state: Json) -> None:
    for file in attachments_in(records):
        if file.sha256 in state["lost_files"]:  # it was already lost, and the model is told so
            continue
        try:
            data = base64.b64decode(state["files"][file.sha256])
        except (KeyError, TypeError, ValueError):
            raise _build_damage_error(f"the attachment {file.name} is missing") from None
        if hashlib.sha256(data).hexdigest() != file.sha256:
            raise _build_damage_error(f"the attachment {file.name} has changed")
        file.set_source(data)


def _check_job_options(options: Json) -> None:
    try:
        AgentSpec.model_validate(options, strict=True)
    except ValueError:
        raise _build_damage_error("the limits or rules of its job are wrong") from None


def _check_has_checks(setup: Setup, spec: AgentSpec, mask: Mask) -> None:
    """A command that comes from a database is never run, but the question must not pass unchecked either."""
    given = [mask(command) for command in spec.check]
    for command in setup.checks:
        if command not in given:
            raise UsageError(
                f"The dump's unfinished question has the check `{command}`. Pass it as `check` too."
            )


def _build_damage_error(cause: str) -> UsageError:
    return UsageError(f"The dump is damaged: {cause}.")
