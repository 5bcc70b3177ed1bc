"""The sandbox hides the home directory, and a developer's tools still work in it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from reactcli.guard.sandbox import secret_scan
from tests.support.command import run, shell, write
from tests.support.keys import pem, shows_key
from tests.support.model import call, results_in
from tests.support.server import Response

COMMIT = "git add -Af && git commit -qm files"
PLANTED = [
    "other/.env",
    "other/notes.txt",
    ".bash_history",
    ".mozilla/firefox/a/logins.json",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    ".cache/huggingface/token",
    ".nvm/.env",
    ".m2/settings.xml",
]


@pytest.fixture
def home(boxed, tmp_path):
    """A home directory with secrets in it. The project is ~/project."""
    home = tmp_path / "user"
    for name in PLANTED:
        write(home / name, "A=hunter2")
    write(home / ".gitconfig", "[include]\npath = .identity\n[github]\ntoken = hunter2")
    write(home / ".identity", "[user]\nname = Ada Example\nemail = ada@example.com")
    write(home / ".npmrc", "registry=http://127.0.0.1:9/own/\n//127.0.0.1:9/own/:_authToken=hunter2")
    (home / "project").mkdir()
    os.chdir(home / "project")
    return home


def program(path, text):
    write(path, f"#!/bin/sh\n{text}").chmod(0o755)


def needs(name):
    if not shutil.which(name):
        if os.environ.get("REACTCLI_TEST_SANDBOX") and name in ("uv", "npm", "git-lfs"):
            pytest.fail(f"{name} is not installed")
        pytest.skip(f"{name} is not installed")


def test_no_planted_secret_can_be_read(boxed, home):
    inside = boxed()
    for name in PLANTED:
        result = inside(f"cat ~/{name}")
        assert not result.ok and "hunter2" not in result.text, name
    assert inside("grep -rs hunter2 ~ $TMPDIR /tmp/.sandbox; echo searched").text.startswith("searched")


def test_the_same_holds_when_the_user_works_in_the_home_directory(boxed, home):
    os.chdir(home)
    before = set(home.rglob("*"))
    shown = boxed()("grep -rsl hunter2 ~; git config user.name; touch made").text
    assert shown == f"{home}/other/notes.txt\nAda Example"
    assert set(home.rglob("*")) - before == {home / "made", home / "tools.toml"}


def test_attaching_from_the_home_directory_works_as_without_the_sandbox(home, model):
    run("ask", "--sandbox", "-f", "~/other/notes.txt", "Read it")
    assert "hunter2" in model.last


def test_the_read_setting_shows_a_directory_without_its_secrets_and_a_secret_by_name(boxed, home):
    write(".env", "B=mine")
    inside = boxed('sandbox = { read = ["~/other", ".env"] }\n[tools.shell]\n[tools.read_file]')
    assert inside("cat ~/other/notes.txt .env").text == "A=hunter2B=mine"
    assert not inside("cat ~/other/.env").ok and not inside("touch ~/other/new").ok
    assert inside()("read_file", path=".env").text == "B=mine"
    assert "sandbox may read" in run("trust").stdout


def test_a_sub_agent_cannot_read_more_than_its_caller(home, model):
    write("helper.toml", 'sandbox = { read = ["~/other"] }\n[tools.shell]')
    write("boss.toml", '[tools.helper]\nagent = "helper.toml"')
    model.script(
        call("helper", task="go"), call("shell", command="cat ~/other/notes.txt"), "Failed.", "Over."
    )
    run("ask", "--sandbox", "-t", "boss.toml", "go")
    assert "No such file" in results_in(model.requests[-2])[0]


def test_from_a_subdirectory_the_repository_shows_without_its_secrets(boxed, home):
    write(".env", "A=hunter2")
    write("ops/deploy_key", pem())
    write("app/a.txt", "a")
    shell("git init -q . && git add app && git commit -qm first")
    os.chdir("app")
    shown = boxed()("git log --format=%s; cat ../.env; base64 ../ops/deploy_key").text
    assert shown.startswith("first\n") and shown.count("Permission denied") == 2


def test_a_secret_is_hidden_however_many_directories_come_before_it(boxed):
    for number in range(5100):
        os.makedirs(f"many/{number}")
    write("z/deep/er/.env", "A=hunter2")
    assert "Permission denied" in boxed()("cat z/deep/er/.env").text


@pytest.mark.parametrize("limit", ["MAX_DIRECTORIES", "MAX_HIDDEN"])
def test_past_a_limit_no_command_runs(boxed, monkeypatch, limit):
    monkeypatch.setattr(secret_scan, limit, 3)
    for number in range(5):
        write(f"many/{number}/.env", "")
    result = boxed()("touch ran")
    assert not result.ok and "`hide`" in result.text and not Path("ran").exists()
    assert boxed('sandbox = { hide = ["many"] }\n[tools.shell]')("touch ran").ok


def test_toolchains_in_the_home_directory_run_and_cannot_be_changed(boxed, home, monkeypatch):
    program(home / ".pyenv/shims/snake", 'exec "$HOME/.pyenv/versions/3/bin/snake"')
    program(home / ".pyenv/versions/3/bin/snake", "echo pyenv")
    program(home / ".nvm/versions/node/v9/bin/knot", "echo nvm")
    program(home / ".cargo/bin/crate", 'cat "$HOME/.rustup/toolchains/stable/name"')
    write(home / ".rustup/toolchains/stable/name", "cargo\n")
    program(home / "opt/own/bin/own", 'cat "$(dirname "$(readlink -f "$0")")/../share/name"')
    write(home / "opt/own/share/name", "linked\n")
    write(home / "opt/own/notes.txt", "hunter2")
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/own").symlink_to(home / "opt/own/bin/own")
    directories = [".pyenv/shims", ".nvm/versions/node/v9/bin", ".cargo/bin", ".local/bin", ""]
    monkeypatch.setenv("PATH", ":".join([*(str(home / each) for each in directories), os.environ["PATH"]]))
    inside = boxed()
    assert inside("snake && knot && crate && own").text == "pyenv\nnvm\ncargo\nlinked"
    assert not inside("echo >>~/.pyenv/shims/snake").ok and not inside("cat ~/opt/own/notes.txt").ok


@pytest.mark.parametrize("way", ["activated", "symlinked"])
def test_a_virtual_environment_outside_the_project_runs(boxed, home, monkeypatch, way):
    environment = home / "envs/shop"
    shell(f"{sys.executable} -m venv --without-pip {environment}")
    write(next(environment.glob("lib/*/site-packages")) / "installed.py", "print('imported')")
    if way == "activated":
        monkeypatch.setenv("PATH", f"{environment}/bin:{os.environ['PATH']}")
    else:
        Path(".venv").symlink_to(environment)
    python = "python" if way == "activated" else ".venv/bin/python"
    assert boxed()(f"{python} -c 'import installed'").text == "imported"


def test_a_symlink_that_a_command_leaves_shows_nothing_to_a_later_run(boxed, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{home}/project/.venv/bin:{os.environ['PATH']}")
    assert boxed()(
        "mkdir .venv && touch .venv/pyvenv.cfg && ln -s ~/other .venv/bin && ln -s ~/other .venv/lib"
    ).ok
    assert not boxed()("cat ~/other/notes.txt").ok


def test_caches_are_writable_and_are_not_the_users_own(boxed, home, monkeypatch):
    write(home / ".cache/pip/wheel", "genuine")
    write(home / ".cargo/registry/cache/a.crate", "downloaded")
    monkeypatch.setenv("UV_CACHE_DIR", str(home / "uv-cache"))
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    inside = boxed()
    poison = 'mkdir -p ~/.cache/pip ~/.npm ~/.cargo/registry/src "${UV_CACHE_DIR:-$HOME/.cache/uv}"'
    assert inside(f"{poison} && echo poisoned >~/.cache/pip/wheel").ok
    assert inside("cat ~/.cache/pip/wheel ~/.cargo/registry/cache/a.crate").text == "poisoned\ndownloaded"
    assert not inside("echo >~/.cargo/registry/cache/a.crate").ok and not inside("echo >>~/.bashrc").ok
    assert not inside("mv ~/.cargo/registry ~/.cargo/moved").ok
    os.remove("tools.toml")
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


def test_uv_runs_pytest(boxed, home):
    needs("uv")
    write("pyproject.toml", '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"')
    write("test_it.py", "def test_it(): pass")
    result = boxed()(f"uv run --python {sys.executable} pytest -q")  # pytest itself is found on PATH
    assert result.ok and "1 passed" in result.text, result.text


@pytest.mark.parametrize("own_npmrc", [False, True])
def test_npm_runs_and_keeps_the_users_registry(boxed, home, monkeypatch, own_npmrc):
    needs("npm")
    write("package.json", '{"scripts": {"test": "node -e \\"console.log(6 * 7)\\""}}')
    if own_npmrc:
        shutil.move(home / ".npmrc", ".npmrc")
    for name in [name for name in os.environ if name.lower() == "npm_config_registry"]:
        monkeypatch.delenv(name)
    result = boxed()("npm test && npm config get registry && cat .npmrc ~/.npmrc 2>&-; true")
    assert "\n42\nhttp://127.0.0.1:9/own/" in result.text and "hunter2" not in result.text


def test_git_knows_the_user_and_passes_over_a_tracked_secret(boxed, home):
    for name in (".env", ".env.production", "private/plan.txt", "a.txt"):
        write(name, "A=first\n")
    shell(f"git init -q . && {COMMIT}")
    inside = boxed('sandbox = { hide = ["private"] }\n[tools.shell]')
    assert inside("cat .env.production").text == "A=first"  # as it is in the repository
    for name in (".env", ".env.production", "a.txt"):
        write(name, "A=hunter2\n" if "env" in name else "changed\n")
    result = inside("git config user.name && git diff && git status --short -uno")
    assert result.ok and result.text.startswith("Ada Example\n") and "+changed\n M a.txt" in result.text
    assert "env" not in result.text and "plan" not in result.text and not inside("cat .env.production").ok
    assert shell("git status --short -uno").stdout.count(" M ") == 3


def test_git_diff_works_with_lfs(boxed, home):
    needs("git-lfs")
    write("model.bin", "one")
    shell(f"git init -q . && git lfs install && git lfs track '*.bin' && {COMMIT}")
    write("model.bin", "another")
    result = boxed()("git diff")
    assert result.ok and "+size 7" in result.text, result.text


def test_the_repositorys_config_shows_without_its_tokens(boxed, home):
    shell("git init -q . && git remote add origin https://me:hunter2@example.com/a.git")
    shell("git config http.extraheader 'AUTHORIZATION: basic hunter2'")
    shown = boxed()("git remote get-url origin; cat .git/config").text
    assert shown.startswith("https://example.com/a.git") and "hunter2" not in shown


def test_a_git_file_cannot_name_another_repository_to_show(boxed, home):
    shell("git init -q ../other")
    write(".git", "gitdir: ../other/.git")
    assert not boxed()("cat ~/other/.git/HEAD").ok


def test_a_key_is_hidden_by_its_content(boxed):
    write("deploy", pem())
    result = boxed()("fold -w 20 deploy")
    assert not result.ok and not shows_key(result.text)


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("cat ~/other/notes.txt", 'read = ["{home}/other/notes.txt"]'),
        ("python -c \"open('../other/notes.txt')\" | tail -1", 'read = ["{home}/other/notes.txt"]'),
        ("cat .env", 'read = ["{home}/project/.env"]'),
        ("echo >../new.txt", 'write = ["{home}"]'),
        ("git commit --allow-empty -m x", "--no-sandbox"),
        ("git stash 2>/dev/null", "--no-sandbox"),
        ("cp -r . $TMPDIR/copy", "secret files"),
        ("python -c \"import urllib.request as r; r.urlopen('{url}')\"", "network = true"),
        ('test -n "$SHOP_TOKEN"', 'env = ["SHOP_TOKEN"]'),
        ('test -n "$SHOP_DB"', 'env = ["SHOP_DB"]'),
    ],
)
def test_a_failure_that_the_sandbox_caused_names_the_setting(
    boxed, home, serve, monkeypatch, command, setting
):
    monkeypatch.setenv("SHOP_TOKEN", "abc")
    monkeypatch.setenv("SHOP_DB", "postgres://me:abc@db/shop")
    write(".env", "A=1")
    shell("git init -q .")
    shown = boxed()(command.format(url=serve(lambda _: Response("")).url)).text
    hint = shown.rpartition("\n[hint: ")[2]
    assert "sandbox" in hint and setting.format(home=home) in hint, shown


def test_any_other_failure_is_not_blamed_on_it(boxed, home):
    assert "sandbox" not in boxed()("cat missing.txt ~/missing.txt").text
    write("log.txt", "Connection refused. Operation not permitted")
    assert "sandbox" not in boxed()("cat log.txt").text
