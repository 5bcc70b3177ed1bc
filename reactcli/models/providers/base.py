"""The base class of the HTTP providers. It sends requests, and adapts a request that the server rejects."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import chain
from typing import ClassVar

from reactcli.core.deadline import Deadline
from reactcli.core.errors import OutputLimitError, ProviderError, RejectedError
from reactcli.core.events import Notice
from reactcli.core.files import hash_text
from reactcli.core.messages import Json, Reply, Usage, estimate_tokens
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.models.base import MIN_OUTPUT_TOKENS, ReplyStream, Request
from reactcli.models.providers.caching import CacheWarmUp
from reactcli.models.providers.schema_fallback import ToolSchemaFallback
from reactcli.models.transport.endpoint import Endpoint
from reactcli.models.transport.http import HttpTransport
from reactcli.models.transport.idle import IdleTimer
from reactcli.models.transport.sse import KEEP_ALIVE

# The names under which the user's options or a request body may set the output token limit.
_OUTPUT_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class WireProvider(ABC):
    """A provider that calls a model over HTTP.

    A subclass implements one wire format. It sets the class attributes, implements `encode`, `decode` and
    `is_progress`, and may extend `adapt`.
    """

    sdk_package: ClassVar[str]
    sdk_client_class: ClassVar[str]
    path: ClassVar[str]  # where requests are posted, relative to the base URL
    models_path: ClassVar = "/models"
    default_output_tokens: ClassVar = 32_000  # used where a limit is needed and the user has set none
    # Body fields that a request works without, each with a pattern for the error that rejects it.
    optional_fields: ClassVar[dict[str, str]]

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        # Body fields and features that the server rejects. A field named here is left out of every request.
        self.unsupported: set[str] = set()
        # Digests of the replies whose signed or encrypted reasoning the server has rejected.
        self._rejected_reasoning: set[str] = set()
        self._schema_fallback = ToolSchemaFallback()
        self._cache_warm_up = CacheWarmUp()
        self.transport = HttpTransport(self.sdk_package, self.sdk_client_class, endpoint)

    @abstractmethod
    def encode(self, request: Request) -> Json:
        """Return the JSON body for a request. Fields whose value is None are not sent."""

    @abstractmethod
    def decode(self, events: Iterator[Json], request: Request) -> ReplyStream:
        """Read the server's events, yield deltas as they arrive, and return the complete reply."""

    @abstractmethod
    def is_progress(self, event: Json) -> bool:
        """Return whether the event carries a part of the reply, and does not only keep the stream open."""

    @property
    def writes_cache(self) -> bool:
        """Whether requests ask the provider to write a prompt cache, which costs extra."""
        return False

    @property
    def has_dropped_reasoning(self) -> bool:
        return bool(self._rejected_reasoning) or "reasoning" in self.unsupported

    def get_max_output_tokens(self, request: Request) -> int:
        """Return the most tokens that the reply may have, before any cost limit is applied."""
        max_tokens: int = self.default_output_tokens
        for name in _OUTPUT_LIMIT_FIELDS:
            configured = self.endpoint.options.get(name)
            if isinstance(configured, int) and configured > 0:
                max_tokens = configured
                break
        return min(max_tokens, request.max_tokens or max_tokens)

    def reply(self, request: Request) -> ReplyStream:
        while True:
            body = self._build_body(request)
            try:
                reply = yield from self._send(body, request)
                return _finalize_reply(reply, request)
            except OutputLimitError as error:
                tokens = error.allowed_tokens
                if not MIN_OUTPUT_TOKENS <= tokens < (request.reserved_output_tokens or tokens + 1):
                    raise
                request = replace(request, reserved_output_tokens=tokens)
                yield Notice(
                    f"The account allows only {tokens:,} output tokens now; retrying with that limit."
                )
            except RejectedError as error:
                # If the body would differ now, another thread found a workaround while this request was sent.
                if self._build_body(request) != body:
                    continue
                error_text = f"{error} {error.code}"
                if notice := self._schema_fallback.adapt(body, error_text):
                    yield notice
                elif workaround := self.adapt(body, request, error_text):
                    yield Notice(workaround, "info")
                elif self._build_body(request) == body:
                    raise
            except (AttributeError, IndexError, KeyError, TypeError) as error:
                host = self.endpoint.host
                raise ProviderError(f"{host} sent a reply in an unknown form ({error!r}).") from error

    def _send(self, body: Json, request: Request) -> ReplyStream:
        idle_timer = IdleTimer(self.endpoint)
        with closing(self.transport.stream(self.path, body, request.deadline, idle_timer)) as events:
            with self._cache_warm_up.wait_for_turn(request) if self.writes_cache else nullcontext():
                first_events = yield from self._wait_for_progress(events, idle_timer)
            all_events = self._reset_on_progress(chain(first_events, events), idle_timer)
            return (yield from self.decode(all_events, request))

    def _wait_for_progress(
        self, events: Iterator[Json], idle_timer: IdleTimer
    ) -> Generator[Notice, None, list[Json]]:
        """Return the events up to the start of the reply, and tell the user if that takes long."""
        first_events = []
        for event in events:
            if event is not KEEP_ALIVE:
                first_events.append(event)
                if self.is_progress(event):
                    break
            if notice := idle_timer.take_notice():
                yield notice
        return first_events

    def _reset_on_progress(self, events: Iterator[Json], idle_timer: IdleTimer) -> Iterator[Json]:
        for event in events:
            if event is not KEEP_ALIVE:
                yield event
                # Reset afterwards, so that the time that the caller takes over an event does not count.
                if self.is_progress(event):
                    idle_timer.reset()

    def _build_body(self, request: Request) -> Json:
        fields = self.encode(self._schema_fallback.apply(request))
        body = {
            name: value
            for name, value in fields.items()
            if value is not None and name not in self.unsupported
        }
        if request.reserved_output_tokens:  # no option may raise the limit above what is paid for
            for name in _OUTPUT_LIMIT_FIELDS:
                if name in body:
                    body[name] = request.reserved_output_tokens
        return body

    def can_resend_reasoning(self, reply: Reply, origin: str) -> bool:
        """Return whether an earlier reply may be sent back with its signed or encrypted reasoning."""
        if reply.origin != origin:
            return False
        return not self._rejected_reasoning or _digest_reasoning(reply) not in self._rejected_reasoning

    def drop_reasoning(self, request: Request) -> bool:
        """Stop resending the reasoning of the request's replies. Return False if that changes nothing."""
        digests = {_digest_reasoning(message) for message in request.messages if isinstance(message, Reply)}
        has_changed = not digests <= self._rejected_reasoning
        self._rejected_reasoning |= digests
        return has_changed

    def adapt(self, body: Json, request: Request, error_text: str) -> str | None:
        """Work around the server's rejection of `body`, for this request and all later ones.

        Return a description of the workaround for the user, or None if there is no workaround.
        """
        for name, pattern in self.optional_fields.items():
            if name in body and re.search(pattern, error_text, re.IGNORECASE):
                self.unsupported.add(name)
                return f"The server rejects `{name}`; retrying without it."
        return None

    def list_models(self, deadline: Deadline) -> set[str]:
        """Return the ids of the models that the server lists."""
        body = self.transport.fetch_json(self.models_path, deadline)
        try:
            models = body if isinstance(body, list) else (body["data"] or [])  # Together sends a bare list
            return {model["id"].removeprefix("models/") for model in models}  # Gemini adds this prefix
        except (AttributeError, KeyError, TypeError) as error:
            raise ProviderError(
                f"{self.endpoint.host} sent no list of models. Check the base URL."
            ) from error


def _digest_reasoning(reply: Reply) -> str:
    return hash_text(repr(reply.native))


def _finalize_reply(reply: Reply, request: Request) -> Reply:
    """Make the text safe to encode, and estimate the usage if the server sent none, so that budgets work."""
    usage = reply.usage
    if not usage.total:
        usage = Usage(request.estimated_tokens, estimate_tokens([reply]))
    return replace(
        reply, text=sanitize_surrogates(reply.text), thought=sanitize_surrogates(reply.thought), usage=usage
    )
