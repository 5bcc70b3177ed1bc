"""Restores, from a conversation's records, which version of each file its agents have seen."""

from collections.abc import Iterable, Mapping

from reactcli.core.messages import Observation, User
from reactcli.history.records import Record, Undo, agent_path, innermost, is_question
from reactcli.tools.toolbox import Toolbox


def restore_seen_files(records: Iterable[Record], toolbox: Toolbox) -> None:
    """Files that were seen in an undone question do not count, since they have left the model's context."""
    seen_by_question: list[list[tuple[str, Mapping[str, str]]]] = [[]]
    for record in records:
        if is_question(record):
            seen_by_question.append([])
        elif isinstance(record, Undo):
            kept_count = len(seen_by_question) - max(record.questions, 1)
            del seen_by_question[max(kept_count, 1) :]
        message = innermost(record)
        if isinstance(message, User | Observation) and message.files:
            seen_by_question[-1].append((agent_path(record), message.files))
    for seen in seen_by_question:
        for agent, versions in seen:
            if owner := toolbox.for_agent(agent):
                owner.file_versions.mark_seen(versions)
