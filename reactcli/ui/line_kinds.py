"""Classifies a line typed in chat."""

import re
from typing import Literal


def classify_line(line: str) -> Literal["exit", "slash", "shell", "question"]:
    line = line.strip()
    if line.lower() in ("quit", "exit", "q", "/exit", "/quit"):
        return "exit"
    if re.match(r"/([a-z]+|[\w-]+:[^\s/]\S*)(\s|$)", line):  # /command, or an MCP server's /server:prompt.
        return "slash"
    if re.match(r"!(?!\[\S)\s*\S", line):  # !command, but not a Markdown ![image].
        return "shell"
    return "question"
