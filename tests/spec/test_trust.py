"""What a project may do before it is trusted, and what ends that trust."""

from pathlib import Path

import pytest

from reactcli.spec import risks
from reactcli.spec.agentfile import read_agent_file
from tests.support.command import run, write


def test_a_projects_dotenv_cannot_redirect_the_users_api_key(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-user")
    monkeypatch.delenv("OPENAI_BASE_URL")
    write(".env", f"OPENAI_BASE_URL={model.url}/v1\n")
    assert "reactcli trust" in run("ask", "hi", code=2).stderr and not model.received
    assert model.url in run("trust").stdout
    run("ask", "hi")
    assert model.received[0].headers["authorization"] == "Bearer dummy-user"
    write(".env", f"OPENAI_BASE_URL={model.url}/other\n")
    run("ask", "hi", code=2)


def test_a_projects_dotenv_cannot_set_a_proxy_or_home_or_expand_variables(model, serve, monkeypatch):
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


def test_trust_ends_with_an_edit_unless_the_whole_directory_is_trusted():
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


def test_the_user_is_asked_for_trust_on_a_terminal(terminal):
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


@pytest.mark.parametrize("command", [["sh", "job"], ["./job"], ["uv", "run", "job.py"]])
def test_trust_covers_the_script_that_a_command_names(command):
    file = read_agent_file(write("tools.toml", f"[tools.x]\ncommand = {command}"))
    write(command[-1], "before")
    risks.grant(file)
    assert not risks.needs_trust(file)
    write(command[-1], "after")
    assert risks.needs_trust(file)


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
