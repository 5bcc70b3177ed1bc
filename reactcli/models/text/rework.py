"""When a small model loses its way in the arithmetic, it is shown only the facts, and writes one sum."""

from dataclasses import replace

from reactcli.core import numerals
from reactcli.core.files import bundled_prompt
from reactcli.core.messages import Call, Reply, ToolSpec, User
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text import names
from reactcli.models.text.entry import Entry
from reactcli.models.text.fields import fields_of
from reactcli.models.text.grammar import sum_grammar
from reactcli.models.text.ledger import REWORKING, Ledger
from reactcli.models.text.protocol import written

_MOST_OPERANDS = 40  # that a grammar lists


def rework(engine: Provider, request: Request, ledger: Ledger, calculator: ToolSpec) -> ReplyStream:
    instructions, *examples = bundled_prompt("guided-sums").split("\n\n")
    turns = [Reply(text) if text.startswith("Sum:") else User(text) for text in examples]
    entries = [e for e in ledger.entries if not e.missed and e.call.tool != calculator.name]
    facts = [turn.text for turn in ledger.dialogue[-3:-1]]  # what a follow-up refers to
    facts += [_fact(entry, ledger) for entry in entries if not ledger.is_followed(entry)]
    problem = "\n".join([*facts, f"Question: {ledger.question}"])
    plain = Request(
        system=instructions,
        messages=[*turns, User(problem)],
        grammar=sum_grammar(_operands(problem, ledger)),
        max_tokens=request.max_tokens,
        deadline=request.deadline,
    )
    reply = yield from written(engine, plain)
    call = Call(calculator.name, {"expression": reply.text.removeprefix("Sum: ")})
    return replace(reply, text="", thought=REWORKING, calls=(call,))


def _operands(problem: str, ledger: Ledger) -> list[str]:
    """Each as the problem writes it. Of too many, the latest are kept."""
    shown = [each.replace(",", "") for each in numerals.numerals(names.without_codes(problem))]
    unwritten = [f"{each:f}" for each in sorted(ledger.implied | ledger.asked)]
    return list(dict.fromkeys(shown + unwritten))[-_MOST_OPERANDS:]


def _fact(entry: Entry, ledger: Ledger) -> str:
    """A result, with what it is about, and without the fields that would only distract."""
    about = f"{entry.call.tool.replace('_', ' ')} ({entry.given})"
    if entry.count:
        return f"{about}: {entry.count[0]}"
    if entry.meant and set(needed := ledger.needed_of(entry)) != set(entry.found):
        meant = [f.text for f in fields_of(entry.text) if f.value in needed]
        return f"{entry.given}: {', '.join(meant)}"
    said = entry.result.text
    return said if names.occurs(entry.name, said) else f"{about}: {said}"
