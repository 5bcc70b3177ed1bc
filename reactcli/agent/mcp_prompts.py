"""The prompts of MCP servers, which a user invokes with a line such as `/server:review main tone=kind`."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from reactcli.core.attachment import Attachment
from reactcli.core.errors import UsageError

if TYPE_CHECKING:
    from reactcli.tools.sources.mcp.server import Server


@dataclass(frozen=True)
class ServerPrompt:
    server: "Server"
    definition: Any  # the MCP SDK's Prompt object

    @property
    def command(self) -> str:
        return f"/{self.server.name}:{'-'.join(self.definition.name.split())}"

    @property
    def summary(self) -> str:
        return str(self.definition.description or "").strip().partition("\n")[0][:100]

    @property
    def usage(self) -> str:
        return " ".join(
            parameter.name if parameter.required else f"[{parameter.name}]" for parameter in self._parameters
        )

    @property
    def _parameters(self) -> list[Any]:
        return list(self.definition.arguments or ())

    def render(self, arguments: str) -> tuple[str, list[Attachment]]:
        """Fetch the prompt from the server, and return its text and attachments.

        `arguments` is the rest of the user's line. Each value in it is positional or written as NAME=VALUE.
        """
        names = [parameter.name for parameter in self._parameters]
        values = {}
        positional = []
        for word in self._split_arguments(arguments, names):
            name, equals, value = word.partition("=")
            if equals and name in names:
                values[name] = value
            else:
                positional.append(word)
        unfilled_names = [name for name in names if name not in values]
        values.update(zip(unfilled_names, positional, strict=False))
        lacks_required = any(
            parameter.required and parameter.name not in values for parameter in self._parameters
        )
        if lacks_required or len(positional) > len(unfilled_names):
            usage = f"{self.command} {self.usage}".strip()
            hint = " A value with spaces needs quotes." if len(names) > 1 else ""
            raise UsageError(f"Write {usage}.{hint}")
        return self.server.get_prompt(self.definition.name, values)

    def _split_arguments(self, arguments: str, names: list[str]) -> list[str]:
        if len(names) == 1 and arguments and not arguments.startswith(("'", '"', f"{names[0]}=")):
            return [f"{names[0]}={arguments}"]  # A single parameter gets the whole line, as it was typed.
        try:
            return shlex.split(arguments)
        except ValueError:
            raise UsageError(f"A quote is left open in: {arguments}") from None


def list_prompts(servers: Iterable["Server"]) -> Iterator[ServerPrompt]:
    for server in servers:
        for definition in server.capabilities.prompts:
            yield ServerPrompt(server, definition)
