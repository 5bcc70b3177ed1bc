"""Turns the error bodies of many servers into errors that say what to do next."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from reactcli.core.errors import (
    AccountError,
    ContextError,
    MalformedCallError,
    NoToolSupportError,
    PassingError,
    ReactError,
    RefusalError,
    RejectedError,
)
from reactcli.guard.secrets import Mask, masked

_QUOTA = "insufficient_quota|credit.balance|spend_limit|billing_(error|hard_limit)|usage_limit_exceeded"
_KEY = "authentication_error|permission_error|invalid_api_key|(incorrect|invalid) api key|api key not valid"
_CONTEXT = "|".join(
    [
        "context_length_exceeded|exceed_context_size|request_too_large|exceeded model token limit",
        "too many (total )?(input |prompt )?tokens|reduce the length of the",
        r"\b(prompt|input|request|conversation|context|messages?)( \w+){0,2} (too (long|large)|overflow)",
        "(exceed|beyond|(longer|larger|greater|more) than|overflow|not fit)[^.=]{0,60}context(?! deadline)",
        "max(imum)?.(context|prompt|input|model|sequence).(len|size|window)",
        "(context.(length|size|window|limit)|(input|prompt).(token|length))[^.]{0,60}(exceed|<=)",
    ]
)
_POLICY = (
    "content_filter|[a-z]_policy\\b|policy_violation|invalid_prompt|prohibited_content"
    "|(usage|content|content management|content filtering) polic|requires moderation"
)
_NO_TOOLS = (
    "not support (tool|function)(s| use| call)|support tool use|requires --jinja|enable-auto-tool-choice"
    r"|\b(tools?|tool calling|function calling|tool use)['`]? (is |are )?"
    "(not (supported|enabled)|unsupported)"
    "|(unsupported|unknown|unrecognized) (parameter|field|request argument supplied):? .?tools\\b"
)


def classify(
    status: int | None, body: Any, mask: Mask, headers: Mapping[str, str] | None = None
) -> ReactError:
    """The error that a server's complaint stands for. `status` is None for one inside a stream."""
    error = masked(_innermost(body), mask)
    message = " ".join(_message(error).split())[:600] or "no message"
    labels = (
        [error.get(key) for key in ("type", "code", "error_code", "param")] if isinstance(error, dict) else []
    )
    if status is None and isinstance(error, dict):
        codes = [error.get("status_code"), error.get("code")]
        status = next((code for code in codes if isinstance(code, int) and code >= 400), None)
    said = f"The provider said{f' (HTTP {status})' if status else ''}: {message}"
    evidence = f"{labels} {message} {error.get('details', '') if isinstance(error, dict) else ''}"

    def mentions(pattern: str) -> bool:
        return bool(re.search(pattern, evidence, re.IGNORECASE))

    if status == 429 and mentions("PerDay"):  # in the id of a Gemini quota
        return AccountError(f"{said}\nThe day's quota is spent.")
    if status == 402 or mentions(_QUOTA):
        return AccountError(f"{said}\nThe quota is spent: check the account's billing.")
    if mentions(_POLICY):
        return RefusalError(f"The provider's policy blocked the request. {said}")
    if mentions("anthropic-workspace-id"):
        return AccountError(f"{said}\nSet ANTHROPIC_WORKSPACE_ID to the workspace that the key is to use.")
    if status in (401, 403) or mentions(_KEY):
        return AccountError(f"{said}\nCheck the API key; `reactcli doctor` shows where it comes from.")
    is_rate_limit = status == 429 or mentions("rate_limit|throttling")
    if status == 413 or (mentions(_CONTEXT) and not (is_rate_limit or status in (503, 504))):
        return ContextError(said)
    if mentions(_NO_TOOLS):
        return NoToolSupportError(f"{said}\nTry --protocol text.")
    if mentions("tool_use_failed"):
        return MalformedCallError(said)
    if status == 404 or mentions("model_not_found"):
        return AccountError(f"{said}\nCheck the model's name and the base URL.")
    if status in (408, 409, 429) or (status or 0) >= 500 or not (status or mentions("invalid")):
        return PassingError(said, _retry_after(headers or {}, evidence), is_rate_limit)
    return RejectedError(said, " ".join(map(str, filter(None, labels[1:3]))))


def _innermost(body: Any) -> Any:
    if isinstance(body, str):
        with suppress(ValueError):
            body = json.loads(body)
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    return body["error"] if isinstance(body, dict) and isinstance(body.get("error"), dict) else body


def _message(error: Any) -> str:
    if not isinstance(error, dict):
        return re.sub("<[^<>]{1,200}>", " ", str(error or "")[:5000])  # a proxy's HTML page
    text = next((str(error[key]) for key in ("message", "error", "detail") if error.get(key)), str(error))
    metadata = error.get("metadata")  # where OpenRouter puts the real cause
    return f"{text}: {metadata['raw']}" if isinstance(metadata, dict) and metadata.get("raw") else text


def _retry_after(headers: Mapping[str, str], evidence: str) -> float | None:
    from email.utils import parsedate_to_datetime

    if delay := re.search(r"retryDelay\W+(\d+(\.\d+)?)s", evidence):  # Gemini
        return float(delay[1])
    if not (value := headers.get("retry-after", "").strip()):
        return None
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
