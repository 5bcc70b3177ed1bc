"""Runs the manual's commands and programs as they are written, and checks its generated pages."""

import asyncio
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from fastapi import FastAPI
from jsonschema import Draft202012Validator
from pydantic import BaseModel

from reactcli import Agent
from reactcli.spec.agentfile import read_agent_file
from tests.support.command import ROOT, run, shell, write
from tests.support.documents import make_image, make_pdf, make_xlsx
from tests.support.manual import find_code_blocks, last_result, run_code_block
from tests.support.model import FakeReply, call, failure

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "examples/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def test_the_generated_pages_are_up_to_date():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["generate_files"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "Run python docs/generate.py"


def test_the_events_schema_has_every_event_and_key_that_is_printed(model):
    schema = json.loads((ROOT / "docs/events.schema.json").read_text())
    write("agents/inner.toml", "[tools.calculate]")
    write("tools.toml", '[tools.inner]\nagent = "inner"\n[tools.shell]\nallow = ["echo *", "sleep *"]')
    slow = FakeReply(thought="Hm.", calls=[("shell", {"command": "echo a; sleep 0.5"})])
    inner = [call("inner", task="Add"), call("calculate", expression="1"), "1"]
    model.script(failure(500), slow, *inner, call("shell", command="ls"))
    events = run("ask", "-t", "tools.toml", "--defer", "--jsonl", "go", code=6).rows
    events += run("ask", "--jsonl", "--no-such-flag", code=2).rows
    assert {event["type"] for event in events} == schema["$defs"].keys()
    for event in events:
        Draft202012Validator(schema).validate(event)
        assert event.keys() - {"type"} <= schema["$defs"][event["type"]]["properties"].keys()
    (sample,) = find_code_blocks("docs/scripting.md", "json")
    Draft202012Validator(schema["$defs"]["result"]).validate(json.loads(sample))


def test_the_published_schema_is_up_to_date_and_accepts_every_agent_file():
    schema = json.loads((ROOT / "docs/agent.schema.json").read_text())
    assert schema == run("agents", "--schema").json
    validator = Draft202012Validator(schema)
    files = [path.read_text() for path in [ROOT / "tools.toml", *ROOT.glob("examples/**/*.toml")]]
    for text in [*files, *(block for page in PAGES for block in find_code_blocks(page, "toml"))]:
        validator.validate(tomllib.loads(text))
    for invalid in ("max_step = 3", "max_steps = 0", "[tools.shell]\naprove = 'ask'", "[tools.x]\nagent = 1"):
        assert not validator.is_valid(tomllib.loads(invalid))


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_recipe_jq(model):
    model.script(call("calculate", expression="17 * 23"), "391")
    assert run_code_block("docs/scripting.md", "List the tools that") == "calculate\n"


def test_recipes_log_file_and_cron(model):
    write("app.log", "disk full")
    assert (
        run_code_block("docs/scripting.md", "Ask about a log file") == "Hello.\n"
        and "disk full" in model.last
    )
    run_code_block("docs/scripting.md", "A script for cron")
    write(".env", "".join(f"{name}={os.environ[name]}\n" for name in ("REACTCLI_MODEL", "OPENAI_BASE_URL")))
    run("trust")  # The .env file sets a base URL, so it has to be trusted.
    subprocess.run(Path("digest.sh").absolute(), cwd="/", env={"REACTCLI_HOME": os.environ["REACTCLI_HOME"]})
    assert Path("digest.txt").read_text() == "Hello.\n"


