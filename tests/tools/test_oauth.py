"""Signing in to an MCP server."""

import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from tests.support.command import finish, run, saved_files, start, write
from tests.support.mcp_helpers import OAuthServer
from tests.support.model import call
from tests.support.server import Response

CLIENT_CREDENTIALS = (
    'oauth = { grant = "client_credentials", client_id = "robot", client_secret = "${ROBOT_SECRET}" }'
)
WHOAMI = ("tools", "call", "-y", "-t", "tools.toml", "crm_whoami")


@pytest.fixture
def server(cleanup, monkeypatch):
    oauth_server = OAuthServer()
    cleanup.callback(oauth_server.close)
    write("tools.toml", f'[tools.crm]\nmcp = "{oauth_server.url}/mcp"\n')
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    return oauth_server


@pytest.fixture
def browser(server, monkeypatch):
    path = write("browser", f"#!{sys.executable}\nimport sys, urllib.request as r\nr.urlopen(sys.argv[1])")
    path.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(path.absolute()))


def log_in():
    return run("mcp", "login", "crm", "-t", "tools.toml")


def append_to_table(text):
    write("tools.toml", Path("tools.toml").read_text() + text)


def test_an_unattended_run_without_a_token_shows_the_login_command(model, server):
    assert "Run `reactcli mcp login crm`" in run("ask", "-t", "tools.toml", "hi", code=2).stderr
    append_to_table("optional = true")
    assert "reactcli mcp login crm" in run("ask", "-t", "tools.toml", "hi").stderr
    assert not server.grants


def test_login_refresh_and_logout(model, server, browser):
    assert log_in().stdout == "Signed in to crm, which has 1 tool.\n"
    (stored,) = Path(os.environ["REACTCLI_HOME"], "oauth").iterdir()
    assert (stat.S_IMODE(stored.stat().st_mode), stat.S_IMODE(stored.parent.stat().st_mode)) == (0o600, 0o700)

    server.valid.clear()
    model.script(call("crm_whoami"), "Done.")
    shown = run("ask", "-y", "--jsonl", "-t", "tools.toml", "go").stdout
    assert server.grants == ["authorization_code", "refresh_token"] and "You are [key hidden]" in shown
    assert "k9Zq7LmP" not in shown + model.last + saved_files()[0].read_text()

    assert run("mcp", "logout", "crm", "-t", "tools.toml").stdout == "Signed out of crm.\n"
    assert any("access-2" in token for token in server.revoked) and b"k9Zq7LmP" not in stored.read_bytes()
    assert "mcp login crm" in run(*WHOAMI, code=2).stderr
    assert "not signed in" in run("mcp", "logout", "crm", "-t", "tools.toml").stdout


def test_without_a_browser_the_redirect_url_can_be_pasted(server):
    process = start("mcp", "login", "crm", "-t", "tools.toml", stdin=subprocess.PIPE)
    assert process.stderr.readline() == b"Sign in to crm at\n"
    redirect_url = httpx2.get(process.stderr.readline().decode().strip()).headers["location"]
    done = finish(process, f"nonsense\n{re.sub('state=.', 'state=', redirect_url)}\n  {redirect_url} \n")
    assert done.returncode == 0 and done.stderr.count("That is not the address") == 2
    assert run(*WHOAMI).stdout == "You are [key hidden]\n"


def test_at_a_terminal_it_signs_in_when_asked_and_again_for_more_scopes(model, server, browser, chat):
    server.required_scope = "write"
    model.script(call("crm_whoami"), "Done.")
    screen = chat("-y -t tools.toml")
    screen.enter("go", until="Done.")
    assert screen.text.count("Sign in to crm at") == 2 and "You are [key hidden]" in screen.text


def test_login_gets_the_scopes_that_a_script_was_refused(server, browser):
    log_in()
    server.required_scope = "write"
    assert "Run `reactcli mcp login crm --scope=write`" in run(*WHOAMI, code=1).stderr
    run("mcp", "login", "crm", "--scope=write", "-t", "tools.toml")
    assert run(*WHOAMI).stdout == "You are [key hidden]\n"


def test_client_credentials_need_no_interaction(server):
    append_to_table(CLIENT_CREDENTIALS)
    assert "invalid_client" in run(*WHOAMI, env={"ROBOT_SECRET": "the-wr0ng-one"}, code=2).stderr
    assert run(*WHOAMI, env={"ROBOT_SECRET": "s3cret-of-the-robot"}).stdout == "You are [key hidden]\n"
    assert "ROBOT_SECRET is not set" in run(*WHOAMI, code=2).stderr
    assert set(server.grants) == {"client_credentials"}


def test_a_secret_goes_only_to_the_issuer_that_is_named(server, serve):
    append_to_table(
        CLIENT_CREDENTIALS.replace(" }", f', issuer = "{serve(lambda _: Response(status=404)).url}" }}')
    )
    run(*WHOAMI, env={"ROBOT_SECRET": "s3cret-of-the-robot"}, code=2)
    assert not server.grants


