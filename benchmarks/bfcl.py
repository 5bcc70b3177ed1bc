"""Runs cases of the Berkeley Function Calling Leaderboard on the embedded model, and scores them.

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
OPTIONAL_MARKER = ""  # In a list of allowed values, this marks the argument as optional.


def is_correct(expected: list[Json], steps: list[Json]) -> bool:
    """Return whether exactly the expected calls were made, in any order."""
    actual = [{call["tool"]: call["arguments"]} for step in steps for call in step["calls"]]
    if len(actual) != len(expected):
        return False
    return any(all(map(_is_same_call, order, expected)) for order in permutations(actual))


def _is_same_call(actual: Json, expected: Json) -> bool:
    return actual.keys() == expected.keys() and all(
        _matches(actual[tool], expected[tool]) for tool in expected
    )


def _matches(value: Any, expected: Any) -> bool:
    if isinstance(expected, dict):  # each key has a list of allowed values
        if not isinstance(value, dict) or value.keys() - expected.keys():
            return False
        return all(_is_allowed(value, key, allowed) for key, allowed in expected.items())
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(_matches, value, expected))
    if isinstance(expected, str):
        return isinstance(value, str) and _normalize(value) == _normalize(expected)
    return value == expected


def _is_allowed(arguments: Json, key: str, allowed: list[Any]) -> bool:
    if key not in arguments:
        return OPTIONAL_MARKER in allowed
    return any(_matches(arguments[key], choice) for choice in allowed)


def _normalize(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower()


def build_tool(definition: Json) -> object:
    from langchain_core.tools import StructuredTool  # It accepts a JSON Schema unchanged.

    return StructuredTool(
        name=definition["name"],
        description=definition["description"],
        args_schema=definition["parameters"],
        func=lambda **_: "Done.",
    )


def main() -> None:
    agents = []  # The agents are all kept open, so that they share one loaded model.
    for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        agents.append(Agent("local", [build_tool(tool) for tool in case["tools"]]))
        print(json.dumps(agents[-1](case["question"]).to_dict()), flush=True)


if __name__ == "__main__":
    main()
