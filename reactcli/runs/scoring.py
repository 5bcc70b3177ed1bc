"""Whether an answer is the expected one."""

import re
import unicodedata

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
    text = unicodedata.normalize("NFC", text).casefold().replace("\u2212", "-").replace("\u2019", "'")
    return [
        value_of((match[1] or "") + match[2]) if match[2] else match[0]
        for match in _TOKEN.finditer(text)
        if match[0] not in "*`"
    ]
