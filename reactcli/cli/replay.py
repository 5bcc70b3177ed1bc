"""`reactcli replay`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import ApprovalFlags, FileFlags, with_flag_groups
from reactcli.core.errors import UsageError

if TYPE_CHECKING:
    from reactcli.history.journal import Journal
    from reactcli.spec.loader import FileChoice


@with_flag_groups
def replay(
    *,
    recordings: Annotated[
        list[str],
        typer.Argument(metavar="FILE_OR_ID...", help="Recording files, or IDs of saved conversations."),
    ],
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL", help="Use this tool's recorded results. Repeatable."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Write the current results into the recording.")
    ] = False,
    file_flags: FileFlags,
    approval_flags: ApprovalFlags,
) -> int:
    """Check recordings against the current tools, without a model."""
    from reactcli.ui.plain import stdout, warn

    out = stdout()
    highest_exit_code = 0
    lifetime.enable_gc()
    for name in recordings:
        try:
            exit_code, report = _replay_recording(name, ignore or [], update, file_flags, approval_flags)
            out.line(report)
        except UsageError as error:
            exit_code = error.exit_code
            warn(str(error))
        highest_exit_code = max(highest_exit_code, exit_code)
    return highest_exit_code


def _replay_recording(
    name: str, ignored_tools: list[str], update: bool, file_flags: FileFlags, approval_flags: ApprovalFlags
) -> tuple[int, str]:
    """Replay one recording, and return the exit code and the report to print."""
    from reactcli.cli import bootstrap
    from reactcli.core.files import write_atomically
    from reactcli.core.plurals import format_count
    from reactcli.history import blobs, lookup, store
    from reactcli.history.journal import encode, read_journal
    from reactcli.history.records import attachments_in

    path = lookup.find_file_or_id(name)
    with ExitStack() as cleanup:
        if update and path.is_file():
            store.open_locked(path, cleanup)
        journal = read_journal(path)
        recorded_file = _find_recorded_file(journal, is_from_history=path != Path(name))
        context = bootstrap.build_unattended_context()
        agent = cleanup.enter_context(
            bootstrap.open_tools(file_flags, approval_flags, context, recorded_file)
        )
        result = agent.replay(journal.conversation.records, ignored_tools, to_the_end=update)
        if not result.differences:
            return 0, f"ok {name}: {format_count(result.compared, 'observation')} compared"
        if update and not result.needs_model:
            attachments = list(attachments_in(result.records))
            blobs.save(attachments, path.absolute())
            write_atomically(path, encode([journal.header, *result.records], agent.mask))
            blobs.remove(path, keep=attachments)
            return 0, "\n".join([f"updated {name}", *result.differences])
    lines = [f"FAILED {name}", *result.differences]
    if update:
        lines.append("Not updated: allow the tools, or record it again.")
    return 1, "\n".join(lines)


def _find_recorded_file(journal: "Journal", is_from_history: bool) -> "FileChoice":
    """Return the agent file that a recording was made with, or the default file if that one is missing.

    A recording file may come from someone else, so a path in it does not count as the user's consent.
    Only a conversation from the user's own history keeps `is_named`.
    """
    from reactcli.spec.loader import FileChoice

    choice = FileChoice.default().apply_setup(journal.conversation.setup, journal.path.parent)
    if not (choice.path and choice.path.is_file()):
        return FileChoice.default()
    return replace(choice, is_named=is_from_history and choice.is_named)
