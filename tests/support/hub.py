"""A loopback stand-in for the Hugging Face hub, which its real client can download from."""

import hashlib
import json
import re

from tests.support.server import Response, Server

COMMIT = "1" * 40


class Hub(Server):
    """`repositories` maps each name to its files' contents. Any other is refused, as a mirror refuses it."""

    def __init__(self):
        super().__init__(self._respond)
        self.repositories, self.downloaded = {}, []
        self.sizes = {}  # to list in place of a file's own
        self.lags = False  # like a mirror that lists a branch, and not the commit that the hub names
        self.stall = None  # called in the middle of each download

    def _respond(self, request):
        repository, rest = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(.*)", request.path).groups()
        if (files := self.repositories.get(repository)) is None:
            return Response({"error": "Not served"}, 403)
        if self.lags and rest.startswith(f"/tree/{COMMIT}"):
            return Response({"error": "No such commit"}, 404)
        if rest.startswith("/tree/"):
            return Response(json.dumps([self._entry(name, data) for name, data in files.items()]))
        if not rest.startswith("/resolve/"):
            return Response({"id": repository, "sha": COMMIT})
        name = rest.split("/", 3)[3]
        headers = {"x-repo-commit": COMMIT, "etag": _tag(name), "content-length": str(len(files[name]))}
        return Response(self._send(name, files[name]), headers=headers)

    def _entry(self, name, data):
        return {"type": "file", "path": name, "size": self.sizes.get(name, len(data)), "oid": _tag(name)}

    def _send(self, name, data):
        yield data[:1]
        if self.stall:
            self.stall()
        self.downloaded.append(name)
        yield data[1:]


def _tag(name):
    return hashlib.sha1(name.encode()).hexdigest()
