"""Whether an answer, or a call's arguments, are the expected ones."""

import re
import unicodedata
from contextlib import suppress

from reactcli.core.messages import parse_json, to_json
from reactcli.core.numerals import DIGITS, value_of

_SIGNED = re.compile(rf"(?:(?<![\w)])(-)[$€£]?)?(?<![\w.])({DIGITS}|\.\d+)")
_BARE_LIST = re.compile(r"\[[-\d.,]+\]")  # [100,200] may be two numbers
_TOKEN = re.compile(rf"{_SIGNED.pattern}|[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+|[^\w\s]")


def contains(answer: str, expect: str) -> bool:
    """Match on word and number boundaries, ignoring case, emphasis and how a number is written."""
    wanted = _tokens(expect)
    if not wanted:
        return expect.strip() in answer
    as_list = _BARE_LIST.sub(lambda found: found[0].replace(",", ", "), answer)
    for given in map(_tokens, {answer, as_list}):
        if any(given[start : start + len(wanted)] == wanted for start in range(len(given))):
            return True
    return False


def _tokens(text: str) -> list[object]:
    text = _folded(text).replace("\u2212", "-").replace("\u2019", "'")
    return [
        value_of((match[1] or "") + match[2]) if match[2] else match[0]
        for match in _TOKEN.finditer(text)
        if match[0] not in "*`"
    ]


def fits(given: object, wanted: object) -> bool:
    """Whether an argument is the expected one. An object may have more keys, and 7 is also "7"."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            name in given and fits(given[name], value) for name, value in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(fits, given, wanted))
    if isinstance(given, str) and isinstance(wanted, str):
        return _folded(given).strip() == _folded(wanted).strip()
    if isinstance(given, str):  # as a tool would convert it
        with suppress(ValueError):
            given = parse_json(given.lower())
    elif isinstance(wanted, str):
        return to_json(given) == wanted.strip()
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
