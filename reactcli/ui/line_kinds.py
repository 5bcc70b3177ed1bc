"""Classifies a line typed in chat."""

import re
from typing import Literal


def classify_line(line: str) -> Literal["exit", "slash", "shell", "question"]:
    line = line.strip()
    if line.lower() in ("quit", "exit", "q", "/exit", "/quit"):
        return "exit"
    # /command, /skill-name, or an MCP server's /server:prompt.
    if re.match(r"/([\d-]*[a-z][a-z\d_-]*|[\w-]+:[^\s/]\S*)(\s|$)", line):
        return "slash"
    if re.match(r"!(?!\[\S)\s*\S", line):  # !command, but not a Markdown ![image].
        return "shell"
    return "question"
