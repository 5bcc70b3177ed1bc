"""Encoding and decoding helpers that the wire formats share."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeGuard

from reactcli.core.attachment import Attachment
from reactcli.core.files import hash_text
from reactcli.core.messages import (
    TRUNCATED_CALL_MESSAGE,
    Call,
    Json,
    Message,
    Observation,
    Reply,
    Usage,
    parse_json,
)
from reactcli.core.text_encoding import sanitize_surrogates

INCOMPLETE_STREAM = "The reply's stream ended before the reply did."
# A pattern for the errors with which Claude and Gemini reject their earlier, signed thinking.
REJECTED_THINKING = "bound to a different|signature|thinking.{0,60}cannot be modified"


def parse_call(call_id: str | None, name: str | None, arguments: Any, is_truncated: bool) -> Call:
    """Return a call whose arguments are a valid JSON object, whatever the model sent.

    If the arguments cannot be parsed, the call has no arguments and its `problem` explains why.
    """
    tool = sanitize_surrogates(name or "")
    call = Call(tool, id=str(call_id)) if call_id else Call(tool)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    try:
        # Blank text means that there are no arguments, unless the reply ended before they began.
        parsed = parse_json(text if is_truncated else (text.strip() or "{}"))
        if isinstance(parsed, str):  # the arguments were JSON-encoded twice
            parsed = parse_json(parsed)
        if not isinstance(parsed, dict | None):
            raise ValueError(f"got {type(parsed).__name__}")
    except ValueError as error:
        if is_truncated:
            return replace(call, problem=TRUNCATED_CALL_MESSAGE)
        problem = f"This call was not run: its arguments are not a JSON object ({error}): {text[:200]}"
        return replace(call, problem=sanitize_surrogates(problem))
    return replace(call, arguments=parsed or {})


def parse_usage(usage: Json, input_key: str, output_key: str) -> Usage:
    """Parse the usage object of either OpenAI format, which name their token counts differently."""
    input_tokens = usage.get(input_key) or 0
    details = usage.get(f"{input_key}_details") or {}
    # Some servers count reasoning tokens only in the total, although they bill them as output.
    output_tokens = int(max(usage.get(output_key) or 0, (usage.get("total_tokens") or 0) - input_tokens))
    # DeepSeek and Moonshot have their own names for this count.
    cache_read = (
        details.get("cached_tokens")
        or usage.get("prompt_cache_hit_tokens")
        or usage.get("cached_tokens")
        or 0
    )
    cache_write = details.get("cache_write_tokens") or 0
    return Usage(input_tokens, output_tokens, cache_read, cache_write)


def parse_cost(usage: Json) -> float | None:
    """Return the cost in USD that the provider reports in a usage object, or None if it reports none."""
    if _is_amount(ticks := usage.get("cost_in_usd_ticks")):  # xAI
        return float(ticks) / 1e10
    cost = usage.get("cost")
    if isinstance(cost, dict):  # Perplexity
        cost = cost.get("total_cost")
    if not _is_amount(cost):
        return None
    if not usage.get("is_byok"):
        return float(cost)
    # With the user's own upstream key, OpenRouter's `cost` is only its fee.
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
    return float(cost + upstream) if _is_amount(upstream) else None


def _is_amount(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def assign_call_ids(messages: Sequence[Message], origin: str) -> Iterator[tuple[Message, list[str]]]:
    """Yield each message with the ids to send for its calls, or with the id of the call that it answers.

    A provider gets its own ids back. Ids from other providers, and duplicates, are replaced with nine
    letters and digits, a form that every provider accepts.
    """
    used: set[str] = set()
    unanswered: list[str] = []
    for message in messages:
        if isinstance(message, Observation):
            yield message, [unanswered.pop(0)]  # results are always stored in the order of their calls
            continue
        unanswered = []
        if isinstance(message, Reply):
            for call in message.calls:
                can_keep_id = message.origin == origin and call.id and call.id not in used
                call_id = call.id if can_keep_id else hash_text(f"{len(used)} {call.id}")[:9]
                unanswered.append(call_id)
                used.add(call_id)
        yield message, list(unanswered)


@lru_cache(maxsize=1024)  # every request encodes all earlier calls again
def sanitize_tool_name(name: str) -> str:
    """Return a name that every API accepts. A model can invent one that its own API rejects in history."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"


def format_pdf_filename(file: Attachment) -> str:
    """Return the file's base name ending in `.pdf`, because servers infer a file's type from its name."""
    return re.sub(r"(?i)\.pdf$", "", file.name.rpartition("/")[2]) + ".pdf"
