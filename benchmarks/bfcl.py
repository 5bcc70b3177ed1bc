"""Cases of the Berkeley Function Calling Leaderboard: putting them to the embedded model, and scoring them.

accuracy.py runs this as `python bfcl.py QUESTIONS.jsonl`, where each line has a `question` and its `tools`.
"""

import json
import re
import sys
from itertools import permutations
from pathlib import Path
from typing import Any

from reactcli import Agent

Json = dict[str, Any]
MAY_BE_LEFT_OUT = ""


def is_right(wanted: list[Json], steps: list[Json]) -> bool:
    """Whether exactly the wanted calls were made, in any order."""
    made = [{call["tool"]: call["arguments"]} for step in steps for call in step["calls"]]
    if len(made) != len(wanted):
        return False
    return any(all(map(_is_the_call, order, wanted)) for order in permutations(made))


def _is_the_call(made: Json, wanted: Json) -> bool:
    return made.keys() == wanted.keys() and all(_matches(made[tool], wanted[tool]) for tool in wanted)


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):  # each key has a list of allowed values
        if not isinstance(value, dict) or value.keys() - wanted.keys():
            return False
        return all(_is_allowed(value, key, allowed) for key, allowed in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    if isinstance(wanted, str):
        return isinstance(value, str) and _plain(value) == _plain(wanted)
    return value == wanted


def _is_allowed(arguments: Json, key: str, allowed: list[Any]) -> bool:
    if key not in arguments:
        return MAY_BE_LEFT_OUT in allowed
    return any(_matches(arguments[key], choice) for choice in allowed)


def _plain(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower()


def as_tool(described: Json) -> object:
    from langchain_core.tools import StructuredTool  # it takes a JSON Schema as it is

    return StructuredTool(
        name=described["name"],
        description=described["description"],
        args_schema=described["parameters"],
        func=lambda **_: "Done.",
    )


def main() -> None:
    agents = []  # all left open, so that they share one loaded model
    for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        agents.append(Agent("local", [as_tool(tool) for tool in case["tools"]]))
        print(json.dumps(agents[-1](case["question"]).to_dict()), flush=True)


if __name__ == "__main__":
    main()
