"""Caches the text of searched documents in memory and on disk, so that each is converted only once."""

import json
import os
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from reactcli.core import __version__
from reactcli.core.errors import UsageError
from reactcli.core.files import get_user_directory, hash_text, make_private_directory, write_atomically
from reactcli.core.text_encoding import read_file
from reactcli.guard.secrets import Mask
from reactcli.guard.secrets.files import DOCUMENT_CACHE
from reactcli.media.converter import ConversionTimeout, run_conversion
from reactcli.media.documents import convert
from reactcli.media.documents.result import format_ranges, is_about_missing_text
from reactcli.media.loader import MAX_FILE_BYTES

MAX_MEMORY_CHARACTERS = 200_000_000
MAX_AGE_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class DocumentText:
    version: str  # identifies the state of the file and the version of reactcli
    text: str
    problem: str = ""  # why some or all of the document cannot be searched. It is shown after the file name
    left_out: str = ""  # sentences about content that is missing from `text`, such as hidden sheets


_memory_cache: OrderedDict[str, DocumentText] = OrderedDict()  # by path, least recently used first
_lock = threading.Lock()


class DocumentCache:
    """A cache of document text. Without `write_to_disk`, new entries are kept only in memory."""

    def __init__(self, write_to_disk: bool) -> None:
        self._write_to_disk = write_to_disk
        self._directory = get_user_directory("cache") / DOCUMENT_CACHE

    def look_up(self, path: str, seconds: float) -> DocumentText | None:
        """Return the cached text of a document, or None if there is no entry or the entry is out of date.

        A cached timeout is only valid for the same time limit, `seconds`.
        """
        version = _read_version(path)
        valid_versions = (version, f"{version} in {seconds:g} s")
        with _lock:
            document = _memory_cache.get(path)
            if document and document.version in valid_versions:
                _memory_cache.move_to_end(path)
                return document
        with suppress(OSError, ValueError, TypeError):  # the entry is missing or damaged
            document = DocumentText(**json.loads(self._get_entry_path(path).read_bytes()))
            if document.version in valid_versions:
                return document
        return None

    def convert(self, path: str, seconds: float, mask: Mask) -> DocumentText:
        """Convert a document within `seconds`, mask its secrets, and cache and return its text."""
        version = _read_version(path)
        name = os.path.basename(path)
        try:
            converted = run_conversion(convert, read_file(Path(path), MAX_FILE_BYTES), name, seconds)
        except ConversionTimeout:
            # The timeout is cached, because otherwise a few slow documents would use up every search's time.
            document = DocumentText(
                f"{version} in {seconds:g} s", "", "it takes too long to search. Use read_file."
            )
        except UsageError as error:
            return DocumentText(version, "", str(error).replace(name, "it", 1))
        else:
            problem = ""
            if converted.scanned_pages:
                problem = f"it has no text on {format_ranges('page', converted.scanned_pages)}."
            left_out = " ".join(filter(is_about_missing_text, converted.notes))
            document = DocumentText(version, mask(converted.text), problem, mask(left_out))
        _store_in_memory(path, document)
        if self._write_to_disk:
            with suppress(OSError):  # the search still works without the cache
                make_private_directory(self._directory)
                _remove_old_entries(self._directory)
                entry_path = self._get_entry_path(path)
                write_atomically(entry_path, json.dumps(asdict(document)).encode())
                entry_path.chmod(0o600)
        return document

    def _get_entry_path(self, path: str) -> Path:
        return self._directory / f"{hash_text(path)}.json"


def _read_version(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{__version__} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _store_in_memory(path: str, document: DocumentText) -> None:
    with _lock:
        _memory_cache[path] = document
        size = sum(len(item.text) for item in _memory_cache.values())
        while size > MAX_MEMORY_CHARACTERS and len(_memory_cache) > 1:
            _, evicted = _memory_cache.popitem(last=False)
            size -= len(evicted.text)


@cache
def _remove_old_entries(directory: Path) -> None:
    """Delete expired entries, once per process, so that a deleted document's text is not kept for ever."""
    for entry in os.scandir(directory):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - MAX_AGE_SECONDS:
                os.unlink(entry)
