"""The conversation file, resuming, summaries and `history`."""

import json
import os
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.history.journal import read_journal
from tests.support.command import ROOT, finish, pid_in, run, save, saved_files, shell, start, write
from tests.support.model import WIRES, FakeReply, call, delta, failure, results_in, sse, tools_in

FORMAT_1 = ROOT / "tests/fixtures/format-1.jsonl"


def test_format_1_loads_completely_and_can_be_continued(model, wire):
    records = read_journal(FORMAT_1).conversation.records
    assert len(records) == len(FORMAT_1.read_text().splitlines()) - 1
    assert len({type(record) for record in records}) == 7
    shutil.copy(FORMAT_1, save())
    run(
        "ask",
        "-r",
        "abc",
        "-m",
        wire,
        "--base-url",
        os.environ[f"{wire.split(':')[0].split('-')[0].upper()}_BASE_URL"],
        "more",
    )
    assert "The sum was 57." in model.last and "taken back" not in model.last


def test_the_file_is_private_and_contains_no_api_key(model):
    run("ask", "my key is sk-secret-12345", env={"OPENAI_API_KEY": "sk-secret-12345"})
    (file,) = saved_files()
    assert file.stat().st_mode & 0o077 == file.parent.stat().st_mode & 0o077 == 0
    assert "secret" not in file.read_text() and json.loads(file.read_text().split("\n")[0])["format"] == 3


def test_no_save_writes_nothing_but_the_usage_ledger(model):
    run("ask", "--no-save", "hi", env={"REACTCLI_NO_LEDGER": "1"})
    assert not os.path.exists(os.environ["REACTCLI_HOME"])
    run("ask", "--no-save", "hi")
    assert os.listdir(os.environ["REACTCLI_HOME"]) == ["usage"] and not os.listdir()


def test_resume_keeps_the_model_tools_and_prompt(model):
    write("t.toml", "[tools.calculate]")
    write("p.md", "Be a pirate.")
    first = run("ask", "--json", "-m", "openai-chat:first", "-t", "t.toml", "-s", "p.md", "one").json
    Path("p.md").unlink()
    assert first["conversation"] in run("ask", "-c", "two").stderr
    sent = model.requests[-1]
    assert (sent["model"], tools_in(sent)) == ("first", ["calculate", "read_attachment"])
    assert [turn["content"] for turn in sent["messages"]] == ["Be a pirate.", "one", "Hello.", "two"]
    Path("other").mkdir()
    assert "no conversation" in run("ask", "-c", "hi", cwd="other", code=2).stderr
    run("ask", "-r", first["conversation"][:4], "--no-tools", "three", cwd="other")
    assert "tools" not in model.requests[-1] and len(saved_files()) == 1


def test_continue_picks_the_latest_conversation_even_if_it_failed(model):
    model.script("Hello.", failure(401), "Fine.")
    run("ask", "an earlier one")
    run("ask", "failed", code=3)
    run("ask", "-c", "again")
    assert "failed" in model.last and "an earlier one" not in model.last


def test_a_conversation_moves_between_providers_and_protocols(model):
    setups = [(name, "native") for name in [*WIRES, WIRES[0]]] + [(WIRES[0], "text"), (WIRES[1], "native")]
    for number, (name, protocol) in enumerate(setups):
        native = FakeReply(thought="Hm.", calls=[("calculate", {"expression": f"{number}+100"})] * 2)
        model.script(native if protocol == "native" else f"Action: calculate: {number}+100", "done")
        resume_flags = ["-c"] if number else []
        run("ask", *resume_flags, "-m", name, "--protocol", protocol, "go")
    assert set(results_in(model.requests[-1])) == {f"10{number}" for number in range(len(setups))}


