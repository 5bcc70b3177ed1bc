"""Puts the files that a release stored, in tests/fixtures/release-N, where that release kept them.

Names and digests that depend on the directory or a URL are computed here as the releases computed them,
and never by reactcli, so that a change to any of them fails a test.
"""

import hashlib
import json
import os
import re
import sqlite3
import tarfile
import time
import zlib
from contextlib import closing
from pathlib import Path

from tests.support.command import ROOT, run

# The files before the question "Tidy up", in the form of `read_contents`.
BEFORE_TIDYING = {
    "empty": None,
    "list.txt": "oats\n",
    "notes.txt": "old notes\n",
    "old.sh": "echo old\n",
    "same.txt": "same\n",
    "tools.toml": "[tools.shell]\n[tools.write_file]\n",
}


def short_digest(text):
    return hashlib.sha256(str(text).encode()).hexdigest()[:16]


def home_path(destination):
    return Path(os.environ["REACTCLI_HOME"], destination)


def get_stored_directory(number):
    return ROOT / f"tests/fixtures/release-{number}"


def effects():
    """Return the calls of the shop's tools that have run in this test."""
    return Path("effects").read_text().splitlines() if Path("effects").exists() else []


def read_contents():
    """Return the text of each file under the working directory by path, with None for a directory."""
    return {str(path): path.read_text() if path.is_file() else None for path in Path().rglob("*")}


def read_changed_lines():
    """Return the lines that `reactcli diff` shows as added or removed."""
    lines = run("diff").stdout.splitlines()
    return [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]


class Release:
    """Restores the files of one release for a user in `workdir`, whose model is at `url`."""

    def __init__(self, number, workdir, url):
        self.directory = get_stored_directory(number)
        self._workdir = workdir
        self._values = {"folder": workdir, "url": url, "host": url.removeprefix("http://")}

    def read(self, name, **values):
        """Return the bytes of a stored file, with its placeholders filled in."""
        data = (self.directory / name).read_bytes()
        for key, value in (self._values | values).items():
            data = data.replace(f"{{{key}}}".encode(), str(value).encode())
        return re.sub(rb'(?<="since": )[\d.]+', _limit_to_now, data)

    def restore(self, name, destination, **values):
        """Restore a directory, or a file with any attachments."""
        source = self.directory / name
        destination = Path(destination)
        if source.is_dir():
            for child in source.iterdir():
                self.restore(child, destination / child.name, **values)
            return destination
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.write_bytes(self.read(name, **values))
        if Path(f"{source}.files").is_dir():
            self.restore(f"{source}.files", f"{destination}.files")
        return destination

    def restore_conversation(self, name, id="abc123", **values):
        """Restore a conversation into the working directory's history."""
        file = home_path(f"conversations/{short_digest(self._workdir)}/{id}.jsonl")
        return self.restore(name, file, **values)

    def restore_job(self, key):
        """Restore jobs/KEY.jsonl as the job with that key."""
        return self.restore_conversation(f"jobs/{key}.jsonl", short_digest(f"{self._workdir} {key}")[:12])

    def restore_row(self, name, output, purpose, row):
        """Restore an unfinished row's journal, which is found by its output's path."""
        owner = f"{self._workdir / output} {purpose}"
        directory = home_path(f"batches/{short_digest(self._workdir)}-{short_digest(owner)}")
        return self.restore(name, directory / f"{short_digest(f'{owner} {row}')[:12]}.jsonl")

    def restore_trust(self, name, path, **values):
        """Restore the trust record for a path in the working directory."""
        return self.restore(name, home_path(f"trust/{short_digest(self._workdir / path)}"), **values)

    def restore_snapshots(self, name):
        """Restore a project with its snapshot store and its conversation, whose id is returned."""
        self.restore(f"{name}/project", ".")
        # A snapshot holds the modes, which must not depend on the umask.
        for path in self._workdir.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        store = self.restore(f"{name}/store", home_path(f"snapshots/{short_digest(self._workdir)}"))
        entries = list(store.glob("*.json"))
        for entry in entries:
            _fill_in_checksum(entry)
        with tarfile.open(self.directory / name / "git.tar.gz") as archive:  # it has empty directories
            archive.extractall(store, filter="data")
        # The next question then prunes the store, which must keep what the stored questions need.
        os.utime(store / "pruned", (time.time() - 2 * 24 * 3600,) * 2)
        return self.restore_conversation(f"{name}/conversation.jsonl", entries[0].stem.partition("-")[2]).stem

    def restore_oauth(self, url):
        """Restore the sign-in to the MCP server at `url`, and a tools.toml that calls it `crm`."""
        self.restore("oauth/tools.toml", "tools.toml", url=url)
        # The store is kept as a dump of its database, so that the URL can be filled in.
        digest = hashlib.sha256(json.dumps(["", "user", f"{url}/mcp", None]).encode()).hexdigest()
        home_path("oauth").mkdir(0o700, parents=True)
        home_path("oauth/oauth.sqlite3").touch(0o600)
        with closing(sqlite3.connect(home_path("oauth/oauth.sqlite3"))) as database:
            database.executescript(self.read("oauth/oauth.sql", url=url, digest=digest).decode())


def _limit_to_now(match):
    """A call that began to wait in the future cannot be decided, and this machine's clock may be behind."""
    return min(match[0], b"%d" % time.time(), key=float)


def _fill_in_checksum(entry):
    """The checksum of a snapshot entry covers the directory. Version 0.2 wrote none."""
    text = entry.read_text()
    rest = text.replace(', "checksum": "{checksum}"', "")
    entry.write_text(text.replace("{checksum}", f"{zlib.crc32(rest.encode()):08x}"))
