"""Builds the request for the model's next reply: the system prompt, the tools and the messages."""

from functools import partial

from reactcli.core.errors import UsageError
from reactcli.core.messages import (
    ATTACHMENT_TOOL,
    CODE_TOOL,
    Message,
    Observation,
    Reply,
    User,
    estimate_tokens,
)
from reactcli.history.conversation import Conversation
from reactcli.history.records import Summary, Undo
from reactcli.loop.budget import Budget
from reactcli.loop.config import LoopConfig
from reactcli.loop.context_builder import ContextBuilder, ModelInput, find_readable_attachments
from reactcli.loop.schema import AnswerSchema
from reactcli.models.base import Request, estimate_prompt_tokens
from reactcli.tools.code.tool import CodeTool
from reactcli.tools.flow import NextStep


class RequestBuilder:
    def __init__(self, config: LoopConfig, conversation: Conversation, schema: AnswerSchema | None) -> None:
        self.context_builder = ContextBuilder(config.model)
        self._config = config
        self._model = config.model
        self._toolbox = config.toolbox
        self._conversation = conversation
        self._schema = schema
        self._get_attachments = partial(find_readable_attachments, conversation.records, config.model.mask)
        self._has_text_to_read = False

    def build_input(self, summary: Summary | None = None) -> ModelInput:
        """Return the messages as the model gets them, or would get them after the summary."""
        messages = self._conversation.messages
        model_input = self.context_builder.build(summary.apply_to(messages) if summary else messages)
        has_code_tool = isinstance(self._toolbox.tools.get(CODE_TOOL), CodeTool)
        self._has_text_to_read = model_input.is_truncated or (model_input.has_files and has_code_tool)
        self._toolbox.offer_attachment_tool(self._get_attachments if self._needs_attachment_tool else None)
        return model_input

    @property
    def _needs_attachment_tool(self) -> bool:
        """A tool that appeared later would invalidate the provider's cache, and Claude's earlier thinking.

        So it is offered from the start, except to an agent without tools, and to the embedded model, which
        would call it needlessly.
        """
        has_tools = any(tool.kind != ATTACHMENT_TOOL for tool in self._toolbox.offered)
        return self._has_text_to_read or (has_tools and not self._model.is_embedded)

    def build(self, model_input: ModelInput, allowed: NextStep, budget: Budget) -> Request:
        return Request(
            system=self._build_system_prompt(),
            environment_prompt=self._config.environment_prompt,
            messages=model_input.messages,
            tools=self._toolbox.specs,
            allowed=self._list_allowed_tools(allowed),
            must_call=allowed.forced,
            schema=self._schema.json if self._schema else None,
            max_tokens=budget.tokens_left,
            deadline=budget.deadline,
            cost_budget=budget.cost_budget,
        )

    def estimate_prompt_tokens(self) -> int:
        return estimate_prompt_tokens(self._build_system_prompt(), self._toolbox.specs)

    def estimate_tokens(self) -> int:
        """Return the size of the next request: the provider's last count, plus an estimate of the rest."""
        newer: list[Message] = []
        for record in reversed(self._conversation.records):
            if isinstance(record, Reply) and record.usage.total:
                if record.model in ("", self._model.name) and not self._conversation.was_edited:
                    return record.usage.total + estimate_tokens(self.context_builder.build(newer).messages)
                break
            if isinstance(record, User | Reply | Observation):
                newer.append(record)
            elif isinstance(record, Summary | Undo):  # any earlier count is out of date
                break
        return self.estimate_input_tokens(self.build_input())

    def estimate_input_tokens(self, model_input: ModelInput) -> int:
        """Return the size of a request with this input, without using any count from the provider."""
        return estimate_tokens(model_input.messages) + self.estimate_prompt_tokens()

    def _build_system_prompt(self) -> str:
        parts = [self._config.system]
        if flow_lines := self._toolbox.flow.describe():
            heading = "The tools have an order. Any tool not named here leads back to the start."
            parts.append("\n".join([heading, *flow_lines]))
        if self._schema:
            parts.append(self._schema.instruction)
        parts.append(self._config.environment_prompt)
        return "\n\n".join(part for part in parts if part)

    def _list_allowed_tools(self, allowed: NextStep) -> tuple[str, ...] | None:
        """Return the names of the tools that the model may call now, or None for all of them."""
        if allowed.tools is None:
            return None
        names = tuple(name for name in allowed.tools if not self._toolbox.gate.rules.denies_every_call(name))
        if allowed.forced and not names:
            raise UsageError(f"The flow allows {allowed}, and a rule denies every call of that tool.")
        must_answer = self._schema is not None and not names  # without tools, a server can enforce the schema
        if allowed.forced or must_answer or not self._has_text_to_read:
            return names
        return (*names, ATTACHMENT_TOOL) if self._toolbox.is_attachment_tool(ATTACHMENT_TOOL) else names
