"""A conversation for reading: as events, or as Markdown, JSON or one HTML page."""

import html
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from reactcli.core.attachment import Attachment
from reactcli.core.errors import UsageError, suggest
from reactcli.core.events import (
    Event,
    Notice,
    Question,
    Result,
    Steered,
    Thought,
    ToolCall,
    ToolResult,
    event_to_dict,
    from_sub_agent,
)
from reactcli.core.messages import Json, Observation, Reply, User
from reactcli.core.prices import total_cost
from reactcli.history.conversation import Conversation
from reactcli.history.journal import FORMAT, is_journal, record_to_dict
from reactcli.history.overwriting import PAGE_START, OutputKind
from reactcli.history.pages import in_words, page, section
from reactcli.history.records import (
    Called,
    Delegated,
    End,
    Record,
    Summary,
    Undo,
    attachments_in,
    charges_in,
    innermost,
)

FORMATS = ("markdown", "json", "html")

_MARKDOWN_START = r"# Conversation(?: .+)?\n\n#{2,3} .+\n\n`{3,}text\n|# Conversation(?: [0-9a-f]+)?\n\Z"
_JSON_START = r'\{\n  "format": \d+,\n  "id": .+,\n(?:  "cost": .+,\n)?  "records": \['
_EXPORT = OutputKind("export", f"{_MARKDOWN_START}|{_JSON_START}|{PAGE_START}Conversation")


def as_events(conversation: Conversation) -> Iterator[Event]:
    for record in conversation.records:
        yield from _events_of(record)


def _events_of(record: Record) -> Iterator[Event]:
    match record:
        case User(text, "question"):
            yield Question(text)
        case User(text, "steering"):
            yield Steered(text)
        case User(text, "note"):
            yield Notice(text, "info")
        case User(text):
            yield Notice(f"Sent back: {text}", "info")
        case Reply():
            if record.shown_thought:
                yield Thought(record.shown_thought)
            yield from (ToolCall(call.id, call.tool, call.arguments) for call in record.calls)
        case Called(call):
            yield ToolCall(call.id, call.tool, call.arguments)
        case Observation():
            yield ToolResult(record.call_id, record.tool, record.text, record.ok, record.seconds)
        case Summary(text):
            yield Notice(f"Earlier turns were summarised: {text}", "info")
        case Undo():
            yield Notice("That question was taken back.", "info")
        case End("answered", answer):
            yield Result(answer)
        case End("unapproved", answer, error):
            yield Result(answer)
            yield Notice(error or "unapproved")
        case End(status, _, error):
            yield Notice(error or status)
        case Delegated(tool, inner):
            for event in _events_of(inner):
                if not isinstance(event, Question | Result):  # the call and its Observation show those
                    yield from_sub_agent(event, tool)


def export(conversation: Conversation, form: str) -> str:
    title = f"Conversation {conversation.id or ''}".strip()
    if form == "json":
        records = list(map(record_to_dict, conversation.records))
        files = {file.sha256: file.base64() for file in _files_in(conversation.records)}
        cost = total_cost(charges_in(conversation.records))
        whole: Json = {"format": FORMAT, "id": conversation.id, "cost": cost, "records": records}
        if files:
            whole["files"] = files
        return json.dumps(whole, ensure_ascii=False, indent=2, default=vars) + "\n"
    if form in ("markdown", "md"):
        sections = [(event.type, *in_words(event_to_dict(event))) for event in as_events(conversation)]
        return "\n\n".join([f"# {title}", *(_markdown(*each) for each in sections)]) + "\n"
    if form != "html":
        raise UsageError(f"Unknown format {form!r}. {suggest(form, FORMATS)}")
    body = "\n".join(_html(event, record) for record in conversation.records for event in _events_of(record))
    return page(title, body)


def export_to(
    path: Path,
    conversation: Conversation,
    mask: Callable[[str], str] = str,
    form: str | None = None,
    flag: str = "-o",
) -> None:
    """The format follows the file's suffix unless it is given. `flag` is how the user named the file."""
    if is_journal(path):
        raise UsageError(f"{path} is a conversation file. Export to another name.")
    form = form or {".json": "json", ".html": "html", ".htm": "html"}.get(path.suffix.lower(), "markdown")
    _EXPORT.write(path, mask(export(conversation, form)).encode(errors="replace"), flag)


def _html(event: Event, record: Record) -> str:
    parts = []
    for file in _files_in([record]):
        name = html.escape(file.name)
        if file.is_image:
            parts.append(f'<img alt="{name}" src="{file.data_url()}">')
        else:
            suffix = "txt" if file.is_text else "pdf"
            parts.append(f'<a download="{file.id}.{suffix}" href="{file.data_url()}">{name}</a>')
    return section(event_to_dict(event), "".join(parts))


def _files_in(records: list[Record]) -> Iterator[Attachment]:
    """The files that are still there, without the unclipped copies of results."""
    for record in map(innermost, records):
        for file in attachments_in([record]):
            if not (file.is_text and isinstance(record, Observation)) and file.is_sound():
                yield file


def _markdown(kind: str, heading: str, text: str) -> str:
    """Everything is fenced, so that no viewer reads it as HTML or loads its images."""
    return f"{'##' if kind == 'question' else '###'} {heading}\n\n{fenced(text)}"


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
