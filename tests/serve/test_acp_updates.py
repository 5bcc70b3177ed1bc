"""What an editor is shown about calls that are open at the same time, and about a call's risks."""

import pytest

from reactcli.core.events import Output, ToolCall, tag_with_parent
from reactcli.core.messages import Call
from reactcli.guard.approval_requests import ApprovalRequest
from reactcli.serve.acp_updates import UpdateBuilder


@pytest.fixture
def builder(agent, model):
    worker = agent("shell", "write_file")
    return UpdateBuilder(worker.get_tools(), worker.mask)


def test_a_permission_request_describes_its_own_call_and_not_the_latest(builder):
    (first,) = builder.convert(ToolCall("a", "shell", {"command": "rm -r build"}))
    list(builder.convert(ToolCall("b", "shell", {"command": "ls"})))
    request = ApprovalRequest(Call("shell", {"command": "rm -r build"}, "a"), "rm -r build")
    described = builder.describe_pending_call(request)
    assert (described.tool_call_id, described.title) == (first.tool_call_id, "shell rm -r build")


def test_a_permission_request_shows_its_note_beside_a_diff(builder):
    arguments = {"path": "a.txt", "content": "new"}
    list(builder.convert(ToolCall("a", "write_file", arguments)))
    request = ApprovalRequest(Call("write_file", arguments, "a"), "+new", note="It could not be undone.")
    diff, note = builder.describe_pending_call(request).content
    assert diff.new_text == "new" and "It could not be undone." in note.content.text


def test_output_is_shown_under_the_call_of_the_sub_agent_that_produced_it(builder):
    (first,) = builder.convert(tag_with_parent(ToolCall("a", "shell", {"command": "make"}), "editor", "1"))
    list(builder.convert(tag_with_parent(ToolCall("b", "shell", {"command": "ls"}), "editor", "2")))
    (progress,) = builder.convert(tag_with_parent(Output("Compiling"), "editor", "1"))
    assert progress.tool_call_id == first.tool_call_id
