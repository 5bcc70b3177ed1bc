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
    from reactcli.spec.loading import FileChoice


@with_flag_groups
def replay(
    *,
    recordings: Annotated[
        list[str], typer.Argument(metavar="FILE_OR_ID...", help="Recordings, or ids in history.")
    ],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="Use its recorded results. Repeatable.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Write today's results into the recording.")
    ] = False,
    which: FileFlags,
    flags: ApprovalFlags,
) -> int:
    """Check recordings against today's tools, with no model."""
    from reactcli.ui.plain import stdout, warn

    out, worst = stdout(), 0
    lifetime.imports_are_done()
    for name in recordings:
        try:
            code, report = _replay(name, ignore or [], update, which, flags)
            out.line(report)
        except UsageError as error:
            code = error.exit_code
            warn(str(error))
        worst = max(worst, code)
    return worst


def _replay(
    name: str, ignored: list[str], update: bool, which: FileFlags, flags: ApprovalFlags
) -> tuple[int, str]:
    from reactcli.cli import opening
    from reactcli.core.files import write_atomically
    from reactcli.history import blobs, store
    from reactcli.history.journal import encode, read_journal
    from reactcli.history.records import attachments_in
    from reactcli.runs.replay import replay

    path = store.find_file_or_id(name)
    with ExitStack() as cleanup:
        if update and path.is_file():
            store.claim(path, cleanup)
        journal = read_journal(path)
        recorded = _recorded_tools(journal, is_own=path != Path(name))
        session = cleanup.enter_context(
            opening.open_tools(which, flags, opening.unattended(), recorded)
        ).session()
        played = replay(journal.conversation.records, session.toolbox, ignored, to_the_end=update)
        if not played.differences:
            return 0, f"ok {name}: {played.compared} observation{'s' * (played.compared != 1)} compared"
        if update and not played.needs_model:
            attachments = list(attachments_in(played.records))
            blobs.save(attachments, path.absolute())
            write_atomically(path, encode([journal.header, *played.records], session.context.settings.mask))
            blobs.remove(path, but=attachments)
            return 0, "\n".join([f"updated {name}", *played.differences])
    unchanged = ["Not updated: allow the tools, or record it afresh."] * update
    return 1, "\n".join([f"FAILED {name}", *played.differences, *unchanged])


def _recorded_tools(journal: "Journal", is_own: bool) -> "FileChoice":
    """The file that it was recorded with. Naming one in a recording is not the user's consent to it."""
    from reactcli.spec.loading import FileChoice

    recorded = FileChoice.default().or_as_in(journal.conversation.setup, journal.path.parent)
    if not (recorded.path and recorded.path.is_file()):
        return FileChoice.default()
    return replace(recorded, is_named=is_own and recorded.is_named)
