"""Conversations, recordings and exports."""

import json
from pathlib import Path

import pytest

from tests.support.command import run, write
from tests.support.model import call, media_in, results_in, system_in, user_messages
from tests.support.releases import effects, get_stored_directory

pytestmark = pytest.mark.usefixtures("shop")

STORED = get_stored_directory(3)
JOURNALS = sorted(
    str(path.relative_to(STORED))
    for path in STORED.rglob("*")
    if path.is_file() and path.read_bytes().startswith(b'{"type": "conversation"')
)


def includes(loaded, stored):
    """Return whether all the stored data is in the loaded data, to which a later version may add keys."""
    if isinstance(stored, dict):
        return all(key in loaded and includes(loaded[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(includes, loaded, stored))
    return loaded == stored


def test_the_samples_have_every_record_type_of_format_3():
    lines = [line for name in JOURNALS for line in (STORED / name).read_bytes().splitlines()[1:]]
    records = [json.loads(line) for line in lines]
    records += [record["record"] for record in records if record["type"] == "delegated"]
    assert {record["type"] for record in records} == {
        *("setup", "user", "reply", "started", "waiting", "dumped", "permitted", "observation"),
        *("summary", "charge", "delegated", "program", "called", "allowed", "undo", "end"),
    }


@pytest.mark.parametrize("name", JOURNALS)
def test_every_field_of_a_journal_loads(release, name):
    file = release.restore_conversation(name)
    stored = [json.loads(line) for line in file.read_bytes().splitlines()[1:]]
    loaded = run("history", "export", "abc123", "-f", "json").json["records"]
    for loaded_record, stored_record in zip(loaded, stored, strict=True):
        assert includes(loaded_record, stored_record), (loaded_record, stored_record)


def test_the_history_lists_each_status_and_cost(release):
    release.restore_conversation("conversations/compacted.jsonl", "aaa111")
    release.restore_conversation("jobs/waiting.jsonl", "bbb222")
    listed = {row["id"]: (row["status"], row["cost"]) for row in run("history", "list", "--json").json}
    assert listed == {"aaa111": ("answered", pytest.approx(0.047)), "bbb222": ("waiting", None)}


def test_a_chat_continues_after_its_summary_undo_and_rewind_and_keeps_its_always(release, model):
    file = release.restore_conversation("conversations/chat.jsonl")
    before = file.read_bytes()
    model.script(call("order", item="rye"), "Ordered.")
    assert run("ask", "-c", "Order rye").stdout == "Ordered.\n" and effects() == ["order rye"]
    assert all(text in model.last for text in ("The user ordered oats.", "Café,", "12 sacks", "Twelve."))
    assert not any(text in model.last for text in ("The oats are ordered.", "A slip", "wrong turn"))
    assert file.read_bytes().startswith(before)


def test_the_branch_that_a_rewind_abandoned_continues_in_chat(release, model, chat):
    release.restore_conversation("conversations/branch.jsonl")
    screen = chat("-r abc123")
    screen.expect("Turn right.")
    screen.enter("And then?", until="Hello.")
    assert user_messages(model)[-3:] == ["A wrong turn", "Another wrong turn", "And then?"]


def test_a_summary_during_a_question_keeps_the_question_its_steering_and_its_last_step(release, model):
    release.restore_conversation("conversations/compacted.jsonl")
    run("ask", "-c", "Thanks")
    kept = ["Oats were priced at 4 usd.", "We buy only grain.", "Price the grain.", "Leave out barley."]
    assert sorted(kept, key=model.last.index) == kept
    assert results_in(model.requests[-1]) == ["3"]


def test_a_fork_continues_with_its_hooks_and_shows_its_traceback(release, model):
    release.restore_conversation("conversations/fork.jsonl")
    assert "line 10, in price" in run("history", "show").stdout
    model.script(call("price", item="rye"), "3 usd")
    assert run("ask", "-c", "And rye?").stdout == "3 usd\n"
    results = ["ValueError: not for sale", "4", "3"]
    assert results_in(model.requests[-1]) == [f"{result}\n\nPrices change daily." for result in results]
    assert "Traceback" not in model.last


def test_attachments_reach_the_model_again_also_from_a_new_fork(release, model):
    files = Path(f"{release.restore_conversation('conversations/attachments.jsonl')}.files")
    types = {"af87446e": "image/png", "9fa6110e": "application/pdf", "2b54fd7c": "image/png"}
    media = [(media_type, next(files.glob(f"{id}*")).read_bytes()) for id, media_type in types.items()]
    for id in ("abc123", run("history", "fork").stdout.strip()):
        run("ask", "-r", id, "Look again")
        assert media_in(model.requests[-1]) == media and "Buy oats." in model.last


def test_a_file_that_was_read_can_be_overwritten(release, model):
    release.restore_conversation("conversations/attachments.jsonl")
    write("note.txt", "Buy oats.\n")
    model.script(call("write_file", path="note.txt", content="Buy rye.\n"), "Done.")
    run("ask", "-c", "-y", "Make it rye")
    assert Path("note.txt").read_text() == "Buy rye.\n"


def test_the_rest_of_a_truncated_result_can_be_read(release, model):
    release.restore_conversation("conversations/long-result.jsonl")
    model.script(call("read_attachment", id="e2484910", search="Entry 200 "), "It is fine.")
    run("ask", "-c", "And entry 200?")
    truncated, found = results_in(model.requests[-1])
    assert "Entry 1 is fine." in truncated and "Entry 200 " not in truncated
    assert "Entry 200 is fine." in found


@pytest.mark.parametrize(
    ("name", "sent_back"),
    [("claude", '"signature": '), ("responses", '"encrypted_content": "sealed"'), ("text", "Action: price")],
)
def test_a_conversation_keeps_its_model_protocol_options_and_reasoning(release, model, name, sent_back):
    release.restore_conversation(f"conversations/{name}.jsonl")
    model.script("Answer: 3 usd" if name == "text" else "3 usd")
    assert run("ask", "-c", "And rye?").stdout == "3 usd\n"
    assert sent_back in model.last and "I need the price." in model.last
    assert "Be polite." in system_in(model.requests[-1]) and 5000 in model.requests[-1].values()


def test_plan_mode_still_refuses_side_effects(release, model):
    release.restore_conversation("conversations/plan.jsonl")
    model.script(call("order", item="oats"), "Not yet.")
    run("ask", "-c", "-y", "Go ahead")
    assert "the mode is plan" in results_in(model.requests[-1])[1] and not effects()


def test_auto_mode_still_runs_commands_unasked(release, model, requires_sandbox):
    release.restore_conversation("conversations/auto.jsonl")
    model.script(call("shell", command="echo oats > list.txt"), "Done.")
    run("ask", "-c", "Write the list")
    assert Path("list.txt").read_text() == "oats\n"


def test_a_stubbed_tool_still_does_not_run(release, model):
    release.restore_conversation("conversations/stubbed.jsonl")
    model.script(call("order", item="rye"), "Done.")
    run("ask", "-c", "-y", "And rye")
    assert results_in(model.requests[-1]) == ["Only a stub."] * 2 and not effects()


def test_the_recording_replays_and_notices_a_changed_tool(release):
    release.restore("recording.jsonl", "recording.jsonl")
    replay = ("replay", "recording.jsonl", "-t", "all.toml")
    assert run(*replay).stdout.startswith("ok recording.jsonl") and effects() == ["price oats", "price rye"]
    write("shop.py", Path("shop.py").read_text().replace("len(item)", "1234"))
    assert "1234" in run(*replay, code=1).stdout


@pytest.mark.parametrize("name", ["export.md", "export.json", "export.html"])
def test_an_export_is_replaced_by_a_later_one(release, name):
    release.restore_conversation("conversations/chat.jsonl")
    run("history", "export", "-o", release.restore(f"exports/{name}", name))
    assert "How many sacks?" in Path(name).read_text()
