"""tools.toml, .env, and the commands that explain them."""

import json
import os
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.spec.agentfile import AgentFile, read_agent_file
from reactcli.spec.credentials import choose_model
from reactcli.spec.environment import Environment
from reactcli.spec.loader import read_named_prompt
from tests.support.command import run, write

ENCODINGS_AND_NEWLINES = [
    ("utf-8-sig", "\r\n"),
    ("utf-16", "\r\n"),
    ("utf-16-le", "\n"),
    ("cp1252", "\r\n"),
    ("utf-8", "\r"),
]


@pytest.mark.parametrize(("encoding", "newline"), ENCODINGS_AND_NEWLINES)
def test_files_load_in_any_encoding_and_newline_style(encoding, newline):
    def save(name, text):
        Path(name).write_text(text, encoding, newline=newline)
        return Path(name)

    toml = save("tools.toml", '[tools.calculate]  \ndescription = "Calculé"\n')
    save(".env", " FIRST = café \nexport OTHER='1'\n")
    assert read_agent_file(toml).config.tools == {"calculate": {"description": "Calculé"}}
    assert (Environment().get("FIRST"), Environment().get("OTHER")) == (
        "café",
        "1",
    ) and "FIRST" not in os.environ
    assert read_named_prompt(save("prompt.md", "Sé\nbreve.\n").name, AgentFile(), print) == "Sé\nbreve."


@pytest.mark.parametrize(
    ("toml", "pattern"),
    [
        ("[tools.calculat]", r"tools\.calculat .*'calculate'"),
        ("[tool.calculate]", "tool is not a known key.*'tools'"),
        ('[tools.shell]\naprove = "ask"', r"tools\.shell\.aprove.*'approve'"),
        ('[tools.shell]\napprove = "always"', '"ask" or "never"'),
        ('[tools.x]\npyton = "a.py:x"', "'python'"),
        ('[tools.x]\ncommand = "wc -l"', "a list such as"),
        ('[tools.x]\ncommand = ["wc", "{pth}"]\nparams.path = {}', "'path'"),
        ('[tools.x]\npython = "min.py:word"', "'mine.py'"),
        ('[tools.x]\npython = "mine.py:word"', "'words'"),
        ('[tools.x]\npython = "broken.py:x"', "broken.py, line 2.*ZeroDivisionError"),
        ('[tools.shell]\n[flow]\nafter.shell = "shel"', r"flow\.after\.shell.*'shell'"),
        ("model = “local”", "curly quotes"),
        ('[tools.shell]\nmodel = "local"', "above the first table"),
    ],
)
def test_errors_name_the_file_the_key_and_the_nearest_spelling(load, toml, pattern):
    write("mine.py", "def words(): pass")
    write("broken.py", "\n#\n1/0")
    with pytest.raises(ReactError, match=f"tools.toml.*{pattern}"):
        load(toml)


def test_the_precedence_of_model_settings(monkeypatch):
    def choose(data):
        toml = "".join(f"{key} = {value!r}" for key, value in data.items())
        return choose_model(Environment(), read_agent_file(write("tools.toml", toml))).value

    monkeypatch.setenv("OPENAI_API_KEY", "x")
    assert choose({}).startswith("gpt-")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "x")
    assert choose({}).startswith("claude-")
    write(Path(os.environ["REACTCLI_HOME"], ".env"), "REACTCLI_MODEL=user")
    assert (choose({}), choose({"model": "toml"})) == ("user", "toml")
    write(".env", "REACTCLI_MODEL=project")
    assert choose({"model": "toml"}) == "project"
    monkeypatch.setenv("REACTCLI_MODEL", "exported")
    assert choose({"model": "toml"}) == "exported"


def test_init_creates_a_working_tool_and_overwrites_nothing():
    run("init")
    assert run("tools", "call", "word_count", "text=one two three").stdout == "3\n"
    assert "Bad arguments" in run("tools", "call", "word_count", code=1).stderr
    write("my_tools.py", "mine")
    assert run("init").stdout.count("Kept") == 3 and Path("my_tools.py").read_text() == "mine"


def test_tools_list_shows_the_flow_and_what_is_missing():
    write("tools.toml", '[tools.shell]\n[tools.web_search]\nprovider = "tavily"\n[flow]\nafter.shell = []')
    listed = run("tools", "list").stdout
    assert all(part in listed for part in ("asks first", "TAVILY_API_KEY", "After shell: only an answer"))


def test_doctor_explains_the_model_choice_and_prints_no_api_key():
    write(".env", "ANTHROPIC_API_KEY=sk-ant-secret")
    report = run("doctor").stdout
    assert "the default for ANTHROPIC_API_KEY" in report and f"{Path.cwd()}/.env" in report
    assert "secret" not in report and "calculate" in report


@pytest.mark.parametrize(
    "command", [["sh", "-c", 'grep -c -- "$1" f', "sh", "{x}"], ["grep", "-c", "{x}", "f"]]
)
def test_a_parameter_may_be_an_argument_of_its_own(load, command):
    write("f", "a; b")
    assert load(f"[tools.x]\ncommand = {json.dumps(command)}\nparams.x = {{}}")("x", x="a; b").text == "1"
