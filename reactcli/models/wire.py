"""Sends a request through an SDK, in any wire format, and mends one that the server rejects."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from reactcli.core.deadline import Deadline
from reactcli.core.decoding import encodable
from reactcli.core.errors import AccountError, PassingError, ProviderError, ReactError, RejectedError
from reactcli.core.events import Notice
from reactcli.core.files import digest
from reactcli.core.messages import (
    Json,
    Reply,
    Usage,
    estimate_tokens,
)
from reactcli.models.base import ReplyStream, Request
from reactcli.models.endpoint import Endpoint
from reactcli.models.faults import classify
from reactcli.models.lines import Lines
from reactcli.models.sse import read_events
from reactcli.models.toolforms import ToolForms

CONNECT_SECONDS, SILENCE_SECONDS = 10.0, 600.0
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")  # as options may name it


class WireProvider(ABC):
    """A provider over HTTP. Subclasses say how to write a request and how to read its events."""

    sdk: ClassVar[tuple[str, str]]  # the package and its client class
    path: ClassVar[str]
    models_path: ClassVar = "/models"
    usual_output: ClassVar = 32_000  # tokens, where a limit has to be named and the user has named none
    # Fields that a request works without, and how a server that rejects one words it.
    optional: ClassVar[dict[str, str]]

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.refused: set[str] = set()
        self._disowned: set[str] = set()  # digests of replies whose sealed thinking the server has rejected
        self._tool_forms = ToolForms()
        self.lines = Lines(*self.sdk, endpoint)

    @abstractmethod
    def encode(self, request: Request) -> Json: ...

    @abstractmethod
    def decode(self, events: Iterator[Json], request: Request) -> ReplyStream: ...

    def output_room(self, request: Request) -> int:
        """The most tokens that the reply may have, money aside."""
        chosen = (self.endpoint.options.get(name) for name in _OUTPUT_LIMITS)
        room = next((limit for limit in chosen if isinstance(limit, int) and limit > 0), self.usual_output)
        return min(room, request.max_tokens or room)

    def reply(self, request: Request) -> ReplyStream:
        while True:
            body = self._body(request)
            try:
                with closing(self._post(body, request.deadline)) as events:
                    return _finished((yield from self.decode(events, request)), request)
            except RejectedError as error:
                # Another thread may have found the remedy while this request was on its way.
                is_unchanged, complaint = self._body(request) == body, f"{error} {error.code}"
                if is_unchanged and (notice := self._tool_forms.adapt(body, complaint)):
                    yield notice
                elif is_unchanged and (remedy := self.adapt(body, request, complaint)):
                    yield Notice(remedy, "info")
                elif self._body(request) == body:
                    raise
            except (AttributeError, IndexError, KeyError, TypeError) as error:
                host = self.endpoint.host
                raise ProviderError(f"{host} sent a reply in an unknown form ({error!r}).") from error

    def _body(self, request: Request) -> Json:
        whole = self.encode(self._tool_forms.applied_to(request))
        body = {
            name: value for name, value in whole.items() if value is not None and name not in self.refused
        }
        if request.paid_output:  # no option may raise it
            body |= dict.fromkeys(body.keys() & _OUTPUT_LIMITS, request.paid_output)
        return body

    def is_own(self, reply: Reply, origin: str) -> bool:
        """Whether the reply may go back with its sealed thinking."""
        return reply.origin == origin and not (self._disowned and _seal_of(reply) in self._disowned)

    def disown(self, request: Request) -> bool:
        """Send the request's replies without their thinking from now on. False if that is so already."""
        seals = {_seal_of(message) for message in request.messages if isinstance(message, Reply)}
        is_news = not seals <= self._disowned
        self._disowned |= seals
        return is_news

    def adapt(self, body: Json, request: Request, complaint: str) -> str | None:
        """Change what later requests hold, and say how. None when the complaint has no remedy."""
        for name, wording in self.optional.items():
            if name in body and re.search(wording, complaint, re.IGNORECASE):
                self.refused.add(name)
                return f"The server rejects `{name}`; asking again without it."
        return None

    def model_names(self, deadline: Deadline) -> set[str]:
        import httpx2

        with self._client(deadline) as (client, options):
            response = client.get(self.models_path, cast_to=httpx2.Response, options=options)
        try:
            listed = response.json()
            models = listed if isinstance(listed, list) else listed["data"] or []  # Together's is bare
            return {model["id"].removeprefix("models/") for model in models}  # which Gemini puts before each
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ProviderError(
                f"{self.endpoint.host} sent no list of models. Check the base URL."
            ) from error

    def _post(self, body: Json, deadline: Deadline) -> Generator[Json, None, None]:
        import httpx2

        # A cloud's client moves the model into the path, so it needs the body unwritten.
        sent: Json = {"body": body} if self.endpoint.cloud else {"content": json.dumps(body).encode()}
        with self._client(deadline) as (client, options):
            response = client.post(self.path, cast_to=httpx2.Response, stream=True, options=options, **sent)
            with closing(response):
                yield from read_events(response.iter_bytes(), self.endpoint.mask)

    @contextmanager
    def _client(self, deadline: Deadline) -> Iterator[tuple[Any, Json]]:
        """A client and the options for one request. Whatever goes wrong in the block becomes a ReactError."""
        import httpx2

        sdk = self.lines.load()
        deadline.check()
        patience = min(SILENCE_SECONDS, deadline.remaining + 0.01)
        options = {"timeout": httpx2.Timeout(patience, connect=min(CONNECT_SECONDS, patience))}
        try:
            with self.lines.client_until(deadline) as client:
                yield client, options
        except sdk.APIStatusError as error:
            deadline.check()
            raise classify(
                error.status_code, error.body, self.endpoint.mask, error.response.headers
            ) from None
        except (sdk.APIConnectionError, httpx2.HTTPError) as error:
            deadline.check()
            cause = str(error.__cause__ or error).rstrip(".") or type(error).__name__
            raise PassingError(f"The connection to {self.endpoint.host} failed: {cause}.") from None
        except ReactError:
            deadline.check()
            raise
        except Exception as error:
            if not self.endpoint.cloud:
                raise
            # boto3 and google-auth raise errors of many kinds when they find no credentials.
            cause = self.endpoint.mask(str(error)).rstrip(".")
            raise AccountError(f"Cannot sign in to {self.endpoint.vendor}: {cause}.") from None


def _seal_of(reply: Reply) -> str:
    return digest(repr(reply.native))


def _finished(reply: Reply, request: Request) -> Reply:
    """Make the text safe to encode, and guess the usage if none came, so that budgets still hold."""
    usage = reply.usage
    if not usage.total:
        usage = Usage(request.estimated_tokens, estimate_tokens([reply]))
    return replace(reply, text=encodable(reply.text), thought=encodable(reply.thought), usage=usage)