def test_recipe_git_hook(model, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    shell("git init -q . && echo oats >list && git add list")
    run_code_block("docs/scripting.md", "with a git hook")
    commit = "GIT_EDITOR=true git -c user.name=test -c user.email=test@example.com commit -q"
    assert shell(f"{commit} && git log --format=%s").stdout == "Hello.\n" and "+oats" in model.last


def test_recipe_ci(model):
    shutil.copytree(ROOT / "examples/dogs", ".", dirs_exist_ok=True)
    write("recordings/dogs.jsonl", Path("recording.jsonl").read_text())
    write("questions.csv", "question,expect\nhi,hello")
    assert "1/1" in run_code_block("docs/scripting.md", "A CI job") and Path("report.xml").exists()


def test_the_other_pages_commands(model):
    write("questions.csv", "question\nhi")
    write("items.csv", "item\nbread")
    assert "\n3\n" in run_code_block("docs/tools.md", "Your first tool")
    assert "ok run.jsonl" in run_code_block("docs/conversations.md", "Replay as a regression test")
    run_code_block("docs/batch.md", "# Many questions")
    assert "Is bread in stock?" in Path("answers.jsonl").read_text() and Path("answers.csv").exists()


def test_the_python_page(model):
    model.script(call("Remember", note="391"), last_result)
    (program,) = find_code_blocks("docs/python.md", "python")
    assert subprocess.check_output([sys.executable, "-c", program], text=True).startswith(
        "answered 1 kept\nquestion"
    )


def test_the_readmes_commands(model):
    write("questions.csv", "question,expect\nhi,hello")
    for name in ("old.md", "new.md", "agents/support.toml"):
        write(name, "# Be brief")
    write(
        Path(os.environ["REACTCLI_HOME"], "tools.toml"),
        'models."openai-chat:test".price = { input = 1, output = 0 }',
    )
    make_pdf("report.pdf")
    make_xlsx("sales.xlsx")
    shell("git init -q .")
    assert run_code_block("README.md", "**Jobs that a script") == "Hello.\n"
    assert "ok run.jsonl" in run_code_block("README.md", "**Answering") and Path("eval.html").exists()
    run_code_block("README.md", "**Many questions")
    assert "Hello." in Path("answers.csv").read_text()
    model.script(call("shell", command="echo oats > list.txt"), "Written.")
    run("ask", "-a", "code", "--yes", "Write a list")
    assert "+oats" in run_code_block("README.md", "**Taking a change") and not Path("list.txt").exists()
    model.script("Hello.")
    assert "Wrote my_tools.py" in run_code_block("README.md", "Then:")


def test_the_pages_on_files_models_and_repositories(model):
    make_image("screenshot.png")
    make_pdf("report.pdf")
    for name in ("src/a.py", "docs/a.md", "app.log"):
        write(name, "some text")
    write("invoices.csv", "scan\nreport.pdf")
    write("invoice.json", '{"type": "integer"}')
    model.script("7")
    assert '"answer": "7"' in run_code_block("docs/attachments.md", "# Files")
    command, check_engine = find_code_blocks("docs/models.md")
    assert "not downloaded yet" in shell(check_engine).stdout
    assert shell(command.replace("http://127.0.0.1:8000", model.url)).stdout == "7\n"
    model.script(call("write_file", path="new.txt", content="new"), "Done.")
    _, *commands = find_code_blocks("docs/repository.md")[0].splitlines(keepends=True)
    assert "+new" in shell(f"echo 'Write it' | {''.join(commands)}").stdout and not Path("new.txt").exists()


def test_the_eval_page(model):
    write("questions.csv", "question,expect\nhi,hello")
    write("concise.md", "Be concise")
    assert "1/1" in run_code_block("docs/eval.md", "**A scorer**")
    assert "the same on every question" in run_code_block("docs/eval.md", "## A baseline")


def test_the_eval_pages_report_matches_the_embedded_models_answers():
    shutil.copytree(ROOT / "examples/shop", ".", dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/fixtures/release-2/eval.jsonl", "answers.jsonl")
    shown = shell(f"COLUMNS=100 {find_code_blocks('docs/eval.md')[0].strip()} --rescore").stdout
    assert re.sub(" +\n", "\n", shown) in (ROOT / "docs/eval.md").read_text()
    assert Path("eval.html").read_text() == (ROOT / "docs/eval.html").read_text()


def test_the_python_snippets(agent, model):
    class Invoice(BaseModel):
        usd: int

    write("agents/support.toml", "[tools.write_file]")
    names = {"Agent": Agent, "app": FastAPI(), "Invoice": Invoice, "show_to_a_person": print}
    served, unattended = find_code_blocks("docs/python.md", "py")
    model.script('{"usd": 5}', call("write_file", path="a", content="b"), "Settled.")
    exec(served, names)
    assert asyncio.run(names["invoice"](7)) == Invoice(usd=5)
    exec(unattended, names)
    assert names["result"].answer == "Settled."

    def price(item: str) -> float:
        return len(item)

    def stock() -> list[str]:
        return ["tea", "oats"]

    model.script(call("run_code", code=find_code_blocks("docs/code.md", "py")[0]), last_result)
    assert agent(price, stock, "run_code")("The sum?").answer == "7"


def test_the_pages_on_services_usage_and_schemas(model):
    write("agents/support.toml", "[tools.write_file]")
    model.script(call("write_file", path="a", content="b"), "Settled.", '{"prio": 1}')
    exec(find_code_blocks("docs/service.md", "py")[0], {"Agent": Agent, "json": json})
    assert Path("a").read_text() == "b"
    assert '"value": {"prio": 1}' in run_code_block("docs/scripting.md", "### Structured answers")
    assert re.search(r"support +2 +200", run_code_block("docs/usage.md", "# What you have spent"))


def test_the_smallest_front_end(model):
    model.script(call("shell", command="echo Monday"), last_result)
    (program,) = find_code_blocks("docs/contributing.md", "python")
    assert "shell said Monday" in subprocess.check_output(
        [sys.executable, "-c", program], input="y", text=True
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_toml_is_valid(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
    assert all(read_agent_file(write("tools.toml", block)).data for block in find_code_blocks(page, "toml"))


def test_ci_runs_the_readmes_test_command():
    (command,) = (block for block in find_code_blocks("README.md") if "pytest" in block)
    assert command in (ROOT / ".ci/run").read_text()


def test_the_changelog_begins_with_this_version():
    newest = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert run("--version").stdout == f"reactcli {newest}\n"
