"""Converts a tool's return value to text for the model. Images and documents in it become attachments."""

import dataclasses
import inspect
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError, UsageError
from reactcli.media.file_types import detect_file_type
from reactcli.media.loader import load_attachment
from reactcli.tools.output import decode_output

T = TypeVar("T")
# Sends an attachment with the result, and returns its placeholder for the result's text.
Attach = Callable[[Attachment], str]

_BYTES_TYPES = bytes | bytearray | memoryview


class StructuredResult(str, Generic[T]):
    """A tool result that the model reads as text, and that code in `run_code` receives as `value`."""

    value: T

    def __new__(cls, text: str, value: T) -> Self:
        result = super().__new__(cls, text)
        result.value = value
        return result


def result_to_text(result: Any, attach: Attach) -> str:
    """Return a tool's result as the model reads it. Containers, dataclasses and models become JSON."""
    if result is None:
        return ""
    if _is_structured(result):
        try:
            return json.dumps(result, ensure_ascii=False, default=lambda value: _to_jsonable(value, attach))
        except (TypeError, ValueError):  # A cycle, or dict keys that JSON does not allow.
            return str(result)
    return str(_to_jsonable(result, attach))


def result_to_json(result: Any, attach: Attach) -> str | None:
    """Return a tool's result as JSON for `run_code`, or None if the code should receive it as text."""
    if isinstance(result, StructuredResult):
        return json.dumps(result.value, ensure_ascii=False)
    if _is_structured(result):
        return result_to_text(result, attach)
    is_blank = isinstance(result, str) and not result.strip()  # As text, this would become "(no output)".
    if result is None or is_blank or isinstance(result, bool | int | float):
        return json.dumps(result)
    return None


def format_file_result(data: bytes, name: str, attach: Attach) -> str:
    """Return the result text for a file in a recognised format.

    A document that converts to text is returned as that text. Any other file is attached.
    """
    notes: list[str] = []
    try:
        attachment = load_attachment(data, name, notes.append)
    except UsageError as error:
        raise ToolError(str(error)) from None
    text = attachment.read().decode() if attachment.is_text else attach(attachment)
    return "\n".join([text, *(f"[{note}]" for note in notes)])


def _is_structured(value: Any) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not inspect.isclass(value)
    return (
        is_dataclass
        or hasattr(value, "model_dump")
        or isinstance(value, dict | list | tuple | set | frozenset)
    )


def _to_jsonable(value: Any, attach: Attach) -> Any:
    """Convert a value that `json.dumps` cannot serialise to a string, list or dict."""
    if isinstance(value, _BYTES_TYPES):
        data = bytes(value)
        return (
            format_file_result(data, "the result", attach) if detect_file_type(data) else decode_output(data)
        )
    if "PIL.Image" in sys.modules and isinstance(value, sys.modules["PIL.Image"].Image):
        from reactcli.media.images import convert_pillow_image

        return attach(convert_pillow_image(value, "the result"))
    if dataclasses.is_dataclass(value) and not inspect.isclass(value):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        with suppress(ValueError):  # The model holds bytes that are not text.
            return value.model_dump(mode="json")
        return value.model_dump()
    return list(value) if isinstance(value, set | frozenset) else str(value)