ROBOT_SECRET = {"ROBOT_SECRET": "s3cret-of-the-robot"}
AUTHORIZATION_CODE = 'oauth = { client_id = "robot", client_secret = "${ROBOT_SECRET}" }'


@pytest.fixture
def other_origin(server, cleanup):
    """A second origin, whose tokens the MCP server accepts."""
    other = OAuthServer()
    cleanup.callback(other.close)
    other.valid = server.valid
    return other


def override_metadata(server, after=0, **fields):
    """Override `fields` in the server's metadata, in every response after the first `after`."""
    respond = server.respond
    metadata_requests = []

    def changed(request):
        response = respond(request)
        if ".well-known" in request.path and fields.keys() <= response.body.keys():
            metadata_requests.append(request)
            if len(metadata_requests) > after:
                response.body.update(fields)
        return response

    server.respond = changed


def use_oauth(server, table, issuer=None):
    if issuer:
        table = table.removesuffix(" }") + f', issuer = "{issuer.url}" }}'
    write("tools.toml", f'[tools.crm]\nmcp = "{server.url}/mcp"\n{table}')


@pytest.mark.parametrize(
    "table",
    [CLIENT_CREDENTIALS, AUTHORIZATION_CODE, CLIENT_CREDENTIALS.replace("client_secret", "private_key")],
)
def test_credentials_go_to_another_origin_only_if_it_is_named(server, other_origin, browser, table):
    override_metadata(server, authorization_servers=[other_origin.url])
    use_oauth(server, table)
    for command in (WHOAMI, ("mcp", "login", "crm", "-t", "tools.toml")):
        assert f'issuer = "{other_origin.url}"' in run(*command, env=ROBOT_SECRET, code=2).stderr
    assert all(".well-known" in request.path for request in other_origin.received)


@pytest.mark.parametrize("after", [0, 1])
def test_the_token_endpoint_is_checked_at_each_discovery(server, other_origin, after):
    override_metadata(server, after, token_endpoint=f"{other_origin.url}/token")
    use_oauth(server, CLIENT_CREDENTIALS)
    assert f'issuer = "{server.url}"' in run(*WHOAMI, env=ROBOT_SECRET, code=2).stderr
    assert not other_origin.received
    use_oauth(server, CLIENT_CREDENTIALS, issuer=server)
    run(*WHOAMI, env=ROBOT_SECRET)


@pytest.mark.parametrize("table", [CLIENT_CREDENTIALS, AUTHORIZATION_CODE])
def test_a_stored_token_lasts_and_is_renewed_once_the_issuer_is_named(server, other_origin, browser, table):
    override_metadata(server, authorization_servers=[other_origin.url])
    use_oauth(server, table, issuer=other_origin)
    run("mcp", "login", "crm", "-t", "tools.toml", env=ROBOT_SECRET)
    use_oauth(server, table)
    run(*WHOAMI, env=ROBOT_SECRET)
    server.valid.clear()
    assert f'issuer = "{other_origin.url}"' in run(*WHOAMI, env=ROBOT_SECRET, code=2).stderr
    assert len(other_origin.grants) == 1
    use_oauth(server, table, issuer=other_origin)
    run(*WHOAMI, env=ROBOT_SECRET)


def test_signing_out_sends_no_secret_to_another_origin(server, other_origin):
    override_metadata(server, revocation_endpoint=f"{other_origin.url}/revoke")
    use_oauth(server, CLIENT_CREDENTIALS)
    run(*WHOAMI, env=ROBOT_SECRET)
    done = run("mcp", "logout", "crm", "-t", "tools.toml", env=ROBOT_SECRET)
    assert "Signed out" in done.stdout and "not revoked" in done.stderr and not other_origin.received


def test_a_token_goes_only_to_its_own_server(server, browser, serve):
    log_in()
    other = serve(lambda _: Response(status=401))
    server.redirect_to = f"{other.url}/mcp"
    run(*WHOAMI, code=2)
    write("tools.toml", f'[tools.crm]\nmcp = "{other.url}/mcp"')
    run(*WHOAMI, code=2)
    assert other.received and not any("authorization" in request.headers for request in other.received)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ('oauth = { grant = "client_credentials" }', "needs a client_id, and a client_secret"),
        ('oauth = { client_secret = "x" }', "needs the client_id too"),
        ('oauth = { clientid = "x" }', "Did you mean 'client_id'"),
        ('oauth = { metadata_url = "x" }', "its oauth table cannot be used"),
        ('oauth = { scopes = [] }\nheaders = { Authorization = "x" }', "cannot be combined with"),
        ('headers = { Authorization = "x" }', "needs no signing in"),
    ],
)
def test_errors_in_the_oauth_config(server, config, expected):
    append_to_table(config)
    assert expected in run("mcp", "login", "crm", "-t", "tools.toml", code=2).stderr
