"""Reads the files attached to a question, given as paths, directories, globs, MCP resources or @mentions."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Protocol

from reactcli.core.attachment import Attachment
from reactcli.core.errors import UsageError, Warn, suggest
from reactcli.core.file_walker import IgnoreRules, walk_files
from reactcli.core.plurals import format_count
from reactcli.core.text_encoding import decode_argument, read_file, sanitize_surrogates
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import SecretFiles
from reactcli.media.file_blocks import MAX_INLINE_BYTES, SKIPPED_FILES_NAME
from reactcli.media.loader import MAX_FILE_BYTES, load_attachment

# These limits apply to each directory or glob.
MAX_FILES = 10_000
_MAX_WARNINGS = 5
_MAX_LISTED_OMISSIONS = 50

_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))""")
_WILDCARD = re.compile(r"[*?[]")


class ResourceServer(Protocol):
    """An MCP server from which resources can be read."""

    def read_resource(self, uri: str) -> list[Attachment]: ...


ResourceServers = Mapping[str, ResourceServer]
FileInput = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | IO[str]


def read_files(files: Iterable[FileInput], warn: Warn, servers: ResourceServers) -> Iterator[Attachment]:
    """Yield the attachments for each name, and for each file's content.

    A name is a file or a directory. If no such path exists, it may also be a glob or an MCP resource.
    """
    total_bytes = 0
    for number, file in enumerate(files, 1):
        attachments: Iterable[Attachment]
        if isinstance(file, str | os.PathLike):
            name = os.fspath(file)
            attachments = _read_resource(name, servers) if is_resource(name) else _read_path(name, warn)
        else:
            attachments = [_read_content(file, f"attachment {number}", warn)]
        for attachment in attachments:
            total_bytes += attachment.size
            if total_bytes > MAX_FILE_BYTES:
                raise UsageError(f"The files are over the limit of {MAX_FILE_BYTES // 10**6} MB together.")
            yield attachment


def _read_content(file: object, default_name: str, warn: Warn) -> Attachment:
    name = getattr(file, "name", None)
    if not isinstance(name, str):
        name = default_name
    data = file.read(MAX_FILE_BYTES + 1) if hasattr(file, "read") else file
    if isinstance(data, str):  # from a file in text mode
        data = sanitize_surrogates(data).encode()
    if not isinstance(data, bytes | bytearray | memoryview):
        raise UsageError(f"`files` takes paths, bytes and open files, not {type(file).__name__}.")
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB.")
    return load_attachment(bytes(data), name, warn)


def is_resource(name: str) -> bool:
    """Return whether the name has the form @server:uri and is not an existing path."""
    return bool(re.match(r"@[\w-]+:\S", name)) and not os.path.lexists(name)


def _read_resource(name: str, servers: ResourceServers) -> list[Attachment]:
    server, _, uri = name[1:].partition(":")
    if server not in servers:
        raise UsageError(f"{name} is not a file, and names no MCP server. {suggest(server, servers)}")
    return servers[server].read_resource(uri)


def _read_path(name: str, warn: Warn) -> Iterator[Attachment]:
    """Yield the attachments for a file, directory or glob.

    The files of a directory, or of a glob that ends in `*`, are optional: it is not an error if the model
    does not support one of them.
    """
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        relative_paths = walk_files(Path(path).absolute())
        paths = (os.path.join(path, relative).removeprefix("./") for relative in relative_paths)
        for attachment in _read_many(name, paths, Path(path), warn):
            yield attachment.as_optional()
    elif _WILDCARD.search(name) and not os.path.lexists(path):
        base_directory = Path(os.path.dirname(_WILDCARD.split(path)[0]))
        for attachment in _read_many(name, _expand_glob(path, base_directory), base_directory, warn):
            yield attachment.as_optional() if name.endswith("*") else attachment
    else:
        yield _read_one(name, warn)


def _read_one(name: str, warn: Warn) -> Attachment:
    data = read_file(Path(name).expanduser(), MAX_FILE_BYTES)
    return load_attachment(data, decode_argument(name, "The file's name"), warn)


