"""Tools written in Python: `@action`, types, docstrings and approval."""

import asyncio
import enum
import re
import sqlite3
import threading
from dataclasses import dataclass
from typing import Literal

import pytest
from langchain_core.tools import tool as langchain_tool
from pydantic import BaseModel

from reactcli import Agent, ReactError, action
from tests.support.command import run, write
from tests.support.model import FakeReply, call
from tests.support.tools import observations


class Counter(Agent):
    count = 0

    @action(name="Count")
    def bump(self) -> int:
        """Count one more."""
        self.count += 1
        return self.count


class Greeter:
    @action(stop=True)
    async def greet(self, name: str) -> str:
        await asyncio.sleep(0)
        return f"Hi {name}"


class Both(Counter, Greeter):
    pass


def test_actions_keep_state_are_inherited_and_stay_methods(model):
    both = Both()
    assert both.bump() == 1
    model.script(call("Count"), call("greet", name="Ada"), "again")
    result = both("go")
    assert (observations(result), str(result), len(model.requests)) == (["2", "Hi Ada"], "Hi Ada", 2)
    assert both("and now?").answer == "again" and "Hi Ada" in model.last and len(both.messages) == 7
    assert Both().count == 0


class Size(enum.Enum):
    SMALL = "s"


@dataclass
class Point:
    x: int


class Order(BaseModel):
    points: list[Point]


def test_arguments_are_converted_by_their_types(agent, model, wire):
    got = []

    def take(
        size: Size,
        mode: Literal["a", "b"],
        point: Point,
        order: Order,
        json: list[int],
        note: str | None = None,
    ):
        got.append((size, mode, point, order, json, note))

    good = {"size": "s", "mode": "a", "point": {"x": "1"}, "order": {"points": [{"x": 2}]}, "json": "[3]"}
    model.script(call("take", **good), call("take", **good | {"mode": "c", "extra": 1}), "ok")
    result = agent(take)("go")
    assert got == [(Size.SMALL, "a", Point(1), Order(points=[Point(2)]), [3], None)]
    assert "mode" in observations(result)[1] and "extra" in observations(result)[1]


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    city: The city.",
        "Parameters\n----------\ncity : str\n    The city.",
        ":param city: The city.",
    ],
)
def test_docstring_styles(agent, model, section):
    def weather(city: str):
        pass

    weather.__doc__ = f"Give the weather.\n\n{section}\n"
    agent(weather)("go")
    sent = model.requests[0]["tools"][0]["function"]
    assert sent["description"] == "Give the weather."
    assert sent["parameters"]["properties"] == {"city": {"type": "string", "description": "The city."}}


def test_langchain_tools(agent, model):
    @langchain_tool
    def double(n: int) -> int:
        """Double a number."""
        return 2 * n

    @langchain_tool
    async def shout(text: str) -> str:
        """Shout."""
        return text.upper()

    model.script(FakeReply(calls=[("double", {"n": "4"}), ("shout", {"text": "a"}), ("double", {})]), "ok")
    doubled, shouted, refused = observations(agent(double, shout)("go"))
    assert (doubled, shouted) == ("8", "A") and "Bad arguments" in refused


def test_a_tool_may_use_the_callers_sqlite_connection(agent, model):
    database = sqlite3.connect(":memory:")

    def query():
        return database.execute("select 41 + 1").fetchone()[0]

    model.script(call("query"), "ok")
    assert observations(agent(query)("go")) == ["42"]


def test_timeouts(agent, model):
    release = threading.Event()

    @action(timeout=0.1)
    def spin():
        while True:
            pass

    @action(timeout=0.1)
    def stuck():
        release.wait()

    @action(timeout=0.1)
    async def dream():
        await asyncio.sleep(600)

    model.script(call("spin"), call("stuck"), call("dream"), call("calculate", expression="1"), "ok")
    spun, abandoned, dreamt, after = observations(agent(spin, stuck, dream, "calculate")("go"))
    release.set()
    assert "Timed out" in spun and "Timed out" in dreamt and "possibly still running" in abandoned
    assert after == "1"


