"""The text of documents that have been searched, so that each is converted once."""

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
from reactcli.core.decoding import read_file
from reactcli.core.errors import UsageError
from reactcli.core.files import digest, make_private_folder, user_folder, write_atomically
from reactcli.guard.secrets import Mask
from reactcli.guard.secrets.files import DOCUMENT_CACHE
from reactcli.media.converter import ConversionTimeout, run_conversion
from reactcli.media.documents import convert
from reactcli.media.documents.result import is_about_missing_text, numbered
from reactcli.media.loading import MAX_FILE_BYTES

MAX_MEMORY_CHARACTERS = 200_000_000
KEPT_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class DocumentText:
    version: str  # of the file, and of reactcli
    text: str
    problem: str = ""  # why some or all of it cannot be searched, as words that follow its name
    left_out: str = ""  # sentences on the text that it lacks, such as hidden sheets


_in_memory: OrderedDict[str, DocumentText] = OrderedDict()  # by path, the least recently used first
_lock = threading.Lock()


class DocumentCache:
    """Without `may_write`, what is converted stays in this process."""

    def __init__(self, may_write: bool) -> None:
        self._may_write = may_write
        self._directory = user_folder("cache") / DOCUMENT_CACHE

    def cached(self, path: str, seconds: float) -> DocumentText | None:
        version = _version_of(path)
        versions = (version, f"{version} in {seconds:g} s")
        with _lock:
            if (found := _in_memory.get(path)) and found.version in versions:
                _in_memory.move_to_end(path)
                return found
        with suppress(OSError, ValueError, TypeError):  # not there, or damaged
            found = DocumentText(**json.loads(self._file_for(path).read_bytes()))
            if found.version in versions:
                return found
        return None

    def convert(self, path: str, seconds: float, mask: Mask) -> DocumentText:
        version, name = _version_of(path), os.path.basename(path)
        try:
            converted = run_conversion(convert, read_file(Path(path), MAX_FILE_BYTES), name, seconds)
        except ConversionTimeout:
            # This is kept, or a few slow documents would use up the time of every search.
            found = DocumentText(
                f"{version} in {seconds:g} s", "", "it takes too long to search. Use read_file."
            )
        except UsageError as error:
            return DocumentText(version, "", str(error).replace(name, "it", 1))
        else:
            scans = ""
            if converted.scanned_pages:
                scans = f"it has no text on {numbered('page', converted.scanned_pages)}."
            left_out = " ".join(filter(is_about_missing_text, converted.notes))
            found = DocumentText(version, mask(converted.text), scans, mask(left_out))
        _remember(path, found)
        if self._may_write:
            with suppress(OSError):  # the search is right without the cache
                make_private_folder(self._directory)
                _remove_old_entries(self._directory)
                write_atomically(entry := self._file_for(path), json.dumps(asdict(found)).encode())
                entry.chmod(0o600)
        return found

    def _file_for(self, path: str) -> Path:
        return self._directory / f"{digest(path)}.json"


def _version_of(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{__version__} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _remember(path: str, found: DocumentText) -> None:
    with _lock:
        _in_memory[path] = found
        size = sum(len(each.text) for each in _in_memory.values())
        while size > MAX_MEMORY_CHARACTERS and len(_in_memory) > 1:
            size -= len(_in_memory.popitem(last=False)[1].text)


@cache
def _remove_old_entries(directory: Path) -> None:
    """Once in a process. The text of a document that was deleted must not stay for ever."""
    for entry in os.scandir(directory):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                os.unlink(entry)
