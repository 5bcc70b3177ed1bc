"""The file tools and attachments use an editor's unsaved buffers."""

import asyncio
from pathlib import Path

import pytest
from acp import schema

from tests.support.command import write
from tests.support.model import FakeReply, call, results_in


@pytest.mark.parametrize("can_write", [True, False])
def test_an_unsaved_buffer_is_read_and_edited_and_never_overwritten(model, run_editor, workdir, can_write):
    file = write(workdir / "app.py", "port = 80\n")
    write("saved.py", "a = 1\r\n")
    model.script(
        call("write_file", path="app.py", content="blind"),
        call("read_file", path="app.py"),
        call("read_file", path="new.py"),
        call("edit_file", path="app.py", old="8080", new="9090"),
        call("edit_file", path="saved.py", old="1", new="2"),
        "Over.",
    )

    async def script(editor):
        editor.buffers = {str(file): "port = 8080\n", str(workdir / "new.py"): "never saved"}
        await editor.start_session()
        await editor.send_prompt("go")

    editor = run_editor(script, "-y", fs={"readTextFile": True, "writeTextFile": can_write})
    blind, app, new, edit, _ = results_in(model.requests[-1])
    assert "unsaved changes" in blind and app.startswith("port = 8080") and new.startswith("never saved")
    assert editor.buffers[str(file)] == ("port = 9090\n" if can_write else "port = 8080\n")
    assert can_write or "save it first" in edit
    assert file.read_text() == "port = 80\n" and Path("saved.py").read_bytes() == b"a = 2\r\n"


def test_a_linked_file_is_attached_as_the_editor_has_it(model, run_editor, workdir):
    file = write(workdir / "app.py", "on disk")

    async def script(editor):
        editor.buffers[str(file)] = "in the buffer"
        await editor.start_session()
        await editor.send_prompt("see", schema.ResourceContentBlock(uri=file.as_uri(), name="app.py"))

    run_editor(script, fs={"readTextFile": True})
    assert "in the buffer" in model.last and "on disk" not in model.last


def test_a_buffer_that_has_not_reloaded_yet_does_not_undo_an_edit(model, run_editor, workdir):
    file = write(workdir / "app.py", "a = 1\nb = 1\n")
    edits = [("edit_file", {"path": "app.py", "old": f"{name} = 1", "new": f"{name} = 2"}) for name in "ab"]
    model.script(FakeReply(calls=edits), "Over.")

    async def reload_late(editor):
        while True:
            editor.buffers[str(file)] = file.read_text()
            await asyncio.sleep(0.3)

    async def script(editor):
        await editor.start_session()
        reloading = asyncio.create_task(reload_late(editor))
        await editor.send_prompt("go")
        reloading.cancel()

    run_editor(script, "-y", fs={"readTextFile": True, "writeTextFile": True})
    assert file.read_text() == "a = 2\nb = 2\n"
