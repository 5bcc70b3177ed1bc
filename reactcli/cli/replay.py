"""`reactcli replay`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import ToolFlags, with_flag_groups
from reactcli.core.errors import UsageError

if TYPE_CHECKING:
    from reactcli.history.journal import Journal
    from reactcli.workspace import ToolsChoice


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
    flags: ToolFlags,
) -> int:
    """Check recordings against today's tools, with no model."""
    from reactcli.ui.plain import stdout, warn

    out, worst = stdout(), 0
    lifetime.imports_are_done()
    for name in recordings:
        try:
            code, report = _replay(name, ignore or [], update, flags)
            out.line(report)
        except UsageError as error:
            code = error.exit_code
            warn(str(error))
        worst = max(worst, code)
    return worst


def _replay(name: str, ignored: list[str], update: bool, flags: ToolFlags) -> tuple[int, str]:
    from reactcli.cli import assembly
    from reactcli.core.files import write_atomically
    from reactcli.history import store
    from reactcli.history.journal import encode, read_journal
    from reactcli.runs.replay import replay

    path = store.find_file_or_id(name)
    with ExitStack() as cleanup:
        if update and path.is_file():
            store.claim(path, cleanup)
        journal = read_journal(path)
        recorded = _recorded_tools(journal, is_own=path != Path(name))
        workspace = cleanup.enter_context(
            closing(assembly.open_workspace(flags, assembly.UNATTENDED, recorded))
        )
        toolbox = cleanup.enter_context(closing(workspace.toolbox()))
        played = replay(journal.conversation.records, toolbox, ignored, to_the_end=update)
        if not played.differences:
            return 0, f"ok {name}: {played.compared} observation{'s' * (played.compared != 1)} compared"
        if update and not played.needs_model:
            write_atomically(path, encode([journal.header, *played.records], workspace.settings.mask))
            return 0, "\n".join([f"updated {name}", *played.differences])
    unchanged = ["Not updated: allow the tools, or record it afresh."] * update
    return 1, "\n".join([f"FAILED {name}", *played.differences, *unchanged])


def _recorded_tools(journal: "Journal", is_own: bool) -> "ToolsChoice":
    """The registry that it was recorded with. Naming one in a file is not the user's consent to it."""
    from reactcli.core.files import bundled
    from reactcli.workspace import ToolsChoice

    setup = journal.conversation.setup
    if setup is None or setup.tools is None:
        return ToolsChoice(no_tools=setup is not None)
    path = bundled("tools.toml") if setup.tools == "bundled" else journal.path.parent / setup.tools
    return ToolsChoice(path, is_named=is_own and setup.tools_named) if path.is_file() else ToolsChoice()
