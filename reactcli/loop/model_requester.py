"""Gets the model's next reply: writes the request, and makes it fit when the server finds fault with it."""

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
from reactcli.tools.flow import NextStep
from reactcli.tools.sources.attachments import ATTACHMENT_TOOL


class ModelRequester:
    def __init__(
        self,
        role: LoopConfig,
        conversation: Conversation,
        schema: AnswerSchema | None,
        budget: Budget,
        span: Span,
    ) -> None:
        self._role, self._model, self._toolbox = role, role.model, role.toolbox
        self._conversation, self._schema, self._budget, self._span = conversation, schema, budget, span
        self.view = ContextBuilder(role.model)
        self._said: set[str] = set()

    def look(self) -> ModelInput:
        """The conversation as the model is to get it now. The reader is offered where it may be needed."""
        shown = self.view.build(self._conversation.messages)
        attachments = partial(find_readable_attachments, self._conversation.records, self._model.mask)
        is_needed = shown.is_truncated or (shown.has_files and self._toolbox.is_code(CODE_TOOL))
        self._toolbox.offer_reader(attachments if is_needed else None)
        return shown

    def reply(self, allowed: NextStep) -> Generator[StepEvent, None, Reply]:
        self._toolbox.refresh()
        window, has_compacted = self._model.window, False
        if (
            window
            and compaction.estimate_used_tokens(self._conversation, self.view)
            > window * compaction.THRESHOLD_FRACTION
        ):
            yield from self._compact(window)
        while True:
            shown = self.look()
            for remark in sorted(set(shown.warnings) - self._said):
                self._said.add(remark)
                yield Notice(remark)
            try:
                return (yield from self._send(self._request(shown, allowed)))
            except ContextError as error:
                if not has_compacted and (yield from self._compact(estimate_tokens(shown.messages))):
                    has_compacted = True
                elif not self.view.reduce_file_limit(shown):
                    raise ContextError(
                        f"{error}\nThat is more than the model's context holds: send less."
                    ) from None
            except ProviderError as error:
                if not (remedy := self.view.disable_unsupported_media(error, shown)):
                    raise
                yield Notice(self._model.mask(remedy))
                if question := self._conversation.last_question:
                    self.view.check_question(question)

    def _send(self, request: Request) -> Generator[StepEvent, None, Reply]:
        reply = yield from self._span.wrap_provider(self._model.provider, self._model.name).reply(request)
        if reply.stop == "full":
            compaction.charge_discarded_reply(reply, self._conversation, self._model, self._budget)
        return reply

    def _request(self, shown: ModelInput, allowed: NextStep) -> Request:
        self._budget.check()
        notes, tools = [self._role.system], allowed.tools
        if tools is not None:
            tools = tuple(name for name in tools if not self._toolbox.gate.rules.denies_every_call(name))
            if allowed.forced and not tools:
                raise UsageError(f"The flow allows {allowed}, and a rule denies every call of that tool.")
        if order := self._toolbox.flow.describe():
            heading = "The tools have an order. Any tool not named here leads back to the start."
            notes.append("\n".join([heading, *order]))
        if self._schema:
            notes.append(self._schema.instruction)
        must_answer = self._schema and tools == ()  # with no tools, servers can enforce the schema
        if (
            tools is not None
            and self._toolbox.is_reader(ATTACHMENT_TOOL)
            and not (allowed.forced or must_answer)
        ):
            tools = (*tools, ATTACHMENT_TOOL)
        return Request(
            system="\n\n".join(filter(None, [*notes, self._role.environment_prompt])),
            environment_prompt=self._role.environment_prompt,
            messages=shown.messages,
            tools=self._toolbox.specs,
            allowed=tools,
            must_call=allowed.forced,
            schema=self._schema.json if self._schema else None,
            max_tokens=self._budget.tokens_left,
            deadline=self._budget.deadline,
            cost_budget=self._budget.cost_budget,
        )

    def _compact(self, window: int) -> Generator[StepEvent, None, bool]:
        """Summarise the older turns. False if there are none."""
        self._budget.check()
        model = replace(
            self._model, raw_provider=self._span.wrap_provider(self._model.raw_provider, self._model.name)
        )
        return bool((yield from compaction.compact(self._conversation, model, window, self._budget)))
