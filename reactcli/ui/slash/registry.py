"""The table of the built-in slash commands."""

from collections.abc import Callable
from dataclasses import dataclass

from reactcli.ui.chat import Chat

Handler = Callable[[Chat, str], int | None]


@dataclass(frozen=True)
class Command:
    argument: str  # How /help shows the argument, such as "[FILE]".
    summary: str
    run: Handler


COMMANDS: dict[str, Command] = {}
ALIASES: dict[str, str] = {}  # The names that other agents use, each with the name of the command here.


def command(usage: str, summary: str, alias: str = "") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        name, _, argument = usage.partition(" ")
        COMMANDS[name] = Command(argument, summary, handler)
        if alias:
            ALIASES[alias] = name
        return handler

    return register
