"""What `diff` and `undo` show, as commands and in chat."""

import os
import shlex
from collections.abc import Callable, Sequence

from reactcli.core.errors import UsageError, Warn
from reactcli.guard.snapshots.heads import describe_head
from reactcli.guard.snapshots.undoing import MovedHead, Step, last_step
from reactcli.guard.snapshots.versions import MAX_FILE_BYTES, blob_of
from reactcli.ui.plain import escaped, stdout

NOT_COVERED = f"Ignored files, key files and files over {MAX_FILE_BYTES // 10**6} MB are not covered"
MAX_NAMED = 20

Confirm = Callable[[str], bool]


def show_diff(conversation: str, say: Warn) -> int:
    """Gives the exit code. A pipe gets the patch byte for byte, so that `git apply` takes it."""
    out = stdout()
    with last_step(conversation) as step:
        if step is None:
            say(f"This conversation has no changes to show. {NOT_COVERED}.")
            return 0
        patch, damaged = step.patch(binary=not out.is_terminal)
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
    if damaged:
        say(f"Not shown, because a saved copy is missing or damaged: {_listed(damaged)}.")
    if step.changes.unrecorded:
        say(_unrecorded(step))
    return 1 if damaged or step.changes.unrecorded else 0


def undo_last(
    conversation: str, say: Warn, complain: Warn, force: bool = False, confirm: Confirm | None = None
) -> int:
    with last_step(conversation) as step:
        if step is None:
            raise UsageError(f"This conversation has no changes to undo. {NOT_COVERED}.")
        return undo(step, say, complain, force, confirm)


def undo(step: Step, say: Warn, complain: Warn, force: bool = False, confirm: Confirm | None = None) -> int:
    """Gives the exit code. If git's HEAD has moved, it takes `force` or a yes from `confirm` to go on."""
    if not force and (moved := step.moved_heads()):
        for head in moved:
            complain(_describe_move(head, step))
        if confirm is None:
            complain("Nothing was changed. `reactcli undo --force` puts the files back all the same.")
            return 1
        if not confirm("Put the files back all the same?"):
            say("Nothing was changed.")
            return 1
    undone = step.undo()
    is_partial = bool(undone.left or step.lost or step.changes.unrecorded)
    lines = [f"Undid a part of {_title(step)}." if is_partial else f"Undid {_title(step)}."]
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
        message = f"Left {path} alone: {reason}."
        if blob and step.objects.has(blob):
            command = shlex.join(["git", f"--git-dir={step.objects.path}", "show", blob[:12]])
            message += f"\n  What it was: {command}"
        complain(message)
    if step.lost:
        complain(f"Could not restore what was deleted or modified and is not covered: {_listed(step.lost)}.")
    if step.changes.unrecorded:
        complain(_unrecorded(step))
    return 1 if is_partial else 0


def _describe_move(head: MovedHead, step: Step) -> str:
    where = "" if head.repository == os.getcwd() else f" in {head.repository}"
    move = f"from {describe_head(head.was)} to {describe_head(head.now)}"
    return f"git's HEAD moved{where} {move} since {_title(step)} began."


def _unrecorded(step: Step) -> str:
    return f"The changes of one call were not recorded, and cannot be undone: {step.changes.unrecorded}."


def _title(step: Step) -> str:
    question, folder = step.changes.question, step.changes.folder
    title = f'"{question[:60]}{"…" * (len(question) > 60)}"'
    return title if folder == os.getcwd() else f"{title} in {folder}"


def _not_covered(step: Step) -> str:
    if changed := sorted({*step.changes.uncovered, *step.lost}):
        return f"{NOT_COVERED}. Of those, these changed: {_listed(changed)}."
    return f"{NOT_COVERED}."


def _listed(paths: Sequence[str]) -> str:
    more = len(paths) - MAX_NAMED
    return ", ".join(paths[:MAX_NAMED]) + f" and {more:,} more" * (more > 0)
