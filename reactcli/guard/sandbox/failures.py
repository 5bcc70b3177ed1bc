"""Recognises in a command's output that the sandbox was in its way."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from reactcli.guard.paths import real_path
from reactcli.guard.sandbox.sandbox import Sandbox

MAX_PATHS = 200  # that are looked up for one command

_NOT_FOUND = re.compile(
    r"no such file|not found|cannot (find|access|open)|could not (find|open|read)|does not exist"
    r"|not permitted|permission denied|ENOENT|EACCES|bad interpreter",
    re.IGNORECASE,
)
_READ_ONLY = re.compile(r"read-only file ?system|EROFS|resource busy|EBUSY|not permitted", re.IGNORECASE)
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|name resolution|resolve (host|proxy)|unknown ?host|dns error"
    r"|EAI_AGAIN|ENOTFOUND|connection refused|ECONNREFUSED|(failed to|couldn't|could not) connect"
    r"|name or service not known|dial tcp",
    re.IGNORECASE,
)
_GIT_WRITES = re.compile(r"\bgit +(stash|lfs|add|commit|checkout|switch|reset|restore|merge|rebase)\b")
_WORD = re.compile(r"""[^\s'"`‘’“”:;,=()<>|&\[\]\\]+""")
_QUOTED = re.compile(r"""['"‘]([^'"’\n]{1,300})['"’]""")


def explain_failure(
    sandbox: Sandbox, command: Sequence[str], output: str, failed: bool, withheld: Collection[str]
) -> str:
    """What was in the way, and the setting that would allow it. `withheld` are the variables that it lacked.

    A line of several commands reports only the exit code of its last, so there the output always counts.
    """
    line, reasons = " ".join(command[1:]), []
    if not failed and not re.search(r"[|;&\n]", line):
        return ""
    complaints = "\n".join(each for each in output.splitlines() if _READ_ONLY.search(each))
    if "cannot create special file" in complaints:  # a hidden file looks like a device
        reasons.append("the sandbox hides secret files, so they cannot be copied. Leave them out.")
    elif complaints:
        reasons.append(_explain_read_only(sandbox, complaints))
    elif failed and _GIT_WRITES.search(line):  # some of these fail without a word
        reasons.append(f".git is read-only in the sandbox. {sandbox.how_to_write(Path.cwd() / '.git')}")
    if failed or _NOT_FOUND.search(output):
        named = (path for text in (line, output) for path in _paths_in(text))
        if hidden := next(filter(sandbox.was_hidden, named), None):
            reasons.append(f"the sandbox hides {hidden}. {sandbox.how_to_read(hidden)}")
    if not sandbox.settings.network and _NO_NETWORK.search(output):
        reasons.append(
            "the sandbox has no network. The user can allow it with `sandbox = { network = true }`."
        )
    if failed:
        for name in sorted(set(re.findall(r"\w+", f"{line} {output}")).intersection(withheld)):
            reasons.append(
                f'the sandbox withholds ${name}. The user can pass it with `env = ["{name}"]` in the '
                "tool's table."
            )
    return " Also, ".join(reasons)


def _explain_read_only(sandbox: Sandbox, complaints: str) -> str:
    for path in _paths_in(complaints):
        if not sandbox.lets_write(path) and path not in _programs_in(complaints):
            return f"{path} is read-only in the sandbox. {sandbox.how_to_write(path)}"
    return "the sandbox is read-only outside the working folder. The user can add to its `write` setting."


def _programs_in(complaints: str) -> list[Path]:
    """A shell begins its complaint with its own path."""
    return [real_path(Path(name)) for name in re.findall(r"^(/\S+/\w*sh): ", complaints, re.MULTILINE)]


def _paths_in(text: str) -> Iterator[Path]:
    """What may be a path, as an absolute one. Whether it is there is for the caller to see."""
    text = re.sub(r"\$HOME\b|\$\{HOME\}", "~", text.replace("\0", " "))
    words = dict.fromkeys([*_QUOTED.findall(text), *_WORD.findall(text)])
    likely_first = sorted(words, key=lambda word: not word.startswith(("/", "~", ".")))
    for word in likely_first[:MAX_PATHS]:
        yield real_path(Path(os.path.expanduser(word)))