def test_results_are_truncated_and_api_keys_masked(agent, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-12345")

    def flood():
        return "start sk-secret-12345" + "x" * 1_000_000 + "\ud800end"

    model.script(call("flood"), "ok")
    (text,) = observations(agent(flood)("go"))
    assert len(text) <= 20_000 and text.startswith("start [key hidden]") and text.endswith("\ufffdend")
    assert "characters left out" in text


def test_approval_comes_from_the_approve_callback(agent, model):
    asked = []
    model.script(call("shell", command="echo hi"), "ok")
    assert agent("shell")("go").denied == ["shell"]
    model.script(call("shell", command="echo hi"), "ok")
    result = agent("shell", approve=lambda *question: asked.append(question) or True)("go")
    assert (observations(result), asked) == (["hi"], [("shell", "echo hi")])


@pytest.mark.parametrize(
    ("tools", "options", "expected"),
    [
        (["calculate"], {"flow": {"calculat": []}}, "Did you mean 'calculate'"),
        (["calculator"], {}, "Did you mean 'calculate'"),
        ([Greeter(), Greeter()], {}, "Two tools are named"),
        ([object()], {}, "has no method marked"),
    ],
)
def test_config_errors_are_raised_at_load(tools, options, expected):
    with pytest.raises(ReactError, match=expected):
        Agent(tools=tools, **options)


def test_loose_hints_and_single_values_in_place_of_lists(model):
    def scale(rate=1, n: int = None):  # noqa: RUF013
        return f"{rate} {n}"

    model.script(FakeReply(calls=[("scale", {"rate": 1.5, "n": None}), ("scale", {"rate": 2})]), "ok")
    assert observations(Agent(tools=[scale])("go")) == ["1.5 None", "2 None"]
    model.script(call("shell", command="echo hi"), "ok")
    assert observations(Agent(tools="shell", allow="shell")("go")) == ["hi"]


@pytest.mark.parametrize(
    "sections",
    [
        "Args:\n    city: The\n        city.\n\nReturns:\n    Kelvin.\n\nNote:\n    Slow.\n\nLast words.",
        "Note:\n    Slow.\n\nArgs:\n    city (str): The city.\nReturns: Kelvin.\nLast words.",
        "Parameters\n----------\ncity : str\n    The city.\n\nReturns\n-------\nint\n    Kelvin.\n\n"
        "Notes\n-----\nSlow. Last words.",
        ":param city: The\n    city.\n:type city: str\n:returns: Kelvin.\n\n.. note:: Slow.\n\nLast words.",
    ],
)
def test_all_of_a_docstring_reaches_the_model_once(agent, model, sections):
    def weather(city: str):
        pass

    weather.__doc__ = f"Give the weather.\n\n{sections}\n"
    agent(weather)("go")
    sent = model.requests[0]["tools"][0]["function"]
    assert all(
        part in sent["description"] for part in ("Give the weather.", "Kelvin.", "Slow.", "Last words.")
    )
    assert sent["parameters"]["properties"]["city"]["description"] == "The city."
    assert model.last.count("city.") == 1


def async_approver(answer):
    async def approve(tool, preview):
        await asyncio.sleep(0)
        return answer

    return approve


def sync_approver(answer):
    return lambda tool, preview: answer


@pytest.mark.parametrize("make_approver", [async_approver, sync_approver], ids=["async", "sync"])
@pytest.mark.parametrize(
    ("answer", "observed"),
    [
        (True, "hi"),
        (1, "hi"),
        (re.match("a", "a"), "hi"),
        (False, "denied this call."),
        (None, "denied this call."),
        ("no, too much", "They said: no, too much"),
        ((False, "why"), "denied this call."),
        (object(), "denied this call."),
    ],
)
def test_only_a_true_value_approves(agent, model, make_approver, answer, observed):
    model.script(call("shell", command="echo hi"), "ok")
    assert observations(agent("shell", approve=make_approver(answer))("go"))[0].endswith(observed)


MODULE = """
from reactcli import action
from shop_helpers import wipe
@action
def price(item: str):
    '''Give a price.'''
    return 4
cost = price
@action(name="pay", approve="ask")
def refund():
    return "paid"
def helper(): ...
"""


@pytest.mark.parametrize("target", ["shop.py", "./shop.py", "shop_package.tools"])
def test_a_module_offers_its_actions(load, target):
    for name in ("shop.py", "shop_package/tools.py"):
        write(name, MODULE)
    write("shop_helpers.py", "from reactcli import action\n@action\ndef wipe(): ...")
    use = load(f'[tools.shop]\npython = "{target}"')
    assert use.names == ["price", "pay"] and use("price", item="tea").text == "4"


def test_a_module_needs_actions_and_trust_covers_its_code(model):
    write("tools.toml", '[tools.shop]\npython = "shop.py"')
    write("shop.py", "def price(): ...")
    run("trust")
    assert "shop.py has no function marked with @action" in run("ask", "Hi", code=2).stderr
    write("shop.py", MODULE)
    assert "is not trusted" in run("ask", "Hi", code=2).stderr
