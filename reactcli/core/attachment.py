"""An image, a PDF or a long text that goes with a message. Its bytes are kept apart from the message."""

import base64
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from reactcli.core.errors import UsageError
from reactcli.core.words import counted

MediaType = Literal["image/png", "image/jpeg", "application/pdf", "text/plain"]

MOST_PAGES, MOST_BYTES = 100, 20_000_000  # of images and PDFs, that every provider takes in one request
SHA256 = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: MediaType
    sha256: str
    size: int  # in bytes
    about: str = ""  # such as "a PDF of 3 pages"
    text_size: int = 0  # of its text, in bytes. An image and a scan have none
    tokens: int = 0  # roughly, if it is sent as it is. 0 if it can only be sent as text
    pages: int = 1
    is_optional: bool = False  # it came with a folder, so a model that cannot take it is no error
    notes: tuple[str, ...] = ()  # sentences that tell the model what its text lacks
    original_sha256: str = ""  # of the file that it was made from, where that differs from its own bytes
    source: Any = field(default=None, init=False, repr=False, compare=False)  # its bytes, or their file

    def __post_init__(self) -> None:
        if not SHA256.fullmatch(self.sha256):  # it names a file
            raise ValueError("it is no SHA-256")

    @classmethod
    def of(cls, data: bytes, name: str, media_type: MediaType, about: str, **facts: Any) -> "Attachment":
        attachment = cls(name, media_type, hashlib.sha256(data).hexdigest(), len(data), about, **facts)
        attachment.keep_in(data)
        return attachment

    @classmethod
    def of_text(cls, utf8: bytes, name: str, notes: Iterable[str] = ()) -> "Attachment":
        lines = utf8.count(b"\n") + (not utf8.endswith(b"\n"))
        about = f"a text of {counted(lines, 'line')} and {counted(len(utf8), 'byte')}"
        return cls.of(utf8, name, "text/plain", about, text_size=len(utf8), notes=tuple(notes))

    def keep_in(self, source: bytes | Path) -> None:
        object.__setattr__(self, "source", source)

    def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        if self.source and self.source.is_file() and self.source.stat().st_size == self.size:
            data: bytes = self.source.read_bytes()
            if hashlib.sha256(data).hexdigest() == self.sha256:
                return data
        raise UsageError(f"The saved copy of {self.name} is missing or damaged.")

    def is_sound(self) -> bool:
        try:
            self.read()
        except (UsageError, OSError):
            return False
        return True

    @property
    def id(self) -> str:
        return self.sha256[:8]

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def is_text(self) -> bool:
        return self.media_type == "text/plain"

    @property
    def is_picture(self) -> bool:
        """An image or a scan, which has no text to send in its place."""
        return not (self.is_text or self.text_size)

    def changed(self, **changes: Any) -> "Attachment":
        """A copy with the same bytes."""
        copy = replace(self, **changes)
        copy.keep_in(self.source)
        return copy

    def as_optional(self) -> "Attachment":
        return self.changed(is_optional=True)

    @property
    def marker(self) -> str:
        """What stands for it in a message's text."""
        return f'<file name="{self.name}" is="{self.about}"/>'

    def base64(self) -> str:
        return base64.b64encode(self.read()).decode()

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64()}"

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "source"}
