"""The async API: `acall` and `astream`."""

import asyncio
import threading
from contextlib import suppress

import httpx2
import pytest
from fastapi import FastAPI

from reactcli import Agent, ReactError, action
from tests.support.command import HANG_TIMEOUT, is_gone, pid_in, wait_until
from tests.support.model import call, results_in
from tests.support.server import TricklingServer


def run_async(main):
    return asyncio.run(asyncio.wait_for(main(), HANG_TIMEOUT))


async def cancel(task):
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
    assert task.cancelled()


def test_the_async_methods_return_the_same_as_the_sync_methods(agent, model, wire):
    model.script(lambda body: "[2]" if results_in(body) else call("calculate", expression="1 + 1"))

    async def main():
        async with Agent(tools=["calculate"]) as assistant:
            result = await assistant.acall("hi", schema=list[int])
        return result.value, [event.type async for event in agent("calculate").astream("hi")]

    assert run_async(main) == ([2], [event.type for event in agent("calculate").stream("hi")])


@pytest.mark.parametrize("count", [4, 40])
def test_requests_to_an_async_route_overlap(model, count):
    barrier = threading.Barrier(count, timeout=HANG_TIMEOUT / 2)
    model.script(lambda _: f"number {barrier.wait()}")
    app = FastAPI()

    @app.get("/")
    async def route():
        async with Agent() as agent:
            return (await agent.acall("hi")).answer

    async def main():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://app") as client:
            return await asyncio.gather(*(client.get("/") for _ in range(count)))

    assert {response.json() for response in run_async(main)} == {f"number {n}" for n in range(count)}


def test_async_tools_and_approvals_run_on_the_callers_loop(agent, model):
    loops = []

    @action(approve="ask")
    async def look():
        loops.append(asyncio.get_running_loop())

    async def approve(tool, preview):
        loops.append(asyncio.get_running_loop())
        return True

    async def main():
        await agent(look, approve=approve).acall("hi")
        return asyncio.get_running_loop()

    model.script(call("look"), "done")
    assert [run_async(main)] * 2 == loops


def test_cancelling_closes_the_connection_to_the_model(agent, cleanup):
    server = cleanup.enter_context(TricklingServer(b"HTTP/1.1 200 OK\r\n", b"X: y\r\n"))

    async def main():
        task = asyncio.create_task(agent(base_url=server.url).acall("hi"))
        await asyncio.to_thread(server.was_asked.wait, HANG_TIMEOUT)
        await cancel(task)

    run_async(main)
    assert server.was_disconnected.wait(HANG_TIMEOUT)


def test_cancelling_ends_a_command_and_the_agent_can_be_asked_again(agent, model, wire):
    model.script(call("shell", command="echo $$ >pid; sleep 600"), "Hello.")
    assistant = agent("shell", allow=["shell"])

    async def main():
        task = asyncio.create_task(assistant.acall("hi"))
        pid = await asyncio.to_thread(pid_in, "pid")
        await cancel(task)
        assert wait_until(lambda: is_gone(pid)) and len(model.requests) == 1
        return await assistant.acall("again")

    assert run_async(main).answer == "Hello." and "interrupted" in model.last


@pytest.mark.parametrize("waiting_in", ["tool", "approval"])
def test_cancelling_interrupts_an_async_tool_or_approval(agent, model, waiting_in):
    started, ended, effects = asyncio.Event(), asyncio.Event(), []

    async def block_if_at(stage):
        if stage == waiting_in:
            started.set()
            try:
                await asyncio.sleep(600)
            finally:
                ended.set()
        return True

    @action(approve="ask")
    async def act():
        effects.append(await block_if_at("tool"))

    async def main():
        task = asyncio.create_task(agent(act, approve=lambda *_: block_if_at("approval")).acall("hi"))
        await started.wait()
        await cancel(task)
        await ended.wait()

    model.script(call("act"), "done")
    run_async(main)
    assert not effects and len(model.requests) == 1


def test_leaving_the_stream_stops_the_run(agent, model):
    effects = []

    def act():
        effects.append(1)

    async def main():
        assistant = agent(act)
        async for event in assistant.astream("hi"):
            if event.type == "call":
                break
        return await assistant.acall("again")

    model.script(call("act"), "Hello.")
    assert run_async(main).answer == "Hello." and not effects


def test_a_concurrent_question_is_rejected_and_the_first_continues(agent, model):
    started, may_end = asyncio.Event(), asyncio.Event()

    async def wait():
        started.set()
        await may_end.wait()

    async def main():
        assistant = agent(wait)
        first = asyncio.create_task(assistant.acall("first"))
        await started.wait()
        with pytest.raises(ReactError, match="another question"):
            await assistant.acall("second")
        with pytest.raises(ReactError, match="another question"):
            assistant("second")
        may_end.set()
        return await first

    model.script(call("wait"), "done")
    assert run_async(main).answer == "done" and "second" not in model.last


def test_a_tool_that_cancels_itself_is_reported_as_cancelled(agent, model):
    async def act():
        raise asyncio.CancelledError

    model.script(call("act"), "done")
    assert "was cancelled" in agent(act)("hi").steps[0].calls[0].observation
