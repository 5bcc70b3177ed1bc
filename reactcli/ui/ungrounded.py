"""Chooses which of an answer's ungrounded numbers are worth a warning on the screen."""

import re

from reactcli.core.events import Result
from reactcli.core.messages import parse_json
from reactcli.core.numerals import find_numerals, find_ungrounded, parse_possible_values
from reactcli.spec.spec import AgentSpec

# Up to this, a whole number is usually a label, a rating or a count, which is the model's to decide.
MAX_LABEL = 10


def find_numbers_to_flag(result: Result, spec: AgentSpec) -> list[str]:
    """Leave out the numbers of structured answers, of code and of the system prompt, and small ones.

    Small numbers are still flagged for the embedded model, which miscounts.
    """
    if not result.ungrounded or result.has_schema or _is_json_data(str(result)):
        return []
    flagged = _find_prose_numbers(result).intersection(
        find_ungrounded(str(result), parse_possible_values(spec.system))
    )
    if spec.model_name.vendor != "local":
        flagged -= {str(number) for number in range(MAX_LABEL + 1)}
    return [number for number in result.ungrounded if number in flagged]


def _is_json_data(answer: str) -> bool:
    try:
        return isinstance(parse_json(answer), dict | list)
    except ValueError:
        return False


def _find_prose_numbers(result: Result) -> set[str]:
    """Code is any text in backticks, and any string argument of a call that has a letter or underscore."""
    arguments = [value for step in result.steps for call in step.calls for value in call.arguments.values()]
    code = " ".join(value for value in arguments if isinstance(value, str) and re.search(r"[^\W\d]", value))
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", " ", str(result))
    return set(find_numerals(prose)) - set(find_numerals(code))
