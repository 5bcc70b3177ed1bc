"""A fake Hugging Face hub on loopback, which the real client can download from."""

import hashlib
import json
import re

from tests.support.server import Response, Server

COMMIT = "1" * 40


class Hub(Server):
    """Serves `repositories`, which maps names to files. Like a mirror, it answers 403 for other names."""

    def __init__(self):
        super().__init__(self._respond)
        self.repositories = {}
        self.downloaded = []
        self.sizes = {}  # the sizes to report in place of the real ones, by file name
        self.is_outdated = False  # acts like a mirror that lists a branch, but not its latest commit
        self.during_download = None  # a function to call in the middle of each download

    def _respond(self, request):
        repository, rest = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(.*)", request.path).groups()
        files = self.repositories.get(repository)
        if files is None:
            return Response({"error": "Not served"}, 403)
        if self.is_outdated and rest.startswith(f"/tree/{COMMIT}"):
            return Response({"error": "No such commit"}, 404)
        if rest.startswith("/tree/"):
            return Response(json.dumps([self._describe_file(name, data) for name, data in files.items()]))
        if not rest.startswith("/resolve/"):
            return Response({"id": repository, "sha": COMMIT})
        name = rest.split("/", 3)[3]
        headers = {
            "x-repo-commit": COMMIT,
            "etag": _compute_etag(name),
            "content-length": str(len(files[name])),
        }
        return Response(self._stream_file(name, files[name]), headers=headers)

    def _describe_file(self, name, data):
        return {
            "type": "file",
            "path": name,
            "size": self.sizes.get(name, len(data)),
            "oid": _compute_etag(name),
        }

    def _stream_file(self, name, data):
        yield data[:1]
        if self.during_download:
            self.during_download()
        self.downloaded.append(name)
        yield data[1:]


def _compute_etag(name):
    return hashlib.sha1(name.encode()).hexdigest()
