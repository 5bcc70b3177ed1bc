"""MCP servers that die, hang, flood or break the protocol."""

import itertools
import json
from pathlib import Path

import pytest

from reactcli import ReactError
from tests.support.command import is_gone, run, wait_until, write
from tests.support.mcp_helpers import server_table
from tests.support.model import FakeReply, call, results_in
from tests.support.server import Response, free_port

RAW_SERVER = server_table("raw", "raw_server")


def read_lines(name):
    return Path(name).read_text().split()


def test_a_lost_connection_is_reopened_and_the_failed_call_is_not_retried(model):
    model.script(FakeReply(calls=[("raw_die", {}), ("raw_echo", {"n": 1}), ("raw_echo", {"n": 2})]), "Done.")
    run("ask", "-y", "-t", write("tools.toml", RAW_SERVER), "go")
    lost, *others = results_in(model.requests[-1])
    assert "it closed the connection. out of luck" in lost and others == ['{"n": 1}', '{"n": 2}']
    assert read_lines("calls") == ["die", "echo", "echo"]


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        ("garbage", "messages that are not MCP"),
        ("flood", "it flooded the connection"),
        ("endless", "a message of more than 64 MB"),
        ("misshapen", "its reply is not in MCP's form"),
        ("hang", "Timed out after 1 s"),
    ],
)
def test_a_server_failure_affects_only_one_call(load, monkeypatch, capfd, failure, expected):
    monkeypatch.setattr("reactcli.tools.sources.mcp.connection.MAX_UNSOLICITED", 2000)
    monkeypatch.setattr("reactcli.tools.sources.mcp.client.PROBE_TIMEOUT", 0.5)
    timeout = "timeout = 1" if failure == "hang" else ""
    use = load(RAW_SERVER + timeout)
    result = use(f"raw_{failure}")
    assert not result.ok and expected in result.text
    wait_until(lambda: use("raw_echo").text == "{}")
    assert all(map(is_gone, map(int, read_lines("starts")[:-1]))) and read_lines("calls").count(failure) == 1
    assert not capfd.readouterr().err


@pytest.mark.parametrize("behaviour", ["noise", "chatter"])
def test_stray_output_does_no_harm(load, behaviour):
    assert load(server_table("raw", "raw_server", behaviour))(f"raw_{behaviour}").text == "{}"
    assert len(read_lines("starts")) == 1


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [("die", "out of luck"), ("hang", "no answer in 1 s"), ("garbage", "not MCP"), ("endless", "64 MB")],
)
def test_the_agent_runs_without_an_optional_server_that_does_not_start(model, behaviour, expected):
    timeout = "timeout = 1" if behaviour == "hang" else ""
    down = f'{server_table("down", "raw_server", behaviour)}optional = true\nallow = ["echo"]\n{timeout}\n'
    write("tools.toml", f'{down}{RAW_SERVER}[flow]\nstart = ["down_echo", "raw_echo"]')
    model.script(call("raw_echo"), "Done.")
    done = run("ask", "-y", "--deny", "down_die", "-t", "tools.toml", "go")
    assert done.stdout == "Done.\n" and "Going on without down" in done.stderr and expected in done.stderr
    assert all(map(is_gone, map(int, read_lines("starts"))))


def test_an_optional_server_may_lack_its_variable_or_its_program(load):
    unset = '[tools.a]\nmcp = "http://127.0.0.1:1"\nheaders = { X-Key = "${UNSET}" }\noptional = true\n'
    use = load(f'{unset}[tools.b]\nmcp = ["no-such-program"]\noptional = true')
    assert "UNSET is not set" in use.unavailable["a"] and "no-such-program" in use.unavailable["b"]


def test_an_optional_server_joins_once_it_is_up(model, agent):
    command = json.loads(RAW_SERVER.partition("= ")[2])
    late = ["sh", "-c", 'test -e up && exec "$@"', "sh", *command]
    waiting = agent(write("tools.toml", f"[tools.raw]\nmcp = {json.dumps(late)}\noptional = true"))
    waiting("one")
    assert "raw_echo" not in model.last
    Path("up").touch()
    wait_until(lambda: waiting("again") and "raw_echo" in model.last)
    assert not waiting.get_tools().unavailable


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (Response(status=500), "it answered HTTP 500"),
        (Response("<html>", 404, "text/html"), "it answered HTTP 404"),
        (Response("<html>", content_type="text/html"), "text/html"),
        (Response(itertools.repeat("[" * 1_000_000)), "more than 64 MB"),
    ],
)
def test_a_url_that_is_not_an_mcp_server(load, serve, response, expected):
    with pytest.raises(ReactError, match=f"tools.web .* did not start: .*{expected}"):
        load(f'[tools.web]\nmcp = "{serve(lambda _: response).url}"')


def test_a_required_server_that_is_down_is_exit_2():
    write("tools.toml", f'[tools.web]\nmcp = "http://127.0.0.1:{free_port()}/mcp"')
    assert "optional = true" in run("tools", "list", "-t", "tools.toml", code=2).stderr


def test_an_invalid_tool_definition_does_not_affect_the_other_tools(load):
    good = {"name": "echo", "inputSchema": {"type": "object"}}
    odd = [{"name": "bare"}, {"name": "untyped", "inputSchema": {}}, {"name": 7, "inputSchema": 7}]
    loose = {"properties": {"n": 3, "m": {"minimum": "x"}}, "required": ["n", 4], "anyOf": 1, "$schema": 2}
    odd += [{"name": "loose", "inputSchema": loose, "outputSchema": {"type": "object", "properties": []}}]
    odd += [{**good, "name": "only_as_a_task", "execution": {"taskSupport": "required"}}]
    write("listed.json", json.dumps([*odd, good]))
    use = load(RAW_SERVER)
    assert use.names == ["raw_bare", "raw_untyped", "raw_loose", "raw_echo"]
    assert use("raw_untyped", n=1).text == '{"n": 1}' and use("raw_loose", n=1, m=2).ok


def call_until_received(use, tool):
    """A call with a short timeout may end before it is sent."""
    wait_until(lambda: use(tool) and Path("calls").exists())


def test_a_restart_continues_after_the_waiting_calls_time_out(load):
    use = load(RAW_SERVER + "timeout = 0.5")
    write("held", "")
    call_until_received(use, "raw_die")
    assert all("Timed out" in use("raw_echo").text for _ in range(3))
    Path("held").unlink()
    wait_until(lambda: use("raw_echo").ok)
    assert len(read_lines("starts")) == 2


def test_a_hung_server_is_replaced_though_calls_are_shorter_than_the_probe(load, monkeypatch):
    monkeypatch.setattr("reactcli.tools.sources.mcp.client.PROBE_TIMEOUT", 1)
    use = load(RAW_SERVER + "timeout = 0.3")
    call_until_received(use, "raw_hang")
    wait_until(lambda: use("raw_echo").ok)
    assert len(read_lines("starts")) == 2


def test_an_announced_tool_is_offered_from_the_next_step(model):
    write("listed.json", json.dumps([{"name": "unlock", "inputSchema": {}}]))
    model.script(call("raw_unlock"), call("raw_echo", n=1), "Done.")
    run("ask", "-y", "-t", write("tools.toml", RAW_SERVER), "go")
    assert results_in(model.requests[-1])[-1] == '{"n": 1}'
