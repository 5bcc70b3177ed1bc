"""A digest of all that the user agrees to when they trust an agent file."""

import hashlib
import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from reactcli.core.files import file_digest
from reactcli.guard.commands import is_interpreter
from reactcli.guard.paths import real_path
from reactcli.spec.agentfile import AgentFile, Entry
from reactcli.spec.format import CommandTool, McpTool, PythonTool

_SCRIPT = re.compile(r"\.(py|sh|[cm]?[jt]s|pl|rb|php|lua|R|jar|go)$")
_WORD = re.compile(r"[^\s;&|()<>`'\"=]+")
_QUOTED_OR_WORD = re.compile(rf"""'[^']*'|"[^"]*"|{_WORD.pattern}""")


def fingerprint(file: AgentFile) -> str:
    """Of every file of the agent and its sub-agents, the code that they name, and where their paths lead."""
    total = hashlib.sha256()
    for member in file.family():
        facts = [first_fingerprint(member), member.prompt and real_path(member.prompt)]
        for entry in member.entries.values():
            facts += [entry.root, *(file_digest(path).hex() for path in _inline_scripts(entry))]
        total.update(repr([str(fact) for fact in facts]).encode(errors="replace"))
    return f"2:{total.hexdigest()}"


def first_fingerprint(file: AgentFile) -> str:
    """Of one agent's text and the code that it names. Fixed, since older trust records hold it."""
    total = hashlib.sha256("\0".join(source.text for source in file.sources).encode())
    for entry in file.entries.values():
        for path in _named_code(entry):
            total.update(file_digest(path))
    return total.hexdigest()


def version_of(entry: Entry) -> str:
    """Of what a tool's table runs, and the code that it names. Its rules and its wording do not count."""
    keys = entry.keys.model_dump(exclude={"approve", "allow", "deny", "description", "timeout"})
    code = [file_digest(path).hex() for path in (*_named_code(entry), *_inline_scripts(entry))]
    return repr((keys, code, entry.agent and fingerprint(entry.agent)))


def named_files(file: AgentFile) -> Iterator[Path]:
    """The files of the agent and its sub-agents, and the prompts and code that they name."""
    for member in file.family():
        yield from (source.path for source in member.sources)
        yield from filter(None, [member.prompt])
        for entry in member.entries.values():
            yield from (*_named_code(entry), *_inline_scripts(entry))


def _command_of(entry: Entry) -> list[str]:
    match entry.keys:
        case CommandTool(command=command) | McpTool(mcp=list(command)):
            return command
    return []


def _named_code(entry: Entry) -> list[Path]:
    if isinstance(entry.keys, PythonTool):
        module = entry.keys.python.strip().rpartition(":")[0]
        parts = module.split(".")
        packages = ["/".join([*parts[:depth], "__init__.py"]) for depth in range(1, len(parts) + 1)]
        names = [module] if module.endswith(".py") else [f"{'/'.join(parts)}.py", *packages]
    else:
        command = _command_of(entry)
        has_interpreter = any(map(is_interpreter, command))
        names = [part for part in command if has_interpreter or _SCRIPT.search(part)]
        names += [program for program in command[:1] if not program.startswith("/")]
    paths = (entry.folder / os.path.expanduser(name) for name in names)
    return list(filter(os.path.isfile, paths))


def _inline_scripts(entry: Entry) -> Iterator[Path]:
    """The scripts that are named inside an argument, as in `sh -c "./run.sh | head"`. Data does not count."""
    line = " ".join(_command_of(entry))
    if isinstance(entry.keys, McpTool) and isinstance(entry.keys.env, dict):  # such as BASH_ENV
        line = " ".join([line, *entry.keys.env.values()])
    # What stands in quotes may be more code, or one name with spaces in it.
    whole = [word.strip("'\"") for word in _QUOTED_OR_WORD.findall(line)]
    for before, word in pairwise(["", *_WORD.findall(line), "", *whole]):
        path = entry.folder / word
        if word.startswith("/") or not os.path.isfile(path):
            continue
        if _SCRIPT.search(word) or os.access(path, os.X_OK) or is_interpreter(before):
            yield path
