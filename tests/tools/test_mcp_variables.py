"""The expansion of ${NAME} in an MCP server's command and URL."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from reactcli.serve.acp_input import add_editor_servers
from reactcli.spec import trust
from reactcli.spec.agentfile import read_agent_file
from reactcli.spec.context import AgentContext
from reactcli.spec.fingerprint import compute_fingerprint, compute_legacy_fingerprint
from reactcli.spec.loader import FileChoice, load_spec
from reactcli.spec.mcp_targets import expand_target
from tests.support.command import ROOT, run, write
from tests.support.server import Response

LIST = ("tools", "list", "-t", "tools.toml")
# A shell script that writes its arguments to a file and then runs the raw server.
START = f'printf "%s|" "$@" >arguments; exec {sys.executable} {ROOT}/tests/support/raw_server.py'


def write_server_table(target, extra=""):
    return write("tools.toml", f"[tools.it]\nmcp = {json.dumps(target)}\n{extra}")


def test_a_command_gets_variables_from_the_environment_and_from_its_env(model):
    write(".env", "IT_TOKEN=hunter2-k9Zq7LmP\n")
    write_server_table(
        ["sh", "-c", START, "sh", "--token=${IT_TOKEN}", "${LEVEL}"], 'env = { LEVEL = "debug" }'
    )
    shown = run("ask", "--jsonl", "-t", "tools.toml", "hi").stdout + run(*LIST, "--json").stdout
    assert Path("arguments").read_text() == "--token=hunter2-k9Zq7LmP|debug|"
    saved = [path.read_text() for path in Path(os.environ["REACTCLI_HOME"]).rglob("*") if path.is_file()]
    assert saved and "hunter2" not in shown + model.last + "".join(saved)


def test_inline_code_keeps_its_own_variables():
    write_server_table(["sh", "-c", 'own=1; set -- ${own} "${GIVEN}" ${OTHER}; ' + START], 'env = ["GIVEN"]')
    run(*LIST, env={"GIVEN": "a; touch RAN", "OTHER": "private"})
    assert Path("arguments").read_text() == "1|a; touch RAN|" and not Path("RAN").exists()


def test_a_missing_variable_is_named():
    write_server_table(["srv", "${IT_TOKEN}"])
    assert "IT_TOKEN is not set" in run(*LIST, code=2).stderr
    write_server_table("http://127.0.0.1/${IT_TOKEN}", "optional = true")
    assert "Going on without it: IT_TOKEN is not set" in run(*LIST).stderr


@pytest.mark.parametrize("value", ["hunter2-k9Zq7LmP", "hunter2"])
def test_an_error_does_not_show_the_value(value):
    write_server_table(["sh", "-c", 'echo "bad option $1" >&2', "sh", "${WORD}"])
    stderr = run(*LIST, env={"WORD": value}, code=2).stderr
    assert "bad option" in stderr and "hunter2" not in stderr


def test_a_value_stays_in_its_part_of_a_url(serve):
    server = serve(lambda _: Response(status=401))
    value = "hunter2/k9Zq@7L#m&P+"
    write_server_table(server.url + "/${IT_TOKEN}/mcp?key=${IT_TOKEN}&b=1")
    assert "hunter2" not in run(*LIST, env={"IT_TOKEN": value}, code=2).stderr
    assert server.received[0].query == {"key": value, "b": "1"} and server.received[0].path.count("/") == 2
    assert not Path(os.environ["REACTCLI_HOME"], "oauth").exists()


@pytest.mark.parametrize(
    "target",
    ["http://${X}/mcp", "http://127.0.0.1:${X}", "http://u:p@localhost${X}", ["true", "--url=http://${X}/"]],
)
def test_a_variable_cannot_choose_the_host(target):
    write_server_table(target)
    assert "Write the host and port out" in run(*LIST, env={"X": "1"}, code=2).stderr


@pytest.mark.parametrize("old_fingerprint", [compute_fingerprint, compute_legacy_fingerprint])
def test_trust_names_the_variables_and_is_asked_for_again(old_fingerprint):
    path = write_server_table(["sh", "-c", START, "sh", "${IT_TOKEN}"]).absolute()
    trust.grant(path, old_fingerprint(read_agent_file(path)))
    token = {"IT_TOKEN": "hunter2-k9Zq7LmP"}
    run("tools", "list", env=token, code=2)
    shown = run("trust", env=token).stdout
    assert "it is given IT_TOKEN" in shown and "hunter2" not in shown
    run("tools", "list", env=token)


def test_an_editors_server_gets_no_variables():
    spec = load_spec({}, AgentContext(), FileChoice(write("tools.toml", ""), is_named=True))
    servers = [
        SimpleNamespace(name="local", command="srv", args=["${HOME}"], env=[]),
        SimpleNamespace(name="remote", url="http://127.0.0.1/${HOME}", headers=[]),
    ]
    entries = add_editor_servers(spec, servers).file.entries
    targets = [expand_target(entry.config.mcp, os.environ.get) for entry in entries.values()]
    assert targets == [["srv", "${HOME}"], "http://127.0.0.1/${HOME}"]
