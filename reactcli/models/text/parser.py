"""Reads a whole text-protocol reply: its thought, and its first action or its answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reactcli.core.messages import CUT_OFF, Call, Reply, ToolSpec
from reactcli.models.text.actions import read_action, read_written_call
from reactcli.models.text.labels import split_label, split_thinking

STOP = "\nObservation:"
_NO_ACTION = re.compile(r"\W*(none|n/?a|null|no action|no tool|nothing)(\s.*|\W*)", re.IGNORECASE | re.DOTALL)
_RUN_ON = re.compile(r"(?<=[.!?。]) +(?=\**(?:Action|Final Answer|Answer)(?: \d+)?\**:)")
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)

Section = tuple[str | None, str]


def parse(text: str, tools: Sequence[ToolSpec], cut_off: bool = False) -> Reply:
    """Whatever follows the first action is dropped: it can only be invented."""
    thinking, text = split_thinking(text)
    thoughts = [thinking]
    sections = _sections(text.replace("\r\n", "\n"))

    def reply(answer: str = "", call: Call | None = None) -> Reply:
        thought = "\n\n".join(filter(None, map(str.strip, thoughts)))
        return Reply(answer.strip(), thought, (call,) if call else (), "length" if cut_off else "done")

    if all(label is None for label, _ in sections):
        call = read_written_call(text, tools)
        if not call and re.fullmatch(r"[\w-]+(\(.*\)|\[.*\])", text.strip()):  # a bare call, and nothing else
            call = action if isinstance(action := read_action(text.strip(), None, tools), Call) else None
        return reply(call=call) if call and any(tool.name == call.tool for tool in tools) else reply(text)
    for position, (label, body) in enumerate(sections):
        following = sections[position + 1 :]
        if label == "answer":
            return reply(body)
        if label == "observation":
            break
        if label in (None, "thought"):
            thoughts.append(re.sub(r"^```\w*$", "", body, flags=re.MULTILINE))
        elif label == "action" and not _NO_ACTION.fullmatch(body):
            separate_input = following.pop(0)[1] if following and following[0][0] == "input" else None
            if not following:
                body, separate_input = _trim(body), separate_input and _trim(separate_input)
            action = read_action(body, separate_input, tools)
            if isinstance(action, str):
                return reply(action)
            return reply(
                call=replace(action, arguments={}, problem=CUT_OFF) if cut_off and not following else action
            )
    return reply()


def _sections(text: str) -> list[Section]:
    """The text as (label, body) pairs. An answer runs to the end, whatever it holds."""
    sections: list[tuple[str | None, list[str]]] = [(None, [])]
    for line in text.split("\n"):
        pieces = [line]
        if (split_label(line)[0] or sections[-1][0]) == "thought":
            pieces = _RUN_ON.split(line, maxsplit=1)
        for piece in pieces:
            label, rest = split_label(piece)
            if label is None or sections[-1][0] == "answer":
                sections[-1][1].append(piece)
            else:
                sections.append((label, [rest]))
    bodies: list[Section] = []
    fences = 0
    for label, lines in sections:
        body = "\n".join(lines).strip()
        if label == "answer":
            body = body.removesuffix("\nPAUSE")
        is_in_fence, own_fences = fences % 2, body.count("```")
        if is_in_fence and own_fences % 2:  # the last one closes a fence that the reply stands in
            body = body.removesuffix("```").rstrip()
        if label in (None, "thought"):
            fences += len(_FENCE.findall("\n".join(lines)))
        bodies.append((label, body))
    return bodies


def _trim(body: str) -> str:
    """Drop the start of a stop sequence, which some servers leave behind."""
    before, newline, last = body.rpartition("\n")
    last = last.strip(" *")
    is_leftover = not last or (len(last) > 1 and ("PAUSE".startswith(last) or STOP.strip().startswith(last)))
    return before.rstrip() if newline and is_leftover else body
