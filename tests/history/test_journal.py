"""Invalid record sequences, files that are not conversations, and disk errors."""

import errno
import os
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.history import journal_writer, listing, lookup, store
from reactcli.history.export import conversation_to_events, export, export_to_file
from reactcli.history.interrupted import abandon_open_calls
from reactcli.history.journal import read_journal
from tests.support.command import save, write
from tests.support.model import call

QUESTION = {"type": "user", "text": "go"}
CALL = {"type": "reply", "calls": [{"tool": "f", "id": "a"}]}
RESULT = {"type": "observation", "call_id": "a", "tool": "f", "text": "ok"}
WAITING = {"type": "waiting", "calls": [{"id": "a", "tool": "f", "arguments": {}, "preview": ""}]}


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([WAITING], "a waiting call that is not open"),
        ([CALL, {"type": "started", "calls": ["a"]}, WAITING], "a waiting call that is not open"),
        ([CALL, {"type": "delegated", "tool": "other", "record": QUESTION}], "without its call"),
        ([CALL, QUESTION], "has no result"),
        ([CALL, RESULT, {"type": "summary", "text": "", "keep": 1}], "parts a call from its result"),
    ],
)
def test_records_out_of_order_are_reported_as_damage(records, message):
    with pytest.raises(ReactError, match=f"line {len(records) + 2}.*{message}"):
        read_journal(save(QUESTION, *records))


@pytest.mark.parametrize(("text", "message"), [("", "no conversation"), ('{"mine": 1}\n', "names no format")])
def test_a_file_that_is_not_a_conversation_is_rejected(text, message):
    with pytest.raises(ReactError, match=message):
        read_journal(write("other.jsonl", text))


def test_a_sub_agents_answer_is_kept_if_the_kill_came_before_its_parent_got_it():
    sub_agent_records = [
        QUESTION,
        {"type": "reply", "text": "42"},
        {"type": "end", "status": "answered", "answer": "42"},
    ]
    file = save(
        QUESTION,
        CALL,
        *({"type": "delegated", "tool": "f", "record": record} for record in sub_agent_records),
    )
    (result,) = abandon_open_calls(read_journal(file).conversation)
    assert (result.text, result.ok) == ("42", True)


def test_a_damaged_conversation_is_still_listed_and_an_open_one_is_unfinished():
    file = save(QUESTION, CALL)
    assert [item.status for item in listing.list_conversations()] == ["unfinished"]
    file.write_text(file.read_text() + '{"type": "waiting", "calls": 7}\n')
    assert [item.id for item in listing.list_conversations("go")] == ["abc123"] and not listing.is_waiting(
        file
    )


def test_an_id_that_matches_no_conversation_or_several_is_an_error():
    save().with_name("abd.jsonl").touch()
    for prefix, message in (("x", "No conversation"), ("ab", "2 conversations")):
        with pytest.raises(ReactError, match=message):
            lookup.find(prefix)
    assert store.find_working_directory(lookup.find("abc")) is None


def test_an_export_shows_every_kind_of_line_and_replaces_no_conversation():
    lines = [{"type": "user", "text": kind, "kind": kind} for kind in ("note", "question", "steering")]
    file = save(*lines, {"type": "summary", "text": "all", "keep": 0})
    conversation = read_journal(file).conversation
    assert [event.type for event in conversation_to_events(conversation)] == [
        "notice",
        "question",
        "steering",
        "notice",
    ]
    with pytest.raises(ReactError, match="Did you mean 'html'"):
        export(conversation, "htm")
    with pytest.raises(ReactError, match="is a conversation file"):
        export_to_file(file, conversation)


def test_an_export_shows_an_unapproved_answer_and_then_why():
    file = save(
        {"type": "user", "text": "Refund 7"},
        {"type": "end", "status": "unapproved", "answer": "I could not.", "error": "refund needs approval"},
    )
    text = export(read_journal(file).conversation, "markdown")
    assert text.index("I could not.") < text.index("refund needs approval")


def raise_read_only(*_):
    raise OSError(errno.EROFS, "Read-only file system")


def test_a_job_runs_no_call_that_it_cannot_save(agent, model, monkeypatch):
    def touch():
        Path("ran").touch()

    model.script(call("touch"), "Done.")
    monkeypatch.setattr(os, "fsync", raise_read_only)
    result = agent(touch, key="once")("go")
    assert "cannot continue unsaved" in result.error and not Path("ran").exists()


def test_a_conversation_that_cannot_be_written_continues_with_a_warning(agent, model, monkeypatch, caplog):
    file = save({"type": "user", "text": "earlier"})
    before = file.read_bytes()
    monkeypatch.setattr(journal_writer, "open_locked", raise_read_only)
    assert agent(resume="abc123")("more").answer == "Hello." and "earlier" in model.last
    assert "not being saved" in caplog.text and file.read_bytes() == before
