"""What the three wire formats share: sending through an SDK, and reading the stream as plain dicts."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar
from urllib.parse import urlsplit

from reactcli.core.deadline import Deadline
from reactcli.core.decoding import encodable
from reactcli.core.errors import PassingError, ProviderError, ReactError, RejectedError
from reactcli.core.events import Notice
from reactcli.core.files import digest
from reactcli.core.messages import (
    CUT_OFF,
    Call,
    Json,
    Message,
    Observation,
    Reply,
    Usage,
    estimate_tokens,
    parse_json,
)
from reactcli.guard.secrets import Mask
from reactcli.models.base import ReplyStream, Request
from reactcli.models.faults import classify
from reactcli.models.lines import Lines

CONNECT_SECONDS, SILENCE_SECONDS = 10.0, 600.0
MAX_RESPONSE_BYTES = 200_000_000
DONE: Json = {"type": "[DONE]"}
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")  # as options may name it


@dataclass(frozen=True)
class Endpoint:
    model: str
    base_url: str
    key: str | None = field(default=None, repr=False)
    options: Json = field(default_factory=dict)
    mask: Mask = str  # for what the server says, which may quote a key

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]


class WireProvider(ABC):
    """A provider over HTTP. Subclasses say how to write a request and how to read its events."""

    sdk: ClassVar[tuple[str, str]]  # the package and its client class
    path: ClassVar[str]
    usual_output: ClassVar = 32_000  # tokens, where a limit has to be named and the user has named none
    # Fields that a request works without, and how a server that rejects one words it.
    optional: ClassVar[dict[str, str]]

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.refused: set[str] = set()
        # With no key, the SDK would send one that it finds in the environment.
        self.lines = Lines(*self.sdk, api_key=endpoint.key or "none", base_url=endpoint.base_url)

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
            body = {name: value for name, value in self.encode(request).items() if value is not None}
            body = {name: value for name, value in body.items() if name not in self.refused}
            if request.paid_output:  # no option may raise it
                body |= dict.fromkeys(body.keys() & _OUTPUT_LIMITS, request.paid_output)
            try:
                with closing(self._post(body, request.deadline)) as events:
                    return _finished((yield from self.decode(events, request)), request)
            except RejectedError as error:
                if not (remedy := self.adapt(body, request, str(error))):
                    raise
                yield Notice(remedy, "info")
            except (AttributeError, IndexError, KeyError, TypeError) as error:
                raise ProviderError(
                    f"{self.endpoint.host} sent a reply in an unknown form ({error!r})."
                ) from error

    def adapt(self, body: Json, request: Request, complaint: str) -> str | None:
        """Change what later requests hold, and say how. None when the complaint has no remedy."""
        for name, wording in self.optional.items():
            if name in body and re.search(wording, complaint, re.IGNORECASE):
                self.refused.add(name)
                return f"The server rejects `{name}`; asking again without it."
        return None

    def _post(self, body: Json, deadline: Deadline) -> Generator[Json, None, None]:
        import httpx2

        sdk = self.lines.load()
        deadline.check()
        patience = min(SILENCE_SECONDS, deadline.remaining + 0.01)
        options = {"timeout": httpx2.Timeout(patience, connect=min(CONNECT_SECONDS, patience))}
        content = json.dumps(body).encode()
        try:
            with self.lines.client_until(deadline) as client:
                response = client.post(
                    self.path, content=content, cast_to=httpx2.Response, stream=True, options=options
                )
                with closing(response):
                    yield from read_events(response.iter_bytes(), self.endpoint.mask)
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


def read_events(chunks: Iterable[bytes], mask: Mask = str) -> Iterator[Json]:
    """Server-sent events, or the one JSON body of a server that does not stream.

    The SDKs' own readers hide `[DONE]`, the only sign that some servers' replies are whole.
    """
    data: list[bytes] = []
    other: list[bytes] = []
    streamed = False
    for line in _lines(chunks):
        if line.startswith(b"data:"):
            streamed = True
            data.append(line[5:].strip())
        elif line:
            if not streamed and not line.startswith((b":", b"event:")):
                other.append(line)
        elif payload := b"\n".join(data):
            data = []
            yield _event(payload, PassingError("The reply's stream broke in the middle of an event."), mask)
    if other and not streamed:
        body = b"\n".join(other)
        start = mask(body.decode(errors="replace"))[:80]
        not_json = ProviderError(f"The server's reply is not JSON: {start!r}. Check the base URL.")
        yield _event(body, not_json, mask)
        yield DONE


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished: list[bytes] = []
    size = 0
    for chunk in chunks:
        if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
            raise ProviderError(f"The reply's stream is over the limit of {MAX_RESPONSE_BYTES // 10**6} MB.")
        *whole, rest = chunk.split(b"\n")
        for line in whole:
            yield b"".join([*unfinished, line]).rstrip(b"\r")
            unfinished = []
        unfinished.append(rest)
    yield from (b"".join(unfinished).rstrip(b"\r"), b"")


def _event(payload: bytes, unreadable: ProviderError, mask: Mask) -> Json:
    if payload == b"[DONE]":
        return DONE
    try:
        event = json.loads(payload.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise unreadable from None
    if not isinstance(event, dict) or event.get("error") or event.get("type") == "error":
        raise classify(None, event, mask)
    return event


def incomplete() -> PassingError:
    return PassingError("The reply's stream ended before the reply did.")


def make_call(call_id: str | None, name: str | None, arguments: Any, cut_off: bool) -> Call:
    """A call whose arguments are always a valid JSON object, whatever the model sent."""
    call = Call(encodable(name or "")) if not call_id else Call(encodable(name or ""), id=str(call_id))
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    try:
        parsed = parse_json(text if cut_off else text.strip() or "{}")
        if isinstance(parsed, str):  # encoded twice
            parsed = parse_json(parsed)
        if not isinstance(parsed, dict | None):
            raise ValueError(f"got {type(parsed).__name__}")
    except ValueError as error:
        invalid = f"This call was not run: its arguments are not a JSON object ({error}): {text[:200]}"
        return replace(call, problem=CUT_OFF if cut_off else encodable(invalid))
    return replace(call, arguments=parsed or {})


def output_with_reasoning(usage: Json, input_key: str, output_key: str) -> int:
    """Some servers count reasoning in the total alone. It is billed as output all the same."""
    rest = (usage.get("total_tokens") or 0) - (usage.get(input_key) or 0)
    return int(max(usage.get(output_key) or 0, rest))


def _finished(reply: Reply, request: Request) -> Reply:
    """Make the text safe to encode, and guess the usage if none came, so that budgets still hold."""
    usage = reply.usage
    if not usage.total:
        usage = Usage(len(request.system) // 4 + estimate_tokens(request.messages), estimate_tokens([reply]))
    return replace(reply, text=encodable(reply.text), thought=encodable(reply.thought), usage=usage)


def with_call_ids(messages: Sequence[Message], origin: str) -> Iterator[tuple[Message, list[str]]]:
    """Each message with the ids of its calls, or of the call it answers.

    A provider gets its own ids back. Others, and repeats, become nine letters and digits, which all accept.
    """
    used: set[str] = set()
    waiting: list[str] = []
    for message in messages:
        if isinstance(message, Observation):
            yield message, [waiting.pop(0)]  # results are always stored in the order of their calls
            continue
        waiting = []
        for call in message.calls if isinstance(message, Reply) else ():
            is_own = (
                isinstance(message, Reply) and message.origin == origin and call.id and call.id not in used
            )
            waiting.append(call.id if is_own else digest(f"{len(used)} {call.id}")[:9])
            used.add(waiting[-1])
        yield message, list(waiting)


def sendable_name(name: str) -> str:
    """A model may call a tool by a name that its API then rejects in the history."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"
