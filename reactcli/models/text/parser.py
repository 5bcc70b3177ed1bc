"""Parses a complete text-protocol reply into its thought, and either its first action or its answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reactcli.core.messages import TRUNCATED_CALL_MESSAGE, Call, Reply, ToolSpec
from reactcli.models.text.actions import parse_action, parse_leaked_call
from reactcli.models.text.labels import split_label, split_thinking

STOP_SEQUENCE = "\nObservation:"
_NO_ACTION = re.compile(r"\W*(none|n/?a|null|no action|no tool|nothing)(\s.*|\W*)", re.IGNORECASE | re.DOTALL)
# The gap before an Action or Answer label that is on the same line as the Thought.
_INLINE_LABEL = re.compile(r"(?<=[.!?。]) +(?=\**(?:Action|Final Answer|Answer)(?: \d+)?\**:)")
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)

Section = tuple[str | None, str]  # a label, or None for text before the first label, and the text under it


def parse_reply(text: str, tools: Sequence[ToolSpec], is_truncated: bool = False) -> Reply:
    """Parse a reply. Text after the first action is dropped, because the model had no result to go on."""
    thinking, text = split_thinking(text)
    thoughts = [thinking]
    sections = _split_sections(text.replace("\r\n", "\n"))

    def build_reply(answer: str = "", call: Call | None = None) -> Reply:
        thought = "\n\n".join(part.strip() for part in thoughts if part.strip())
        calls = (call,) if call else ()
        return Reply(answer.strip(), thought, calls, "length" if is_truncated else "done")

    if all(label is None for label, _ in sections):
        call = _parse_unlabelled_call(text, tools)
        if call and any(tool.name == call.tool for tool in tools):
            return build_reply(call=call)
        return build_reply(text)
    for position, (label, body) in enumerate(sections):
        remaining = sections[position + 1 :]
        if label == "answer":
            return build_reply(body)
        if label == "observation":
            break
        if label in (None, "thought"):
            thoughts.append(re.sub(r"^```\w*$", "", body, flags=re.MULTILINE))
        elif label == "action" and not _NO_ACTION.fullmatch(body):
            separate_input = None
            if remaining and remaining[0][0] == "input":
                _, separate_input = remaining.pop(0)
            if not remaining:
                body = _strip_partial_stop(body)
                if separate_input:
                    separate_input = _strip_partial_stop(separate_input)
            action = parse_action(body, separate_input, tools)
            if isinstance(action, str):
                return build_reply(action)
            if is_truncated and not remaining:
                action = replace(action, arguments={}, problem=TRUNCATED_CALL_MESSAGE)
            return build_reply(call=action)
    return build_reply()


def _parse_unlabelled_call(text: str, tools: Sequence[ToolSpec]) -> Call | None:
    """Parse a reply that is only a call: a leaked native call, `name(...)` or `name[...]`."""
    if call := parse_leaked_call(text, tools):
        return call
    if re.fullmatch(r"[\w-]+(\(.*\)|\[.*\])", text.strip()):
        action = parse_action(text.strip(), None, tools)
        if isinstance(action, Call):
            return action
    return None


def _split_sections(text: str) -> list[Section]:
    """Split a reply at its labels. An answer runs to the end of the reply, even if it contains labels."""
    groups: list[tuple[str | None, list[str]]] = [(None, [])]
    for line in text.split("\n"):
        parts = [line]
        if (split_label(line)[0] or groups[-1][0]) == "thought":
            parts = _INLINE_LABEL.split(line, maxsplit=1)
        for part in parts:
            label, rest = split_label(part)
            current_label, current_lines = groups[-1]
            if label is None or current_label == "answer":
                current_lines.append(part)
            else:
                groups.append((label, [rest]))
    sections: list[Section] = []
    fences_before = 0
    for label, lines in groups:
        body = "\n".join(lines).strip()
        if label == "answer":
            body = body.removesuffix("\nPAUSE")
        is_in_code_block = fences_before % 2 == 1
        has_unmatched_fence = body.count("```") % 2 == 1
        if is_in_code_block and has_unmatched_fence:  # that fence closes a code block around the whole reply
            body = body.removesuffix("```").rstrip()
        if label in (None, "thought"):
            fences_before += len(_FENCE.findall("\n".join(lines)))
        sections.append((label, body))
    return sections


def _strip_partial_stop(body: str) -> str:
    """Remove a last line that is the start of PAUSE or of the stop sequence, which some servers leave in."""
    before, newline, last_line = body.rpartition("\n")
    last_line = last_line.strip(" *")
    starts_a_stop = "PAUSE".startswith(last_line) or STOP_SEQUENCE.strip().startswith(last_line)
    is_leftover = not last_line or (len(last_line) > 1 and starts_a_stop)
    return before.rstrip() if newline and is_leftover else body
