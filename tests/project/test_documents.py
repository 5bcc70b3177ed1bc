"""The examples and the manual's commands, run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from reactcli import Agent
from reactcli.spec.agentfile import read_agent_file
from tests.support.command import ROOT, run, shell, write
from tests.support.model import call, results_in
from tests.support.server import Response

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language="sh", after=""):
    text = (ROOT / page).read_text().partition(after)[2] if after else (ROOT / page).read_text()
    return re.findall(f"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(page, after):
    """Run the first block of commands after some words."""
    done = shell(f"set -eo pipefail\n{blocks(page, after=after)[0]}")
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def example(name, after=None):
    if not os.path.exists("tools.toml"):
        shutil.copytree(ROOT / "examples" / name, ".", dirs_exist_ok=True)
    return follow("examples/README.md", after or f"## {name}")


def last_result(body):
    return results_in(body)[-1]


def test_dogs(model):
    weigh = "Action: average_dog_weight: "
    model.script(
        f"{weigh}Border Collie", f"{weigh}scottish terrier", "Action: calculate: 37 + 20", "Answer: 57 lbs"
    )
    assert example("dogs") == "57 lbs\n"
    assert all(text in model.last for text in ("weighs 37 lbs", "weighs 20 lbs", "Observation: 57"))


def test_the_embedded_models_recording_replays():
    assert example("dogs", after="with no model").startswith("ok recording.jsonl: 3 observations")


def test_shop(model, load):
    def price(item):
        return call("check_item_price", item=item)

    def convert(amount):
        return call("convert_usd_to_eur", amount=amount)

    model.script(
        price("Laptop"),
        convert(500),
        last_result,
        price("BAG"),
        convert(56),
        last_result,
        price("book"),
        last_result,
    )
    assert "3/3" in example("shop")
    assert load(Path("tools.toml").read_text())("check_item_price", item="yak").text == "Unknown item: yak"


def test_research(model, serve):
    wikipedia = serve(
        lambda _: Response({"query": {"pages": [{"title": "Tower", "extract": "Built in 1889."}]}})
    )
    shutil.copytree(ROOT / "examples/research", ".", dirs_exist_ok=True)
    table = "[tools.search_wikipedia]"
    write(
        "tools.toml", Path("tools.toml").read_text().replace(table, f'{table}\nbase_url = "{wikipedia.url}"')
    )
    model.script(
        call("search_wikipedia", topic="Tower"), call("calculate", expression="2026 - 1889"), last_result
    )
    assert example("research") == "137\n" and "Built in 1889" in model.last and "researcher" in model.last


def test_files_from_the_command_line_and_from_python(model, wire):
    read = call("ReadFile", name="notes.txt")
    time = call("GetCurrentTime")
    model.script(*[time, time, read, call("FileHandler"), call("ListFiles"), read, last_result] * 2)
    assert example("files").count("under the blue flowerpot") == 2
    for request in (model.requests[6], model.requests[13]):
        assert "times asked: 2" in results_in(request)[1] and "not allowed now" in results_in(request)[2]


def test_team_by_name_from_a_subfolder_and_from_python(model, wire, monkeypatch):
    replies = [
        *(call("warehouse", task="A lamp's price and weight?"), call("look_up", item="lamp"), last_result),
        *(call("shipping", task="4 kg to Norway?"), call("postage", country="Norway", kg=4), last_result),
        *(call("calculate", expression="2 * 45 + 24"), last_result),
    ]
    model.script(*replies * 3)
    shell("git init -q .")
    assert example("team").endswith("\n114\n")
    monkeypatch.chdir("data")
    printed = run("ask", "--json", "-a", "quote", "Two lamps?").json
    with Agent.load("quote") as agent:
        returned = agent("Two lamps?").to_dict()
    varying = {"seconds": None, "conversation": None}
    assert printed | varying == returned | varying
    seen = [step["calls"][0]["observation"] for step in returned["steps"][:3]]
    assert seen == ["45 usd and 2 kg each; 3 left", "24 usd", "114"]


def test_the_published_schema_is_todays_and_fits_every_agent_file():
    schema = json.loads((ROOT / "docs/agent.schema.json").read_text())
    assert schema == run("agents", "--schema").json
    editor = Draft202012Validator(schema)
    files = [path.read_text() for path in [ROOT / "tools.toml", *ROOT.glob("examples/**/*.toml")]]
    for text in [*files, *(block for page in PAGES for block in blocks(page, "toml"))]:
        editor.validate(tomllib.loads(text))
    for wrong in ("max_step = 3", "max_steps = 0", "[tools.shell]\naprove = 'ask'", "[tools.x]\nagent = 1"):
        assert not editor.is_valid(tomllib.loads(wrong))


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_recipe_jq(model):
    model.script(call("calculate", expression="17 * 23"), "391")
    assert follow("docs/scripting.md", "List the tools that") == "calculate\n"


def test_recipes_log_file_and_cron(model):
    write("app.log", "disk full")
    assert follow("docs/scripting.md", "Ask about a log file") == "Hello.\n" and "disk full" in model.last
    follow("docs/scripting.md", "A script for cron")
    write(".env", "".join(f"{name}={os.environ[name]}\n" for name in ("REACTCLI_MODEL", "OPENAI_BASE_URL")))
    subprocess.run(Path("digest.sh").absolute(), cwd="/", env={"REACTCLI_HOME": os.environ["REACTCLI_HOME"]})
    assert Path("digest.txt").read_text() == "Hello.\n"


@pytest.fixture
def refunds(model):
    shutil.copytree(ROOT / "examples/refunds", ".", dirs_exist_ok=True)
    model.script(call("complaints"), call("refund", order=1042, usd=19.5), last_result)
    return Path("refunds.log")


def test_refunds(refunds):
    assert (
        example("refunds") == "Refunded 19.5 usd for order 1042.\n" and refunds.read_text() == "1042 19.5\n"
    )


def test_recipe_nightly_job(refunds, model, wire):
    for _ in range(2):
        assert follow("docs/scripting.md", "A nightly job") == "" and not refunds.exists()
    shown = follow("docs/scripting.md", "In the morning")
    assert '{"order": 1042, "usd": 19.5}' in shown and "Refunded 19.5" in shown
    assert follow("docs/scripting.md", "A nightly job") == "Refunded 19.5 usd for order 1042.\n"
    assert refunds.read_text() == "1042 19.5\n" and len(model.requests) == 3


def test_recipe_git_hook(model, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    shell("git init -q . && echo oats >list && git add list")
    follow("docs/scripting.md", "with a git hook")
    commit = "GIT_EDITOR=true git -c user.name=test -c user.email=test@example.com commit -q"
    assert shell(f"{commit} && git log --format=%s").stdout == "Hello.\n" and "+oats" in model.last


def test_recipe_ci(model):
    shutil.copytree(ROOT / "examples/dogs", ".", dirs_exist_ok=True)
    write("recordings/dogs.jsonl", Path("recording.jsonl").read_text())
    write("questions.csv", "question,expect\nhi,hello")
    assert "1/1" in follow("docs/scripting.md", "A CI job") and Path("report.xml").exists()


def test_the_other_pages_commands(model):
    write("questions.csv", "question\nhi")
    write("items.csv", "item\nbread")
    assert "\n3\n" in follow("docs/tools.md", "Your first tool")
    assert "ok run.jsonl" in follow("docs/conversations.md", "Replay as a regression test")
    follow("docs/batch.md", "# Many questions")
    assert "Is bread in stock?" in Path("answers.jsonl").read_text() and Path("answers.csv").exists()


def test_the_python_page(model):
    model.script(call("Remember", note="391"), last_result)
    (program,) = blocks("docs/python.md", "python")
    assert subprocess.check_output([sys.executable, "-c", program], text=True).startswith(
        "answered 1 kept\nquestion"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_toml_is_valid(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert all(read_agent_file(write("tools.toml", block)).data for block in blocks(page, "toml"))


def test_ci_runs_the_readmes_test_command():
    (command,) = (block for block in blocks("README.md") if "pytest" in block)
    assert command in (ROOT / ".ci/run").read_text() and run("--version").stdout.startswith("reactcli ")
