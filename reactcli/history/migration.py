"""Converts the records of older journal formats to what this version would have written."""

from dataclasses import replace

from reactcli.core.messages import Reply
from reactcli.history.conversation import Conversation
from reactcli.history.records import Called, Delegated, End, Record


def migrate_record(record: Record, conversation: Conversation) -> Record:
    """Return the current form of a record that is about to be added to `conversation`."""
    match record:
        case Delegated():
            return _migrate_delegated(record, conversation)
        case Reply() | Called() if conversation.is_job:
            # Format 2 has no such field. It wrote Started records in jobs, and only there.
            return replace(record, records_starts=True)
        case End("answered") if conversation.is_job and conversation.unapproved:
            # Version 0.2 marked a job as answered even if nobody could approve one of its calls.
            if conversation.root is conversation:
                error = "A call needed approval, and nobody could be asked."
                return replace(record, status="unapproved", error=error)
    return record


def _migrate_delegated(record: Delegated, conversation: Conversation) -> Delegated:
    call_id = record.call_id
    if not call_id:  # format 2 ran one nested call at a time, and named only its tool
        call_id = next((call.id for call in conversation.unanswered if call.tool == record.tool), "")
    if not conversation.calls.is_open(call_id):
        return record  # adding it reports the damage
    return Delegated(record.tool, migrate_record(record.record, conversation.get_child(call_id)), call_id)
