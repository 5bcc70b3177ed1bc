"""The labels that begin the protocol's lines, in the forms that models write them."""

import re

_SPELLINGS = {
    "thought": "thought|thoughts|pensamiento|pensée|pensamento|gedanke|мысль|思考|想法|생각",
    "input": "action[ _]?input|tool[ _]input|行动输入",
    "action": "action|acción|ação|aktion|действие|行动|行動|动作|アクション|행동",
    "observation": "observation|observación|observação|beobachtung|наблюдение|观察|觀察|観察|관찰",
    "answer": "(?:final[ _])?answer|respuesta|réponse|resposta|antwort|ответ|最终答案|答案|回答|답변",
}
_NAMES = "|".join(f"(?P<{label}>{spellings})" for label, spellings in _SPELLINGS.items())
_LABEL = re.compile(
    rf"[ \t>#•-]{{0,8}}(?:\d{{1,2}}[.)] )?(?P<open>[*_`]{{0,3}})(?:{_NAMES})(?: ?\d{{1,3}})?"
    r"(?P<close>[*_`]{0,3})[ \xa0]?[:：]",
    re.IGNORECASE,
)
_PAUSE = re.compile(r"[\s*_`<\[(]{0,12}pause[\s*_`>\]).]*", re.IGNORECASE)

LONGEST_LABEL = 40  # with its decoration
THINK_OPEN, THINK_CLOSE = re.compile("<think(?:ing)?>"), re.compile("</think(?:ing)?>")


def split_label(line: str) -> tuple[str | None, str]:
    """A line's label, if it has one, and the rest of the line without the label's emphasis."""
    if _PAUSE.fullmatch(line):
        return "pause", ""
    if not (match := _LABEL.match(line)):
        return None, line
    rest, emphasis = line[match.end() :], "" if match["close"] else match["open"]
    if emphasis and rest.startswith(emphasis):  # **Label:** text
        rest = rest.removeprefix(emphasis)
    elif emphasis:  # **Label: text**
        rest = rest.rstrip().removesuffix(emphasis)
    return next(label for label in _SPELLINGS if match[label]), rest.lstrip(" \t")


def split_thinking(text: str) -> tuple[str, str]:
    """The text of a leading think block, and what follows it. Some servers send only the closing tag."""
    opening = THINK_OPEN.match(text.lstrip())
    closing = THINK_CLOSE.search(text)
    if opening:
        start = len(text) - len(text.lstrip()) + opening.end()
        return (
            (text[start : closing.start()].strip(), text[closing.end() :])
            if closing
            else (text[start:].strip(), "")
        )
    if closing and not THINK_OPEN.search(text, 0, closing.start()) and _ends_a_line(text, closing):
        return text[: closing.start()].strip(), text[closing.end() :]
    return "", text


def _ends_a_line(text: str, tag: re.Match[str]) -> bool:
    """A lone closing tag in the middle of a sentence is being talked about."""
    rest = text[tag.end() :].partition("\n")[0]
    return not rest.strip() or split_label(rest)[0] is not None or text[: tag.start()].endswith("\n")
