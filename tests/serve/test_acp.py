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

from tests.support.command import COMMAND, is_gone, pid_in, run, wait_until, write
from tests.support.mcp_helpers import table
from tests.support.model import Say, call, failure, media_in, results_in


class Editor:
    """`choices` are the kinds of option that the user picks. With none left, they never answer."""

    def __init__(self, choices):
        self.choices, self.updates, self.asked = list(choices), [], []

    async def session_update(self, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.append((tool_call, options))
        if not self.choices:
            await asyncio.Event().wait()
        if (kind := self.choices.pop(0)) == "error":
            raise acp.RequestError.method_not_found("session/request_permission")
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    async def begin(self, **options):
        self.id = (await self.agent.new_session(cwd=os.getcwd(), **{"mcp_servers": [], **options})).session_id

    async def say(self, *blocks):
        prompt = [schema.TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
        return (await self.agent.prompt(session_id=self.id, prompt=prompt)).stop_reason


@pytest.fixture
def edit(model):
    """Runs an async function of an Editor. The agent is started in another folder, as editors may do."""
    write("tools.toml", "[tools.shell]\n[tools.edit_file]\n[tools.write_file]\n[tools.calculate]")

    def drive(script, *flags, choices=()):
        async def main():
            command = (COMMAND, "serve", "acp", *flags)
            async with acp.spawn_agent_process(editor, *command, env=os.environ, cwd="/") as (
                editor.agent,
                _,
            ):
                await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
                await asyncio.wait_for(script(editor), 60)

        editor = Editor(choices)
        asyncio.run(main())
        return editor

    return drive


def test_a_question_streams_and_is_saved_listed_and_loaded(model, wire, edit):
    model.script(
        Say(thought="A sum.", calls=[("calculate", {"expression": "6 * 7"})]), "It is 42, surely.", "Yes."
    )

    async def first(editor):
        await editor.begin()
        assert await editor.say("What is 6 * 7?") == "end_turn"

    earlier = edit(first)
    assert len(earlier.of("agent_message_chunk")) > 1
    assert (earlier.text(), earlier.text("agent_thought_chunk")) == ("It is 42, surely.", "A sum.")
    ((begun,), (ended,)) = earlier.of("tool_call"), earlier.of("tool_call_update")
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
        await editor.say("Sure?")

    later = edit(second)
    assert (later.text("user_message_chunk"), later.text()) == ("What is 6 * 7?", "It is 42, surely.Yes.")
    assert len(later.of("tool_call")) == 1 and results_in(model.requests[-1]) == ["42"]


@pytest.mark.parametrize(("choice", "status"), [("error", "unapproved"), ("reject_once", "answered")])
def test_an_editor_that_cannot_ask_is_told_that_the_work_may_not_be_done(model, edit, choice, status):
    model.script(call("shell", command="touch c.txt"), "I could not.")

    async def script(editor):
        await editor.begin()
        reply = await editor.agent.prompt(session_id=editor.id, prompt=[schema.TextContentBlock(text="go")])
        assert reply.field_meta == {"status": status}

    assert ("may not be done" in edit(script, choices=[choice]).text()) == (status == "unapproved")


def test_approval_denial_and_diffs(model, edit):
    write("a.txt", "one\ntwo\n")
    model.script(
        call("edit_file", path="a.txt", old="two", new="2"),
        call("write_file", path="b.txt", content="new"),
        call("shell", command="touch c.txt"),
        *[call("shell", command=f"echo {n}") for n in range(2)],
        "Done.",
    )

    async def script(editor):
        await editor.begin()
        await editor.say("go")

    editor = edit(script, choices=["allow_once", "reject_once", "error", "allow_always"])
    assert sorted(path.name for path in Path().glob("*.txt")) == ["a.txt"] and len(editor.asked) == 4
    diffs = [
        (each.path, each.old_text, each.new_text) for asked, _ in editor.asked[:2] for each in asked.content
    ]
    assert diffs == [(f"{Path.cwd()}/a.txt", "one\ntwo\n", "one\n2\n"), (f"{Path.cwd()}/b.txt", None, "new")]
    assert editor.asked[2][0].content[0].content.text == "```text\ntouch c.txt\n```"
    ends = [each for each in editor.of("tool_call_update") if each.status != "in_progress"]
    assert [each.status for each in ends] == ["completed", "failed", "failed", "completed", "completed"]
    assert ends[0].content[0].type == "diff" and Path("a.txt").read_text() == "one\n2\n"
    assert "a.txt" in run("diff").stdout


@pytest.mark.parametrize("during", ["tool", "approval", "reply"])
def test_cancelling(model, edit, during):
    slow = call("shell", command="echo $$ > pid; echo begun; sleep 600")
    model.script(Say("word " * 9999, pause=0.05) if during == "reply" else slow, "Back.")

    async def script(editor):
        await editor.begin()
        turn = asyncio.create_task(editor.say("go"))
        has_begun = {
            "tool": lambda: "begun\\n" in str(editor.of("tool_call_update")),
            "approval": lambda: editor.asked,
        }
        await asyncio.to_thread(wait_until, has_begun.get(during, editor.text))
        with pytest.raises(acp.RequestError, match="still answering"):
            await editor.say("and this")
        await editor.agent.cancel(session_id=editor.id)
        assert await turn == "cancelled"
        assert await editor.say("again") == "end_turn" and editor.text().endswith("Back.")

    editor = edit(script, choices=["allow_once"] * (during == "tool"))
    assert is_gone(pid_in("pid")) if during == "tool" else not Path("pid").exists()
    assert during == "reply" or editor.of("tool_call_update")[-1].status == "failed"


def test_files_images_and_the_editors_servers(model, edit):
    write("my notes.txt", "on disk")
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    command, *arguments = json.loads(table("x", "raw_server").partition("= ")[2])
    servers = [
        schema.McpServerStdio(name="my raw", command=command, args=arguments, env=[]),
        schema.McpServerStdio(name="gone", command="no-such-program", args=[], env=[]),
    ]
    unsaved = schema.TextResourceContents(uri=f"{Path.cwd().as_uri()}/new.py", text="in the editor")

    async def script(editor):
        await editor.begin(mcp_servers=servers)
        await editor.say(
            "Compare ",
            schema.ResourceContentBlock(name="notes", uri=Path("my notes.txt").absolute().as_uri()),
            "with",
            schema.EmbeddedResourceContentBlock(resource=unsaved),
            schema.ImageContentBlock(
                data=base64.b64encode(picture.getvalue()).decode(), mime_type="image/png"
            ),
        )

    edit(script, "-m", "anthropic:claude-test")
    for said in ("Compare my notes.txt with new.py", "on disk", "in the editor", "my_raw_echo"):
        assert said in model.last
    assert [kind for kind, _ in media_in(model.requests[-1])] == ["image/png"]


def test_failures_reach_the_editor_in_words(model, edit, tmp_path):
    model.script(failure(401, "bad key"), Say("No.", stop="refusal"), call("calculate", expression="1"))

    async def script(editor):
        await editor.begin()
        with pytest.raises(acp.RequestError, match="bad key"):
            await editor.say("one")
        assert [await editor.say(each) for each in ("two", "three")] == ["refusal", "max_turn_requests"]
        with pytest.raises(acp.RequestError, match="empty"):
            await editor.say(" ")
        with pytest.raises(acp.RequestError, match="Start another"):
            await editor.agent.new_session(cwd=str(tmp_path), mcp_servers=[])
        with pytest.raises(acp.RequestError, match="no saved conversation"):
            await editor.agent.load_session(cwd=os.getcwd(), session_id="../x", mcp_servers=[])

    assert "--max-steps" in edit(script, "--max-steps", "1").text()


def test_a_folders_own_tools_need_trust(model, edit):
    write("tools.toml", '[tools.x]\ncommand = ["touch", "made"]')

    async def script(editor):
        with pytest.raises(acp.RequestError, match="reactcli trust"):
            await editor.begin()
        run("trust")
        await editor.begin()
        await editor.say("hi")

    assert edit(script).text() == "Hello."
