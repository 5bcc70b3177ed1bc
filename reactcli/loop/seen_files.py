"""Reads off a conversation which version of each file its agents have seen."""

from collections.abc import Iterable, Mapping

from reactcli.core.messages import Observation, User
from reactcli.history.records import Record, Undo, agent_path, innermost, is_question
from reactcli.tools.toolbox import Toolbox


def recall_seen_files(records: Iterable[Record], toolbox: Toolbox) -> None:
    """What was seen in a question that has been taken back is no longer in the model's context."""
    by_question: list[list[tuple[str, Mapping[str, str]]]] = [[]]
    for record in records:
        if is_question(record):
            by_question.append([])
        elif isinstance(record, Undo) and len(by_question) > 1:
            by_question.pop()
        if isinstance(own := innermost(record), User | Observation) and own.files:
            by_question[-1].append((agent_path(record), own.files))
    for each in toolbox.walk():
        each.file_versions.clear()
    for seen in by_question:
        for agent, versions in seen:
            if owner := toolbox.for_agent(agent):
                owner.file_versions.mark_seen(versions)
