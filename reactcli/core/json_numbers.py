"""JSON numbers that keep their trailing zeros, since an expected 3.10 may be a version number."""

import json
import re
from decimal import Decimal
from typing import Any

from reactcli.core.messages import parse_json

_TRAILING_ZERO = re.compile(r"\.\d+0(?!\d)")


class _FloatWithText(float):
    text: str


def parse_json_keeping_zeros(text: str) -> Any:
    """Parse JSON like `parse_json`, keeping each float's text for `format_number`. Raises ValueError."""
    value = parse_json(text)
    if not _TRAILING_ZERO.search(text):
        return value
    return _attach_texts(value, json.loads(text, parse_float=str, strict=False))


def _attach_texts(value: Any, texts: Any) -> Any:
    """Return `value` with its floats' source text. `texts` is the same JSON with floats left as strings."""
    if isinstance(value, dict):
        return {key: _attach_texts(item, texts.get(key, item)) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_attach_texts, value, texts))
    if isinstance(value, float) and isinstance(texts, str) and "e" not in texts.lower():
        number = _FloatWithText(value)
        number.text = texts
        return number
    return value


def format_number(number: float) -> str:
    """Return the number's source text if it is known, or else its shortest form without an exponent."""
    if isinstance(number, _FloatWithText):
        return number.text
    return f"{Decimal(str(number)):f}"
