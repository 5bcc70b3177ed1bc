"""A command that the user runs between two questions, and what the model is told of it."""

from collections.abc import Callable

from reactcli.core.environment import own_environment
from reactcli.core.errors import ToolError
from reactcli.guard.secrets import DiffFilter, Secrets
from reactcli.spec.settings import SECRETS
from reactcli.tools.output import CommandOutput, split_hint
from reactcli.tools.process import in_shell, run_process


def run_own_command(
    command: str, echo: Callable[[bytes], object], limit: int, secrets: Secrets
) -> tuple[str, str]:
    """The note for the model, and how the command ended if it failed. No rule or sandbox applies to it."""
    output, ending = CommandOutput(limit, secrets), ""
    diffs = DiffFilter()
    environment = {name: value for name, value in own_environment().items() if name not in SECRETS}

    def take(data: bytes) -> None:
        output.add(diffs.feed(data))
        echo(data)

    try:
        run_process(in_shell(command), environment, echo=take)
    except ToolError as error:
        ending = split_hint(str(error))[0].rpartition("\n")[2]
    except KeyboardInterrupt:
        ending = "[interrupted]"
    output.add(diffs.finish())
    printed = "\n".join(filter(None, [output.text().rstrip("\n"), ending])) or "(no output)"
    return f"I ran this command myself:\n$ {command}\n{printed}", ending
