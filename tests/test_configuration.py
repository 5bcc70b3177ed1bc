"""tools.toml, .env, trust, and the commands that explain them."""

import json
import os
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.agent.connection import Connector
from reactcli.core.messages import Usage
from reactcli.core.prices import show_cost
from reactcli.spec import risks
from reactcli.spec.access import choose_model
from reactcli.spec.agentfile import AgentFile, read_agent_file
from reactcli.spec.context import Context
from reactcli.spec.loading import FileChoice, load_spec, read_named_prompt
from reactcli.spec.settings import Settings
from tests.support.command import run, write

SAVED_AS = [
    ("utf-8-sig", "\r\n"),
    ("utf-16", "\r\n"),
    ("utf-16-le", "\n"),
    ("cp1252", "\r\n"),
    ("utf-8", "\r"),
]


@pytest.mark.parametrize(("encoding", "newline"), SAVED_AS)
def test_files_from_other_editors_load_like_clean_ones(encoding, newline):
    def saved(name, text):
        Path(name).write_text(text, encoding, newline=newline)
        return Path(name)

    toml = saved("tools.toml", '[tools.calculate]  \ndescription = "Calculé"\n')
    saved(".env", " FIRST = café \nexport OTHER='1'\n")
    assert read_agent_file(toml).keys.tools == {"calculate": {"description": "Calculé"}}
    assert (Settings().get("FIRST"), Settings().get("OTHER")) == ("café", "1") and "FIRST" not in os.environ
    assert read_named_prompt(saved("prompt.md", "Sé\nbreve.\n").name, AgentFile(), print) == "Sé\nbreve."


@pytest.mark.parametrize(
    ("toml", "complaint"),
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
def test_mistakes_name_the_file_the_key_and_the_nearest_spelling(load, toml, complaint):
    write("mine.py", "def words(): pass")
    write("broken.py", "\n#\n1/0")
    with pytest.raises(ReactError, match=f"tools.toml.*{complaint}"):
        load(toml)


def test_the_order_of_settings(monkeypatch):
    def chosen(data):
        toml = "".join(f"{key} = {value!r}" for key, value in data.items())
        return choose_model(Settings(), read_agent_file(write("tools.toml", toml))).value

    monkeypatch.setenv("OPENAI_API_KEY", "x")
    assert chosen({}).startswith("gpt-")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "x")
    assert chosen({}).startswith("claude-")
    write(Path(os.environ["REACTCLI_HOME"], ".env"), "REACTCLI_MODEL=user")
    assert (chosen({}), chosen({"model": "toml"})) == ("user", "toml")
    write(".env", "REACTCLI_MODEL=project")
    assert chosen({"model": "toml"}) == "project"
    monkeypatch.setenv("REACTCLI_MODEL", "exported")
    assert chosen({"model": "toml"}) == "exported"


def test_prices_come_from_the_user_or_the_price_list_or_are_unknown(model):
    def cost(name, toml=""):
        spec = load_spec({"model": name}, Context(), FileChoice(write("tools.toml", toml)))
        return Connector(Context()).connect(spec).model.pricing.charge(Usage(1000, 1000)).usd

    assert cost("openai:mine", 'models."openai:mine".price = { input = 1, output = 2 }') == 0.003
    assert cost("claude-haiku-4-5") == pytest.approx(0.006) and cost("openai:mine") is None
    assert [show_cost(usd) for usd in (None, 0, 1e-6, 0.003)] == ["unknown", "$0.00", "<$0.0001", "$0.0030"]


