"""`reactcli mcp import`."""

import json
import tomllib
from pathlib import Path

import pytest

from reactcli.core.errors import UsageError
from reactcli.spec.importing import as_tables
from tests.support.command import run, shell, write

GIT = {"mcp": ["uvx", "mcp-server-git"]}


def imported(text):
    warnings = []
    return tomllib.loads(as_tables(text, "x.json", warnings.append))["tools"], "\n".join(warnings)


def test_the_tables_can_be_appended_and_used():
    Path("tools.toml").write_text("[tools.calculate]")
    servers = {"mcpServers": {"World Time": {"command": "mcp-server-time", "env": {"TZ": "Asia/Tokyo"}}}}
    Path("host.json").write_text(json.dumps(servers, indent=2), "utf-16", newline="\r\n")
    shell("reactcli mcp import host.json >> tools.toml")
    assert "World_Time_convert_time(" in run("tools", "list", "-t", "tools.toml").stdout
    assert run("mcp", "import", "-", stdin=json.dumps(servers)).stdout in Path("tools.toml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"git": {"command": "uvx", "args": ["mcp-server-git"], "env": {}}}}',
        '// mine\n{"servers": {"git": {"type": "stdio", "command": "uvx", "args": ["mcp-server-git",],},}}',
        '{"mcp": {"servers": {"git": {"command": "uvx mcp-server-git"}}}, "editor.fontSize": 12}',
        '{"context_servers": {"git": {"command": {"path": "uvx", "args": ["mcp-server-git"]}}}}',
        '{"mcp": {"git": {"type": "local", "command": ["uvx", "mcp-server-git"], "enabled": true}}}',
        '{"git": {"command": "uvx", "args": ["mcp-server-git"]}}',
    ],
)
def test_the_forms_of_other_programs(text):
    assert imported(text) == ({"git": GIT}, "")


def test_secrets_are_not_copied_and_nothing_is_dropped_in_silence():
    servers = {
        "crm": {
            "url": "https://crm.example/mcp",
            "headers": {"Authorization": "Bearer abc123", "X-Team": "7"},
        },
        "shell": {
            "command": "a",
            "env": {"API_KEY": "abc123", "PORT": 80, "A": "${env:B}", "C": "${input:c-d}"},
        },
        "off": {"command": "b", "disabled": True},
        "odd": {"command": "c", "cwd": "/srv", "autoApprove": []},
        "none": {},
    }
    tables, warnings = imported(json.dumps({"mcpServers": servers}))
    assert tables == {
        "crm": {
            "mcp": servers["crm"]["url"],
            "headers": {"Authorization": "Bearer ${CRM_AUTHORIZATION}", "X-Team": "7"},
        },
        "shell_mcp": {
            "mcp": ["a"],
            "env": {"API_KEY": "${API_KEY}", "PORT": "80", "A": "${B}", "C": "${C_D}"},
        },
        "odd": {"mcp": ["c"]},
    }
    for said in ("Set CRM_AUTHORIZATION in .env", "Left out off", "odd: cwd has no place", "Left out none"):
        assert said in warnings


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not JSON"),
        ('{"a": \n]', "line 2"),
        ("[]", "not a JSON object"),
        ("{}", "no MCP server"),
        ("[" * 9999, "nested"),
    ],
    ids=str.__len__,
)
def test_a_file_that_cannot_be_used(text, said):
    with pytest.raises(UsageError, match=said):
        imported(text)


def test_login_names_the_servers_that_there_are():
    write("tools.toml", '[tools.crm]\nmcp = "http://127.0.0.1:1"')
    assert "Did you mean 'crm'" in run("mcp", "login", "cmr", "-t", "tools.toml", code=2).stderr


@pytest.mark.parametrize(
    ("server", "is_secret"),
    [
        ({"command": "pg", "args": ["postgresql://bob:hunter22@localhost/db"]}, True),
        ({"command": "pg", "args": ["--api-key", "abc"]}, True),
        ({"url": "https://example.com/mcp?a=1&token=abc"}, True),
        ({"command": "pg", "args": ["--key-file", "a.pem", "--port=5432"]}, False),
    ],
)
def test_a_secret_that_has_to_stay_is_pointed_out(server, is_secret):
    assert ("secret" in imported(json.dumps({"mcpServers": {"pg": server}}))[1]) == is_secret
