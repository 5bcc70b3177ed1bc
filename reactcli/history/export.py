"""Converts a saved conversation to events, or exports it as Markdown, JSON or a single HTML page."""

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
    SteeringMessage,
    Thought,
    ToolCall,
    build_tool_result,
    event_to_dict,
    tag_with_parent,
)
from reactcli.core.messages import Json, Observation, Reply, User
from reactcli.core.prices import sum_costs
from reactcli.history.conversation import Conversation
from reactcli.history.html_pages import format_event, render_page, render_section
from reactcli.history.journal import FORMAT, is_journal, record_to_dict
from reactcli.history.output_files import HTML_START_PATTERN, OutputKind
from reactcli.history.records import (
    Called,
    Delegated,
    Dumped,
    End,
    Record,
    Summary,
    Undo,
    attachments_in,
    charges_in,
    innermost,
)

FORMATS = ("markdown", "json", "html", "case")
_FORMAT_BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html"}

# These patterns recognise an earlier export, which may be overwritten.
_MARKDOWN_START = r"# Conversation(?: .+)?\n\n#{2,3} .+\n\n`{3,}text\n|# Conversation(?: [0-9a-f]+)?\n\Z"
_JSON_START = r'\{\n  "format": \d+,\n  "id": .+,\n(?:  "cost": .+,\n)?  "records": \['
_EXPORT = OutputKind("export", f"{_MARKDOWN_START}|{_JSON_START}|{HTML_START_PATTERN}Conversation")


def conversation_to_events(conversation: Conversation, with_tracebacks: bool = False) -> Iterator[Event]:
    """Yield the events with which a front end can display the conversation.

    A traceback has local paths and source lines, so it is not for a page that may be shared.
    """
    for record in conversation.records:
        yield from _record_to_events(record, with_tracebacks)


def _record_to_events(record: Record, with_tracebacks: bool = False) -> Iterator[Event]:
    match record:
        case User(text, "question"):
            yield Question(text)
        case User(text, "steering"):
            yield SteeringMessage(text)
        case User(text, "note"):
            yield Notice(text, "info")
        case User(text):
            yield Notice(f"Sent back: {text}", "info")
        case Reply():
            if record.display_thought:
                yield Thought(record.display_thought)
            yield from (ToolCall(call.id, call.tool, call.arguments) for call in record.calls)
        case Called(call):
            yield ToolCall(call.id, call.tool, call.arguments)
        case Observation():
            yield build_tool_result(record)
            if with_tracebacks and record.traceback:
                yield Notice(record.traceback, "info")
        case Summary(text):
            yield Notice(f"Earlier turns were summarised: {text}", "info")
        case Dumped():
            yield Notice("The waiting calls went into an agent dump, and cannot be approved here.", "info")
        case Undo(questions) if questions > 1:
            yield Notice(f"The last {questions} questions were taken back.", "info")
        case Undo():
            yield Notice("That question was taken back.", "info")
        case End("answered", answer):
            yield Result(answer)
        case End("unapproved", answer, error):
            yield Result(answer)
            yield Notice(error or "unapproved")
        case End(status, _, error):
            yield Notice(error or status)
        case Delegated(tool, inner_record, call_id):
            for event in _record_to_events(inner_record, with_tracebacks):
                # A sub-agent's question and result already appear as the parent's call and Observation.
                if not isinstance(event, Question | Result):
                    yield tag_with_parent(event, tool, call_id)


def export(conversation: Conversation, file_format: str) -> str:
    """Return the conversation as text in one of FORMATS, other than a case."""
    title = f"Conversation {conversation.id or ''}".strip()
    if file_format == "json":
        records = list(map(record_to_dict, conversation.records))
        files = {file.sha256: file.base64() for file in _find_exported_files(conversation.records)}
        cost = sum_costs(charges_in(conversation.records))
        document: Json = {"format": FORMAT, "id": conversation.id, "cost": cost, "records": records}
        if files:
            document["files"] = files
        return json.dumps(document, ensure_ascii=False, indent=2, default=vars) + "\n"
    if file_format in ("markdown", "md"):
        sections = [_render_markdown(event) for event in conversation_to_events(conversation)]
        return "\n\n".join([f"# {title}", *sections]) + "\n"
    if file_format != "html":
        raise UsageError(f"Unknown format {file_format!r}. {suggest(file_format, FORMATS)}")
    body = "\n".join(
        _render_html(event, record) for record in conversation.records for event in _record_to_events(record)
    )
    return render_page(title, body)


def export_to_file(
    path: Path,
    conversation: Conversation,
    mask: Callable[[str], str] | None = None,
    file_format: str | None = None,
    flag: str = "-o",
) -> None:
    """Write an export to `path`. The format defaults to the one that the file's suffix implies.

    `flag` is the option or command with which the user named the file, for error messages.
    """
    if is_journal(path):
        raise UsageError(f"{path} is a conversation file. Export to another name.")
    text = export(conversation, file_format or _FORMAT_BY_SUFFIX.get(path.suffix.lower(), "markdown"))
    if mask is not None:
        text = mask(text)
    _EXPORT.write(path, text.encode(errors="replace"), flag)


def _render_html(event: Event, record: Record) -> str:
    parts = []
    for file in _find_exported_files([record]):
        name = html.escape(file.name)
        if file.is_image:
            parts.append(f'<img alt="{name}" src="{file.data_url()}">')
        else:
            suffix = "txt" if file.is_text else "pdf"
            parts.append(f'<a download="{file.id}.{suffix}" href="{file.data_url()}">{name}</a>')
    return render_section(event_to_dict(event), "".join(parts))


def _find_exported_files(records: list[Record]) -> Iterator[Attachment]:
    """Yield the attachments that can still be read, except for the full copies of truncated tool results."""
    for record in map(innermost, records):
        for file in attachments_in([record]):
            is_full_result = file.is_text and isinstance(record, Observation)
            if not is_full_result and file.is_intact():
                yield file


def _render_markdown(event: Event) -> str:
    """Return the event as a section. The text is fenced, so no viewer renders its HTML or images."""
    heading, text = format_event(event_to_dict(event))
    level = "##" if event.type == "question" else "###"
    return f"{level} {heading}\n\n{format_code_block(text)}"


def format_code_block(text: str) -> str:
    """Return the text as a Markdown code block, with a fence longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
