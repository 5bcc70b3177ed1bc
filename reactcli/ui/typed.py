"""What a line that is typed in chat is."""

import re
from typing import Literal


def kind_of(line: str) -> Literal["exit", "slash", "command", "question"]:
    line = line.strip()
    if line.lower() in ("quit", "exit", "q", "/exit", "/quit"):
        return "exit"
    if re.match(r"/([a-z]+|[\w-]+:[^\s/]\S*)(\s|$)", line):  # the second is an MCP server's prompt
        return "slash"
    if re.match(r"!(?!\[\S)\s*\S", line):  # but not Markdown's ![image]
        return "command"
    return "question"
