"""Runs a shell command that the user types between questions, and builds a note about it for the model."""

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
    """Run the user's command, to which no rule or sandbox applies.

    Returns the note for the model, and a line that says how the command failed (empty if it succeeded).
    """
    output = CommandOutput(limit, secrets)
    diff_filter = DiffFilter()
    variables = {name: value for name, value in own_environment().items() if name not in SECRETS}

    def on_output(data: bytes) -> None:
        output.add(diff_filter.feed(data))
        echo(data)

    failure = ""
    try:
        run_process(in_shell(command), variables, echo=on_output)
    except ToolError as error:
        message = split_hint(str(error))[0]
        failure = message.rpartition("\n")[2]
    except KeyboardInterrupt:
        failure = "[interrupted]"
    output.add(diff_filter.finish())
    lines = []
    if text := output.text().rstrip("\n"):
        lines.append(text)
    if failure:
        lines.append(failure)
    printed = "\n".join(lines) or "(no output)"
    return f"I ran this command myself:\n$ {command}\n{printed}", failure
