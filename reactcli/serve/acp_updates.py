"""Converts the agent's events into the ACP session updates that an editor displays."""

import itertools
from collections.abc import Iterator
from typing import Any

from acp import schema

from reactcli.agent.tool_catalog import ToolCatalog
from reactcli.core.events import Delta, Event, Notice, Output, Result, Thought, ToolCall, ToolResult
from reactcli.core.messages import Call
from reactcli.guard.approval_requests import ApprovalRequest
from reactcli.guard.secrets import Mask, mask_json
from reactcli.history.export import format_code_block
from reactcli.serve.common import format_call_title

MAX_DIFF_CHARS = 2_000_000

_TOOL_KINDS: dict[str, schema.ToolKind] = {
    **dict.fromkeys(["read_file", "list_files", "read_attachment", "shell_output"], "read"),
    **dict.fromkeys(["write_file", "edit_file"], "edit"),
    **dict.fromkeys(["search_files", "web_search", "search_wikipedia", "lookup_wikipedia"], "search"),
    **dict.fromkeys(["shell", "shell_stop", "run_code"], "execute"),
    "fetch_url": "fetch",
}


class UpdateBuilder:
    """Builds the updates for one conversation.

    An update cannot be retracted, so text that has been streamed is never sent a second time.
    """

    def __init__(self, tools: ToolCatalog, mask: Mask) -> None:
        self._tools = tools
        self._mask = mask
        self._call_numbers = itertools.count(1)
        # Keyed by the ids of the parent calls and the call's own id, oldest call first.
        self._open_calls: dict[tuple[tuple[str, ...], str], schema.ToolCallStart] = {}
        self._streamed = {"text": "", "thought": ""}  # what has been sent of the current reply
        self._has_sent_text = False  # in the current turn

    def convert(self, event: Event, is_live: bool = True) -> Iterator[Any]:
        """Yield the updates for an event.

        `is_live` is false for an event from history. No diff is shown then, since the files have changed.
        """
        if isinstance(event, Delta):
            yield self._convert_delta(event)
            return
        match event:
            case Thought() if not any(self._streamed.values()):
                yield schema.AgentThoughtChunk(content=self._build_text_block(f"{event.text}\n\n"))
            case ToolCall():
                start = self._build_call_start(event, is_live)
                self._open_calls[event.parents, event.id] = start
                yield start
            case Output():
                yield from self._convert_output(event)
            case ToolResult() if (event.parents, event.id) in self._open_calls:
                start = self._open_calls.pop((event.parents, event.id))
                yield self._build_call_progress(start, "completed" if event.ok else "failed", event.text)
            case Notice() if event.level == "warning" or self._streamed["text"]:
                yield self._start_paragraph(f"({event.text})")
            case Result():
                yield from self._convert_result(event)
        self._streamed = {"text": "", "thought": ""}

    def describe_pending_call(self, approval: ApprovalRequest) -> schema.ToolCallUpdate:
        """Describe the call of a permission request, with a full preview of what will run."""
        calls_by_id = {call_id: start for (_, call_id), start in self._open_calls.items()}
        start = calls_by_id[approval.call.id]
        content: list[Any]
        if start.content:  # a diff, which takes the place of the preview
            content = list(start.content)
            if approval.note:
                content.append(self._build_code_block(approval.note))
        else:
            content = [self._build_code_block(f"{approval.preview}\n{approval.note}".strip())]
        return schema.ToolCallUpdate(
            tool_call_id=start.tool_call_id,
            title=start.title,
            kind=start.kind,
            raw_input=start.raw_input,
            locations=start.locations,
            content=content,
        )

    def _convert_output(self, output: Output) -> Iterator[Any]:
        """An Output has no call id, so it is shown under the latest call of the agent that emitted it."""
        calls = [start for (parents, _), start in self._open_calls.items() if parents == output.parents]
        if calls:
            yield self._build_call_progress(calls[-1], "in_progress", output.text)

    def _convert_delta(self, delta: Delta) -> Any:
        is_answer = delta.kind == "text" and not delta.agent  # a sub-agent's text is shown as thought
        kind = "text" if is_answer else "thought"
        is_first = not self._streamed[kind]
        self._streamed[kind] += delta.text
        if not is_answer:
            return schema.AgentThoughtChunk(content=self._build_text_block(delta.text))
        if is_first:
            return self._start_paragraph(delta.text)
        return schema.AgentMessageChunk(content=self._build_text_block(delta.text))

    def _start_paragraph(self, text: str) -> schema.AgentMessageChunk:
        separator = "\n\n" if self._has_sent_text else ""
        self._has_sent_text = True
        return schema.AgentMessageChunk(content=self._build_text_block(separator + text))

    def _convert_result(self, result: Result) -> Iterator[Any]:
        while self._open_calls:
            _, start = self._open_calls.popitem()
            yield self._build_call_progress(start, "failed", "Interrupted.")
        if result.answer is not None and result.answer.strip() != self._streamed["text"].strip():
            yield self._start_paragraph(result.answer)
        if result.status in ("limit", "refused", "unapproved"):
            yield self._start_paragraph(str(result.error))
        self._has_sent_text = False

    def _build_call_start(self, event: ToolCall, is_live: bool) -> schema.ToolCallStart:
        masked_call = Call(event.tool, mask_json(event.arguments, self._mask))
        tool = self._tools.find(event.agent, event.tool)
        title = format_call_title(masked_call)
        if event.agent:
            title = f"{event.agent} · {title}"
        start = schema.ToolCallStart(
            tool_call_id=f"call_{next(self._call_numbers)}",
            title=title,
            kind="execute" if tool and tool.kind == "command" else _TOOL_KINDS.get(event.tool, "other"),
            status="in_progress" if event.preview is None else "pending",
            raw_input=masked_call.arguments,
        )
        if not is_live:
            return start
        change = self._tools.preview_file_change(event.agent, Call(event.tool, event.arguments))
        if change and len(change.before or "") + len(change.after) <= MAX_DIFF_CHARS:
            path = str(change.path)
            old_text = self._mask(change.before) if change.before else change.before
            new_text = self._mask(change.after)
            start.content = [schema.FileEditToolCallContent(path=path, old_text=old_text, new_text=new_text)]
            start.locations = [schema.ToolCallLocation(path=path)]
        return start

    def _build_call_progress(
        self, start: schema.ToolCallStart, status: schema.ToolCallStatus, text: str
    ) -> Any:
        content: list[Any] = [self._build_code_block(text)]
        if start.content and status == "completed":  # a completed edit keeps showing its diff
            content = start.content
        return schema.ToolCallProgress(tool_call_id=start.tool_call_id, status=status, content=content)

    def _build_code_block(self, text: str) -> schema.ContentToolCallContent:
        """Put a tool's text in a code fence. Rendered as Markdown, it could hide a line or load an image."""
        return schema.ContentToolCallContent(content=self._build_text_block(format_code_block(text)))

    def _build_text_block(self, text: str) -> schema.TextContentBlock:
        return schema.TextContentBlock(text=self._mask(text))
