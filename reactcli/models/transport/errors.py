"""Classifies the error responses of many servers as exceptions that tell the user what to do next."""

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
    OutputLimitError,
    ReactError,
    RefusalError,
    RejectedError,
    RetryableError,
)
from reactcli.core.messages import Json
from reactcli.guard.secrets import Mask, mask_json

# Each pattern is searched for in an error's message and in its type and code fields.
_QUOTA_EXHAUSTED = (
    "insufficient.(quota|balance|credit|funds)|credit.balance|spend(ing)?.limit|billing_(error|hard_limit)"
    r"|usage_limit_exceeded|reached your (\w+ ){0,3}usage limit|key limit exceeded"
    r"|spending.cap|budget.(has been )?exceeded|arrearage|(credits?|balance) (\w+ ){0,2}(depleted|exhausted)"
)
_BAD_API_KEY = (
    "authentication_error|permission_error|(incorrect|invalid|expired|a valid).api.key"
    "|api.key.(is |has |was )?(not valid|invalid|expired|revoked)"
)
_CONTEXT_OVERFLOW = "|".join(
    [
        "context_length_exceeded|exceed_context_size|request_too_large|exceeded model token limit",
        r"(prompt|input|messages?) exceeds? (the )?max|range of (input|prompt) length",
        "too many (total )?(input |prompt )?tokens|reduce the length of the",
        r"\b(prompt|input|request|conversation|context|messages?)( \w+){0,2} (too (long|large)|overflow)",
        "(exceed|beyond|(longer|larger|greater|more) than|overflow|not fit)[^.=]{0,60}context(?! deadline)",
        "max(imum)?.(context|prompt|input|model|sequence).(len|size|window)",
        "(context.(length|size|window|limit)|(input|prompt).(token|length))[^.]{0,60}(exceed|<=)",
    ]
)
_POLICY_BLOCK = (
    "content_filter|[a-z]_policy\\b|policy_violation|invalid_prompt|prohibited_content"
    "|(usage|content|content management|content filtering) polic|requires moderation"
)
_NO_TOOL_SUPPORT = (
    "not support (tool|function)(s| use| call)|support tool use|requires --jinja|enable-auto-tool-choice"
    r"|\b(tools?|tool calling|function calling|tool use)['`]? (is |are )?"
    "(not (supported|enabled)|unsupported)"
    "|(unsupported|unknown|unrecognized) (parameter|field|request argument supplied):? .?tools\\b"
)
# An error about one of these has another cause than the request's size, however large the request is.
_ABOUT_A_PARAMETER = (
    "(unknown|unsupported|unrecognized|unexpected) (parameter|field|argument|request argument|value)"
    "|not supported|extra inputs"
)
_INPUT_PARAMETERS = (None, "", "messages", "input", "prompt")
# Providers write "try again in 1m3.5s", "retry after 20 seconds" or "retryDelay: 17s".
_DURATION_PART = r"(\d+(?:\.\d+)?) ?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?)(?![a-z])"
_REQUESTED_WAIT = rf"(?:try again|retry|wait)(?: in| after| for|Delay)?\W+((?:{_DURATION_PART} ?)+)"


