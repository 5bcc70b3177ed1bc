"""Reads a streamed reply as plain dicts."""

import json
from collections.abc import Iterable, Iterator

from reactcli.core.errors import PassingError, ProviderError
from reactcli.core.messages import Json
from reactcli.guard.secrets import Mask
from reactcli.models.faults import classify

MAX_RESPONSE_BYTES = 200_000_000
DONE: Json = {"type": "[DONE]"}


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
