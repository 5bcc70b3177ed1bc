"""`reactcli mcp import`."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from reactcli.core.errors import UsageError
from reactcli.spec.mcp_import import convert_to_toml
from tests.support.command import run, shell, write

GIT = {"mcp": ["uvx", "mcp-server-git"]}


def import_config(text):
    warnings = []
    return tomllib.loads(convert_to_toml(text, "x.json", warnings.append))["tools"], "\n".join(warnings)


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
def test_the_config_formats_of_other_programs(text):
    assert import_config(text) == ({"git": GIT}, "")


def test_secrets_are_not_copied_and_nothing_is_dropped_without_a_warning():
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
    tables, warnings = import_config(json.dumps({"mcpServers": servers}))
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
    for message in (
        "Set CRM_AUTHORIZATION in .env",
        "Left out off",
        "odd: cwd is not supported",
        "Left out none",
    ):
        assert message in warnings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        ('{"a": \n]', "line 2"),
        ("[]", "not a JSON object"),
        ("{}", "no MCP server"),
        ("[" * 9999, "nested"),
    ],
    ids=str.__len__,
)
def test_a_file_that_cannot_be_used(text, message):
    with pytest.raises(UsageError, match=message):
        import_config(text)


def test_login_suggests_the_nearest_server_name():
    write("tools.toml", '[tools.crm]\nmcp = "http://127.0.0.1:1"')
    assert "Did you mean 'crm'" in run("mcp", "login", "cmr", "-t", "tools.toml", code=2).stderr


def import_server(**server):
    tables, warnings = import_config(json.dumps({"mcpServers": {"s": server}}))
    return tables["s"], warnings


@pytest.mark.parametrize(
    ("arguments", "last"),
    [
        (["--header", "Authorization: Bearer hunter2"], "Authorization: Bearer ${S_AUTHORIZATION}"),
        (["--header=X-Api-Key:hunter2"], "--header=X-Api-Key:${S_X_API_KEY}"),
        (["--api-key", "hunter2"], "${S_API_KEY}"),
        (["--accessToken=hunter2&more"], "--accessToken=${S_ACCESSTOKEN}"),
        (["-e", "GITHUB_TOKEN=hunter2"], "GITHUB_TOKEN=${GITHUB_TOKEN}"),
        (["--env=DB_PASSWORD=hunter2 x"], "--env=DB_PASSWORD=${DB_PASSWORD}"),
        (["-u", "bob:hunter2"], "bob:${S_PASSWORD}"),
        (["postgresql://bob:hunter2@localhost/db"], "postgresql://bob:${S_PASSWORD}@localhost/db"),
        (["redis://:hunter2@a/b@localhost:6379"], "redis://:${S_PASSWORD}@localhost:6379"),
        (["Server=db;User Id=sa;Password=hunter2 x;"], "Server=db;User Id=sa;Password=${S_PASSWORD};"),
        (["host=db password=hunter2 user=bob"], "host=db password=${S_PASSWORD} user=bob"),
        (["bob:hunter2@tcp(db:3306)/shop"], "bob:${S_PASSWORD}@tcp(db:3306)/shop"),
        (["--config", '{"apiKey":"hunter2","n":"1"}'], '{"apiKey":"${S_APIKEY}","n":"1"}'),
        (["--config", r'"{\"apiKey\":\"hunter2\"}"'], r'"{\"apiKey\":\"${S_APIKEY}\"}"'),
        (["serve --token hunter2 -v"], "serve --token ${S_TOKEN} -v"),
        (["-k", "hunter2Xk93mQ7vLp2Zr8"], "${S_K_SECRET}"),
        (["sk-hunter2-example"], "${S_TOKEN}"),
        (["https://example.com/sse?key=hunter2"], "https://example.com/sse?key=${S_KEY}"),
    ],
)
def test_a_secret_in_an_argument_becomes_a_variable(arguments, last):
    table, warnings = import_server(command="srv", args=arguments)
    assert table == {"mcp": ["srv", *arguments[:-1], last]}
    assert "in .env" in warnings and "hunter2" not in warnings


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("example.com/mcp?a=1&token=abc&b=2", "example.com/mcp?a=1&token=${S_TOKEN}&b=2"),
        ("bob:abc@example.com:8443/mcp", "bob:${S_PASSWORD}@example.com:8443/mcp"),
        ("abc@example.com/mcp", "${S_TOKEN}@example.com/mcp"),
        ("example.com/s/ZjE4YjQ2ODktM2E0Yi00==/mcp", "example.com/s/${S_TOKEN}/mcp"),
        ("example.com/a-9Xk_3mQ7-vL2p_Z8r/sse", "example.com/${S_TOKEN}/sse"),
        ("example.com/123e4567-e89b-12d3-a456-426614174000/mcp", "example.com/${S_TOKEN}/mcp"),
        ("example.com/token/abc/mcp", "example.com/token/${S_TOKEN}/mcp"),
        ("example.com/mcp?key=${input:my-key}", "example.com/mcp?key=${MY_KEY}"),
    ],
)
def test_a_secret_in_a_url_becomes_a_variable(url, expected):
    assert import_server(url=f"https://{url}")[0] == {"mcp": f"https://{expected}"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["--key-file", "a.pem", "--port=5432", "--max-tokens", "4000", "--no-auth", "data"],
        ["-y", "@modelcontextprotocol/server-filesystem@2025.8.21", "/Users/ann/Projects2024"],
        ["run", "-u", "1000:1000", "-e", "GITHUB_TOKEN", f"ghcr.io/a/b@sha256:{'3f' * 32}"],
        ["--auth-type", "basic", "--credentials", "./google.json", "Llama-3.1-8B-Instruct-Turbo"],
        ["postgresql://bob@localhost:5432/db", "https://example.com:8443/v1/mcp?user=a@b.org"],
        ["mcp-server-keycloak:latest", "keycloak/server:26", "--header", "Authorization:${AUTH_HEADER}"],
        ["sh", "-c", 'srv --token "$(cat token.txt)" --api-key $KEY ${name}'],
        ["node", "-e", "const port = 1; serve(`${port}`)"],
    ],
)
def test_arguments_that_are_not_secrets_are_copied(arguments):
    assert import_server(command="srv", args=arguments) == ({"mcp": ["srv", *arguments]}, "")


@pytest.mark.parametrize(
    "code",
    [
        "printf '%s|' --api-key SECRET",
        "printf '%s|' --header 'Authorization: Bearer SECRET' && echo done",
        'printf "%s|" "postgres://bob:SECRET@db/$HOME"',
        "export API_TOKEN=SECRET; printenv API_TOKEN",
    ],
)
def test_shell_code_gets_its_secret_through_env(code):
    table, _ = import_server(command="sh", args=["-c", code.replace("SECRET", "hunter2")])
    (variable,) = table["env"]
    assert "hunter2" not in str(table) and table["env"] == {variable: f"${{{variable}}}"}
    before = subprocess.check_output(["sh", "-c", code.replace("SECRET", "hunter2")], text=True)
    after = subprocess.check_output(table["mcp"], env=os.environ | {variable: "a b'; $x"}, text=True)
    assert after == before.replace("hunter2", "a b'; $x")


def test_shell_code_in_a_container_is_passed_its_variables():
    table, _ = import_server(command="docker", args=["run", "img", "sh", "-c", "srv --token ${env:T}"])
    assert table == {
        "mcp": ["docker", "run", "-e", "T", "img", "sh", "-c", "srv --token ${T}"],
        "env": {"T": "${T}"},
    }


def test_a_secret_in_non_shell_code_leaves_the_server_out():
    servers = {"git": {"command": "a"}, "s": {"command": "python", "args": ["-c", "run(token='hunter2')"]}}
    tables, warnings = import_config(json.dumps(servers))
    assert list(tables) == ["git"] and "Move that to env" in warnings and "hunter2" not in warnings


def test_a_secret_inside_a_setting_becomes_a_variable():
    table, _ = import_server(command="a", env={"HEADERS": '{"Authorization": "Bearer hunter2"}'})
    assert table["env"] == {"HEADERS": '{"Authorization": "Bearer ${S_AUTHORIZATION}"}'}


def test_different_secrets_get_different_variables():
    servers = {
        name: {"command": "x", "env": {"API_KEY": key * 4}} for name, key in zip("abc", "121", strict=True)
    }
    tables, _ = import_config(json.dumps(servers))
    assert [table["env"]["API_KEY"] for table in tables.values()] == [
        "${API_KEY}",
        "${API_KEY_2}",
        "${API_KEY}",
    ]
