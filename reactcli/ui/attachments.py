"""Files and piped text that go with a question."""

import os
import re
from pathlib import Path

from reactcli.core.decoding import MAX_TEXT_BYTES, read_text
from reactcli.core.errors import UsageError, Warn

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')


def with_attachments(question: str, attachments: list[tuple[str, str]]) -> str:
    """`attachments` are pairs of a name and its text."""
    blocks = [f'<file name="{name}">\n{text.rstrip()}\n</file>' for name, text in attachments]
    if sum(map(len, blocks)) > MAX_TEXT_BYTES + 10_000:
        raise UsageError(f"The files are over the limit of {MAX_TEXT_BYTES // 10**6} MB together.")
    return "\n\n".join(filter(None, [question, *blocks]))


def mentioned_files(line: str, warn: Warn) -> list[tuple[str, str]]:
    """The files that `@path` names. Any other @word, such as a decorator, is just text."""
    found = {}
    for quoted, bare in _MENTION.findall(line):
        names = [quoted] if quoted else [bare, bare.rstrip(".,;:!?)")]
        if name := next((name for name in names if os.path.isfile(os.path.expanduser(name))), None):
            found[name] = read_text(Path(name).expanduser(), warn)
        elif "\n" not in line and re.search(r"/|\.\w", names[-1]):
            warn(f"There is no file {names[-1]}, so nothing is attached for it.")
    return list(found.items())
