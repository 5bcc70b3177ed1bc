"""The sandbox hides the home directory, but development tools still work inside it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from reactcli.core.errors import ToolError
from reactcli.guard.sandbox import secret_scan
from reactcli.guard.sandbox.git import IndexCopies
from reactcli.guard.sandbox.substitutes import Substitutes
from tests.support.command import run, shell, write
from tests.support.keys import contains_key, pem
from tests.support.model import call, results_in
from tests.support.server import Response

COMMIT = "git add -Af && git commit -qm files"
SECRET_PATHS = [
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
def home(start_sandbox, tmp_path):
    """Create a home directory that contains secrets, and change into the project at ~/project."""
    home = tmp_path / "user"
    for name in SECRET_PATHS:
        write(home / name, "A=hunter2")
    write(home / ".gitconfig", "[include]\npath = .identity\n[github]\ntoken = hunter2")
    write(home / ".identity", "[user]\nname = Ada Example\nemail = ada@example.com")
    write(home / ".npmrc", "registry=http://127.0.0.1:9/own/\n//127.0.0.1:9/own/:_authToken=hunter2")
    (home / "project").mkdir()
    os.chdir(home / "project")
    return home


def write_script(path, text):
    write(path, f"#!/bin/sh\n{text}").chmod(0o755)


def require_program(name):
    if not shutil.which(name):
        if os.environ.get("REACTCLI_TEST_SANDBOX") and name in ("uv", "npm", "git-lfs"):
            pytest.fail(f"{name} is not installed")
        pytest.skip(f"{name} is not installed")


def test_secrets_in_the_home_directory_cannot_be_read(start_sandbox, home):
    run_sandboxed = start_sandbox()
    for name in SECRET_PATHS:
        result = run_sandboxed(f"cat ~/{name}")
        assert not result.ok and "hunter2" not in result.text, name
    assert run_sandboxed("grep -rs hunter2 ~ $TMPDIR /tmp/.sandbox; echo searched").text.startswith(
        "searched"
    )


def test_secrets_stay_hidden_when_working_in_the_home_directory(start_sandbox, home):
    os.chdir(home)
    before = set(home.rglob("*"))
    output = start_sandbox()("grep -rsl hunter2 ~; git config user.name; touch made").text
    assert output == f"{home}/other/notes.txt\nAda Example"
    assert set(home.rglob("*")) - before == {home / "made", home / "tools.toml"}


def test_attaching_from_the_home_directory_works_as_without_the_sandbox(home, model):
    run("ask", "--sandbox", "-f", "~/other/notes.txt", "Read it")
    assert "hunter2" in model.last


def test_read_setting_exposes_a_secret_only_if_it_is_listed_itself(start_sandbox, home):
    write(".env", "B=mine")
    run_sandboxed = start_sandbox(
        'sandbox = { read = ["~/other", ".env"] }\n[tools.shell]\n[tools.read_file]'
    )
    assert run_sandboxed("cat ~/other/notes.txt .env").text == "A=hunter2B=mine"
    assert not run_sandboxed("cat ~/other/.env").ok and not run_sandboxed("touch ~/other/new").ok
    assert run_sandboxed()("read_file", path=".env").text == "B=mine"
    assert "sandbox may read" in run("trust").stdout


def test_a_sub_agent_cannot_read_more_than_its_parent(home, model):
    write("helper.toml", 'sandbox = { read = ["~/other"] }\n[tools.shell]')
    write("boss.toml", '[tools.helper]\nagent = "helper.toml"')
    model.script(
        call("helper", task="go"), call("shell", command="cat ~/other/notes.txt"), "Failed.", "Over."
    )
    run("ask", "--sandbox", "-t", "boss.toml", "go")
    assert "No such file" in results_in(model.requests[-2])[0]


def test_repository_is_visible_from_a_subdirectory_without_its_secrets(start_sandbox, home):
    write(".env", "A=hunter2")
    write("ops/deploy_key", pem())
    write("app/a.txt", "a")
    shell("git init -q . && git add app && git commit -qm first")
    os.chdir("app")
    output = start_sandbox()("git log --format=%s; cat ../.env; base64 ../ops/deploy_key").text
    assert output.startswith("first\n") and output.count("Permission denied") == 2


def test_a_secret_is_hidden_however_many_directories_come_before_it(start_sandbox):
    for number in range(5100):
        os.makedirs(f"many/{number}")
    write("z/deep/er/.env", "A=hunter2")
    assert "Permission denied" in start_sandbox()("cat z/deep/er/.env").text


@pytest.mark.parametrize("limit", ["MAX_DIRECTORIES", "MAX_HIDDEN"])
def test_no_command_runs_if_the_secret_scan_exceeds_a_limit(start_sandbox, monkeypatch, limit):
    monkeypatch.setattr(secret_scan, limit, 3)
    for number in range(5):
        write(f"many/{number}/.env", "")
    result = start_sandbox()("touch ran")
    assert not result.ok and "`hide`" in result.text and not Path("ran").exists()
    assert start_sandbox('sandbox = { hide = ["many"] }\n[tools.shell]')("touch ran").ok


def test_toolchains_in_the_home_directory_run_and_cannot_be_changed(start_sandbox, home, monkeypatch):
    write_script(home / ".pyenv/shims/snake", 'exec "$HOME/.pyenv/versions/3/bin/snake"')
    write_script(home / ".pyenv/versions/3/bin/snake", "echo pyenv")
    write_script(home / ".nvm/versions/node/v9/bin/knot", "echo nvm")
    write_script(home / ".cargo/bin/crate", 'cat "$HOME/.rustup/toolchains/stable/name"')
    write(home / ".rustup/toolchains/stable/name", "cargo\n")
    write_script(home / "opt/own/bin/own", 'cat "$(dirname "$(readlink -f "$0")")/../share/name"')
    write(home / "opt/own/share/name", "linked\n")
    write(home / "opt/own/notes.txt", "hunter2")
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/own").symlink_to(home / "opt/own/bin/own")
    directories = [".pyenv/shims", ".nvm/versions/node/v9/bin", ".cargo/bin", ".local/bin", ""]
    monkeypatch.setenv("PATH", ":".join([*(str(home / name) for name in directories), os.environ["PATH"]]))
    run_sandboxed = start_sandbox()
    assert run_sandboxed("snake && knot && crate && own").text == "pyenv\nnvm\ncargo\nlinked"
    assert (
        not run_sandboxed("echo >>~/.pyenv/shims/snake").ok
        and not run_sandboxed("cat ~/opt/own/notes.txt").ok
    )


@pytest.mark.parametrize("setup", ["activated", "symlinked"])
def test_a_virtual_environment_outside_the_project_runs(start_sandbox, home, monkeypatch, setup):
    environment = home / "envs/shop"
    shell(f"{sys.executable} -m venv --without-pip {environment}")
    write(next(environment.glob("lib/*/site-packages")) / "installed.py", "print('imported')")
    if setup == "activated":
        monkeypatch.setenv("PATH", f"{environment}/bin:{os.environ['PATH']}")
    else:
        Path(".venv").symlink_to(environment)
    python = "python" if setup == "activated" else ".venv/bin/python"
    assert start_sandbox()(f"{python} -c 'import installed'").text == "imported"


def test_symlink_created_by_a_command_exposes_nothing_to_a_later_run(start_sandbox, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{home}/project/.venv/bin:{os.environ['PATH']}")
    assert start_sandbox()(
        "mkdir .venv && touch .venv/pyvenv.cfg && ln -s ~/other .venv/bin && ln -s ~/other .venv/lib"
    ).ok
    assert not start_sandbox()("cat ~/other/notes.txt").ok


def test_caches_are_writable_and_private(start_sandbox, home, monkeypatch):
    write(home / ".cache/pip/wheel", "genuine")
    write(home / ".cargo/registry/cache/a.crate", "downloaded")
    monkeypatch.setenv("UV_CACHE_DIR", str(home / "uv-cache"))
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    run_sandboxed = start_sandbox()
    poison = 'mkdir -p ~/.cache/pip ~/.npm ~/.cargo/registry/src "${UV_CACHE_DIR:-$HOME/.cache/uv}"'
    assert run_sandboxed(f"{poison} && echo poisoned >~/.cache/pip/wheel").ok
    assert (
        run_sandboxed("cat ~/.cache/pip/wheel ~/.cargo/registry/cache/a.crate").text == "poisoned\ndownloaded"
    )
    assert (
        not run_sandboxed("echo >~/.cargo/registry/cache/a.crate").ok
        and not run_sandboxed("echo >>~/.bashrc").ok
    )
    assert not run_sandboxed("mv ~/.cargo/registry ~/.cargo/moved").ok
    os.remove("tools.toml")
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


def test_uv_runs_pytest(start_sandbox, home):
    require_program("uv")
    write("pyproject.toml", '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"')
    write("test_it.py", "def test_it(): pass")
    result = start_sandbox()(f"uv run --python {sys.executable} pytest -q")  # pytest itself is found on PATH
    assert result.ok and "1 passed" in result.text, result.text


@pytest.mark.parametrize("own_npmrc", [False, True])
def test_npm_runs_and_keeps_the_users_registry(start_sandbox, home, monkeypatch, own_npmrc):
    require_program("npm")
    write("package.json", '{"scripts": {"test": "node -e \\"console.log(6 * 7)\\""}}')
    if own_npmrc:
        shutil.move(home / ".npmrc", ".npmrc")
    for name in [name for name in os.environ if name.lower() == "npm_config_registry"]:
        monkeypatch.delenv(name)
    result = start_sandbox()("npm test && npm config get registry && cat .npmrc ~/.npmrc 2>&-; true")
    assert "\n42\nhttp://127.0.0.1:9/own/" in result.text and "hunter2" not in result.text


def test_git_has_the_user_identity_and_skips_a_tracked_secret(start_sandbox, home):
    for name in (".env", ".env.production", "private/plan.txt", "a.txt"):
        write(name, "A=first\n")
    shell(f"git init -q . && {COMMIT}")
    run_sandboxed = start_sandbox('sandbox = { hide = ["private"] }\n[tools.shell]')
    assert run_sandboxed("cat .env.production").text == "A=first"  # readable, because it matches the commit
    for name in (".env", ".env.production", "a.txt"):
        write(name, "A=hunter2\n" if "env" in name else "changed\n")
    result = run_sandboxed("git config user.name && git diff && git status --short -uno")
    assert result.ok and result.text.startswith("Ada Example\n") and "+changed\n M a.txt" in result.text
    assert (
        "env" not in result.text and "plan" not in result.text and not run_sandboxed("cat .env.production").ok
    )
    assert shell("git status --short -uno").stdout.count(" M ") == 3


def test_an_index_copy_that_failed_is_made_again(home, tmp_path):
    write(".env", "A=first\n")
    shell(f"git init -q . && {COMMIT}")
    copies = IndexCopies(Substitutes(tmp_path))
    project = Path.cwd()

    def time_out(command, stdin):
        raise ToolError("git took too long")

    with pytest.raises(ToolError):
        copies.get_copies([project / ".env"], [project], time_out)
    made = copies.get_copies([project / ".env"], [project], lambda command, stdin: b"the copy")
    assert made[project / ".git/index"].read_bytes() == b"the copy"


def test_git_diff_works_with_lfs(start_sandbox, home):
    require_program("git-lfs")
    write("model.bin", "one")
    shell(f"git init -q . && git lfs install && git lfs track '*.bin' && {COMMIT}")
    write("model.bin", "another")
    result = start_sandbox()("git diff")
    assert result.ok and "+size 7" in result.text, result.text


def test_repository_config_is_visible_without_its_tokens(start_sandbox, home):
    shell("git init -q . && git remote add origin https://me:hunter2@example.com/a.git")
    shell("git config http.extraheader 'AUTHORIZATION: basic hunter2'")
    output = start_sandbox()("git remote get-url origin; cat .git/config").text
    assert output.startswith("https://example.com/a.git") and "hunter2" not in output


def test_a_git_file_cannot_expose_another_repository(start_sandbox, home):
    shell("git init -q ../other")
    write(".git", "gitdir: ../other/.git")
    assert not start_sandbox()("cat ~/other/.git/HEAD").ok


def test_a_private_key_is_hidden_based_on_its_content(start_sandbox):
    write("deploy", pem())
    result = start_sandbox()("fold -w 20 deploy")
    assert not result.ok and not contains_key(result.text)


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
    start_sandbox, home, serve, monkeypatch, command, setting
):
    monkeypatch.setenv("SHOP_TOKEN", "abc")
    monkeypatch.setenv("SHOP_DB", "postgres://me:abc@db/shop")
    write(".env", "A=1")
    shell("git init -q .")
    output = start_sandbox()(command.format(url=serve(lambda _: Response("")).url)).text
    hint = output.rpartition("\n[hint: ")[2]
    assert "sandbox" in hint and setting.format(home=home) in hint, output


def test_other_failures_are_not_blamed_on_the_sandbox(start_sandbox, home):
    assert "sandbox" not in start_sandbox()("cat missing.txt ~/missing.txt").text
    write("log.txt", "Connection refused. Operation not permitted")
    assert "sandbox" not in start_sandbox()("cat log.txt").text
