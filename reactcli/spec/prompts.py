"""Finds the system prompt."""

import os
from pathlib import Path

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.errors import UsageError, Warn, suggest
from reactcli.core.files import bundled, bundled_prompt, user_folder
from reactcli.spec.toolsfile import ToolsFile


def find_prompt(named: str | None, file: ToolsFile) -> Path | None:
    """A file, or the name of one in a prompts folder. None is the bundled default."""
    base = Path.cwd() if named else file.folder
    if not (name := named or file.data.get("system")):
        return None
    folders = [
        base / "prompts",
        file.folder / "prompts",
        user_folder("config") / "prompts",
        bundled("prompts"),
    ]
    candidates = [base / os.path.expanduser(name)]
    candidates += [folder / f"{name}{suffix}" for folder in folders for suffix in (".md", ".txt", "")]
    if found := next((path for path in candidates if os.path.exists(path) and not path.is_dir()), None):
        return found
    known = [path.stem for folder in folders for path in sorted(folder.glob("*.md"))]
    where = "--system" if named else f"{file.path}: system"
    raise UsageError(
        f"{where} {name[:60]!r} is neither a file nor a name in prompts/. {suggest(Path(name).stem, known)}"
    )


def read_prompt(path: Path | None, warn: Warn) -> str:
    return read_lines_as_lf(path, warn).strip() if path else bundled_prompt("default")
