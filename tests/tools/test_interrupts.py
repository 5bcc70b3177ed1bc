"""A Ctrl-C that does not wake the main thread, as when it arrives just before that thread begins to wait."""

import asyncio
import signal
import sqlite3
import threading
import time
from pathlib import Path

import pytest

from reactcli import action
from reactcli.core.deadline import Deadline
from reactcli.runs.batch import run_batch
from reactcli.runs.questions import Row
from reactcli.tools.process import build_shell_command, run_process
from reactcli.tools.sources.importer import build_instance_tools
from reactcli.tools.threads import ToolThread
from tests.support.command import wait_until, write
from tests.support.mcp_helpers import server_table
from tests.support.model import call


class BlockedWork:
    """Sends Ctrl-C to a thread of its own, and blocks until the test has got it or the time is up."""

    def __init__(self):
        self._released = threading.Event()
        self._timed_out = False

    def block(self):
        time.sleep(0.3)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        self._timed_out = not self._released.wait(10)

    def assert_interrupts(self, function):
        with pytest.raises(KeyboardInterrupt):
            function()
        self._released.set()
        assert not self._timed_out

    def block_between(self, has_started, finish):
        def run():
            wait_until(has_started)
            self.block()
            if self._timed_out:
                finish()

        threading.Thread(target=run, daemon=True).start()


@pytest.fixture
def work():
    return BlockedWork()


def test_while_a_tool_class_is_constructed(work):
    class Slow:
        def __init__(self):
            work.block()

    work.assert_interrupts(lambda: build_instance_tools(Slow, {}, "slow", ToolThread()))


def test_while_an_async_approver_decides(work, agent, model):
    @action(approve="ask")
    def act():
        pass

    async def approve(tool, preview):
        await asyncio.to_thread(work.block)

    model.script(call("act"), "done")
    work.assert_interrupts(lambda: agent(act, approve=approve)("hi"))


def test_while_an_async_tool_with_an_sqlite_connection_runs(work, agent, model, cleanup):
    connection = sqlite3.connect(":memory:")
    cleanup.callback(connection.close)

    async def query():
        await asyncio.to_thread(work.block)
        return connection.total_changes

    model.script(call("query"), "done")
    work.assert_interrupts(lambda: agent(query)("hi"))


def test_while_an_mcp_server_starts(work, load):
    write("held", "")
    work.block_between(Path("starts").exists, Path("held").unlink)
    work.assert_interrupts(lambda: load(server_table("raw", "raw_server")))


def test_while_a_command_that_has_closed_its_output_runs(work):
    command = build_shell_command("exec >&- 2>&-; : >held; while [ -e held ]; do /bin/sleep 0.1; done")
    work.block_between(Path("held").exists, Path("held").unlink)
    work.assert_interrupts(lambda: run_process(command, {}))


def test_while_a_request_waits_for_its_retry(work):
    deadline = Deadline()
    work.block_between(lambda: True, deadline.cancel)
    work.assert_interrupts(lambda: deadline.sleep(60))


def test_while_a_batch_waits_for_its_workers(work, agent, model):
    def act():
        work.block()

    def run_one_row():
        rows = [Row(1, "line 1", 1, "hi", {})]
        run_batch(agent(act), rows, None, 1, lambda *_: None, print, lambda _: None)

    model.script(call("act"), "done")
    work.assert_interrupts(run_one_row)
