"""Asks the turns of a row one after another, and combines their results."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from reactcli.agent import Agent
from reactcli.core.events import Event, Result
from reactcli.core.messages import Usage
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.questions import Row


@dataclass(frozen=True)
class TurnsResult(Result):
    """The last turn's outcome, with the steps, usage and time of all turns."""

    answers: list[str | None] = field(default_factory=list)  # one for each turn that was asked

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "answers": self.answers}


def ask_row(agent: Agent, row: Row, schema: AnswerSchema | None, on_event: Callable[[Event], None]) -> Result:
    """Files go with the first turn. A turn without an answer ends the row, since the next needs it."""
    first, *later = row.turns or [row.question]
    results = [agent.watch(first, on_event, schema, files=row.files)]
    for turn in later:
        if results[-1].status != "answered":
            break
        results.append(agent.watch(turn, on_event, schema))
    return _combine(results) if row.turns else results[0]


def _combine(results: list[Result]) -> TurnsResult:
    last = {item.name: getattr(results[-1], item.name) for item in fields(Result)}
    totals: dict[str, Any] = {
        "steps": [step for result in results for step in result.steps],
        "denied": list(dict.fromkeys(tool for result in results for tool in result.denied)),
        "usage": sum((result.usage for result in results), Usage()),
        "charges": [charge for result in results for charge in result.charges],
        "seconds": sum(result.seconds for result in results),
    }
    return TurnsResult(**(last | totals), answers=[result.answer for result in results])
