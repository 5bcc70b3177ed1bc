"""Running one tool of a tools.toml in this process."""

from contextlib import closing

from reactcli.core.messages import Call, Observation
from reactcli.spec.settings import Settings
from reactcli.spec.toolsfile import read_tools_file
from reactcli.workspace import Person, Workspace
from tests.support.command import write


def open_tools(cleanup, toml, person=None):
    """A function from a call to its Observation. Without a `person`, every call is approved."""
    file = read_tools_file(write("tools.toml", toml))
    workspace = cleanup.enter_context(
        closing(Workspace(file, Settings(), person or Person(), yes=not person))
    )
    toolbox = workspace.toolbox()

    def use(tool, /, **arguments):
        return next(each for each in toolbox.run([Call(tool, arguments)]) if isinstance(each, Observation))

    use.names, use.unavailable = list(toolbox.tools), workspace.registry.unavailable
    return use
