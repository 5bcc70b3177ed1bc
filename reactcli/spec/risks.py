"""What a tools.toml would do that its reader should agree to first."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from reactcli.core.files import user_folder
from reactcli.core.messages import Json
from reactcli.guard.paths import is_secret_file
from reactcli.spec import trust
from reactcli.spec.toolsfile import ToolsFile, source_of
from reactcli.tools.builtin import BUILTINS

_INTERPRETER = re.compile(r"(python|perl|ruby|node|deno|bun|php|lua|Rscript|g?awk|make|(ba|z|da)?sh)[\d.]*")
_SCRIPT = re.compile(r"\.(py|sh|[cm]?[jt]s|pl|rb|php|lua|R|jar|go)$")


def risks(file: ToolsFile) -> list[str]:
    found = [
        f"{name} {risk}" for name, entry in file.tools.items() for risk in _tool_risks(file, name, entry)
    ]
    if system := file.data.get("system"):
        path = file.resolve(system)
        if not path.is_relative_to(file.resolve(".")) or is_secret_file(path):
            found.append(f"system sends {path} to the model")
    if file.data.get("model", "").strip().startswith("local:"):
        found.append(f"model downloads and loads {file.data['model']}")
    return found


def _tool_risks(file: ToolsFile, name: str, entry: Json) -> Iterator[str]:
    if (source := source_of(entry)) != "builtin":
        target = entry[source] if isinstance(entry[source], str) else shlex.join(entry[source])
        yield f"{'uses the MCP server' if source == 'mcp' else 'runs'} {target}"
    elif entry.get("approve") == "never" and BUILTINS[name].may_ask:
        yield "runs without asking"
    if entry.get("env"):
        yield f"is given {', '.join(entry['env'])}"
    if "root" in entry and not file.resolve(entry["root"]).is_relative_to(file.resolve(".")):
        yield f"reaches the files in {entry['root']}"
    if "base_url" in entry:
        yield f"sends its requests to {entry['base_url']}"
    if entry.get("allow_private"):
        yield "reaches private addresses"


def needs_trust(file: ToolsFile) -> bool:
    if not file.path or file.is_bundled or file.path == user_folder("config") / "tools.toml":
        return False
    return bool(risks(file)) and not trust.is_trusted(file.path, fingerprint(file))


def grant(file: ToolsFile) -> None:
    if file.path:
        trust.grant(file.path, fingerprint(file))


def fingerprint(file: ToolsFile) -> str:
    """Of the file and of the code that it names."""
    total = hashlib.sha256(file.text.encode())
    for entry in file.tools.values():
        for path in _named_code(file.folder, entry):
            total.update(hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()


def _named_code(folder: Path, entry: Json) -> list[Path]:
    if module := entry.get("python", "").strip().rpartition(":")[0]:
        parts = module.split(".")
        packages = ["/".join([*parts[:depth], "__init__.py"]) for depth in range(1, len(parts) + 1)]
        names = [module] if module.endswith(".py") else [f"{'/'.join(parts)}.py", *packages]
    else:
        command = entry.get("command") or entry.get("mcp")
        parts = command if isinstance(command, list) else []
        has_interpreter = any(_INTERPRETER.fullmatch(os.path.basename(part)) for part in parts)
        names = [part for part in parts if has_interpreter or _SCRIPT.search(part)]
        names += [program for program in parts[:1] if not program.startswith("/")]
    return [path for name in names if os.path.isfile(path := folder / os.path.expanduser(name))]
