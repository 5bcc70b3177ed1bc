"""A stored result is only reused for the same inputs, and a retry never pays for the same work twice."""

import json
import os
import shutil
from pathlib import Path

import pytest

from reactcli import Agent, ReactError
from reactcli.agent import stored_results
from reactcli.spec import credentials, loader, trust
from tests.support.batches import read_output_rows, write_rows
from tests.support.command import run, saved_files, shell, write
from tests.support.documents import MINIMAL, patch_archive, write_raw_file
from tests.support.model import WIRES, FakeReply, call, failure, results_in
from tests.support.shop import TOOLS, effects, notify, refund, script_calls, write_shop

CHANGES = {
    "model": ["-m", WIRES[0]],
    "prompt": ["-s", "other.md"],
    "schema": ["--schema", "schema.json"],
}


@pytest.fixture(autouse=True)
def files(workdir):
    write_shop()
    trust.grant_directory(workdir)
    write("other.md", "Be brief.")
    write("schema.json", '{"type": "number"}')
    write("a.txt", "one")


@pytest.mark.parametrize("part", CHANGES)
def test_a_finished_job_is_not_reused_for_other_inputs(model, part):
    model.script("7")
    run("ask", "--key", "k", "Count")
    assert f"another {part}" in run("ask", "--key", "k", *CHANGES[part], "Count", code=2).stderr
    run("ask", "--key", "j", *CHANGES[part], "Count")
    assert f"another {part}" in run("ask", "--key", "j", "Count", code=2).stderr
    assert run("ask", "--key", "k", "--max-steps", "3", "Count").stdout == "7\n" and len(model.requests) == 2


def test_the_error_names_a_changed_file_or_sub_agent_prompt(model):
    write("helper.toml", 'system = "other.md"')
    write("boss.toml", '[tools.helper]\nagent = "helper.toml"')
    job = ("ask", "-t", "boss.toml", "--key", "k", "-f", "a.txt", "Count")
    run(*job)
    write("other.md", "Be long.")
    assert "another prompt" in run(*job, code=2).stderr
    write("a.txt", "two")
    assert "other attachments" in run(*job, code=2).stderr


def test_an_unfinished_job_resumes_with_a_new_model_and_prompt_but_not_a_new_schema(model):
    model.script(FakeReply(calls=[notify("a")]), failure(400), "7")
    job = ("ask", *TOOLS, "--key", "k", "Count")
    run(*job, code=3)
    assert "another schema" in run(*job, *CHANGES["schema"], code=2).stderr
    new_flags = (*CHANGES["model"], *CHANGES["prompt"])
    assert run(*job, *new_flags).stdout == run(*job, *new_flags).stdout == "7\n"
    assert "Be brief." in model.last and effects() == ["notify a"] and len(model.requests) == 3