def _read_many(name: str, candidates: Iterable[str], directory: Path, warn: Warn) -> Iterator[Attachment]:
    """Yield the files of the directory or glob `name`, followed by a list of any that were omitted.

    The user did not name these files explicitly, so a file is omitted if it may hold credentials, is a
    symlink to somewhere outside `directory`, or cannot be read.
    """
    paths = list(islice(filter(os.path.isfile, candidates), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise UsageError(f"{name} has more than {MAX_FILES:,} files, the limit. Name a part of it.")
    warnings: list[str] = []
    omissions: list[str] = []  # The model is told, or it would assume that it has been sent every file.
    has_attachments = False
    secret_count = 0
    secret_files = SecretFiles(directory)
    for path in paths:
        if secret_files.includes(path):
            warnings.insert(
                0, f"Left out {path}, which may hold credentials. Name it explicitly to attach it."
            )
            secret_count += 1
        elif not is_within(real_path(Path(path)), directory):
            warnings.append(
                f"Left out {path}, a symlink to a file elsewhere. Name it explicitly to attach it."
            )
            omissions.append(f"{path} is a symlink to a file elsewhere.")
        else:
            try:
                yield _read_one(path, warnings.append)
                has_attachments = True
            except UsageError as error:
                warnings.append(f"{error} It is left out.")
                omissions.append(str(error))
    for warning in warnings[:_MAX_WARNINGS]:
        warn(warning)
    if len(warnings) > _MAX_WARNINGS:
        warn(f"There are {len(warnings) - _MAX_WARNINGS:,} more such warnings about {name}.")
    if not paths:
        raise UsageError(f"No file matches {name}.")
    if not has_attachments:
        raise UsageError(f"No file that can be attached matches {name}.")
    if secret_count:  # Not even the names of secret files are sent.
        omissions.insert(0, f"{format_count(secret_count, 'file')} that may hold keys.")
    if omissions:
        yield _build_omission_list(omissions)


def _build_omission_list(reasons: list[str]) -> Attachment:
    """Return a text attachment that tells the model why files were omitted, one reason per line."""
    lines = [" ".join(reason.split()) for reason in reasons[:_MAX_LISTED_OMISSIONS]]
    if len(reasons) > _MAX_LISTED_OMISSIONS:
        lines.append(f"There are {len(reasons) - _MAX_LISTED_OMISSIONS:,} more.")
    return Attachment.from_text(sanitize_surrogates("\n".join(lines)).encode(), SKIPPED_FILES_NAME)


def _expand_glob(pattern: str, base_directory: Path) -> list[str]:
    """Return the matching files that git does not ignore.

    If git ignores every match, the user must have meant the ignored files, so they are all returned.
    """
    matches = sorted(glob.glob(pattern, recursive=True))
    rules = IgnoreRules(base_directory.absolute())

    @cache
    def is_ignored(relative_path: str, is_directory: bool) -> bool:
        parent = os.path.dirname(relative_path)
        if parent and is_ignored(parent, True):
            return True
        return rules.ignores(relative_path, is_directory)

    files = [path for path in matches if os.path.isfile(path)]
    unignored = [path for path in files if not is_ignored(os.path.relpath(path, base_directory), False)]
    return unignored or files


def read_mentioned_files(line: str, warn: Warn, servers: ResourceServers) -> list[Attachment]:
    """Return the attachments for each `@path`, `@directory/` and `@server:uri` in the line.

    Any other @word, such as a decorator, is ordinary text.
    """
    names = find_mentioned_resources(line, servers)
    for spellings in _find_mentions(line):
        existing = next(filter(_is_mentionable_path, spellings), None)
        if existing:
            names.append(existing)
            continue
        missing = spellings[-1]
        looks_like_path = re.search(r"/|\.\w", missing)
        if "\n" not in line and looks_like_path and f"@{missing}" not in names:
            warn(f"There is no file {missing}, so nothing is attached for it.")
    return list(read_files(dict.fromkeys(names), warn, servers))


def find_mentioned_resources(line: str, servers: ResourceServers) -> list[str]:
    """Return each `@server:uri` in the line that names one of the servers."""
    resources = []
    for spellings in _find_mentions(line):
        name = spellings[-1]
        if name.partition(":")[0] in servers and is_resource(f"@{name}"):
            resources.append(f"@{name}")
    return resources


def _find_mentions(line: str) -> Iterator[list[str]]:
    """Yield the possible spellings of each @mention.

    An unquoted mention has two: as it was typed, and without the sentence's trailing punctuation.
    """
    for double_quoted, single_quoted, unquoted in _MENTION.findall(line):
        if unquoted:
            name = unquoted.replace("\\ ", " ")  # A terminal escapes the spaces in a dropped file's path.
            yield [name, name.rstrip(".,;:!?)")]
        else:
            yield [double_quoted or single_quoted]


def _is_mentionable_path(name: str) -> bool:
    """Return whether the name is a file, or a directory with a trailing slash other than the root."""
    path = os.path.expanduser(name)
    return os.path.isfile(path) or (name.endswith("/") and name != "/" and os.path.isdir(path))


def format_attachment_size(attachment: Attachment) -> str:
    """Return the length of an inline text, or else the attachment's description."""
    if attachment.is_text and attachment.size <= MAX_INLINE_BYTES:
        return f"{len(attachment.read().decode()):,} characters"
    return attachment.about
