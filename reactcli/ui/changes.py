"""The output of `diff` and `undo`, both as CLI commands and in chat."""

import os
import shlex
from collections.abc import Callable, Sequence

from reactcli.core.errors import UsageError, Warn
from reactcli.guard.snapshots.heads import format_head
from reactcli.guard.snapshots.undo import MovedHead, UndoStep, open_last_undo_step
from reactcli.guard.snapshots.versions import MAX_FILE_BYTES, get_blob_id
from reactcli.ui.plain import escape_controls, stdout

NOT_COVERED = f"Ignored files, secret files and files over {MAX_FILE_BYTES // 10**6} MB are not covered"
MAX_LISTED_PATHS = 20

Confirm = Callable[[str], bool]


def show_diff(conversation_id: str, show_info: Warn) -> int:
    """Show the last question's changes to files, and return the exit code.

    A pipe receives the patch byte for byte, so that `git apply` accepts it.
    """
    out = stdout()
    with open_last_undo_step(conversation_id) as step:
        if step is None:
            show_info(f"This conversation has no changes to show. {NOT_COVERED}.")
            return 0
        patch, damaged = step.build_patch(binary=not out.is_terminal)
    show_info(f"Changed by {_format_title(step)}:")
    if out.is_terminal:
        from reactcli.ui.panels import highlight_diff, make_console

        text = escape_controls(patch.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n"))
        make_console(out.stream).print(highlight_diff(text), soft_wrap=True, end="\n" if text else "")
    else:
        out.stream.buffer.write(patch)
        out.stream.flush()
    for change in step.describe_other_changes():
        show_info(change)
    show_info(_format_not_covered(step))
    if damaged:
        show_info(f"Not shown, because a saved copy is missing or damaged: {format_paths(damaged)}.")
    if step.changes.unrecorded:
        show_info(_format_unrecorded(step))
    return 1 if damaged or step.changes.unrecorded else 0


def undo_last(
    conversation_id: str,
    show_info: Warn,
    show_error: Warn,
    force: bool = False,
    confirm: Confirm | None = None,
) -> int:
    with open_last_undo_step(conversation_id) as step:
        if step is None:
            raise UsageError(f"This conversation has no changes to undo. {NOT_COVERED}.")
        return undo(step, show_info, show_error, force, confirm)


def undo(
    step: UndoStep, show_info: Warn, show_error: Warn, force: bool = False, confirm: Confirm | None = None
) -> int:
    """Restore the files that a question changed, and return the exit code.

    If git's HEAD has moved since, this requires `force` or a yes from `confirm`.
    """
    moved_heads = [] if force else step.find_moved_heads()
    if moved_heads:
        for head in moved_heads:
            show_error(_format_head_move(head, step))
        if confirm is None:
            show_error("Nothing was changed. `reactcli undo --force` restores the files anyway.")
            return 1
        if not confirm("Restore the files all the same?"):
            show_info("Nothing was changed.")
            return 1
    undone = step.undo()
    is_partial = bool(undone.skipped or step.lost_paths or step.changes.unrecorded)
    title = _format_title(step)
    if not step.changes.after:
        lines = [f"Nothing that {title} changed can be restored."]
    elif is_partial:
        lines = [f"Undid a part of {title}."]
    else:
        lines = [f"Undid {title}."]
    if undone.restored:
        lines.append(f"Restored {format_paths(undone.restored)}.")
    if undone.removed:
        lines.append(f"Removed {format_paths(undone.removed)}.")
    if undone.restored or undone.removed:
        lines.append(f"What was undone is kept in {undone.patch}")
    show_info("\n".join([*lines, _format_not_covered(step)]))
    for path, reason in undone.skipped.items():
        blob = get_blob_id(step.changes.before[path])
        message = f"Left {path} alone: {reason}."
        if blob and step.objects.has(blob):
            command = shlex.join(["git", f"--git-dir={step.objects.path}", "show", blob[:12]])
            message += f"\n  What it was: {command}"
        show_error(message)
    if step.lost_paths:
        lost = format_paths(step.lost_paths)
        show_error(f"Could not restore what was deleted or modified and is not covered: {lost}.")
    if step.changes.unrecorded:
        show_error(_format_unrecorded(step))
    return 1 if is_partial else 0


def _format_head_move(head: MovedHead, step: UndoStep) -> str:
    location = "" if head.repository == os.getcwd() else f" in {head.repository}"
    move = f"from {format_head(head.old)} to {format_head(head.new)}"
    return f"git's HEAD moved{location} {move} since {_format_title(step)} began."


def _format_unrecorded(step: UndoStep) -> str:
    return f"The changes of one call were not recorded, and cannot be undone: {step.changes.unrecorded}."


def _format_title(step: UndoStep) -> str:
    """Return the step's question in quotes, plus its directory if that is not the working directory."""
    question = step.changes.question
    if len(question) > 60:
        question = f"{question[:60]}…"
    directory = step.changes.folder
    if directory == os.getcwd():
        return f'"{question}"'
    return f'"{question}" in {directory}'


def _format_not_covered(step: UndoStep) -> str:
    changed = sorted({*step.changes.uncovered, *step.lost_paths})
    if changed:
        return f"{NOT_COVERED}. Of those, these changed: {format_paths(changed)}."
    return f"{NOT_COVERED}."


def format_paths(paths: Sequence[str]) -> str:
    text = ", ".join(paths[:MAX_LISTED_PATHS])
    if len(paths) > MAX_LISTED_PATHS:
        text += f" and {len(paths) - MAX_LISTED_PATHS:,} more"
    return text
