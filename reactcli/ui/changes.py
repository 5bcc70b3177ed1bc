"""What `diff` and `undo` show, as commands and in chat."""

import os
import shlex
from collections.abc import Sequence

from reactcli.core.errors import UsageError, Warn
from reactcli.guard.snapshots.undoing import Step, last_step
from reactcli.guard.snapshots.versions import MAX_FILE_BYTES, blob_of
from reactcli.ui.plain import escaped, stdout

NOT_COVERED = f"Ignored files, key files and files over {MAX_FILE_BYTES // 10**6} MB are not covered"
MAX_NAMED = 20


def show_diff(conversation: str, say: Warn) -> None:
    """A pipe gets the patch byte for byte, so that `git apply` takes it."""
    out = stdout()
    with last_step(conversation) as step:
        if step is None:
            say(f"This conversation has no changes to show. {NOT_COVERED}.")
            return
        patch = step.patch(binary=not out.is_terminal)
    say(f"Changed by {_title(step)}:")
    if out.is_terminal:
        from reactcli.ui.panels import coloured_diff, make_console

        text = escaped(patch.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n"))
        make_console(out.stream).print(coloured_diff(text), soft_wrap=True, end="\n" if text else "")
    else:
        out.stream.buffer.write(patch)
        out.stream.flush()
    for change in step.other_changes():
        say(change)
    say(_not_covered(step))


def undo_last(conversation: str, say: Warn, complain: Warn) -> int:
    with last_step(conversation) as step:
        if step is None:
            raise UsageError(f"This conversation has no changes to undo. {NOT_COVERED}.")
        return undo(step, say, complain)


def undo(step: Step, say: Warn, complain: Warn) -> int:
    """Gives the exit code."""
    undone = step.undo()
    lines = [f"Undid {'a part of ' * bool(undone.left)}{_title(step)}."]
    if not step.changes.after:
        lines = [f"Nothing that {_title(step)} changed can be put back."]
    for verb, paths in (("Restored", undone.restored), ("Removed", undone.removed)):
        if paths:
            lines.append(f"{verb} {_listed(paths)}.")
    if undone.restored or undone.removed:
        lines.append(f"What was undone is kept in {undone.patch}")
    say("\n".join([*lines, _not_covered(step)]))
    for path, reason in undone.left.items():
        blob = blob_of(step.changes.before[path])
        earlier = shlex.join(["git", f"--git-dir={step.objects.path}", "show", blob[:12]])
        complain(f"Left {path} alone: {reason}." + f"\n  What it was: {earlier}" * bool(blob))
    return 1 if undone.left else 0


def _title(step: Step) -> str:
    question, folder = step.changes.question, step.changes.folder
    title = f'"{question[:60]}{"…" * (len(question) > 60)}"'
    return title if folder == os.getcwd() else f"{title} in {folder}"


def _not_covered(step: Step) -> str:
    if step.changes.uncovered:
        return f"{NOT_COVERED}. Of those, these changed: {_listed(step.changes.uncovered)}."
    return f"{NOT_COVERED}."


def _listed(paths: Sequence[str]) -> str:
    more = len(paths) - MAX_NAMED
    return ", ".join(paths[:MAX_NAMED]) + f" and {more:,} more" * (more > 0)
