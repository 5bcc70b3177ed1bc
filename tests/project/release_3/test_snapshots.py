"""Snapshot stores. In "snapshots", the question "Tidy up" was followed by one whose changes were undone."""

from pathlib import Path

from tests.support.command import run
from tests.support.model import call, results_in
from tests.support.releases import BEFORE_TIDYING, home_path, read_changed_lines, read_contents


def test_the_changes_that_are_not_yet_undone_are_shown_and_undone(release):
    release.restore_snapshots("snapshots")
    assert read_changed_lines() == ["+rye", "+shell", "+new", "-old notes", "+new notes", "-echo old"]
    run("undo")
    assert read_contents() == BEFORE_TIDYING and Path("old.sh").stat().st_mode & 0o777 == 0o755


def test_the_model_is_told_of_the_stored_undo(release, model):
    release.restore_snapshots("snapshots")
    run("ask", "-c", "Go on")
    assert "same.txt" in model.last.partition("Spoilt.")[2]


def test_a_later_question_is_undone_and_then_the_stored_one(release, model):
    conversation = release.restore_snapshots("snapshots")
    tidied = read_contents()
    model.script(call("shell", command="rm same.txt && echo later > notes.txt"), "Done.")
    run("ask", "-y", "-t", "tools.toml", "Go on")
    assert "same.txt" not in read_contents()
    run("undo")
    assert read_contents() == tidied
    run("undo", conversation)
    assert read_contents() == BEFORE_TIDYING


def test_what_a_killed_call_deleted_is_restored_and_the_call_is_not_run_again(release, model):
    release.restore_snapshots("killed")
    release.restore("killed/running", home_path("calls/running"))
    run("undo")
    assert Path("notes.txt").read_text() == "old notes\n"
    assert "may have partly run" in run("ask", "-c", "-y").stderr
    assert "interrupted" in results_in(model.requests[-1])[0] and Path("notes.txt").exists()
