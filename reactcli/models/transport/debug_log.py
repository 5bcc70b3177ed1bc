"""Appends each request and its response to the file that REACTCLI_DEBUG_LOG names, with secrets masked."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json
from reactcli.guard.secrets import mask_json
from reactcli.models.transport.endpoint import Endpoint
from reactcli.models.transport.sse import split_lines

VARIABLE = "REACTCLI_DEBUG_LOG"
# Other headers are left out, since they may hold a cookie or name the account.
_LOGGED_HEADERS = "content-type|server|retry-after.*|.*request-?id|.*ratelimit.*"
_BASE64 = r"[A-Za-z0-9+/]{2000,}=*"


class LoggedExchange:
    """One request. It is written when it has ended, as one line of JSON."""

    def __init__(self, path: str, endpoint: Endpoint, url_path: str, body: Json) -> None:
        try:
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError as error:
            raise UsageError(f"{VARIABLE} names {path}, which cannot be written: {error.strerror}.") from None
        self._mask = endpoint.mask
        self._started_at = time.monotonic()
        self._chunks: list[bytes] = []
        self._entry: Json = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "host": endpoint.host,
            "path": url_path,
            "request": body,
        }

    @classmethod
    def start(cls, endpoint: Endpoint, url_path: str, body: Json) -> "LoggedExchange | None":
        """Return None unless the log is turned on."""
        path = os.environ.get(VARIABLE)
        return cls(os.path.expanduser(path), endpoint, url_path, body) if path else None

    def add_response(self, status: int, headers: Mapping[str, str]) -> None:
        self._entry["status"] = status
        self._entry["headers"] = {
            name: value for name, value in headers.items() if re.fullmatch(_LOGGED_HEADERS, name.lower())
        }

    def add_body(self, data: bytes) -> None:
        self._chunks.append(data)

    def watch(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.add_body(chunk)
            yield chunk

    def finish(self, error: Exception | None) -> None:
        events = [_parse_line(line) for line in split_lines(self._chunks) if line]
        self._join_split_secrets(events)
        entry = self._entry | {"response": events, "seconds": round(time.monotonic() - self._started_at, 3)}
        if error:
            entry["error"] = str(error)
        line = json.dumps(mask_json(entry, lambda text: _drop_base64(self._mask(text))))
        with suppress(OSError):  # a full disk must not cost the reply
            os.write(self._descriptor, f"{line}\n".encode())
        os.close(self._descriptor)

    def _join_split_secrets(self, events: list[Any]) -> None:
        """If a streamed field holds a secret, move all its text into one event, where the mask finds it."""
        fields: dict[str, list[tuple[Json, str]]] = defaultdict(list)
        for event in events:
            event_type = event.get("type", "") if isinstance(event, dict) else ""
            for path, parent, key in _walk_strings(event, str(event_type)):
                fields[path].append((parent, key))
        for places in fields.values():
            text = "".join(parent[key] for parent, key in places)
            if self._mask(text) != text:
                for parent, key in places:
                    parent[key] = text
                    text = ""


def _drop_base64(text: str) -> str:
    return re.sub(_BASE64, lambda match: f"[{len(match[0])} characters of base64]", text)


def _parse_line(line: bytes) -> Any:
    """Return the JSON in a line of a response, or else the line as text."""
    text = line.decode(errors="replace")
    try:
        return json.loads(text.removeprefix("data:"))
    except (ValueError, RecursionError):
        return text


def _walk_strings(value: Any, path: str) -> Iterator[tuple[str, Json, str]]:
    """Yield the path, the parent object and the key of each string field."""
    if isinstance(value, list):
        for item in value:
            yield from _walk_strings(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str):
                yield f"{path}.{key}", value, key
            else:
                yield from _walk_strings(item, f"{path}.{key}")
