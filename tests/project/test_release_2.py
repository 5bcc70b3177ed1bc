"""What users stored with version 0.2 opens whole, and carries on.

The files of fixtures/release-2 are never edited. The project's folder and the model's address stand in
them as {folder} and {url}.
"""

import os
import shutil
from pathlib import Path

from tests.support.command import ROOT, run
from tests.support.model import media_in, results_in

STORED = ROOT / "tests/fixtures/release-2"


def test_a_job_that_waits_opens_whole_and_goes_on(folder, model):
    shutil.copytree(STORED / "project", ".", dirs_exist_ok=True)
    file = Path(os.environ["REACTCLI_HOME"], "conversations/any/abc123.jsonl")
    shutil.copytree(STORED / "conversation.jsonl.files", f"{file}.files")
    text = (STORED / "conversation.jsonl").read_text()
    file.write_text(text.replace("{folder}", str(folder)).replace("{url}", model.url))
    assert len(run("history", "export", "abc123", "-f", "json").json["records"]) == text.count("\n") - 1
    assert run("deny", "abc123", "--reason", "Not now").stdout == "Hello.\n"
    assert results_in(model.requests[0])[:2] == ["5", "25"] and len(media_in(model.requests[0])) == 1


def test_an_evals_answers_are_scored_again():
    shutil.copy(STORED / "eval.jsonl", ".")
    report = run("eval", STORED / "orders.csv", "--output", "eval.jsonl", "--rescore", "--json", code=1).json
    assert [(score["passed"], score["total"]) for score in report["models"]] == [(8, 10), (9, 10)]
