"""Detects from a command's output that the sandbox caused a failure, and explains it to the model."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from reactcli.guard.paths import real_path
from reactcli.guard.sandbox.sandbox import Sandbox

MAX_PATHS = 200  # how many candidate paths are checked in one text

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
_GIT_WRITE_COMMAND = re.compile(r"\bgit +(stash|lfs|add|commit|checkout|switch|reset|restore|merge|rebase)\b")
_WORD = re.compile(r"""[^\s'"`‘’“”:;,=()<>|&\[\]\\]+""")
_QUOTED = re.compile(r"""['"‘]([^'"’\n]{1,300})['"’]""")


def explain_failure(
    sandbox: Sandbox, command: Sequence[str], output: str, failed: bool, withheld: Collection[str]
) -> str:
    """Return what the sandbox blocked and which setting would allow it, or "" if nothing was blocked.

    `withheld` names the environment variables that the command did not receive. A line with several commands
    reports only the last exit code, so its output is examined even if `failed` is False.
    """
    line = " ".join(command[1:])
    reasons = []
    if not failed and not re.search(r"[|;&\n]", line):
        return ""
    errors = "\n".join(output_line for output_line in output.splitlines() if _READ_ONLY.search(output_line))
    if "cannot create special file" in errors:  # a hidden file looks like a device
        reasons.append("the sandbox hides secret files, so they cannot be copied. Leave them out.")
    elif errors:
        reasons.append(_explain_read_only(sandbox, errors))
    elif failed and _GIT_WRITE_COMMAND.search(line):  # some of these fail silently
        reasons.append(f".git is read-only in the sandbox. {sandbox.format_write_hint(Path.cwd() / '.git')}")
    if failed or _NOT_FOUND.search(output):
        hidden = _find_hidden_path(sandbox, [line, output])
        if hidden:
            reasons.append(f"the sandbox hides {hidden}. {sandbox.format_read_hint(hidden)}")
    if not sandbox.options.network and _NO_NETWORK.search(output):
        reasons.append(
            "the sandbox has no network, and reaches only the servers that its own background commands run. "
            "For one command, ask with `unsandboxed`. The user can set `sandbox = { network = true }`."
        )
    if failed:
        for name in sorted(set(re.findall(r"\w+", f"{line} {output}")).intersection(withheld)):
            reasons.append(
                f'the sandbox withholds ${name}. The user can pass it with `env = ["{name}"]` in the '
                "tool's table."
            )
    return " Also, ".join(reasons)


def _find_hidden_path(sandbox: Sandbox, texts: Sequence[str]) -> Path | None:
    """Return the first path in the texts that the sandbox hid from the command, or None."""
    for text in texts:
        for path in _extract_paths(text):
            if sandbox.was_hidden(path):
                return path
    return None


def _explain_read_only(sandbox: Sandbox, errors: str) -> str:
    for path in _extract_paths(errors):
        if not sandbox.allows_write(path) and path not in _extract_shell_paths(errors):
            return f"{path} is read-only in the sandbox. {sandbox.format_write_hint(path)}"
    return "the sandbox is read-only outside the working folder. The user can add to its `write` setting."


def _extract_shell_paths(errors: str) -> list[Path]:
    """Return the paths of the shells that reported errors. A shell starts each error with its own path."""
    return [real_path(Path(name)) for name in re.findall(r"^(/\S+/\w*sh): ", errors, re.MULTILINE)]


def _extract_paths(text: str) -> Iterator[Path]:
    """Yield each word that could be a path, resolved to an absolute path. The path may not exist."""
    text = re.sub(r"\$HOME\b|\$\{HOME\}", "~", text.replace("\0", " "))
    words = dict.fromkeys([*_QUOTED.findall(text), *_WORD.findall(text)])
    likely_first = sorted(words, key=lambda word: not word.startswith(("/", "~", ".")))
    for word in likely_first[:MAX_PATHS]:
        yield real_path(Path(os.path.expanduser(word)))
