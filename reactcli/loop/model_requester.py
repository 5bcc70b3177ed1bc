"""Gets the model's next reply, and keeps the request within the context window."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

from reactcli.core.errors import (
    ContextError,
    LimitError,
    ProviderError,
    RefusalError,
    RejectedError,
)
from reactcli.core.events import Notice, StepEvent
from reactcli.core.messages import Reply, estimate_tokens
from reactcli.history.conversation import Conversation
from reactcli.history.records import Summary
from reactcli.loop.budget import Budget
from reactcli.loop.compaction import THRESHOLD_FRACTION, Compactor, ContextUsage
from reactcli.loop.config import LoopConfig
from reactcli.loop.context_builder import ModelInput
from reactcli.loop.request_builder import RequestBuilder
from reactcli.loop.schema import AnswerSchema
from reactcli.loop.summariser import charge_discarded_reply
from reactcli.loop.tracing import Span
from reactcli.tools.flow import NextStep
from reactcli.tools.output import get_observation_limit

DEFAULT_WINDOW = 100_000  # assumed for /compact if the model's context window is unknown
# If the window is unknown, a rejected request of this size may have been too long, whatever the error says.
MIN_SUSPECTED_OVERFLOW_TOKENS = 8000
MAX_SMALLER_RETRIES = 4
MAX_COMPACTIONS = 3  # for one request


class ModelRequester:
    """Compacts the conversation before the window fills, and shrinks a request that overflows anyway."""

    def __init__(
        self,
        config: LoopConfig,
        conversation: Conversation,
        schema: AnswerSchema | None,
        budget: Budget,
        span: Span,
    ) -> None:
        self.builder = RequestBuilder(config, conversation, schema)
        self._context_builder = self.builder.context_builder
        self._model = config.model
        self._toolbox = config.toolbox
        self._conversation = conversation
        self._budget = budget
        self._span = span
        self._shown_warnings: set[str] = set()
        self._may_compact_for_price = True

    def request_reply(self, allowed: NextStep) -> Generator[StepEvent, None, Reply]:
        if self._toolbox.refresh_mcp_tools:
            self._toolbox.refresh_mcp_tools(self._toolbox)
        used_tokens = self._discover_window()
        usable_tokens = self._model.window.usable_tokens
        if usable_tokens and used_tokens > usable_tokens * THRESHOLD_FRACTION:
            yield from self._compact_before_overflow(used_tokens)
        reply = yield from self._request_until_it_fits(allowed)
        self._record_window()
        return reply

    def compact_all(self, instructions: str) -> Generator[Notice, None, Summary | None]:
        """Replace the whole conversation with a summary. Return None if there is nothing to summarise."""
        self._model.window.read_price_list()
        self._discover_window()
        window = self._model.window.usable_tokens or DEFAULT_WINDOW
        summary = yield from self._build_compactor().summarise_all(window, instructions)
        if summary:
            self._conversation.add(summary)
        return summary

    def _discover_window(self) -> int:
        """Learn the size of the window if it could matter, and return the size of the next request."""
        window = self._model.window
        known_before = window.tokens
        used_tokens = self.builder.estimate_tokens()
        window.discover(used_tokens, self._budget.deadline)
        # The window decides how much of a long file is sent.
        return used_tokens if window.tokens == known_before else self.builder.estimate_tokens()

    def _record_window(self) -> None:
        """A small window shortens Observations, and `replay` must shorten them in the same way."""
        window = self._model.window
        window.discover(0, self._budget.deadline)  # the reply may have shown which server this is
        setup = self._conversation.setup
        if setup and get_observation_limit(setup.context) != self._model.max_observation_chars:
            self._conversation.add(replace(setup, context=window.tokens))

    def _compact_before_overflow(self, used_tokens: int) -> Generator[StepEvent, None, None]:
        window = self._model.window
        assert window.tokens
        compactor = self._build_compactor()
        size = self._choose_target_size(compactor, window.tokens)
        if used_tokens > window.tokens * THRESHOLD_FRACTION:
            if compactor.is_worthwhile(size):
                yield from self._compact(compactor, size, "to free up context")
        elif size < window.tokens and self._may_compact_for_price:
            reason = f"to stay under {size:,} tokens, where the model's price rises"
            try:
                yield from self._compact(compactor, size, reason)
            except (ProviderError, LimitError, RefusalError) as error:
                self._check_budget()
                self._may_compact_for_price = False
                yield Notice(self._model.mask(f"{error}\nGoing on with the whole conversation."))

    def _choose_target_size(self, compactor: Compactor, size: int) -> int:
        """Limit the size to the window, and to the cheapest price tier unless the question fills that."""
        window = self._model.window
        if window.usable_tokens and compactor.fixed_tokens < window.usable_tokens / 2:
            return min(size, window.usable_tokens)
        return min(size, window.tokens or size)

    def _request_until_it_fits(self, allowed: NextStep) -> Generator[StepEvent, None, Reply]:
        compactions = 0
        while True:
            model_input = self.builder.build_input()
            try:
                return (yield from self._send(model_input, allowed))
            except ContextError as error:
                self._discover_window()
                if self.builder.build_input().messages != model_input.messages:
                    continue  # the window is smaller than was known, and the files now fit it
                compactions += 1
                if compactions <= MAX_COMPACTIONS and (
                    yield from self._compact_after_overflow(error, model_input)
                ):
                    continue
                if not self._context_builder.reduce_file_limit(model_input):
                    raise ContextError(f"{error}\n{self._describe_overflow(model_input)}") from None
            except ProviderError as error:
                if explanation := self._context_builder.disable_unsupported_media(error, model_input):
                    yield Notice(self._model.mask(explanation))
                    if question := self._conversation.last_question:
                        self._context_builder.check_question(question)
                elif self._may_be_overflow(error) and (reply := (yield from self._retry_smaller(allowed))):
                    return reply
                else:
                    raise

    def _compact_after_overflow(
        self, error: ContextError, model_input: ModelInput
    ) -> Generator[StepEvent, None, bool]:
        compactor = self._build_compactor()
        # The real limit is below this size. It may be far below the window, as a rate limit is.
        size = self.builder.estimate_input_tokens(model_input)
        size = self._choose_target_size(compactor, min(size, error.max_request_tokens or size))
        return (yield from self._compact(compactor, size, "to free up context"))

    def _describe_overflow(self, model_input: ModelInput) -> str:
        window = self._model.window.tokens
        of_size = f" of {window:,} tokens" if window else ""
        return (
            f"That is more than the model's context{of_size} holds: the system prompt and tools have about "
            f"{self.builder.estimate_prompt_tokens():,} tokens, and the remaining messages "
            f"about {estimate_tokens(model_input.messages):,}. Send less, or use a larger window."
        )

    def _may_be_overflow(self, error: ProviderError) -> bool:
        """Servers word an overflow in many ways, so any rejection of a large request may be one."""
        if not (isinstance(error, RejectedError) and error.may_be_overflow):
            return False
        window = self._model.window.tokens
        return self.builder.estimate_tokens() >= (window // 2 if window else MIN_SUSPECTED_OVERFLOW_TOKENS)

    def _retry_smaller(self, allowed: NextStep) -> Generator[StepEvent, None, Reply | None]:
        """Send less input. If that fails too, return None and leave the conversation as it was."""
        capabilities = self._model.capabilities
        max_text_bytes = capabilities.max_text_bytes
        with suppress(RejectedError, ContextError):
            model_input = self.builder.build_input()
            compactor = self._build_compactor()
            size = self._choose_target_size(compactor, self.builder.estimate_input_tokens(model_input))
            summary = yield from compactor.summarise_older(size, "since the request may have been too long")
            # The summary is tried first. Each later attempt sends less of the files and results.
            is_smaller = summary is not None or self._context_builder.reduce_file_limit(model_input)
            for _ in range(MAX_SMALLER_RETRIES):
                if not is_smaller:
                    break
                model_input = self.builder.build_input(summary)
                with suppress(RejectedError, ContextError):
                    reply = yield from self._send(model_input, allowed)
                    if summary:
                        self._conversation.add(summary)
                    return reply
                is_smaller = self._context_builder.reduce_file_limit(model_input)
        capabilities.max_text_bytes = max_text_bytes
        return None

    def _send(self, model_input: ModelInput, allowed: NextStep) -> Generator[StepEvent, None, Reply]:
        self._check_budget()
        request = self.builder.build(model_input, allowed, self._budget)
        window = self._model.window
        if window.truncates_silently and window.tokens and request.estimated_tokens > window.tokens:
            raise ContextError(
                "The request is not sent, since the server would drop a part of it in silence."
            )
        for warning in sorted(set(model_input.warnings) - self._shown_warnings):
            self._shown_warnings.add(warning)
            yield Notice(warning)
        reply = yield from self._span.wrap_provider(self._model.provider, self._model.name).reply(request)
        if reply.stop == "full":
            charge_discarded_reply(reply, self._conversation, self._model, self._budget)
        return reply

    def _build_compactor(self) -> Compactor:
        provider = self._span.wrap_provider(self._model.raw_provider, self._model.name)
        usage = ContextUsage(self.builder.estimate_tokens(), self.builder.estimate_prompt_tokens())
        return Compactor(self._conversation, replace(self._model, raw_provider=provider), self._budget, usage)

    def _compact(self, compactor: Compactor, window: int, reason: str) -> Generator[StepEvent, None, bool]:
        """Summarise the older messages. Return False if there are none."""
        self._check_budget()
        summary = yield from compactor.summarise_older(window, reason)
        if summary:
            self._conversation.add(summary)
        return summary is not None

    def _check_budget(self) -> None:
        self._budget.deadline.check()
        self._budget.check_spending()
