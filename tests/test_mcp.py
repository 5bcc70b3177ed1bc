import re
import signal
import socket
import subprocess
import sys

import pytest

from reactcli import ReactError
from tests.support.command import ROOT, finish, is_gone, pid_in, run, shell, start, wait_until, write
from tests.support.model import Say, call
from tests.support.server import Response, free_port

SERVER = ROOT / "tests/support/mcp_server.py"


def entry(label):
    return f'[tools.{label}]\nmcp = ["{sys.executable}", "{SERVER}", "{label}"]\n'


def test_the_official_time_and_git_servers(load):
    shell("git init -q . && touch unseen.txt")
    use = load(
        '[tools.time]\nmcp = ["mcp-server-time"]\n'
        '[tools.git]\nmcp = ["mcp-server-git"]\nonly = ["git_status"]'
    )
    assert use.names == ["time_get_current_time", "time_convert_time", "git_status"]
    assert "+09:00" in use("time_get_current_time", timezone="Asia/Tokyo").text
    assert "unseen.txt" in use("git_status", repo_path=".").text
    assert not use("time_get_current_time", timezone="Nowhere").ok


def test_names_paging_limits_and_a_server_that_dies(load):
    use = load(f"{entry('alpha')}timeout = 3\n{entry('beta')}")
    assert len(set(use.names)) == 12 and all(re.fullmatch(r"[\w-]{1,64}", name) for name in use.names)
    routed = {use(name).text for name in use.names if "notes" in name}
    assert routed == {f"{label} notes{mark}find" for label in ("alpha", "beta") for mark in "./"}
    assert "Timed out" in use("alpha_nap").text
    assert len(use("beta_flood").text) <= 20_000
    assert not use("beta_die").ok and use("alpha_notes_find").ok


def test_streamable_http(cleanup):
    port = free_port()
    server = cleanup.enter_context(
        subprocess.Popen([sys.executable, SERVER, "web", str(port)], stderr=subprocess.DEVNULL)
    )
    cleanup.callback(server.kill)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening)
    write("tools.toml", f'[tools.web]\nmcp = "http://127.0.0.1:{port}/mcp"\nonly = ["web_notes_find"]')
    assert run("tools", "call", "-t", "tools.toml", "-y", "web_notes_find").stdout == "web notes.find\n"


def test_headers_are_filled_from_settings(load, serve):
    server = serve(lambda _: Response(status=401))
    write(".env", "TOKEN=abc")
    with pytest.raises(ReactError, match="did not start"):
        load(f'[tools.web]\nmcp = "{server.url}"\nheaders = {{ Authorization = "Bearer ${{TOKEN}}" }}')
    assert server.received[0].headers["authorization"] == "Bearer abc"


def test_a_server_that_fails_to_start_is_quoted(load):
    with pytest.raises(ReactError, match=r"tools\.bad.*no database"):
        load('[tools.bad]\nmcp = ["sh", "-c", "echo no database >&2"]')


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_servers_end_with_reactcli(model, ending):
    write("tools.toml", entry("alpha"))
    model.script(call("alpha_nap"))
    process = start("ask", "-y", "-t", "tools.toml", "go")
    wait_until(lambda: model.requests)
    process.send_signal(ending)
    assert finish(process).returncode == 128 + ending and is_gone(pid_in("alpha.pid"))


def test_servers_survive_ctrl_c_in_the_repl(model, terminal):
    write("tools.toml", entry("alpha"))
    model.script(Say("slow " * 9999, pause=0.05), call("alpha_notes_find"), "Found.")
    screen = terminal("exec reactcli chat -y -t tools.toml")
    screen.enter("one")
    screen.expect("slow")
    screen.send("\x03")
    screen.enter("two", until="Found.")
    assert "alpha notes.find" in screen.text
    screen.send("\x04")
    assert screen.exit_code() == 0 and is_gone(pid_in("alpha.pid"))