def test_a_new_default_model_or_bundled_prompt_does_not_invalidate_a_result(model, monkeypatch, request):
    monkeypatch.delenv("REACTCLI_MODEL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    with Agent(key="k") as agent:
        agent("Count")
    monkeypatch.setitem(credentials._DEFAULT_MODELS, "ANTHROPIC_API_KEY", "claude-next")
    for module in (loader, stored_results):
        monkeypatch.setattr(module, "read_bundled_prompt", lambda name: f"The next version's {name} prompt.")
    stored_results._bundled_prompt_labels.cache_clear()
    request.addfinalizer(stored_results._bundled_prompt_labels.cache_clear)
    with Agent(key="k") as agent:
        assert agent("Count").answer == "Hello." and len(model.requests) == 1
    with Agent("claude-next", key="k") as agent, pytest.raises(ReactError, match="another model"):
        agent("Count")


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_batchs_answers_are_not_reused_for_other_inputs(model, output):
    write_rows({"question": "Count", "file": "a.txt"})
    batch = ("batch", "q.jsonl", "--attach", "file", "--output", output)
    run(*batch)
    stored = Path(output).read_bytes()
    for part, flags in CHANGES.items():
        assert f"another {part}" in run(*batch, *flags, code=2).stderr
    write("a.txt", "two")
    assert "another attached file" in run(*batch, code=2).stderr
    write("a.txt", "one")
    run(*batch)
    assert Path(output).read_bytes() == stored and len(model.requests) == 1


def test_an_unfinished_row_resumes_with_a_new_model_but_not_a_new_schema(model):
    write("q.txt", "Count")
    batch = ("batch", "q.txt", *TOOLS, "--output", "out.jsonl")
    model.script(FakeReply(calls=[notify("a")]), failure(400), "7")
    run(*batch, code=1)
    assert "another schema" in run(*batch, *CHANGES["schema"], code=2).stderr
    run(*batch, *CHANGES["model"])
    assert read_output_rows("out.jsonl")[0]["answer"] == "7" and effects() == ["notify a"]


def test_a_batch_cannot_defer_without_an_output(model):
    write("q.txt", "Refund 7")
    assert "--output" in run("batch", "q.txt", *TOOLS, "--defer", code=2).stderr and not model.requests


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_moved_output_does_not_restart_an_unfinished_row(model, output):
    write("q.txt", "Notify")
    model.script(FakeReply(calls=[notify("a")]), failure(400))
    run("batch", "q.txt", *TOOLS, "--output", output, code=1)
    os.rename(output, f"moved-{output}")
    assert (
        "Move the output back" in run("batch", "q.txt", *TOOLS, "--output", f"moved-{output}", code=2).stderr
    )


def deploy(workdir, release):
    """Copy the project to a new release directory, and point the symlink `current` at it."""
    shutil.copytree(workdir, f"../releases/{release}", ignore=shutil.ignore_patterns("effects"))
    Path(f"../releases/{release}/effects").symlink_to(workdir / "effects")
    shell(f"ln -sfn releases/{release} ../current")


@pytest.mark.parametrize("entered_by", ["a shell", "a service manager"])
def test_a_job_is_the_same_after_a_deploy_repoints_its_directory(model, workdir, entered_by):
    current = workdir.parent / "current"
    location = {"cwd": current, "env": {"PWD": str(current) if entered_by == "a shell" else "/"}}
    job = ("ask", *TOOLS, "-y", "--key", "night-7", "Refund 7")
    model.script(FakeReply(calls=[refund(7)]), failure(400), script_calls([refund(7)]))
    deploy(workdir, 1)
    run(*job, code=3, **location)
    deploy(workdir, 2)
    assert run(*job, **location).stdout == "Done.\n"
    deploy(workdir, 3)
    stored = run(*job, "--json", **location).json
    assert effects() == ["refund 7"] and len(model.requests) == 3
    run("history", "delete", stored["conversation"])
    run(*job, **location)
    assert effects() == ["refund 7"] * 2


def test_a_key_in_another_directory_is_another_job(model, workdir):
    for release in (1, 2):
        deploy(workdir, release)
        shell(f"cd ../releases/{release} && reactcli ask -t tools.toml --key k Count")
    assert len(model.requests) == 2


def test_the_library_requires_the_full_conversation_id(model):
    with Agent(save=True) as agent:
        conversation = agent("My private question").conversation
    for prefix in (conversation[:2], conversation[:-1], ""):
        with pytest.raises(ReactError, match="No conversation has the id"):
            Agent(resume=prefix)
    with Agent(resume=conversation) as agent:
        assert agent.messages[0].text == "My private question"


@pytest.mark.parametrize("size", [0, 2])
def test_a_recording_that_cannot_be_written_fails_the_run_and_keeps_the_answer(model, size):
    model.script(FakeReply("A long answer. " * 300, chunk_size=5000))
    done = shell(f"trap '' XFSZ; ulimit -f {size}; reactcli ask --no-save --record run.jsonl go")
    assert done.returncode == 2 and "Cannot record to" in done.stderr and "A long answer." in done.stdout


@pytest.mark.parametrize("tool", ["shell", "dump"])
def test_output_that_is_too_long_to_keep_is_reported_as_truncated(model, agent, tool):
    def dump():
        return ("x" * 99 + "\n") * 720_000 + "FATAL\n" + "x" * 7_999_994

    command = "yes " + "x" * 99 + " | head -c 72000000; echo FATAL; yes | head -c 7999994"
    model.script(
        call("shell", command=command) if tool == "shell" else call("dump"),
        call("read_attachment", id=f"the result of {tool}", search="FATAL"),
        "Over.",
    )
    agent("shell", dump, allow="shell")("Did it fail?")
    shown, searched = results_in(model.requests[-1])
    assert "80,000,000 bytes, of which only the first 64 MB were kept" in shown
    assert searched.startswith("No line matches") and "of 80,000,000 bytes were kept" in searched


def test_a_job_that_waits_can_be_approved_after_a_deploy_has_removed_its_directory(model, workdir):
    current = workdir.parent / "current"
    location = {"cwd": current, "env": {"PWD": str(current)}}
    model.script(script_calls([refund(7)]))
    deploy(workdir, 1)
    run("ask", *TOOLS, "--defer", "--key", "night-7", "Refund 7", code=6, **location)
    deploy(workdir, 2)
    shutil.rmtree("../releases/1")
    assert run("approve", **location).stdout == "Done.\n" and effects() == ["refund 7"]


def test_a_row_that_edits_its_own_attachment_stays_finished(model):
    write("q.csv", "question,file\nFix it,a.txt")
    write("writer.toml", "[tools.write_file]")
    command = ("batch", "q.csv", "-t", "writer.toml", "-y", "--attach", "file", "--output", "out.jsonl")
    model.script(call("write_file", path="a.txt", content="two"), "Fixed.")
    run(*command)
    assert "1 done earlier" in run(*command).stderr
    write("a.txt", "three")
    assert "attached file" in run(*command, code=2).stderr


def test_a_row_that_version_0_2_left_unapproved_is_no_success(model):
    write("q.txt", "Refund")
    model.script(script_calls([refund(7)]))
    command = ("batch", "q.txt", *TOOLS, "--output", "out.jsonl")
    run(*command, code=7)
    row = json.loads(Path("out.jsonl").read_text())
    row |= {"batch": row["batch"].rpartition("-")[0], "status": "answered", "error": None}
    write("out.jsonl", f"{json.dumps(row)}\n")
    assert "such as row 1" in run(*command, "--allow", "refund", code=7).stderr and effects() == []
    run(*command, "--deny", "refund")


def test_an_attempt_that_version_0_2_left_unapproved_is_not_scored(model):
    write("q.csv", "question,expect\nRefund,Done")
    model.script(script_calls([refund(7)]))
    command = ("eval", "q.csv", *TOOLS, "--output", "out.jsonl")
    run(*command, code=7)
    attempt = json.loads(Path("out.jsonl").read_text())
    attempt |= {"status": "answered", "verdict": "passed", "error": None, "is_settled": True}
    del attempt["is_unapproved"]
    write("out.jsonl", f"{json.dumps(attempt)}\n")
    assert "1 not scored" in run(*command, code=7).stdout


def rewrite_stored_question(change):
    """Rewrite the stored question, as another version of reactcli would have written it."""
    (file,) = saved_files()
    records = [json.loads(line) for line in file.read_text().splitlines()]
    change(next(record for record in records if record["type"] == "user"))
    file.write_text("".join(f"{json.dumps(record)}\n" for record in records))


@pytest.mark.parametrize("has_digest", [True, False], ids=["another converter", "version 0.2"])
def test_a_document_that_is_now_converted_differently_is_the_same_file(model, has_digest):
    def make_old(question):
        question["text"] = question["text"].replace("~~90~~30", "9030")
        if not has_digest:
            del question["files_digest"]

    write("in/notes.txt", "Some notes.")
    write_raw_file("in/a.docx", (MINIMAL / "struck.docx").read_bytes())
    job = ["ask", "--key", "terms", "How long?", "-f", "in"]
    run(*job)
    rewrite_stored_question(make_old)
    write_raw_file("in/.DS_Store", bytes(100))
    assert run(*job).stdout == "Hello.\n" and len(model.requests) == 1
    patch_archive(MINIMAL / "struck.docx", "word/document.xml", b"30 days", b"31 days", "in/a.docx")
    assert "other attachments" in run(*job, code=2).stderr
    write_raw_file("in/a.docx", (MINIMAL / "struck.docx").read_bytes())
    write("in/notes.txt", "Other notes.")
    assert "other attachments" in run(*job, code=2).stderr
