"""An agent as a class: state, inheritance and a flow. Usage: python agent.py QUESTION"""

import sys
from datetime import datetime
from pathlib import Path

from reactcli import Agent, action


class Clock(Agent):
    times_asked = 0

    @action(name="GetCurrentTime")
    def now(self) -> str:
        """Tell the current time."""
        self.times_asked += 1
        return f"{datetime.now():%H:%M} (times asked: {self.times_asked})"


class WebSearch:
    @action(name="WebSearch", approve="ask")
    def search(self, query: str) -> list[dict[str, str]]:
        """Search the web."""
        from ddgs import DDGS  # the extra `search`

        return DDGS().text(query, max_results=3)


class FileAgent(Clock, WebSearch):
    @action(name="FileHandler")
    def unlock(self) -> str:
        """Use this first for any question about files."""
        return "You may now use ListFiles and ReadFile."

    @action(name="ListFiles")
    def list_files(self) -> list[str]:
        """List the files in the working folder."""
        return sorted(path.name for path in Path().iterdir() if path.is_file() and path.name[0] != ".")

    @action(name="ReadFile")
    def read_file(self, name: str) -> str:
        """Read one of those files."""
        if name not in self.list_files():
            raise FileNotFoundError(name)
        return Path(name).read_text(encoding="utf-8")


if __name__ == "__main__":
    agent = FileAgent(
        start=["GetCurrentTime", "WebSearch", "FileHandler"],
        flow={"FileHandler": ["ListFiles", "ReadFile"], "ListFiles": ["ReadFile"], "ReadFile": None},
        allow=["WebSearch"],
    )
    result = agent(" ".join(sys.argv[1:]))
    print(result.answer or result.error)
    sys.exit(result.exit_code)
