"""The allow rules that the user has saved for a directory at an approval prompt.

They are stored outside the project, so that neither a repository nor a sandboxed command can add one.
"""

from collections.abc import Iterable
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import get_user_directory, hash_text, make_private_directory
from reactcli.core.text_encoding import read_text_with_lf
from reactcli.guard.rules import Rule


def get_rules_file() -> Path:
    """Return the file for the working directory. It has one rule on each line, and may not exist."""
    return get_user_directory("config") / "rules" / f"{hash_text(str(Path.cwd()))}.txt"


def read_saved_rules() -> list[Rule]:
    path = get_rules_file()
    if not path.is_file():
        return []
    rules = []
    for number, line in enumerate(read_text_with_lf(path).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                rules.append(Rule.parse(line))
            except UsageError as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
    return rules


def can_save(rules: Iterable[Rule]) -> bool:
    """A rule with a line break would be read back as several rules."""
    return all(str(rule).isprintable() for rule in rules)


def save_rules(rules: Iterable[Rule]) -> None:
    path = get_rules_file()
    lines = [str(rule) for rule in rules]
    try:
        make_private_directory(path.parent)
        if not path.exists():
            lines.insert(
                0, f"# These calls run without approval in {str(Path.cwd())!r}. One rule on each line."
            )
        elif not path.read_bytes().endswith(b"\n"):
            lines.insert(0, "")
        with path.open("a", encoding="utf-8") as stream:
            stream.write("\n".join(lines) + "\n")
    except OSError as error:
        raise UsageError(f"Cannot save the rule in {path}: {error.strerror}.") from None
