"""Every part of reactcli detects the same secrets: by name, by location and by content."""

import base64
import os
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reactcli.guard.secrets import (
    DiffFilter,
    Secrets,
    is_secret_file,
    sanitize_environment,
    strip_credentials,
)
from reactcli.spec.context import AgentContext
from tests.support.command import run, saved_files, shell, write
from tests.support.keys import KEY_LINES, contains_key, pem, service_account
from tests.support.model import call, results_in

FILE_TOOLS = "[tools.read_file]\n[tools.search_files]\n[tools.write_file]\nallow = ['*']"
COMMIT = "git add -Af && git -c user.name=a -c user.email=a@example.com commit -qm files"
SECRET_FILES = {
    "deploy_key": pem("OPENSSH PRIVATE KEY"),
    "service-account.json": service_account(),
    "signing.asc": pem("PGP PRIVATE KEY BLOCK"),
    "k8s/tls.yaml": f"tls.key: {base64.b64encode(pem().encode()).decode()}",
    ".npmrc": "//registry.example.com/:_authToken=hunter2",
    **dict.fromkeys([".env-prod", ".env~", "server.key.bak", "#.env#", "a/.ENV.Local"], "A=hunter2"),
    **dict.fromkeys(["site.pem.2026-01-02", "site.key (1)", ".SSH/config", ".bash_history"], "hunter2"),
}


@pytest.mark.parametrize("name", SECRET_FILES)
def test_a_secret_file_is_not_attached_read_or_searched(model, agent, load, name):
    write(name, SECRET_FILES[name])
    write("notes.txt", "Plain notes.")
    agent()("What is here?", files=".")
    assert "Plain notes." in model.last and name not in model.last
    use = load(FILE_TOOLS, AgentContext())
    assert use("read_file", path=name).outcome == "denied"
    assert use("write_file", path=name, content="").outcome == "denied"
    assert use("search_files", pattern=r"hunter|KEY|tls\.", include_ignored=True).text.startswith(
        "No matches"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env.example", "KEY="),
        (".env-sample", "KEY="),
        (".environment", "test"),
        ("keys.py", 'HEADER = "-----BEGIN PRIVATE KEY-----"'),
        ("certificate.crt", pem("CERTIFICATE")),
        (".npmrc", "registry=https://registry.example.com/\n//registry.example.com/:_authToken=${NPM_TOKEN}"),
    ],
)
def test_samples_and_lookalikes_are_not_secret_files(name, text):
    assert not is_secret_file(write(name, text), Path.cwd())


def test_utf16_private_key_is_detected():
    Path("deploy").write_text(pem(), "utf-16")
    assert is_secret_file("deploy", Path.cwd())


def test_explicitly_attached_secret_file_is_sent(model, agent):
    agent()("Which kind of key is it?", files=write("deploy_key", pem()))
    assert contains_key(model.last)


def test_private_key_in_source_code_is_masked_everywhere(model, agent, load):
    write("app.py", f'KEY = """{pem()}"""\nTOKEN = "ghp_{"a1B2" * 9}"\nprint("ready")')
    agent()("What is here?", files=".")
    use = load(f"{FILE_TOOLS}\n[tools.shell]")
    texts = [
        model.last,
        use("read_file", path="app.py", start_line=3, line_numbers=True).text,
        use("search_files", pattern=".").text,
        use("shell", command="cat app.py").text,
        use("shell", command="head -5 app.py; tail -1 app.py").text,
    ]
    for text in texts:
        assert "ready" in text and not contains_key(text) and "a1B2" not in text
    assert f"{len(KEY_LINES) + 5}\tprint" in texts[1]


def test_code_that_handles_keys_is_not_masked():
    code = 'a = "-----BEGIN PRIVATE KEY-----"\nb = stripWhitespace(text)\nc = "-----END PRIVATE KEY-----"'
    assert Secrets().mask(code) == code


@pytest.mark.parametrize(
    "name",
    [
        ".config/gh/hosts.yml",
        ".local/share/reactcli/conversations/a/b.jsonl",
        ".mozilla/firefox/x/logins.json",
        "Library/Application Support/Google/Chrome/Login Data",
        ".zshrc",
    ],
)
def test_file_tools_cannot_read_application_data_in_the_home_directory(load, monkeypatch, workdir, name):
    monkeypatch.setenv("HOME", str(workdir))
    write(name, "token: hunter2")
    write("notes/todo.txt", "hunter, call back")
    use = load(FILE_TOOLS, AgentContext())
    assert use("read_file", path=name).outcome == "denied"
    assert use("search_files", pattern="hunter").text == "notes/todo.txt:1: hunter, call back"


