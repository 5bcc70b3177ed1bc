"""`reactcli serve acp`, driven by the official client."""

import asyncio
import base64
import io
import json
import os
from pathlib import Path

import acp
import pytest
from acp import schema
from PIL import Image

from tests.support.command import is_gone, pid_in, run, wait_until, write
from tests.support.mcp_helpers import server_table
from tests.support.model import FakeReply, call, failure, media_in, results_in


def test_a_question_streams_and_is_saved_listed_and_loaded(model, wire, run_editor):
    model.script(
        FakeReply(thought="A sum.", calls=[("calculate", {"expression": "6 * 7"})]),
        "It is 42, surely.",
        "Yes.",
    )

    async def first(editor):
        await editor.start_session()
        assert await editor.send_prompt("What is 6 * 7?") == "end_turn"

    earlier = run_editor(first)
    assert len(earlier.get_updates("agent_message_chunk")) > 1
    assert (earlier.text(), earlier.text("agent_thought_chunk")) == ("It is 42, surely.", "A sum.")
    (begun,) = earlier.get_updates("tool_call")
    (ended,) = earlier.get_updates("tool_call_update")
    assert (begun.title, ended.tool_call_id, ended.status) == (
        "calculate 6 * 7",
        begun.tool_call_id,
        "completed",
    )
    assert run("history", "list", "--json").json[0]["id"] == earlier.id

    async def second(editor):
        (listed,) = (await editor.agent.list_sessions(cwd=os.getcwd())).sessions
        assert (listed.session_id, listed.title) == (earlier.id, "What is 6 * 7?")
        editor.id = listed.session_id
        await editor.agent.load_session(cwd=os.getcwd(), session_id=editor.id, mcp_servers=[])
        await editor.send_prompt("Sure?")

    later = run_editor(second)
    assert (later.text("user_message_chunk"), later.text()) == ("What is 6 * 7?", "It is 42, surely.Yes.")
    assert len(later.get_updates("tool_call")) == 1 and results_in(model.requests[-1]) == ["42"]


@pytest.mark.parametrize(("choice", "status"), [("error", "unapproved"), ("reject_once", "answered")])
def test_an_editor_that_cannot_ask_is_told_that_the_work_may_not_be_done(model, run_editor, choice, status):
    model.script(call("shell", command="touch c.txt"), "I could not.")

    async def script(editor):
        await editor.start_session()
        reply = await editor.agent.prompt(session_id=editor.id, prompt=[schema.TextContentBlock(text="go")])
        assert reply.field_meta == {"status": status}

    assert ("may not be done" in run_editor(script, choices=[choice]).text()) == (status == "unapproved")


def test_approval_denial_and_diffs(model, run_editor):
    write("a.txt", "one\ntwo\n")
    model.script(
        call("edit_file", path="a.txt", old="two", new="2"),
        call("write_file", path="b.txt", content="new"),
        call("shell", command="touch c.txt"),
        *[call("shell", command=f"echo {n}") for n in range(2)],
        "Done.",
    )

    async def script(editor):
        await editor.start_session()
        await editor.send_prompt("go")

    editor = run_editor(script, choices=["allow_once", "reject_once", "error", "allow_always"])
    assert (
        sorted(path.name for path in Path().glob("*.txt")) == ["a.txt"]
        and len(editor.permission_requests) == 4
    )
    diffs = [
        (diff.path, diff.old_text, diff.new_text)
        for tool_call, _ in editor.permission_requests[:2]
        for diff in tool_call.content
    ]
    assert diffs == [(f"{Path.cwd()}/a.txt", "one\ntwo\n", "one\n2\n"), (f"{Path.cwd()}/b.txt", None, "new")]
    assert editor.permission_requests[2][0].content[0].content.text == "```text\ntouch c.txt\n```"
    ends = [update for update in editor.get_updates("tool_call_update") if update.status != "in_progress"]
    assert [update.status for update in ends] == ["completed", "failed", "failed", "completed", "completed"]
    assert ends[0].content[0].type == "diff" and Path("a.txt").read_text() == "one\n2\n"
    assert "a.txt" in run("diff").stdout


@pytest.mark.parametrize("during", ["tool", "approval", "reply"])
def test_cancelling(model, run_editor, during):
    slow = call("shell", command="echo $$ > pid; echo begun; sleep 600")
    model.script(FakeReply("word " * 9999, pause=0.05) if during == "reply" else slow, "Back.")

    async def script(editor):
        await editor.start_session()
        turn = asyncio.create_task(editor.send_prompt("go"))
        has_begun = {
            "tool": lambda: "begun\\n" in str(editor.get_updates("tool_call_update")),
            "approval": lambda: editor.permission_requests,
        }
        await asyncio.to_thread(wait_until, has_begun.get(during, editor.text))
        with pytest.raises(acp.RequestError, match="still answering"):
            await editor.send_prompt("and this")
        await editor.agent.cancel(session_id=editor.id)
        assert await turn == "cancelled"
        assert await editor.send_prompt("again") == "end_turn" and editor.text().endswith("Back.")

    editor = run_editor(script, choices=["allow_once"] if during == "tool" else [])
    assert is_gone(pid_in("pid")) if during == "tool" else not Path("pid").exists()
    assert during == "reply" or editor.get_updates("tool_call_update")[-1].status == "failed"


