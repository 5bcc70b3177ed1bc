"""The files that go with a question: named one by one, as a folder or a glob, or with an @ in a line."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Protocol

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import decode_argument, encodable, read_file
from reactcli.core.errors import UsageError, Warn, suggest
from reactcli.core.walking import IgnoreRules, walk_files
from reactcli.core.words import counted
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import SecretFiles
from reactcli.media.blocks import LEFT_OUT, MOST_INLINE
from reactcli.media.loading import MAX_FILE_BYTES, load

MAX_FILES = 10_000
_MOST_WARNINGS, _MOST_LISTED = 5, 50  # for one folder or glob

_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))""")
_WILDCARD = re.compile(r"[*?[]")


class Server(Protocol):
    def read(self, uri: str) -> list[Attachment]: ...


Servers = Mapping[str, Server]


def read_files(names: Iterable[str | os.PathLike[str]], warn: Warn, servers: Servers) -> Iterator[Attachment]:
    """Each name is a file, a folder or, where there is neither, a glob or an MCP resource."""
    size = 0
    for path in names:
        name = os.fspath(path)
        for attachment in _read_resource(name, servers) if is_resource(name) else _read(name, warn):
            if (size := size + attachment.size) > MAX_FILE_BYTES:
                raise UsageError(f"The files are over the limit of {MAX_FILE_BYTES // 10**6} MB together.")
            yield attachment


def is_resource(name: str) -> bool:
    """Whether it is written as @server:uri."""
    return bool(re.match(r"@[\w-]+:\S", name)) and not os.path.lexists(name)


def _read_resource(name: str, servers: Servers) -> list[Attachment]:
    server, _, uri = name[1:].partition(":")
    if server not in servers:
        raise UsageError(f"{name} is no file, and names no MCP server. {suggest(server, servers)}")
    return servers[server].read(uri)


def _read(name: str, warn: Warn) -> Iterator[Attachment]:
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        found = (os.path.join(path, below).removeprefix("./") for below in walk_files(Path(path).absolute()))
        yield from map(Attachment.as_optional, _read_many(name, found, Path(path), warn))
    elif _WILDCARD.search(name) and not os.path.lexists(path):
        start = Path(os.path.dirname(_WILDCARD.split(path)[0]))
        matched = _read_many(name, _matches(path, start), start, warn)
        yield from map(Attachment.as_optional, matched) if name.endswith("*") else matched
    else:
        yield _read_one(name, warn)


def _read_one(name: str, warn: Warn) -> Attachment:
    return load(read_file(Path(name).expanduser(), MAX_FILE_BYTES), decode_argument(name), warn)


def _read_many(name: str, found: Iterable[str], folder: Path, warn: Warn) -> Iterator[Attachment]:
    """A file that nobody named by itself is left out if it may hold keys, or cannot be used."""
    paths = list(islice(filter(os.path.isfile, found), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise UsageError(f"{name} has more than {MAX_FILES:,} files, the limit. Name a part of it.")
    remarks: list[str] = []
    left_out: list[str] = []  # for the model, which would otherwise take the files that it gets for all
    is_empty, secret_count = True, 0
    secret_files = SecretFiles(folder)
    for path in paths:
        if secret_files.includes(path):
            remarks.insert(0, f"Left out {path}, which may hold keys. Name it by itself to attach it.")
            secret_count += 1
        elif not is_within(real_path(Path(path)), folder):
            remarks.append(f"Left out {path}, a link that leads elsewhere. Name it by itself to attach it.")
            left_out.append(f"{path} is a symlink to a file elsewhere.")
        else:
            try:
                yield _read_one(path, remarks.append)
                is_empty = False
            except UsageError as error:
                remarks.append(f"{error} It is left out.")
                left_out.append(str(error))
    for remark in remarks[:_MOST_WARNINGS]:
        warn(remark)
    if len(remarks) > _MOST_WARNINGS:
        warn(f"There are {len(remarks) - _MOST_WARNINGS:,} more such warnings about {name}.")
    if is_empty:
        raise UsageError(f"No file {'that can be attached ' * bool(paths)}matches {name}.")
    if secret_count:  # not even their names are sent
        left_out.insert(0, f"{counted(secret_count, 'file')} that may hold keys.")
    if left_out:
        yield _list_of_left_out(left_out)


def _list_of_left_out(reasons: list[str]) -> Attachment:
    lines = [" ".join(reason.split()) for reason in reasons[:_MOST_LISTED]]
    if len(reasons) > _MOST_LISTED:
        lines.append(f"There are {len(reasons) - _MOST_LISTED:,} more.")
    return Attachment.of_text(encodable("\n".join(lines)).encode(), LEFT_OUT)


def _matches(pattern: str, start: Path) -> list[str]:
    """Without what git ignores, unless it ignores them all: then those were meant."""
    found, rules = sorted(glob.glob(pattern, recursive=True)), IgnoreRules(start.absolute())

    @cache
    def is_ignored(below: str, is_folder: bool) -> bool:
        above = os.path.dirname(below)
        return bool(above and is_ignored(above, True)) or rules.ignores(below, is_folder)

    files = list(filter(os.path.isfile, found))
    return [path for path in files if not is_ignored(os.path.relpath(path, start), False)] or files


def mentioned_files(line: str, warn: Warn, servers: Servers) -> list[Attachment]:
    """What `@path`, `@folder/` and `@server:uri` name. Any other @word, such as a decorator, is just text."""
    found = mentioned_resources(line, servers)
    for names in _mentions(line):
        if name := next(filter(_is_there, names), None):
            found.append(name)
        elif "\n" not in line and re.search(r"/|\.\w", names[-1]) and f"@{names[-1]}" not in found:
            warn(f"There is no file {names[-1]}, so nothing is attached for it.")
    return list(read_files(dict.fromkeys(found), warn, servers))


def mentioned_resources(line: str, servers: Servers) -> list[str]:
    names = [names[-1] for names in _mentions(line) if names[-1].partition(":")[0] in servers]
    return [f"@{name}" for name in names if is_resource(f"@{name}")]


def _mentions(line: str) -> Iterator[list[str]]:
    """For each, what it may stand for: itself, and itself without the sentence's punctuation."""
    for *quoted, bare in _MENTION.findall(line):
        bare = bare.replace("\\ ", " ")  # as a terminal writes a file that is dropped on it
        yield [bare, bare.rstrip(".,;:!?)")] if bare else ["".join(quoted)]


def _is_there(name: str) -> bool:
    path = os.path.expanduser(name)
    return os.path.isfile(path) or (name.endswith("/") and name != "/" and os.path.isdir(path))


def size_in_words(attachment: Attachment) -> str:
    if attachment.is_text and attachment.size <= MOST_INLINE:
        return f"{len(attachment.read().decode()):,} characters"
    return attachment.about
