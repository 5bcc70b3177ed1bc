"""What a tool returns, as text for the model. Images and documents in it become attachments."""

import dataclasses
import inspect
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError, UsageError
from reactcli.media.loading import kind_of, load
from reactcli.tools.output import output_text

Attach = Callable[[Attachment], str]  # takes it along with the result, and gives what stands for it there

_BYTES = bytes | bytearray | memoryview


class Worded(str):
    """A result that is text for a model, and a `value` for code."""

    value: Any

    def __new__(cls, text: str, value: Any) -> Self:
        worded = super().__new__(cls, text)
        worded.value = value
        return worded


def as_text(result: Any, attach: Attach) -> str:
    if result is None:
        return ""
    if isinstance(result, dict | list | tuple | set) or _is_record(result):
        try:
            return json.dumps(result, ensure_ascii=False, default=lambda value: _plain(value, attach))
        except (TypeError, ValueError):  # keys that JSON lacks, or a cycle
            return str(result)
    return str(_plain(result, attach))


def from_bytes(data: bytes, name: str, attach: Attach) -> str:
    """For bytes that `kind_of` knows. A document's text is the result itself."""
    notes: list[str] = []
    try:
        attachment = load(data, name, notes.append)
    except UsageError as error:
        raise ToolError(str(error)) from None
    shown = attachment.read().decode() if attachment.is_text else attach(attachment)
    return "\n".join([shown, *(f"[{note}]" for note in notes)])


def _is_record(value: Any) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not inspect.isclass(value)
    return is_dataclass or hasattr(value, "model_dump") or isinstance(value, frozenset)


def _plain(value: Any, attach: Attach) -> Any:
    if isinstance(value, _BYTES):
        data = bytes(value)
        return from_bytes(data, "the result", attach) if kind_of(data) else output_text(data)
    if "PIL.Image" in sys.modules and isinstance(value, sys.modules["PIL.Image"].Image):
        from reactcli.media.images import from_pillow

        return attach(from_pillow(value, "the result"))
    if dataclasses.is_dataclass(value) and not inspect.isclass(value):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        with suppress(ValueError):  # it holds bytes that are no text
            return value.model_dump(mode="json")
        return value.model_dump()
    return list(value) if isinstance(value, set | frozenset) else str(value)
