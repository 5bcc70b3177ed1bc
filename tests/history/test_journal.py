"""Records that cannot follow each other, files that are no conversation, and a disk that fails."""

import errno
import os
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.history import listing, saving, store
from reactcli.history.export import as_events, export, export_to
from reactcli.history.journal import read_journal
from tests.support.command import save, write
from tests.support.model import call

ASKED = {"type": "user", "text": "go"}
CALLED = {"type": "reply", "calls": [{"tool": "f", "id": "a"}]}
ANSWERED = {"type": "observation", "call_id": "a", "tool": "f", "text": "ok"}
WAITING = {"type": "waiting", "calls": [{"id": "a", "tool": "f", "arguments": {}, "preview": ""}]}


@pytest.mark.parametrize(
    ("records", "named"),
    [
        ([WAITING], "a waiting call that is not open"),
        ([CALLED, {"type": "started", "calls": ["a"]}, WAITING], "a waiting call that is not open"),
        ([CALLED, {"type": "delegated", "tool": "other", "record": ASKED}], "without its call"),
        ([CALLED, ASKED], "has no result"),
        ([CALLED, ANSWERED, {"type": "summary", "text": "", "keep": 1}], "parts a call from its result"),
    ],
)
def test_records_out_of_order_are_damage(records, named):
    with pytest.raises(ReactError, match=f"line {len(records) + 2}.*{named}"):
        read_journal(save(ASKED, *records))


@pytest.mark.parametrize(("text", "named"), [("", "no conversation"), ('{"mine": 1}\n', "names no format")])
def test_a_file_that_is_no_conversation(text, named):
    with pytest.raises(ReactError, match=named):
        read_journal(write("other.jsonl", text))


def test_a_sub_agents_answer_is_kept_if_the_kill_came_before_its_caller_heard_it():
    inner = [ASKED, {"type": "reply", "text": "42"}, {"type": "end", "status": "answered", "answer": "42"}]
    file = save(ASKED, CALLED, *({"type": "delegated", "tool": "f", "record": each} for each in inner))
    (result,) = read_journal(file).conversation.close_calls()
    assert (result.text, result.ok) == ("42", True)


def test_a_damaged_conversation_is_still_listed_and_an_open_one_is_unfinished():
    file = save(ASKED, CALLED)
    assert [each.status for each in listing.listings()] == ["unfinished"]
    file.write_text(file.read_text() + '{"type": "waiting", "calls": 7}\n')
    assert [each.id for each in listing.listings("go")] == ["abc123"] and not listing.is_waiting(file)


def test_an_id_that_names_none_or_several():
    save().with_name("abd.jsonl").touch()
    for prefix, named in (("x", "No conversation"), ("ab", "2 conversations")):
        with pytest.raises(ReactError, match=named):
            store.find(prefix)
    assert store.folder_of(store.find("abc")) is None


def test_an_export_shows_every_kind_of_line_and_replaces_no_conversation():
    lines = [{"type": "user", "text": kind, "kind": kind} for kind in ("note", "question", "steering")]
    file = save(*lines, {"type": "summary", "text": "all", "keep": 0})
    conversation = read_journal(file).conversation
    assert [event.type for event in as_events(conversation)] == ["notice", "question", "steering", "notice"]
    with pytest.raises(ReactError, match="Did you mean 'html'"):
        export(conversation, "htm")
    with pytest.raises(ReactError, match="is a conversation file"):
        export_to(file, conversation)


def test_an_export_shows_an_unapproved_answer_and_then_why():
    file = save(
        {"type": "user", "text": "Refund 7"},
        {"type": "end", "status": "unapproved", "answer": "I could not.", "error": "refund needs approval"},
    )
    text = export(read_journal(file).conversation, "markdown")
    assert text.index("I could not.") < text.index("refund needs approval")


def fail(*_):
    raise OSError(errno.EROFS, "Read-only file system")


def test_a_job_runs_no_call_that_it_cannot_note(agent, model, monkeypatch):
    def touch():
        Path("ran").touch()

    model.script(call("touch"), "Done.")
    monkeypatch.setattr(os, "fsync", fail)
    result = agent(touch, key="once")("go")
    assert "cannot go on unsaved" in result.error and not Path("ran").exists()


def test_a_conversation_that_cannot_be_written_goes_on_with_a_warning(agent, model, monkeypatch, caplog):
    file = save({"type": "user", "text": "earlier"})
    before = file.read_bytes()
    monkeypatch.setattr(saving, "claim", fail)
    assert agent(resume="abc123")("more").answer == "Hello." and "earlier" in model.last
    assert "not being saved" in caplog.text and file.read_bytes() == before
