"""Builds the request for the model's next reply, and shrinks it if the server rejects it."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial

from reactcli.core.errors import ContextError, ProviderError, UsageError
from reactcli.core.events import Notice, StepEvent
from reactcli.core.messages import CODE_TOOL, Reply, estimate_tokens
from reactcli.history.conversation import Conversation
from reactcli.loop import compaction
from reactcli.loop.budget import Budget
from reactcli.loop.config import LoopConfig
from reactcli.loop.context_builder import ContextBuilder, ModelInput, find_readable_attachments
from reactcli.loop.schema import AnswerSchema
from reactcli.loop.tracing import Span
from reactcli.models.base import Request
from reactcli.tools.code.tool import CodeTool
from reactcli.tools.flow import NextStep
from reactcli.tools.sources.attachments import ATTACHMENT_TOOL


class ModelRequester:
    def __init__(
        self,
        config: LoopConfig,
        conversation: Conversation,
        schema: AnswerSchema | None,
        budget: Budget,
        span: Span,
    ) -> None:
        self.context_builder = ContextBuilder(config.model)
        self._config = config
        self._model = config.model
        self._toolbox = config.toolbox
        self._conversation = conversation
        self._schema = schema
        self._budget = budget
        self._span = span
        self._shown_warnings: set[str] = set()

    def build_input(self) -> ModelInput:
        """Return the messages as the model gets them, and offer the attachment tool if it may be needed."""
        model_input = self.context_builder.build(self._conversation.messages)
        has_code_tool = isinstance(self._toolbox.tools.get(CODE_TOOL), CodeTool)
        get_attachments = None
        if model_input.is_truncated or (model_input.has_files and has_code_tool):
            get_attachments = partial(find_readable_attachments, self._conversation.records, self._model.mask)
        self._toolbox.offer_attachment_tool(get_attachments)
        return model_input

    def request_reply(self, allowed: NextStep) -> Generator[StepEvent, None, Reply]:
        if self._toolbox.refresh_mcp_tools:
            self._toolbox.refresh_mcp_tools(self._toolbox)
        if window := self._model.window:
            used_tokens = compaction.estimate_used_tokens(self._conversation, self.context_builder)
            if used_tokens > window * compaction.THRESHOLD_FRACTION:
                yield from self._compact(window)
        has_compacted = False
        while True:
            model_input = self.build_input()
            for warning in sorted(set(model_input.warnings) - self._shown_warnings):
                self._shown_warnings.add(warning)
                yield Notice(warning)
            try:
                return (yield from self._send(self._build_request(model_input, allowed)))
            except ContextError as error:
                if not has_compacted:
                    has_compacted = yield from self._compact(estimate_tokens(model_input.messages))
                    if has_compacted:
                        continue
                if not self.context_builder.reduce_file_limit(model_input):
                    raise ContextError(
                        f"{error}\nThat is more than the model's context holds: send less."
                    ) from None
            except ProviderError as error:
                explanation = self.context_builder.disable_unsupported_media(error, model_input)
                if not explanation:
                    raise
                yield Notice(self._model.mask(explanation))
                if question := self._conversation.last_question:
                    self.context_builder.check_question(question)

    def _send(self, request: Request) -> Generator[StepEvent, None, Reply]:
        reply = yield from self._span.wrap_provider(self._model.provider, self._model.name).reply(request)
        if reply.stop == "full":
            compaction.charge_discarded_reply(reply, self._conversation, self._model, self._budget)
        return reply

    def _build_request(self, model_input: ModelInput, allowed: NextStep) -> Request:
        self._check_budget()
        return Request(
            system=self._build_system_prompt(),
            environment_prompt=self._config.environment_prompt,
            messages=model_input.messages,
            tools=self._toolbox.specs,
            allowed=self._list_allowed_tools(allowed),
            must_call=allowed.forced,
            schema=self._schema.json if self._schema else None,
            max_tokens=self._budget.tokens_left,
            deadline=self._budget.deadline,
            cost_budget=self._budget.cost_budget,
        )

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
        if allowed.forced or must_answer or ATTACHMENT_TOOL not in self._toolbox.tools:
            return names
        return (*names, ATTACHMENT_TOOL) if self._toolbox.is_attachment_tool(ATTACHMENT_TOOL) else names

    def _compact(self, window: int) -> Generator[StepEvent, None, bool]:
        """Summarise the older messages. Return False if there are none."""
        self._check_budget()
        provider = self._span.wrap_provider(self._model.raw_provider, self._model.name)
        model = replace(self._model, raw_provider=provider)
        summary = yield from compaction.compact(self._conversation, model, window, self._budget)
        return summary is not None

    def _check_budget(self) -> None:
        self._budget.deadline.check()
        self._budget.check_spending()
