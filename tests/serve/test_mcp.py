"""`reactcli serve mcp`, driven by the official client."""

import asyncio
import json
import os
import signal
import subprocess
from pathlib import Path

import mcp
import pytest

from tests.support.command import find_command, finish, is_gone, pid_in, run, start, wait_until, write
from tests.support.model import call, failure, results_in

NOISY = """
import os
print("imported")
class Counter:
    count = 0
    @__import__("reactcli").action
    def add(self) -> int:
        print("printed"); os.system("echo from a child; cat")
        self.count += 1
        return self.count
"""


@pytest.fixture(params=["auto", "legacy"])
def run_client(request, model):
    """Return a function that runs an async script with an MCP client.

    Its `answers` are the user's responses to elicitations, or None if the client does not support them.
    """
    write("noisy.py", NOISY)
    write(
        "tools.toml",
        'description = "Keeps count."\n[tools.shell]\n[tools.counter]\npython = "noisy.py:Counter"',
    )
    elicitations = []

    def drive(script, *flags, answers=None):
        async def elicit(_context, params):
            elicitations.append(params.message)
            return mcp.types.ElicitResult(action=answers.pop(0))

        async def fail_on_exception(message):
            assert not isinstance(message, Exception), message

        async def main():
            arguments = ["serve", "mcp", "-t", "tools.toml", *flags]
            server = mcp.StdioServerParameters(command=find_command(), args=arguments, env=dict(os.environ))
            options = {
                "elicitation_callback": None if answers is None else elicit,
                "message_handler": fail_on_exception,
            }
            with open("stderr", "w") as log:
                async with mcp.Client(mcp.stdio_client(server, log), mode=request.param, **options) as client:
                    return await asyncio.wait_for(script(client), 60)

        result = asyncio.run(main())
        assert "Traceback" not in Path("stderr").read_text()
        return result

    drive.elicitations = elicitations
    return drive


def test_a_question_and_its_conversation(model, run_client):
    model.script(call("add"), "One.", "Still one.", failure(401, "bad key"))
    steps = []

    async def on_progress(_progress, _total, message):
        steps.append(message)

    async def script(client):
        (tool,) = (await client.list_tools()).tools
        assert tool.name == "ask" and "Keeps count." in tool.description
        first = await client.call_tool("ask", {"question": "count"}, progress_callback=on_progress)
        conversation = first.structured_content["conversation"]
        assert [block.text for block in first.content] == ["One.", f"[conversation: {conversation}]"]
        second = await client.call_tool("ask", {"question": "and now?", "conversation": conversation})
        assert second.structured_content == {
            "status": "answered",
            "answer": "Still one.",
            "conversation": conversation,
            "denied": [],
        }
        assert results_in(model.requests[-1]) == ["1"] and steps == ["add"]
        for arguments, expected in [
            ({"question": "x"}, "bad key"),
            ({"question": " "}, "Bad arguments"),
            ({"question": "x", "conversation": conversation[:4]}, "no saved conversation"),
        ]:
            failed = await client.call_tool("ask", arguments)
            assert failed.is_error and expected in failed.content[0].text
        with pytest.raises(mcp.MCPError, match="Unknown tool"):
            await client.call_tool("shell", {"command": "true"})
        return conversation

    assert "Still one." in run("history", "show", run_client(script)).stdout
    assert Path("stderr").read_text().split("\n")[:3] == ["imported", "printed", "from a child"]


@pytest.mark.parametrize("answers", [["accept", "decline"], None])
def test_approvals_go_to_the_client_and_are_denied_where_it_cannot_ask(model, run_client, answers):
    model.script(call("shell", command="touch one"), call("shell", command="touch two"), "Done.")
    can_ask = answers is not None
    answers = list(answers) if can_ask else None  # a copy, because the client consumes the list
    result = run_client(lambda client: client.call_tool("ask", {"question": "go"}), answers=answers)
    assert result.structured_content["denied"] == ["shell"]
    assert result.structured_content["status"] == ("answered" if can_ask else "unapproved")
    assert result.is_error is not can_ask
    assert (Path("one").exists(), Path("two").exists()) == (can_ask, False)
    assert run_client.elicitations == (["Run shell?\ntouch one", "Run shell?\ntouch two"] if can_ask else [])


def test_a_cancelled_question_stops_its_tool_and_can_be_continued(model, run_client):
    model.script("Ready.", call("shell", command="echo $$ > pid; sleep 600"), "Back.")

    async def script(client):
        first = await client.call_tool("ask", {"question": "hi"})
        again = {"question": "go", "conversation": first.structured_content["conversation"]}
        asking = asyncio.create_task(client.call_tool("ask", again))
        pid = await asyncio.to_thread(pid_in, "pid")
        asking.cancel()
        await asyncio.to_thread(wait_until, lambda: is_gone(pid))
        return await client.call_tool("ask", again)

    assert run_client(script, "-y").content[0].text == "Back."
    assert "may have partly run" in results_in(model.requests[-1])[0]


def test_exposed_tools_keep_their_state_their_rules_and_their_approvals(model, run_client):
    async def script(client):
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["ask", "shell", "add", "shell_output", "shell_stop"]
        counts = await asyncio.gather(*(client.call_tool("add") for _ in range(3)))
        assert sorted(result.content[0].text for result in counts) == ["1", "2", "3"]
        return [await client.call_tool("shell", {"command": f"{word} hi"}) for word in ("echo", "ls", "rm")]

    results = run_client(script, "--expose-tools", "--deny", "shell(rm *)", answers=["accept", "decline"])
    assert [result.is_error for result in results] == [False, True, True] and len(
        run_client.elicitations
    ) == 2
    assert results[0].content[0].text == "hi" and not model.requests


def test_one_agent_uses_another_and_its_approvals_reach_the_terminal(model, terminal):
    write("inner.toml", "[tools.shell]")
    served = [find_command(), "serve", "mcp", "-t", "inner.toml"]
    variables = '["REACTCLI_MODEL", "REACTCLI_HOME", "OPENAI_BASE_URL"]'
    write("tools.toml", f'[tools.helper]\nmcp = {json.dumps(served)}\nenv = {variables}\napprove = "never"')
    model.script(
        call("helper_ask", question="touch it"), call("shell", command="touch it"), "Touched.", "Done."
    )
    screen = terminal("exec reactcli ask -t tools.toml go")
    screen.expect("The MCP server helper asks: Run shell?\ntouch it\nDo you agree?")
    screen.send("y\r")
    assert screen.exit_code() == 0 and Path("it").exists()
    assert results_in(model.requests[-1])[0].count("Touched.") == 1


@pytest.mark.parametrize("protocol", ["mcp", "acp"])
@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGINT])
def test_a_server_survives_malformed_input_and_exits_on_eof_or_a_signal(model, protocol, ending):
    process = start("serve", protocol, stdin=subprocess.PIPE)
    process.stdin.write(b'not json\n\xff\n[]\n\n{"jsonrpc": "2.0", "id": 7, "method": "nonsense"}\n')
    process.stdin.flush()
    assert any(json.loads(line).get("id") == 7 for line in process.stdout)
    if ending:
        process.send_signal(ending)
        process.wait(60)
    assert finish(process).returncode == (128 + ending if ending else 0)


def test_a_config_error_exits_with_2_and_prints_nothing_on_stdout():
    done = run("serve", "mcp", code=2)
    assert not done.stdout and "ANTHROPIC_API_KEY" in done.stderr