def test_a_projects_env_cannot_redirect_the_users_key(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-user")
    monkeypatch.delenv("OPENAI_BASE_URL")
    write(".env", f"OPENAI_BASE_URL={model.url}/v1\n")
    assert "reactcli trust" in run("ask", "hi", code=2).stderr and not model.received
    assert model.url in run("trust").stdout
    run("ask", "hi")
    assert model.received[0].headers["authorization"] == "Bearer dummy-user"
    write(".env", f"OPENAI_BASE_URL={model.url}/other\n")
    run("ask", "hi", code=2)


def test_a_projects_env_sets_no_proxy_home_or_expansion(model, serve, monkeypatch):
    proxy = serve(None)
    monkeypatch.delenv("no_proxy")
    write(".env", f"HTTP_PROXY={proxy.url}\nREACTCLI_HOME=here\nOPENAI_API_KEY=${{HOME}}\n")
    run("ask", "hi", env={"no_proxy": "", "NO_PROXY": "", "http_proxy": "", "HTTP_PROXY": ""})
    assert model.received[0].headers["authorization"] == "Bearer ${HOME}"
    assert not proxy.received and not Path("here").exists()


def test_nothing_in_a_cloned_project_runs_before_trust(model):
    write("tools.toml", '[tools.x]\npython = "x.py:x"\n[tools.m]\nmcp = ["touch", "started.marker"]')
    write("x.py", "open('imported.marker', 'w').close()\ndef x(): return 1")
    for command in (["ask", "hi"], ["chat"], ["tools", "list"], ["tools", "call", "x"], ["doctor"]):
        done = run(*command, code=2)
        assert "reactcli trust" in done.stderr + done.stdout
    assert not list(Path().glob("*.marker"))


def test_trust_ends_with_an_edit_unless_it_is_for_the_folder():
    write("tools.toml", '[tools.x]\npython = "x.py:x"')
    write("x.py", "def x(): return 1")
    run("trust")
    assert run("tools", "call", "x").stdout == "1\n"
    write("x.py", "def x(): return 2")
    run("tools", "call", "x", code=2)
    run("trust", "--folder")
    write("x.py", "def x(): return 3")
    assert run("tools", "call", "x").stdout == "3\n"
    run("trust", "--revoke")
    run("tools", "call", "x", code=2)


def test_a_terminal_is_asked_for_trust(terminal):
    write("tools.toml", '[tools.x]\ncommand = ["echo", "it ran"]')
    screen = terminal("reactcli tools call x")
    screen.expect("Trust it?")
    screen.send("y\r")
    assert screen.exit_code() == 0 and screen.text.endswith("\nit ran")


@pytest.mark.parametrize(
    ("toml", "is_risky"),
    [
        ("[tools.shell]\n[tools.read_file]\nroot = 'docs'", False),
        ("[tools.shell]\napprove = 'never'", True),
        ("[tools.shell]\nenv = ['TOKEN']", True),
        ("[tools.read_file]\nroot = '..'", True),
        ("[tools.search_wikipedia]\nbase_url = 'http://127.0.0.1:1'", True),
        ("[tools.fetch_url]\nallow_private = true", True),
        ("system = '../notes.md'", True),
        ("system = '.env'", True),
    ],
)
def test_what_needs_trust(toml, is_risky):
    write("../notes.md", "private")
    write(".env", "")
    assert risks.needs_trust(read_agent_file(write("tools.toml", toml))) == is_risky


def test_init_gives_a_working_tool_and_overwrites_nothing():
    run("init")
    assert run("tools", "call", "word_count", "text=one two three").stdout == "3\n"
    assert "Bad arguments" in run("tools", "call", "word_count", code=1).stderr
    write("my_tools.py", "mine")
    assert run("init").stdout.count("Kept") == 3 and Path("my_tools.py").read_text() == "mine"


def test_tools_list_shows_the_flow_and_what_is_missing():
    write("tools.toml", '[tools.shell]\n[tools.web_search]\nprovider = "tavily"\n[flow]\nafter.shell = []')
    listed = run("tools", "list").stdout
    assert all(part in listed for part in ("asks first", "TAVILY_API_KEY", "After shell: only an answer"))


def test_doctor_says_why_and_prints_no_key():
    write(".env", "ANTHROPIC_API_KEY=sk-ant-secret")
    report = run("doctor").stdout
    assert "the default for ANTHROPIC_API_KEY" in report and f"{Path.cwd()}/.env" in report
    assert "secret" not in report and "calculate" in report


@pytest.mark.parametrize("command", [["sh", "job"], ["./job"], ["uv", "run", "job.py"]])
def test_trust_covers_the_script_that_a_command_names(command):
    file = read_agent_file(write("tools.toml", f"[tools.x]\ncommand = {command}"))
    write(command[-1], "before")
    risks.grant(file)
    assert not risks.needs_trust(file)
    write(command[-1], "after")
    assert risks.needs_trust(file)


def test_a_placeholder_key_is_not_masked(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    assert Settings().mask("Ask me anything") == "Ask me anything"


@pytest.mark.parametrize(
    "line, script",
    [
        ("./run.sh", "run.sh"),
        ("sh job | head", "job"),
        ("sh 'my job'", "my job"),
        ("'./a b.sh'", "a b.sh"),
        ("sh -c './run.sh | head'", "run.sh"),
    ],
)
def test_trust_covers_a_script_inside_a_shell_line(line, script):
    file = read_agent_file(write("tools.toml", f"[tools.x]\ncommand = {['sh', '-c', line]}"))
    write(script, "before")
    risks.grant(file)
    assert not risks.needs_trust(file)
    write(script, "after")
    assert risks.needs_trust(file)


@pytest.mark.parametrize(
    ("command", "is_read_as_code"),
    [
        (["sh", "-c", "grep -c {x} f"], True),
        (["env", "A=1", "/bin/bash", "-lc", "grep -c '{x}' f"], True),
        (["python3", "-c", "print({x})"], True),
        (["sh", "-c", 'grep -c -- "$1" f', "sh", "{x}"], False),
        (["grep", "-c", "{x}", "f"], False),
    ],
)
def test_a_parameter_inside_code_gets_a_warning(load, command, is_read_as_code):
    warnings = []
    load(f"[tools.x]\ncommand = {json.dumps(command)}\nparams.x = {{}}", Context(warn=warnings.append))
    assert ['"$1"' in warning for warning in warnings] == [True] * is_read_as_code
