"""The sign-in to an MCP server that a release has stored still holds."""

import pytest

from tests.support.command import run
from tests.support.mcp_helpers import OAuthServer
from tests.support.releases import Release


@pytest.mark.parametrize("number", [2, 3])
def test_an_oauth_token_is_used_and_refreshed_with_no_new_sign_in(workdir, model, cleanup, number):
    cleanup.callback((server := OAuthServer()).close)
    Release(number, workdir, model.url).restore_oauth(server.url)

    whoami = ("tools", "call", "-y", "-t", "tools.toml", "crm_whoami")
    server.valid["access-1-k9Zq7LmP"] = ""
    assert run(*whoami).stdout == "You are [key hidden]\n" and not server.grants
    server.valid.clear()
    assert run(*whoami).stdout == "You are [key hidden]\n" and server.grants == ["refresh_token"]
    (refresh,) = (request for request in server.received if request.path == "/token")
    assert b"refresh_token=refresh-access-1-k9Zq7LmP" in refresh.body