def test_opaque_fields_go_back_to_their_own_provider_after_resume(model):
    signed = {"id": "k1", "function": {"name": "get_current_date", "arguments": "{}"}}
    signed["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    model.script(sse(delta("stop", tool_calls=[signed], reasoning_content="Deep.")), "ok")
    run("ask", "time?")
    run("ask", "-c", "again")
    assert "c2ln" in model.last and "Deep." in model.last
    run("ask", "-c", "-m", "openai-chat:other", "again")
    assert "c2ln" not in model.last and "Deep." not in model.last


def test_open_calls_and_bad_ids_are_repaired(model, wire):
    def call_record(call_id):
        return {
            "type": "reply",
            "calls": [{"tool": "shell", "arguments": {"command": "touch ran"}, "id": call_id}],
        }

    def result_record(text):
        return {"type": "observation", "call_id": "square:0", "tool": "shell", "text": text}

    save(
        {"type": "user", "text": "go"},
        call_record("square:0"),
        result_record("9"),
        call_record("square:0"),
        result_record("16"),
        call_record(""),
    )
    assert "may have partly run" in run("ask", "-y", "-r", "abc", "carry on").stderr
    first, second, third = results_in(model.requests[-1])
    assert (first, second) == ("9", "16") and "may have partly run" in third and not Path("ran").exists()


def test_any_partly_written_last_line_is_ignored():
    data = FORMAT_1.read_bytes()
    for size in range(data.index(b"\n"), len(data), 7):
        Path("torn").write_bytes(data[:size])
        assert len(read_journal(Path("torn")).conversation.records) >= data[:size].count(b"\n") - 1


def test_a_partly_written_line_is_truncated_before_appending(model):
    file = save({"type": "user", "text": "kept"})
    file.write_text(file.read_text() + '{"type": "rep')
    run("ask", "-r", "abc", "more")
    assert "kept" in model.last and read_journal(file).conversation.records[-1].answer == "Hello."


@pytest.mark.parametrize(
    "damage",
    [
        "{torn",
        "[]",
        '{"type": "user", "text": 7}',
        '{"type": "observation", "call_id": "a", "tool": "b", "text": ""}',
    ],
)
def test_other_damage_is_reported_and_the_file_is_unchanged(model, damage):
    file = save({"type": "user", "text": "go"})
    before = f"{file.read_text()}{damage}\n"
    file.write_text(before)
    assert "line 3" in run("ask", "-r", "abc", "more", code=2).stderr and file.read_text() == before


def test_lines_that_end_in_cr_are_not_mistaken_for_a_partial_write(model):
    file = save({"type": "user", "text": "first"})
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r"))
    run("ask", "-r", "abc", "second")
    assert "first" in model.last and "second" in run("history", "show", "abc").stdout


def test_a_newer_format_is_rejected():
    with pytest.raises(ReactError, match="Upgrade reactcli"):
        read_journal(write("new.jsonl", '{"type": "conversation", "format": 4}\n'))


def test_a_failed_save_warns_and_still_returns_the_answer(model):
    write("blocked", "")
    for done in (
        run("ask", "hi", env={"REACTCLI_HOME": "blocked/home"}),
        shell("ulimit -f 0; PYTHONDONTWRITEBYTECODE=1 reactcli ask hi"),
    ):
        assert done.stdout == "Hello.\n" and done.stderr.count("not being saved") == 1


def test_parallel_runs_all_answer_and_all_save(model):
    # Few processes, because each takes seconds of CPU time to start under coverage.
    runs = [start("ask", f"question {number}") for number in range(5)]
    assert [finish(process).stdout for process in runs] == ["Hello.\n"] * 5
    assert len(saved_files()) == 5


def test_a_live_conversation_has_one_writer(model):
    model.script(call("shell", command="echo $$ >pid; until [ -e go ]; do sleep 0.05; done"), "ok")
    first = start("ask", "-y", "one")
    pid_in("pid")
    (file,) = saved_files()
    assert '"shell"' in file.read_text()
    assert f"{file.stem} is in use" in run("ask", "-c", "intruder", code=2).stderr
    run("history", "delete", file.stem, code=2)
    write("go", "")
    assert finish(first).stdout == "ok\n" and "intruder" not in file.read_text()


def script_with_summaries(*replies):
    """Return a model script that answers summary requests, and otherwise uses `replies` in order."""
    remaining = list(replies)
    return lambda body: "The gist." if "Summarise" in json.dumps(body) else remaining.pop(0)


def test_older_turns_are_summarised_near_the_limit(model, wire):
    write("tools.toml", f'[tools.calculate]\n[models."{wire}"]\ncontext = 1000')
    steps = [
        FakeReply(
            "word " * 80,
            [("calculate", {"expression": f"{n}1"}), ("calculate", {"expression": f"{n}2"})],
            tokens=300 * n,
        )
        for n in (1, 2, 3)
    ]
    model.script(script_with_summaries(*steps, "done"))
    assert "Summarising" in run("ask", "the question").stderr
    assert results_in(model.requests[-1]) == ["31", "32"]
    assert (
        "The gist." in model.last and "the question" in model.last and '"11"' in saved_files()[0].read_text()
    )


def test_the_providers_overflow_error_leads_to_a_summary(agent, model, wire):
    overflow = failure(400, "prompt is too long")
    model.script(script_with_summaries("long " * 500, overflow, "fits", overflow, overflow))
    assistant = agent()
    assistant("one")
    assert assistant("two").answer == "fits" and "The gist." in model.last and "long long" not in model.last
    assert assistant("three").status == "limit"


def test_history_lists_shows_exports_and_deletes(model):
    hostile = "<script>alert(1)</script> ``` [/b] \x1b[2J"
    model.script(call("calculate", expression="6*7"), hostile, "Hello.")
    first = run("ask", "--json", "Über alles").json["conversation"]
    run("ask", "second")
    assert [row["question"] for row in run("history", "list", "--json").json] == ["second", "Über alles"]
    assert run("history", "list", "über").stdout.split()[0] == first
    shown = run("history", "show", first).stdout
    assert "Action: calculate" in shown and "[/b]" in shown and "\x1b" not in shown
    assert f"````text\n{hostile}\n````" in run("history", "export", first).stdout
    assert run("history", "export", first, "-f", "json").json["records"][-1]["answer"] == hostile
    run("history", "export", first, "-o", "page.html")
    tags = []
    texts = []
    page = HTMLParser()
    page.handle_starttag = lambda tag, _: tags.append(tag)
    page.handle_data = texts.append
    page.feed(Path("page.html").read_text())
    assert hostile in texts and not {"script", "link", "img"} & set(tags)
    run("history", "delete", first)
    assert len(saved_files()) == 1


def test_an_export_can_be_written_to_a_named_pipe():
    save({"type": "user", "text": "through"})
    assert "through" in shell("mkfifo p; cat p & reactcli history export abc -o p; wait").stdout
    assert Path("p").is_fifo()


def test_a_truncated_summary_never_replaces_the_history(agent, model, wire):
    overflow = failure(400, "prompt is too long")
    fragment = FakeReply("The user as", stop="length")
    model.script("long " * 500, overflow, fragment, fragment, overflow, fragment, "The gist.", "fits")
    assistant = agent()
    assistant("one")
    assert "cut off" in assistant("two").error and assistant.messages[0].text == "one"
    assert (
        assistant("three").answer == "fits" and "The gist." in model.last and "The user as" not in model.last
    )


def test_a_search_finds_a_backslash_in_a_calls_arguments(model):
    model.script(call("get_current_date", timezone="UTC", note="C:\\tmp"), "Done.")
    run("ask", "go")
    assert len(run("history", "list", "C:\\tmp", "--json").json) == 1
