"""One conversation with an editor over ACP."""

import asyncio
import os
from typing import Any

from acp import schema

from reactcli.agent import Agent
from reactcli.core.errors import UsageError
from reactcli.core.events import Event, Question, Result, SteeringMessage
from reactcli.guard.approval_requests import MAX_SUGGESTED_RULES_CHARS, ApprovalRequest, ApprovalResponse
from reactcli.guard.modes import MODE_SUMMARIES
from reactcli.history.export import conversation_to_events
from reactcli.media.file_blocks import strip_files
from reactcli.serve.acp_files import EDITOR_ERRORS, AcpBuffers
from reactcli.serve.acp_input import build_question
from reactcli.serve.acp_updates import UpdateBuilder
from reactcli.serve.common import Worker, open_conversation


class AcpSession:
    """`saved_id` is the id of a saved conversation to resume."""

    def __init__(
        self, base_agent: Agent, saved_id: str | None, editor: Any, capabilities: schema.ClientCapabilities
    ) -> None:
        self._editor = editor
        buffers = None
        if capabilities.fs and capabilities.fs.read_text_file:
            buffers = AcpBuffers(self._request, capabilities.fs)
        self.agent = open_conversation(base_agent, self._request_approval, saved_id, buffers)
        self.id = self.agent.get_conversation().id or os.urandom(6).hex()
        self._updates = UpdateBuilder(self.agent.get_tools(), self.agent.mask)
        self.worker: Worker | None = None  # set while a prompt is being answered

    def describe_modes(self) -> schema.SessionModeState:
        modes = [
            schema.SessionMode(id=mode, name=mode.capitalize(), description=summary)
            for mode, summary in MODE_SUMMARIES.items()
        ]
        return schema.SessionModeState(current_mode_id=self.agent.get_mode(), available_modes=modes)

    def _request(self, method: str, **parameters: Any) -> Any:
        """From a thread of the run, call a method of the editor. Return None if the run is cancelled."""
        worker = self.worker
        if worker is None:
            return None
        return worker.run_on_loop(getattr(self._editor, method)(session_id=self.id, **parameters))

    async def _send(self, updates: list[Any]) -> None:
        for update in updates:
            await self._editor.session_update(session_id=self.id, update=update)

    async def send_history(self) -> None:
        """Send the saved conversation to the editor, as it expects when it loads a session."""
        for event in conversation_to_events(self.agent.get_conversation()):
            if isinstance(event, Question | SteeringMessage):
                # An empty result closes any tool calls that the previous turn left open.
                await self._send(list(self._updates.convert(Result())))
                content = schema.TextContentBlock(text=strip_files(event.text))
                await self._send([schema.UserMessageChunk(content=content)])
            else:
                await self._send(list(self._updates.convert(event, is_live=False)))
        await self._send(list(self._updates.convert(Result())))

    async def answer(self, blocks: list[Any]) -> Result:
        """Run the agent on one prompt, and stream its events to the editor."""
        if self.worker and self.worker.deadline.is_cancelled:
            await self.worker.stop()
        if self.worker:
            raise UsageError("This session is still answering. Cancel that first.")
        worker = Worker()
        self.worker = worker
        final_updates: list[Any] = []  # sent from the event loop, since a cancelled worker cannot send

        def on_event(event: Event) -> None:
            updates = list(self._updates.convert(event))
            if isinstance(event, Result) or worker.deadline.is_cancelled:
                final_updates.extend(updates)
            elif updates:
                worker.run_on_loop(self._send(updates))

        def run_agent() -> Result:
            question = build_question(blocks, self.agent.get_context())
            return self.agent.watch(question, on_event, deadline=worker.deadline)

        try:
            result = await worker.start(run_agent)
            await self._send(final_updates)
            return result
        except asyncio.CancelledError:
            await worker.stop()
            raise
        finally:
            self.worker = None

    def _request_approval(self, approval: ApprovalRequest) -> ApprovalResponse | None:
        """Ask the user to approve a call, from the worker thread. Return None if the editor cannot ask."""
        always_allowed = ", ".join(map(str, approval.suggested_rules))
        options = [schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once")]
        if 0 < len(always_allowed) <= MAX_SUGGESTED_RULES_CHARS:
            name = f"Always allow {always_allowed}"
            options.append(schema.PermissionOption(option_id="always", name=name, kind="allow_always"))
            if approval.can_save_rules:
                name = f"{name} in this project"
                options.append(schema.PermissionOption(option_id="save", name=name, kind="allow_always"))
        options.append(schema.PermissionOption(option_id="no", name="Deny", kind="reject_once"))
        call = self._updates.describe_pending_call(approval)
        assert self.worker
        try:
            response = self._request("request_permission", tool_call=call, options=options)
        except EDITOR_ERRORS:
            return None
        outcome = response.outcome if response else None
        chosen = getattr(outcome, "option_id", "no")  # a cancelled request has no option, and is a denial
        if chosen == "no" or chosen not in [option.option_id for option in options]:
            return ApprovalResponse(False)
        self.worker.run_on_loop(
            self._send([schema.ToolCallProgress(tool_call_id=call.tool_call_id, status="in_progress")])
        )
        if chosen == "yes":
            return ApprovalResponse(True)
        return ApprovalResponse(True, approval.suggested_rules, saves_rules=chosen == "save")

    async def close(self) -> None:
        if self.worker:
            await self.worker.stop()
        await asyncio.to_thread(self.agent.close)  # a background process may take seconds to stop
