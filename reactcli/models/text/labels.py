"""Recognises the text protocol's labels, such as `Thought:`, in the many forms that models write them."""

import re

_SPELLINGS = {
    "thought": "thought|thoughts|pensamiento|pensée|pensamento|gedanke|мысль|思考|想法|생각",
    "input": "action[ _]?input|tool[ _]input|行动输入",
    "action": "action|acción|ação|aktion|действие|行动|行動|动作|アクション|행동",
    "observation": "observation|observación|observação|beobachtung|наблюдение|观察|觀察|観察|관찰",
    "answer": "(?:final[ _])?answer|respuesta|réponse|resposta|antwort|ответ|最终答案|答案|回答|답변",
}
_LABEL_GROUPS = "|".join(f"(?P<{label}>{spellings})" for label, spellings in _SPELLINGS.items())
# These are compiled on first use, since a run with native tool calls seldom needs them.
_LABEL = (
    rf"(?i)[ \t>#•-]{{0,8}}(?:\d{{1,2}}[.)] )?(?P<open>[*_`]{{0,3}})(?:{_LABEL_GROUPS})(?: ?\d{{1,3}})?"
    r"(?P<close>[*_`]{0,3})[ \xa0]?[:：]"
)
_PAUSE = r"(?i)[\s*_`<\[(]{0,12}pause[\s*_`>\]).]*"

MAX_LABEL_CHARS = 40  # including any list marker, number and Markdown emphasis
THINK_OPEN = re.compile("<think(?:ing)?>")
THINK_CLOSE = re.compile("</think(?:ing)?>")


def split_label(line: str) -> tuple[str | None, str]:
    """Return a line's label, or None if it has none, and the rest of the line without the label's markup."""
    if re.fullmatch(_PAUSE, line):
        return "pause", ""
    match = re.match(_LABEL, line)
    if not match:
        return None, line
    rest = line[match.end() :]
    emphasis = "" if match["close"] else match["open"]  # Markdown emphasis that is still open
    if emphasis and rest.startswith(emphasis):  # **Label:** text
        rest = rest.removeprefix(emphasis)
    elif emphasis:  # **Label: text**
        rest = rest.rstrip().removesuffix(emphasis)
    return next(label for label in _SPELLINGS if match[label]), rest.lstrip(" \t")


def split_thinking(text: str) -> tuple[str, str]:
    """Return the text of a leading think block and the text after it. Some servers omit the opening tag."""
    unindented = text.lstrip()
    if opening := THINK_OPEN.match(unindented):
        thinking, *rest = THINK_CLOSE.split(unindented[opening.end() :], maxsplit=1)
        return thinking.strip(), "".join(rest)
    thinking, *rest = THINK_CLOSE.split(text, maxsplit=1)
    if rest and _is_end_of_thinking(thinking, rest[0]):
        return thinking.strip(), rest[0]
    return "", text


def _is_end_of_thinking(before: str, after: str) -> bool:
    """Return whether a lone closing tag between `before` and `after` ends a think block or is just text."""
    if THINK_OPEN.search(before) or before.count("```") % 2:
        return False
    if split_label(after.lstrip().partition("\n")[0])[0] in ("thought", "action", "answer"):
        return True
    if any(split_label(line)[0] in ("answer", "action") for line in before.split("\n")):
        return False
    return before.endswith("\n") or not after.partition("\n")[0].strip()
