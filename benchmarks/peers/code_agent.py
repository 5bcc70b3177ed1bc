"""smolagents' CodeAgent with its own prompt. It needs no calculator, since it writes Python."""

import inspect
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from harness import Session, load_tools, main
from smolagents import ActionStep, AgentError, ChatMessage, CodeAgent, LogLevel, MessageRole, Model, Tool
from smolagents.models import get_clean_message_list, tool_role_conversions

MAX_STEPS = 6
TYPES = {int: "integer", float: "number"}


class Engine(Model):
    def __init__(self, session: Session) -> None:
        super().__init__(model_id="local")
        self.session = session

    def generate(self, messages: list[Any], stop_sequences: list[str] | None = None, **_: Any) -> ChatMessage:
        clean = get_clean_message_list(messages, tool_role_conversions, flatten_messages_as_text=True)
        plain = [{"role": MessageRole(m["role"]).value, "content": m["content"]} for m in clean]
        return ChatMessage(MessageRole.ASSISTANT, self.session.reply(plain, stop_sequences))


class ValueTool(Tool):
    """A world's tool that returns the bare value in place of its sentence, so that code can use it."""

    skip_forward_signature_validation = True

    def __init__(self, function: Callable[..., object], value: dict[str, str] | None) -> None:
        signature = inspect.signature(function)
        returned = get_args(signature.return_annotation) or [signature.return_annotation]
        self.function, self.value = function, value
        self.name = function.__name__
        self.output_type = value["type"] if value else TYPES.get(returned[0], "string")
        self.description = f"{inspect.getdoc(function)} Returns a plain {self.output_type}."
        self.inputs = {name: describe(parameter) for name, parameter in signature.parameters.items()}
        super().__init__()

    def forward(self, *args: object, **kwargs: object) -> object:
        result = self.function(*args, **kwargs)
        if not self.value or not (found := re.search(self.value["pattern"], str(result))):
            return result  # Already bare, or a message such as "not available".
        if self.output_type == "string":
            return found[1]
        return float(found[1]) if "." in found[1] else int(found[1])


def describe(parameter: inspect.Parameter) -> dict[str, str]:
    text = f"The {parameter.name}"
    if get_origin(parameter.annotation) is Literal:
        text += ": " + " or ".join(map(repr, get_args(parameter.annotation)))
    return {"type": TYPES.get(parameter.annotation, "string"), "description": text}


def solve(session: Session, world: Path) -> str | None:
    values = tomllib.loads((world / "values.toml").read_text(encoding="utf-8"))

    def check_clock(_: ActionStep, agent: CodeAgent) -> None:
        if session.out_of_time():
            agent.interrupt()

    agent = CodeAgent(
        tools=[ValueTool(function, values.get(name)) for name, function in load_tools(world).items()],
        model=Engine(session),
        max_steps=MAX_STEPS,
        step_callbacks=[check_clock],
        verbosity_level=LogLevel.OFF,
    )
    try:
        return str(agent.run(session.attempt.question))
    except AgentError as error:
        if agent.interrupt_switch:
            return None
        raise RuntimeError(error.message) from error


if __name__ == "__main__":
    main(solve)
