"""An image, a PDF or a long text attached to a message. Its bytes are stored separately from the message."""

import base64
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from reactcli.core.errors import UsageError
from reactcli.core.plurals import format_count

MediaType = Literal["image/png", "image/jpeg", "application/pdf", "text/plain"]

# The pages and bytes of images and PDFs that every provider accepts in one request.
MAX_REQUEST_PAGES = 100
MAX_REQUEST_BYTES = 20_000_000
SHA256_PATTERN = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: MediaType
    sha256: str
    size: int  # in bytes
    about: str = ""  # a short description, such as "a PDF of 3 pages"
    text_size: int = 0  # the size of its text in bytes, which is 0 for an image or a scan
    tokens: int = 0  # the estimated tokens if it is sent natively, or 0 if it can only be sent as text
    pages: int = 1
    # True if it was attached as part of a directory. It is then no error if the model cannot read it.
    is_optional: bool = False
    notes: tuple[str, ...] = ()  # sentences that tell the model what is missing from the text
    original_sha256: str = ""  # the hash of the original file, if converting it changed the bytes
    source: Any = field(default=None, init=False, repr=False, compare=False)  # the bytes, or a Path to them

    def __post_init__(self) -> None:
        if not SHA256_PATTERN.fullmatch(self.sha256):  # the hash is used as a file name
            raise ValueError("sha256 is not a valid SHA-256 hash")

    @classmethod
    def from_bytes(
        cls, data: bytes, name: str, media_type: MediaType, about: str, **fields: Any
    ) -> "Attachment":
        attachment = cls(name, media_type, hashlib.sha256(data).hexdigest(), len(data), about, **fields)
        attachment.set_source(data)
        return attachment

    @classmethod
    def from_text(cls, utf8: bytes, name: str, notes: Iterable[str] = ()) -> "Attachment":
        line_count = utf8.count(b"\n")
        if not utf8.endswith(b"\n"):
            line_count += 1
        about = f"a text of {format_count(line_count, 'line')} and {format_count(len(utf8), 'byte')}"
        return cls.from_bytes(utf8, name, "text/plain", about, text_size=len(utf8), notes=tuple(notes))

    def set_source(self, source: bytes | Path) -> None:
        object.__setattr__(self, "source", source)

    def read(self) -> bytes:
        """Return the attachment's bytes. Raises UsageError if the saved copy is missing or damaged."""
        if isinstance(self.source, bytes):
            return self.source
        if self.source and self.source.is_file() and self.source.stat().st_size == self.size:
            data: bytes = self.source.read_bytes()
            if hashlib.sha256(data).hexdigest() == self.sha256:
                return data
        raise UsageError(f"The saved copy of {self.name} is missing or damaged.")

    def is_intact(self) -> bool:
        """Return whether the attachment's bytes can still be read."""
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
    def is_image_or_scan(self) -> bool:
        """Whether this is an image or a scanned PDF, which has no text that could be sent instead."""
        return not (self.is_text or self.text_size)

    def copy_with(self, **changes: Any) -> "Attachment":
        """Return a copy with the given fields changed and the same bytes."""
        copy = replace(self, **changes)
        copy.set_source(self.source)
        return copy

    def as_optional(self) -> "Attachment":
        return self.copy_with(is_optional=True)

    @property
    def marker(self) -> str:
        """The tag that represents the attachment in the text of a message."""
        return f'<file name="{self.name}" is="{self.about}"/>'

    def base64(self) -> str:
        return base64.b64encode(self.read()).decode()

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64()}"

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "source"}
