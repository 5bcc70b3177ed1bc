"""Pausing for approval through the Python API."""

import asyncio
from pathlib import Path

import pytest
from pydantic import BaseModel

from reactcli import Agent, ReactError, action
from tests.support.command import run, saved_files
from tests.support.model import FakeReply, call
from tests.support.shop import effects, refund, script_calls, write_shop


@pytest.fixture(autouse=True)
def shop(workdir, model):
    write_shop()
    model.script(script_calls([refund(7)]))


class Receipt(BaseModel):
    order: int


class Shop(Agent):
    @action(approve="ask")
    async def refund(self, order: int) -> str:
        Path("effects").write_text(f"refund {order}")
        return "ok"


def test_calls_can_be_approved_and_denied_on_the_same_agent(model):
    model.script(script_calls([refund(1), refund(2)], answer='{"order": 2}'))
    with Shop(defer=True, save=False) as shop:
        result = shop("go", schema=Receipt)
        first, second = result.pending
        assert (result.status, result.exit_code, second.arguments) == ("waiting", 6, {"order": 2})
        for invalid_use in (lambda: shop("more"), lambda: shop.approve([]), lambda: shop.approve([{}])):
            with pytest.raises(ReactError):
                invalid_use()
        assert shop.deny(first, reason="No").pending == [second]
        assert shop.approve().value == Receipt(order=2) and effects() == ["refund 2"]
        with pytest.raises(ReactError, match="Nothing is waiting"):
            shop.approve()
    assert not saved_files()


def test_another_agent_can_approve_but_the_command_without_the_tool_cannot(model):
    with Shop(defer=True) as shop:
        conversation = shop("go").conversation
    assert "not among this agent's tools" in run("approve", code=2).stderr

    async def resume_and_approve():
        async with Shop(resume=conversation) as shop:
            assert (await shop.acarry_on()).pending[0].tool == "refund"
            return await shop.aapprove()

    assert asyncio.run(resume_and_approve()).answer == "Done." and effects() == ["refund 7"]


def test_clearing_the_messages_leaves_the_old_conversation_waiting(model):
    model.script(call("refund", order=1), FakeReply("Hello."))
    with Shop(defer=True) as shop:
        shop("go")
        shop.messages.clear()
        assert shop("hi").answer == "Hello."
    assert len(run("history", "list", "--waiting", "--json").json) == 1
