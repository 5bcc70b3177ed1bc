"""The judge model: its agent spec, the question that it is sent, and the parsing of its reply."""

from reactcli.core.events import Result
from reactcli.core.files import read_bundled_prompt
from reactcli.core.messages import Json, to_json
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.evaluation.attempts import Attempt, Judgement
from reactcli.spec.spec import AgentSpec

JUDGEMENT_SCHEMA = AnswerSchema(
    {
        "type": "object",
        "properties": {"reason": {"type": "string"}, "passed": {"type": "boolean"}},
        "required": ["reason", "passed"],
        "additionalProperties": False,
    }
)


def build_judge_spec(base: AgentSpec) -> AgentSpec:
    """Return a spec that connects to the model as `base` does, without its tools or the config under test."""
    inherited = {"model", "base_url", "models", "vendors", "retries", "max_cost"}
    return AgentSpec(system=read_bundled_prompt("judge"), **{name: getattr(base, name) for name in inherited})


def format_judge_question(attempt: Attempt, rubric: str) -> str:
    """Return the judge's question as JSON, so the answer cannot escape its quotes or pose as the rubric."""
    *earlier, question = attempt.turns
    data: Json = {"question": question, "answer": attempt.answer, "rubric": rubric}
    if earlier:
        exchanges = zip(earlier, attempt.answers, strict=False)
        data = {"earlier_turns": [{"question": turn, "answer": answer} for turn, answer in exchanges], **data}
    return to_json(data)


def parse_judgement(result: Result, rubric: str) -> Judgement:
    return Judgement(model=result.model or "", rubric=rubric, cost=result.cost, **result.value)
