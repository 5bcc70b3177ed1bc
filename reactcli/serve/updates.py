"""Turns the loop's events into the updates that an editor shows."""

import itertools
from collections.abc import Iterator
from typing import Any

from acp import schema

from reactcli.core.events import Delta, Event, Notice, Output, Result, Thought, ToolCall, ToolResult
from reactcli.core.messages import Call
from reactcli.guard.approvals import Approval
from reactcli.guard.secrets import Mask, masked
from reactcli.history.export import fenced
from reactcli.serve.hosting import title_of
from reactcli.tools.toolbox import Toolbox

MOST_IN_A_DIFF = 2_000_000  # characters

_KINDS: dict[str, schema.ToolKind] = {
    **dict.fromkeys(["read_file", "list_files", "read_attachment"], "read"),
    **dict.fromkeys(["write_file", "edit_file"], "edit"),
    **dict.fromkeys(["search_files", "web_search", "search_wikipedia", "lookup_wikipedia"], "search"),
    **dict.fromkeys(["shell", "run_code"], "execute"),
    "fetch_url": "fetch",
}


class Updates:
    """For one conversation. An update cannot be taken back, so a text that was streamed is not sent again."""

    def __init__(self, toolbox: Toolbox, mask: Mask) -> None:
        self._toolbox, self._mask = toolbox, mask
        self._numbers = itertools.count(1)
        self._open: dict[tuple[str, str], schema.ToolCallStart] = {}  # by agent and id, which may repeat
        self._streamed = {"text": "", "thought": ""}  # of the reply that is being written
        self._has_spoken = False  # in this turn

    def of(self, event: Event, is_live: bool = True) -> Iterator[Any]:
        """Without `is_live` the event is an old one, and the files are no longer as they were."""
        if isinstance(event, Delta):
            yield self._piece(event)
            return
        match event:
            case Thought() if not any(self._streamed.values()):
                yield schema.AgentThoughtChunk(content=self._text(f"{event.text}\n\n"))
            case ToolCall():
                self._open[event.agent, event.id] = start = self._start(event, is_live)
                yield start
            case Output() if self._open:
                yield self._progress(list(self._open.values())[-1], "in_progress", event.text)
            case ToolResult() if (event.agent, event.id) in self._open:
                start = self._open.pop((event.agent, event.id))
                yield self._progress(start, "completed" if event.ok else "failed", event.text)
            case Notice() if event.level == "warning" or self._streamed["text"]:
                yield self.say(f"({event.text})")
            case Result():
                yield from self._ending(event)
        self._streamed = {"text": "", "thought": ""}

    def _piece(self, delta: Delta) -> Any:
        is_answer = delta.kind == "text" and not delta.agent
        kind = "text" if is_answer else "thought"
        is_first, self._streamed[kind] = not self._streamed[kind], self._streamed[kind] + delta.text
        if not is_answer:
            return schema.AgentThoughtChunk(content=self._text(delta.text))
        return self.say(delta.text) if is_first else schema.AgentMessageChunk(content=self._text(delta.text))

    def say(self, text: str) -> schema.AgentMessageChunk:
        """As a new paragraph."""
        gap, self._has_spoken = "\n\n" * self._has_spoken, True
        return schema.AgentMessageChunk(content=self._text(gap + text))

    def _ending(self, result: Result) -> Iterator[Any]:
        while self._open:
            yield self._progress(self._open.popitem()[1], "failed", "Interrupted.")
        if result.answer is not None and result.answer.strip() != self._streamed["text"].strip():
            yield self.say(result.answer)
        if result.status in ("limit", "refused", "unapproved"):
            yield self.say(str(result.error))
        self._has_spoken = False

    def _start(self, event: ToolCall, is_live: bool) -> schema.ToolCallStart:
        call = Call(event.tool, masked(event.arguments, self._mask))
        tool = self._toolbox.find(event.agent, event.tool)
        start = schema.ToolCallStart(
            tool_call_id=f"call_{next(self._numbers)}",
            title=f"{event.agent} · " * bool(event.agent) + title_of(call),
            kind="execute" if tool and tool.kind == "command" else _KINDS.get(event.tool, "other"),
            status="in_progress" if event.preview is None else "pending",
            raw_input=call.arguments,
        )
        owner = self._toolbox.of_agent(event.agent)
        change = owner.change(Call(event.tool, event.arguments)) if owner and is_live else None
        if change and len(change.before or "") + len(change.after) <= MOST_IN_A_DIFF:
            path, before = str(change.path), change.before and self._mask(change.before)
            start.content = [
                schema.FileEditToolCallContent(path=path, old_text=before, new_text=self._mask(change.after))
            ]
            start.locations = [schema.ToolCallLocation(path=path)]
        return start

    def _progress(self, start: schema.ToolCallStart, status: schema.ToolCallStatus, text: str) -> Any:
        """A diff stays on show once it is made."""
        content: list[Any] = [self._verbatim(text)]
        if start.content and status == "completed":
            content = start.content
        return schema.ToolCallProgress(tool_call_id=start.tool_call_id, status=status, content=content)

    def to_approve(self, approval: Approval) -> schema.ToolCallUpdate:
        """The call that was announced last, with all of what will run."""
        start = list(self._open.values())[-1]
        return schema.ToolCallUpdate(
            tool_call_id=start.tool_call_id,
            title=start.title,
            kind=start.kind,
            raw_input=start.raw_input,
            locations=start.locations,
            content=start.content or [self._verbatim(f"{approval.preview}\n{approval.remark}".strip())],
        )

    def _verbatim(self, text: str) -> schema.ContentToolCallContent:
        """Editors draw Markdown, in which a tool's text could hide a line or load an image."""
        return schema.ContentToolCallContent(content=self._text(fenced(text)))

    def _text(self, text: str) -> schema.TextContentBlock:
        return schema.TextContentBlock(text=self._mask(text))