def test_reactclis_own_data_is_protected_wherever_it_is(load, monkeypatch, workdir):
    monkeypatch.setenv("REACTCLI_HOME", str(workdir / "state"))
    write("state/conversations/a/b.jsonl", "hunter2")
    use = load(FILE_TOOLS, AgentContext())
    assert use("read_file", path="state/conversations/a/b.jsonl").outcome == "denied"
    assert use("search_files", pattern="hunter").text == "No matches."


def test_application_directory_chosen_by_the_user_is_accessible(load, model, agent, monkeypatch, workdir):
    monkeypatch.setenv("HOME", str(workdir))
    write(".config/nvim/init.lua", "set number")
    agent()("Explain", files="~/.config/nvim")
    assert "set number" in model.last
    os.chdir(".config/nvim")
    assert load(FILE_TOOLS, AgentContext())("read_file", path="init.lua").text == "set number"


@pytest.mark.parametrize("name", [".GIT/config", ".git/CONFIG", ".git/modules/lib/config", "ID_RSA"])
def test_secret_names_match_case_insensitively(load, name):
    write(name, "hunter2")
    assert load(FILE_TOOLS, AgentContext())("read_file", path=name).outcome == "denied"


def test_deny_rules_and_protected_paths_match_case_insensitively(load):
    write("Private/a.txt", "hunter2")
    use = load(
        FILE_TOOLS.replace("[tools.read_file]", "[tools.read_file]\ndeny = ['private']"), AgentContext()
    )
    assert use("read_file", path="Private/a.txt").outcome == "denied"
    assert use("write_file", path="TOOLS.toml", content="").outcome == "denied"


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        (".env", "color.ui=never"),
        ("config/secrets.yaml", "color.ui=always"),
        ("my app/é.env", "diff.noprefix=true"),
    ],
)
def test_a_pre_allowed_git_diff_leaves_out_a_tracked_secret_file(model, name, setting):
    write(name, "FIRST=kept1\nDB_LOGIN=old9\n")
    write("z.py", "a = 1\n")
    shell(f"git init -q . && git config {setting.replace('=', ' ')} && {COMMIT}")
    write(name, "FIRST=kept1\nDB_LOGIN=new9\n")
    write("z.py", "a = 2\n")
    model.script(call("shell", command="git diff"), "Over.")
    run("ask", "-a", "code", "What changed?")
    (output,) = results_in(model.requests[-1])
    assert "a = 2" in output and "holds secrets" in output
    for secret in ("kept1", "old9", "new9"):
        assert secret not in output + saved_files()[0].read_text()


def test_git_log_omits_secret_files_and_keeps_the_output_after_a_diff(load):
    write(".env", "DB_LOGIN=old9")
    shell(f"git init -q . && {COMMIT}")
    output = load("[tools.shell]")("shell", command="git log -p --graph; git show; echo ' M after'").text
    assert "old9" not in output and output.count("holds secrets") == 2 and output.endswith("\n M after")


DIFF = (
    b"diff --git a/.env b/.env\n--- a/.env\n+++ b/.env\n@@ -1,2 +1,2 @@ A=hunter\n"
    b" B=hunter\n-C=hunter\n+C=hunter2\n"
    b"diff --git a/a b/a\n@@ -1 +1 @@\n-old\n+new\nprogress 50%"
)


@given(st.lists(st.integers(0, len(DIFF))))
def test_diff_is_filtered_regardless_of_chunk_boundaries(split_points):
    diff_filter = DiffFilter()
    boundaries = [0, *sorted(split_points), len(DIFF)]
    output = b"".join(diff_filter.feed(DIFF[start:end]) for start, end in pairwise(boundaries))
    output += diff_filter.finish()
    assert b"hunter" not in output and output.endswith(DIFF[DIFF.index(b"diff --git a/a") :])


