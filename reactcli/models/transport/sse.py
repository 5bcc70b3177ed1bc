"""Parses a stream of server-sent events (SSE) into plain dicts."""

import json
from collections.abc import Iterable, Iterator

from reactcli.core.errors import ProviderError, RetryableError
from reactcli.core.messages import Json
from reactcli.guard.secrets import Mask, no_mask
from reactcli.models.transport.errors import classify_error

MAX_RESPONSE_BYTES = 200_000_000
DONE: Json = {"type": "[DONE]"}
KEEP_ALIVE: Json = {"type": "keepalive"}  # stands for a comment or a blank line between events


def read_events(chunks: Iterable[bytes], mask: Mask = no_mask) -> Iterator[Json]:
    """Yield each server-sent event, or the single JSON body of a server that does not stream.

    KEEP_ALIVE is yielded for anything between the events, so that the caller learns that time is passing.

    The SDKs' own parsers are not used because they hide `[DONE]`, which for some servers is the only sign
    that the reply is complete.
    """
    data_lines: list[bytes] = []
    body_lines: list[bytes] = []
    is_stream = False
    for line in split_lines(chunks):
        if line.startswith(b"data:"):
            is_stream = True
            data_lines.append(line[5:].strip())
        elif line.startswith(b":"):
            yield KEEP_ALIVE
        elif line:
            if not is_stream and not line.startswith(b"event:"):
                body_lines.append(line)
        elif payload := b"\n".join(data_lines):
            data_lines = []
            broken_stream = RetryableError("The reply's stream broke in the middle of an event.")
            yield _parse_event(payload, broken_stream, mask)
        else:
            yield KEEP_ALIVE
    if body_lines and not is_stream:
        body = b"\n".join(body_lines)
        start = mask(body.decode(errors="replace"))[:80]
        not_json = ProviderError(f"The server's reply is not JSON: {start!r}. Check the base URL.")
        yield _parse_event(body, not_json, mask)
        yield DONE


def split_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each line without its line ending, and then a blank line that terminates the last event."""
    partial_line: list[bytes] = []
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_RESPONSE_BYTES:
            raise ProviderError(f"The reply's stream is over the limit of {MAX_RESPONSE_BYTES // 10**6} MB.")
        *lines, rest = chunk.split(b"\n")
        for line in lines:
            yield b"".join([*partial_line, line]).rstrip(b"\r")
            partial_line = []
        partial_line.append(rest)
    yield b"".join(partial_line).rstrip(b"\r")
    yield b""


def _parse_event(payload: bytes, invalid_json_error: ProviderError, mask: Mask) -> Json:
    """Return the parsed event. Raise if the payload is not JSON, or if the event reports an error."""
    if payload == b"[DONE]":
        return DONE
    try:
        event = json.loads(payload.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise invalid_json_error from None
    if not isinstance(event, dict) or event.get("error") or event.get("type") == "error":
        raise classify_error(None, event, mask)
    return event
