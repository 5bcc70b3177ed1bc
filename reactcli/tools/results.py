"""What a tool returns, as text for the model. Images and documents in it become attachments."""

import dataclasses
import inspect
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError, UsageError
from reactcli.media.kinds import kind_of
from reactcli.media.loading import load
from reactcli.tools.output import output_text

T = TypeVar("T")
Attach = Callable[[Attachment], str]  # takes it along with the result, and gives what stands for it there

_BYTES = bytes | bytearray | memoryview


class Worded(str, Generic[T]):
    """A result that is text for a model, and a `value` for code."""

    value: T

    def __new__(cls, text: str, value: T) -> Self:
        worded = super().__new__(cls, text)
        worded.value = value
        return worded


def as_text(result: Any, attach: Attach) -> str:
    if result is None:
        return ""
    if _is_structured(result):
        try:
            return json.dumps(result, ensure_ascii=False, default=lambda value: _plain(value, attach))
        except (TypeError, ValueError):  # keys that JSON lacks, or a cycle
            return str(result)
    return str(_plain(result, attach))


def as_json(result: Any, attach: Attach) -> str | None:
    """What code gets of a result. None if that is its text."""
    if isinstance(result, Worded):
        return json.dumps(result.value, ensure_ascii=False)
    if _is_structured(result):
        return as_text(result, attach)
    is_blank = isinstance(result, str) and not result.strip()  # as text it would become "(no output)"
    if result is None or is_blank or isinstance(result, bool | int | float):
        return json.dumps(result)
    return None


def from_bytes(data: bytes, name: str, attach: Attach) -> str:
    """For bytes that `kind_of` knows. A document's text is the result itself."""
    notes: list[str] = []
    try:
        attachment = load(data, name, notes.append)
    except UsageError as error:
        raise ToolError(str(error)) from None
    shown = attachment.read().decode() if attachment.is_text else attach(attachment)
    return "\n".join([shown, *(f"[{note}]" for note in notes)])


def _is_structured(value: Any) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not inspect.isclass(value)
    return (
        is_dataclass
        or hasattr(value, "model_dump")
        or isinstance(value, dict | list | tuple | set | frozenset)
    )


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
