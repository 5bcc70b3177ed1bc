"""What the judge is, what it is asked, and how its reply is read."""

from reactcli.core.events import Result
from reactcli.core.files import bundled_prompt
from reactcli.core.messages import to_json
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.evaluation.attempts import Attempt, Ruling
from reactcli.spec.spec import AgentSpec

RULING = AnswerSchema(
    {
        "type": "object",
        "properties": {"reason": {"type": "string"}, "passed": {"type": "boolean"}},
        "required": ["reason", "passed"],
        "additionalProperties": False,
    }
)


def judge_spec(like: AgentSpec) -> AgentSpec:
    """The model as that spec reaches it, with no tools and none of the settings that are being tried."""
    reach = {"model", "base_url", "models", "vendors", "retries", "max_cost"}
    return AgentSpec(system=bundled_prompt("judge"), **{name: getattr(like, name) for name in reach})


def brief(attempt: Attempt, rubric: str) -> str:
    """As a JSON string, the answer cannot end its quotation or pose as the rubric."""
    return to_json({"question": attempt.question, "answer": attempt.answer, "rubric": rubric})


def ruling_in(result: Result, rubric: str) -> Ruling:
    return Ruling(model=result.model or "", rubric=rubric, cost=result.cost, **result.value)
