"""The parts of a request or a reply that all three wire formats write and read in the same way."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import encodable
from reactcli.core.errors import PassingError
from reactcli.core.files import digest
from reactcli.core.messages import (
    CUT_OFF,
    Call,
    Json,
    Message,
    Observation,
    Reply,
    Usage,
    parse_json,
)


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


def usage_of(counts: Json, input_key: str, output_key: str) -> Usage:
    """Some servers count reasoning in the total alone. It is billed as output all the same."""
    sent, cache = counts.get(input_key) or 0, counts.get(f"{input_key}_details") or {}
    output = int(max(counts.get(output_key) or 0, (counts.get("total_tokens") or 0) - sent))
    return Usage(sent, output, cache.get("cached_tokens") or 0, cache.get("cache_write_tokens") or 0)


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


def pdf_name(file: Attachment) -> str:
    """Servers tell a file's kind by its name."""
    return re.sub(r"(?i)\.pdf$", "", file.name.rpartition("/")[2]) + ".pdf"
