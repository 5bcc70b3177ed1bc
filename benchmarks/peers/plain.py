"""The usual tutorial loop: a prompt with one worked example, and a regular expression for the action."""

import ast
import inspect
import operator
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from harness import Session, Tools, load_tools, main

MAX_STEPS = 8
ACTION = re.compile(r"^\s*Action:\s*(\w+)\s*:\s*(.*)$", re.MULTILINE)
PROMPT = """\
You run in a loop of Thought, Action, PAUSE, Observation.
At the end of the loop you output an Answer.
Use Thought to describe your thoughts about the question you have been asked.
Use Action to run one of the actions available to you, then return PAUSE.
Observation will be the result of running that action.

Your available actions are:

{actions}

Example session:

Question: A box holds 12 pens. How many pens are in 14 boxes?
Thought: I should multiply the two numbers using calculate.
Action: calculate: 12 * 14
PAUSE

You will be called again with this:

Observation: 168

You then output:

Answer: There are 168 pens in 14 boxes."""

OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def calculate(expression: str) -> str:
    """Run a calculation in Python syntax and return the number."""
    return f"{evaluate(ast.parse(expression, mode='eval').body):.12g}"


def evaluate(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)  # A huge power of floats overflows at once; of integers it would hang.
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return OPERATORS[type(op)](evaluate(left), evaluate(right))
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return OPERATORS[type(op)](evaluate(operand))
    raise ValueError("only numbers and arithmetic operators are allowed")


def describe(name: str, tool: Callable[..., object]) -> str:
    slots = [
        " or ".join(get_args(p.annotation)) if get_origin(p.annotation) is Literal else p.name
        for p in inspect.signature(tool).parameters.values()
    ]
    return f"{name}:\ne.g. {name}: {', '.join(f'<{slot}>' for slot in slots)}\n{inspect.getdoc(tool)}"


def act(tools: Tools, name: str, text: str) -> object:
    if name not in tools:
        return f"Unknown action {name}. The actions are: {', '.join(tools)}"
    parameters = inspect.signature(tools[name]).parameters.values()
    arguments: list[Any] = []
    try:
        for parameter, part in zip(parameters, text.split(",", len(parameters) - 1), strict=False):
            value = part.strip(" \"'<>")
            arguments.append(float(value) if parameter.annotation in (int, float) else value)
        return tools[name](*arguments)
    except (ArithmeticError, KeyError, SyntaxError, TypeError, ValueError) as error:
        return f"Error: {error}"


def solve(session: Session, world: Path) -> str | None:
    tools: Tools = {"calculate": calculate, **load_tools(world)}
    actions = "\n\n".join(describe(name, tool) for name, tool in tools.items())
    messages = [
        {"role": "system", "content": PROMPT.format(actions=actions)},
        {"role": "user", "content": f"Question: {session.attempt.question}"},
    ]
    for _ in range(MAX_STEPS):
        if session.out_of_time():
            break
        reply = session.reply(messages, stop=["PAUSE", "Observation:"])
        action = ACTION.search(reply)
        if not action:
            return reply.rpartition("Answer:")[2].strip()
        messages += [
            {"role": "assistant", "content": f"{reply[: action.end()]}\nPAUSE"},
            {"role": "user", "content": f"Observation: {act(tools, action[1], action[2])}"},
        ]
    return None


if __name__ == "__main__":
    main(solve)
