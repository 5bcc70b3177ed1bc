"""JSON numbers that remember their trailing zeros, since an expected 3.10 may be a version."""

import json
import re
from decimal import Decimal
from typing import Any

from reactcli.core.messages import parse_json

_TRAILING_ZERO = re.compile(r"\.\d+0(?!\d)")


class _WrittenFloat(float):
    text: str


def parse_json_keeping_zeros(text: str) -> Any:
    """As `parse_json`, but `number_text` can tell how each float was written. Raises ValueError."""
    value = parse_json(text)
    if not _TRAILING_ZERO.search(text):
        return value
    return _with_texts(value, json.loads(text, parse_float=str, strict=False))


def _with_texts(value: Any, texts: Any) -> Any:
    """`texts` is the same JSON, with each float left as its text."""
    if isinstance(value, dict):
        return {key: _with_texts(item, texts.get(key, item)) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_texts, value, texts))
    if isinstance(value, float) and isinstance(texts, str) and "e" not in texts.lower():
        number = _WrittenFloat(value)
        number.text = texts
        return number
    return value


def number_text(number: float) -> str:
    """The number as it was written, or else in its shortest form without an exponent."""
    if isinstance(number, _WrittenFloat):
        return number.text
    return f"{Decimal(str(number)):f}"