def test_exported_secrets_are_masked_and_ordinary_variables_are_not(model, workdir):
    secrets = {
        "GITHUB_TOKEN": "0123abcd4567efgh",
        "DATABASE_URL": "postgres://app:s3cr3t%21pass@db/app",
        "REDIS_URL": "redis://:tiny@cache",
        "MYSQL_PWD": "hunter2",
    }
    plain = {"GITHUB_SHA": "ab12" * 10, "MAX_TOKENS": "4096", "USE_AUTH": "true", "PWD": str(workdir)}
    write(".env.production", "STRIPE_SECRET=st-98765-zyxwv")
    model.script(call("shell", command="env; cat .env.production; echo got $GITHUB_TOKEN"), "Over.")
    run("ask", "--allow", "shell", "go", env=secrets | plain)
    (output,) = results_in(model.requests[-1])
    for secret in ("0123abcd", "s3cr3t", ":tiny@", "hunter2", "zyxwv"):
        assert secret not in output + saved_files()[0].read_text()
    assert "postgres://app:[key hidden]@db/app" in output
    assert all(f"{name}={value}" in output for name, value in plain.items())


def test_strip_credentials_removes_only_credentials():
    kept = '[remote "origin"]\n\turl = https://{}example.com/a.git\nalways-auth=true\n'
    credentials = "\textraheader = AUTHORIZATION: basic abc\n_password=abc\nnpmAuthToken: abc\n"
    assert strip_credentials(kept.format("me:abc@") + credentials) == kept.format("")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JDBC_URL", "jdbc:postgresql://db/app?user=a&password=Hunter2xyz"),
        ("DATABASE_URL", "host=db user=a password=Hunter2xyz"),
        ("SQL", "Server=db;User Id=sa;Pwd=Hunter2xyz;"),
        ("STORAGE", "AccountName=a;AccountKey=Hunter2xyz=="),
        ("REPOSITORY", "https://Hunter2xyzHunter2xyz@example.com/a"),
        ("MONGO", "mongodb://a:Hunter2/x@yz@db/a"),
        ("SLACK_WEBHOOK_URL", "https://example.com/services/T1/Hunter2xyz"),
    ],
)
def test_a_credential_in_a_connection_string_is_masked_and_withheld(name, value):
    secrets = Secrets()
    secrets.add_environment({name: value})
    assert "Hunter2" not in secrets.mask(f"{name}={value}")
    assert sanitize_environment({name: value}) == {}


def test_a_private_package_index_stays_in_the_sandbox_without_its_password():
    variables = {"PIP_INDEX_URL": "https://me:Hunter2xyz@example.com/simple", "URL": "http://a:80/b@c"}
    expected = variables | {"PIP_INDEX_URL": "https://example.com/simple"}
    assert sanitize_environment(variables) == expected


def test_ordinary_values_of_a_dotenv_do_not_garble_code():
    secrets = Secrets()
    secrets.add_environment(
        {
            "DATABASE_URL": "postgres://shop2024:shop2024@db/x",
            "JWT_SECRET": "test_secret",
            "TOKEN_EXPIRY": "86400000",
            "AUTH_REDIRECT_URI": "http://localhost:3000",
            "SECRET_MANAGER_REGION": "us-east-1",
        }
    )
    code = "import shop2024; test_secret_rotation(86400000, 'http://localhost:3000', 'us-east-1')"
    assert secrets.mask(code) == code
    assert secrets.mask("JWT_SECRET=test_secret") == "JWT_SECRET=[key hidden]"


def test_settings_that_only_mention_credentials_are_kept():
    config = (
        '[registry]\nglobal-credential-providers = [\n  "cargo:token",\n]\n'
        'credential-provider = "cargo:token"\nauth-type=web\n# auth is set in CI\n'
    )
    assert strip_credentials(config) == config


def test_placeholder_is_not_a_private_key():
    write("compose.yml", "key: |\n  -----BEGIN PRIVATE KEY-----\n  YOUR_KEY_HERE\n")
    assert not any(is_secret_file(name, Path.cwd()) for name in ("compose.yml", "sample.env", "secrets.tf"))
    assert all(is_secret_file(name, Path.cwd()) for name in ("client_secret_1.json", "prod.env.local"))


def test_a_removed_token_and_a_whitespace_check_show_no_secret(load):
    write(".npmrc", "//r/:_authToken=Hunter2xyz\n")
    write("service/.env", "A=1\n")
    write("a.txt", "one\n")
    shell(f"git init -q . && {COMMIT}")
    write(".npmrc", "//r/:_authToken=${NPM_TOKEN}\n")
    write("service/.env", "A=Hunter2xyz \n")
    write("a.txt", "two \n")
    use = load("[tools.shell]\nallow = ['git diff *']")
    for command in ("git diff", "git diff --check"):
        output = use("shell", command=command).text
        assert "+two" in output and "Hunter2" not in output
