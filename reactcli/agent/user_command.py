"""Runs a shell command that the user types between questions, and builds a note about it for the model."""

from collections.abc import Callable

from reactcli.core.env_overrides import get_original_environ
from reactcli.core.errors import ToolError
from reactcli.guard.secrets import DiffFilter, Secrets
from reactcli.spec.environment import SECRET_VARIABLES
from reactcli.tools.output import CommandOutput, split_hint
from reactcli.tools.process import build_shell_command, run_process


def run_user_command(
    command: str, echo: Callable[[bytes], object], limit: int, secrets: Secrets
) -> tuple[str, str]:
    """Run the user's command, to which no rule or sandbox applies.

    Returns the note for the model, and a line that says how the command failed (empty if it succeeded).
    """
    output = CommandOutput(limit, secrets)
    diff_filter = DiffFilter()
    variables = {
        name: value for name, value in get_original_environ().items() if name not in SECRET_VARIABLES
    }

    def on_output(data: bytes) -> None:
        output.add(diff_filter.feed(data))
        echo(data)

    failure = ""
    try:
        run_process(build_shell_command(command), variables, echo=on_output)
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