def test_files_images_and_the_editors_servers(model, run_editor):
    write("my notes.txt", "on disk")
    picture = io.BytesIO()
    Image.new("RGB", (4, 4)).save(picture, "PNG")
    command, *arguments = json.loads(server_table("x", "raw_server").partition("= ")[2])
    servers = [
        schema.McpServerStdio(name="my raw", command=command, args=arguments, env=[]),
        schema.McpServerStdio(name="gone", command="no-such-program", args=[], env=[]),
    ]
    unsaved = schema.TextResourceContents(uri=f"{Path.cwd().as_uri()}/new.py", text="in the editor")

    async def script(editor):
        await editor.start_session(mcp_servers=servers)
        await editor.send_prompt(
            "Compare ",
            schema.ResourceContentBlock(name="notes", uri=Path("my notes.txt").absolute().as_uri()),
            "with",
            schema.EmbeddedResourceContentBlock(resource=unsaved),
            schema.ImageContentBlock(
                data=base64.b64encode(picture.getvalue()).decode(), mime_type="image/png"
            ),
        )

    run_editor(script, "-m", "anthropic:claude-test")
    for expected in ("Compare my notes.txt with new.py", "on disk", "in the editor", "my_raw_echo"):
        assert expected in model.last
    assert [kind for kind, _ in media_in(model.requests[-1])] == ["image/png"]


def test_errors_reach_the_editor_with_their_messages(model, run_editor, tmp_path):
    model.script(failure(401, "bad key"), FakeReply("No.", stop="refusal"), call("calculate", expression="1"))

    async def script(editor):
        await editor.start_session()
        with pytest.raises(acp.RequestError, match="bad key"):
            await editor.send_prompt("one")
        assert [await editor.send_prompt(text) for text in ("two", "three")] == [
            "refusal",
            "max_turn_requests",
        ]
        with pytest.raises(acp.RequestError, match="empty"):
            await editor.send_prompt(" ")
        with pytest.raises(acp.RequestError, match="No such file"):
            await editor.agent.new_session(cwd=str(tmp_path / "missing"), mcp_servers=[])
        with pytest.raises(acp.RequestError, match="no saved conversation"):
            await editor.agent.load_session(cwd=os.getcwd(), session_id="../x", mcp_servers=[])

    assert "--max-steps" in run_editor(script, "--max-steps", "1").text()


def test_tools_in_the_working_directory_need_trust(model, run_editor):
    write("tools.toml", '[tools.x]\ncommand = ["touch", "made"]')

    async def script(editor):
        with pytest.raises(acp.RequestError, match="reactcli trust"):
            await editor.start_session()
        run("trust")
        await editor.start_session()
        await editor.send_prompt("hi")

    assert run_editor(script).text() == "Hello."


def test_the_editor_switches_the_mode_of_one_session(model, run_editor, requires_sandbox):
    model.script(
        lambda body: "Over." if body["messages"][-1]["role"] == "tool" else call("shell", command="touch ran")
    )

    async def script(editor):
        modes = (await editor.start_session()).modes
        assert modes.current_mode_id == "ask" and len(modes.available_modes) == 3
        with pytest.raises(acp.RequestError, match="no mode 'yolo'"):
            await editor.agent.set_session_mode(session_id=editor.id, mode_id="yolo")
        await editor.agent.set_session_mode(session_id=editor.id, mode_id="plan")
        await editor.send_prompt("go")
        assert not Path("ran").exists() and "the mode is plan" in model.last
        await editor.agent.set_session_mode(session_id=editor.id, mode_id="auto")
        await editor.send_prompt("go")
        first_id = editor.id
        assert Path("ran").exists() and (await editor.start_session()).modes.current_mode_id == "ask"
        loaded = await editor.agent.load_session(cwd=os.getcwd(), session_id=first_id, mcp_servers=[])
        assert loaded.modes.current_mode_id == "auto"

    assert not run_editor(script).permission_requests


def test_sessions_in_other_directories_have_their_own_files_and_approvals(model, run_editor, workdir):
    def reply(body):
        if results_in(body):
            return "Over."
        return FakeReply(calls=[("read_file", {"path": "a"}), ("shell", {"command": "echo $PPID >pid"})])

    model.script(reply)
    directories = [workdir, workdir.parent / "second", workdir.parent / "third"]

    async def script(editor):
        ids = []
        for directory in directories:
            editor.buffers[str(write(directory / "a", "saved"))] = f"unsaved in {directory.name}"
            ids.append((await editor.start_session(cwd=str(directory))).session_id)
        for directory, editor.id in zip(directories, ids, strict=True):
            assert await editor.send_prompt("go") == "end_turn"
            assert f"unsaved in {directory.name}" in model.last
        await editor.agent.set_session_mode(session_id=editor.id, mode_id="plan")
        loaded = await editor.agent.load_session(
            cwd=str(directories[2]), session_id=editor.id, mcp_servers=[]
        )
        assert loaded.modes.current_mode_id == "plan"

    editor = run_editor(script, choices=["allow_once"] * 3, fs={"readTextFile": True})
    pids = {pid_in(directory / "pid") for directory in directories}
    assert len(pids) == 3 and wait_until(lambda: all(map(is_gone, pids))) and "Over." in editor.text()


@pytest.mark.parametrize("flags", [(), ("-m", "claude-opus-4-6")])
def test_a_missing_key_is_an_authentication_error_that_names_login(run_editor, monkeypatch, flags):
    for name in ("REACTCLI_MODEL", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)

    async def script(editor):
        with pytest.raises(acp.RequestError, match="reactcli login") as raised:
            await editor.start_session()
        assert raised.value.code == acp.RequestError.auth_required().code

    run_editor(script, *flags)
