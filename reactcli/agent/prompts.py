"""The prompts of MCP servers, which a user fills in with a line such as `/server:review main tone=kind`."""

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
    listed: Any  # as the SDK gives it

    @property
    def command(self) -> str:
        return f"/{self.server.name}:{'-'.join(self.listed.name.split())}"

    @property
    def summary(self) -> str:
        return str(self.listed.description or "").strip().partition("\n")[0][:100]

    @property
    def usage(self) -> str:
        return " ".join(each.name if each.required else f"[{each.name}]" for each in self._parameters)

    @property
    def _parameters(self) -> list[Any]:
        return list(self.listed.arguments or ())

    def filled_with(self, words: str) -> tuple[str, list[Attachment]]:
        """The question and its files. Values go by their place, or as NAME=VALUE."""
        names = [each.name for each in self._parameters]
        values, unnamed = {}, []
        for word in self._split(words, names):
            name, equals, value = word.partition("=")
            if equals and name in names:
                values[name] = value
            else:
                unnamed.append(word)
        open_names = [name for name in names if name not in values]
        values |= zip(open_names, unnamed, strict=False)
        is_missing = any(each.required and each.name not in values for each in self._parameters)
        if is_missing or len(unnamed) > len(open_names):
            quoting = " A value with spaces needs quotes." * (len(names) > 1)
            raise UsageError(f"Write {f'{self.command} {self.usage}'.strip()}.{quoting}")
        return self.server.prompt(self.listed.name, values)

    def _split(self, words: str, names: list[str]) -> list[str]:
        if len(names) == 1 and words and not words.startswith(("'", '"', f"{names[0]}=")):
            return [f"{names[0]}={words}"]  # the whole line, as it was typed
        try:
            return shlex.split(words)
        except ValueError:
            raise UsageError(f"A quote is left open in: {words}") from None


def prompts_of(servers: Iterable["Server"]) -> Iterator[ServerPrompt]:
    for server in servers:
        yield from (ServerPrompt(server, listed) for listed in server.offer.prompts)
