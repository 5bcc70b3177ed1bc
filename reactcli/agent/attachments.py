"""Files and piped text that go with a question."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from reactcli.core.decoding import MAX_TEXT_BYTES, decode_argument, read_text
from reactcli.core.errors import UsageError, Warn
from reactcli.guard.paths import is_secret_file, real_path

Attachment = tuple[str, str]  # a name and its text

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')


def with_attachments(question: str, attachments: Iterable[Attachment]) -> str:
    blocks, size = [], 0
    for name, text in attachments:
        blocks.append(f'<file name="{name}">\n{text.rstrip()}\n</file>')
        size += len(blocks[-1])
        if size > MAX_TEXT_BYTES + 10_000:
            raise UsageError(f"The files are over the limit of {MAX_TEXT_BYTES // 10**6} MB together.")
    return "\n\n".join(filter(None, [question, *blocks]))


def without_attachments(text: str) -> str:
    return text.partition('\n\n<file name="')[0]


def read_files(names: Iterable[str | os.PathLike[str]], warn: Warn) -> Iterator[Attachment]:
    """Each name is a path or, where there is no such file, a glob."""
    for given in names:
        name = os.fspath(given)
        is_glob = re.search(r"[*?[]", name) and not os.path.lexists(name)
        for path in _matches(name, warn) if is_glob else [name]:
            yield decode_argument(path), read_text(Path(path).expanduser(), warn)


def _matches(pattern: str, warn: Warn) -> list[str]:
    found = []
    for path in sorted(filter(os.path.isfile, glob.glob(os.path.expanduser(pattern), recursive=True))):
        if is_secret_file(Path(path)) or is_secret_file(real_path(Path(path))):
            warn(f"Left out {path}, which may hold keys. Name it by itself to attach it.")
        else:
            found.append(path)
    if not found:
        raise UsageError(f"No file matches {pattern}.")
    return found


def mentioned_files(line: str, warn: Warn) -> list[Attachment]:
    """The files that `@path` names. Any other @word, such as a decorator, is just text."""
    found = {}
    for quoted, bare in _MENTION.findall(line):
        names = [quoted] if quoted else [bare, bare.rstrip(".,;:!?)")]
        if name := next((name for name in names if os.path.isfile(os.path.expanduser(name))), None):
            found[name] = read_text(Path(name).expanduser(), warn)
        elif "\n" not in line and re.search(r"/|\.\w", names[-1]):
            warn(f"There is no file {names[-1]}, so nothing is attached for it.")
    return list(found.items())