def classify_error(
    status: int | None, body: Any, mask: Mask, headers: Mapping[str, str] | None = None
) -> ReactError:
    """Return the exception for a server's error response. `status` is None for an error inside a stream."""
    error = mask_json(_unwrap_error(body), mask)
    message = " ".join(_extract_message(error).split())[:600] or "no message"
    fields: Json = {}
    labels = []
    if isinstance(error, dict):
        fields = error
        labels = [fields.get(key) for key in ("type", "code", "error_code", "param")]
    if status is None:
        candidates = [fields.get("status_code"), fields.get("code")]
        status = next((code for code in candidates if isinstance(code, int) and code >= 400), None)
    http_status = f" (HTTP {status})" if status else ""
    summary = f"The provider said{http_status}: {message}"
    error_text = f"{labels} {message} {fields.get('details', '')}"

    def mentions(pattern: str) -> bool:
        return bool(re.search(pattern, error_text, re.IGNORECASE))

    retry_after = _parse_retry_after(headers or {}, error_text)
    # Gemini suggests a short wait even when its daily quota, which has PerDay in its id, is spent.
    if status == 429 and (mentions("PerDay") or (mentions("per.day") and retry_after is None)):
        return AccountError(f"{summary}\nThe day's quota is spent.")
    if status == 402 or mentions(_QUOTA_EXHAUSTED):
        spent = f"{summary}\nThe quota is spent: check the account's billing."
        if affordable := re.search(r"can only afford (\d+)", message):
            return OutputLimitError(spent, int(affordable[1]))
        return AccountError(spent)
    if mentions(_POLICY_BLOCK):
        return RefusalError(f"The provider's policy blocked the request. {summary}")
    if mentions("anthropic-workspace-id"):
        return AccountError(f"{summary}\nSet ANTHROPIC_WORKSPACE_ID to the workspace that the key is to use.")
    if status in (401, 403) or mentions(_BAD_API_KEY):
        return AccountError(
            f"{summary}\nCheck the API key: `reactcli doctor` shows where it comes from, "
            "and `reactcli login` saves another.",
            is_key_invalid=True,
        )
    is_rate_limit = status == 429 or mentions("rate.limit|throttling|too.many.requests")
    if is_rate_limit and (oversize_error := _classify_oversize_request(message, summary)):
        return oversize_error
    if status == 413 or (mentions(_CONTEXT_OVERFLOW) and not (is_rate_limit or status in (503, 504))):
        return ContextError(summary)
    if mentions(_NO_TOOL_SUPPORT):
        return NoToolSupportError(f"{summary}\nTry --protocol text.")
    if mentions("tool_use_failed"):
        return MalformedCallError(summary)
    if status == 404 or mentions("model_not_found"):
        return AccountError(f"{summary}\nCheck the model's name and the base URL.")
    is_unsupported = status == 500 and mentions("is not supported")  # llama.cpp's status for an image
    has_retryable_status = status in (408, 409, 429) or ((status or 0) >= 500 and not is_unsupported)
    is_transient_stream_error = not status and (is_rate_limit or not mentions("invalid"))
    if has_retryable_status or is_transient_stream_error:
        return RetryableError(summary, retry_after, is_rate_limit)
    codes = [str(fields[key]) for key in ("code", "error_code", "param") if fields.get(key)]
    names_another_cause = mentions(_ABOUT_A_PARAMETER) or fields.get("param") not in _INPUT_PARAMETERS
    may_be_overflow = status in (400, 422, None) and not names_another_cause
    return RejectedError(summary, " ".join(codes), may_be_overflow)


def _classify_oversize_request(message: str, summary: str) -> ReactError | None:
    """Return an error if one request has more tokens than a whole minute allows, so that no wait can help."""
    limit = _find_number_after("limit", message)
    requested = _find_number_after("requested", message)
    if limit is None or requested is None:
        return ContextError(summary) if "request too large" in message.lower() else None
    if not 0 < limit < requested:
        return None
    if "output tokens per" in message.lower():
        return OutputLimitError(f"{summary}\nLower the limit with -o max_output_tokens=N.", limit)
    return ContextError(summary, limit)


def _find_number_after(word: str, message: str) -> int | None:
    match = re.search(rf"\b{word}:? ~?(\d[\d,]*)", message, re.IGNORECASE)
    return int(match[1].replace(",", "")) if match else None


def _unwrap_error(body: Any) -> Any:
    """Return the error object inside a response body, or the body itself if it has none."""
    if isinstance(body, str):
        with suppress(ValueError):
            body = json.loads(body)
    if isinstance(body, list) and body:  # Gemini wraps its error in a list
        body = body[0]
    if isinstance(body, dict) and isinstance(body.get("error"), dict):
        return body["error"]
    return body


def _extract_message(error: Any) -> str:
    if not isinstance(error, dict):
        return re.sub("<[^<>]{1,200}>", " ", str(error or "")[:5000])  # a proxy may send an HTML page
    text = next((str(error[key]) for key in ("message", "error", "detail") if error.get(key)), str(error))
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter puts the real cause here
        return f"{text}: {metadata['raw']}"
    return text


def _parse_retry_after(headers: Mapping[str, str], error_text: str) -> float | None:
    """Return how many seconds the server asks the client to wait, or None if it does not say."""
    from email.utils import parsedate_to_datetime

    for name, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "").strip()):
            return float(headers[name]) * seconds_per_unit
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    waits = [_parse_duration(match[1]) for match in re.finditer(_REQUESTED_WAIT, error_text, re.IGNORECASE)]
    return max(waits, default=None)


def _parse_duration(text: str) -> float:
    """Return the seconds in a duration such as "1m3.5s" or "20 seconds"."""
    seconds = 0.0
    for number, unit in re.findall(_DURATION_PART, text.lower()):
        if unit == "ms" or unit.startswith("milli"):
            seconds += float(number) / 1000
        else:
            seconds += float(number) * {"s": 1, "m": 60, "h": 3600}[unit[0]]
    return seconds
