"""Runs the real sandbox against files and servers that each test sets up."""

import json
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from reactcli.guard.sandbox import seatbelt
from reactcli.guard.sandbox.policy import HIDE, READ, WRITE, SandboxPolicy
from tests.support.command import run, shell, write
from tests.support.model import call, results_in
from tests.support.server import Response

TOOLS = "[tools.shell]\n[tools.read_file]\n[tools.write_file]\n"
CONNECT = "python -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())'"


def test_work_in_the_working_directory_needs_no_approval_and_pytest_runs(start_sandbox, model):
    write("test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'a').write_text('a')")
    model.script(
        call("shell", command="pytest -q && mkdir made && echo a >$TMPDIR/a && echo b >/tmp/b"), "Over."
    )
    step = run("ask", "--sandbox", "--json", "go").json["steps"][0]["calls"][0]
    assert step["ok"] and "1 passed" in step["observation"] and Path("made").is_dir()
    assert "Commands run in a sandbox" in model.last


def test_temp_directory_is_private_and_persists_between_commands(start_sandbox):
    run_sandboxed = start_sandbox()
    assert run_sandboxed("mktemp >name").ok and run_sandboxed("test -f $(cat name)").ok
    assert not Path(Path("name").read_text().strip()).exists()


@pytest.mark.parametrize(
    "command", ["echo x >../outside.txt", "touch ../new", "echo x >door", "ln door hard"]
)
def test_nothing_outside_the_working_directory_is_written(start_sandbox, command):
    outside = write("../outside.txt", "kept")
    Path("door").symlink_to(outside)
    assert not start_sandbox()(command.replace("ln door", "ln -L door")).ok
    assert outside.read_text() == "kept" and not Path("../new").exists()


@pytest.mark.parametrize(
    "name",
    [".env", "app/.env.local", "deploy/id_rsa", "../user/.ssh/config", "../home/trust/a", "../private/a"],
)
def test_secret_files_cannot_be_read(start_sandbox, name):
    run_sandboxed = start_sandbox(f'sandbox = {{ hide = ["../private"] }}\n{TOOLS}')
    assert run_sandboxed("true").ok
    write(name, "TOKEN=hunter2")  # the secret is created after the sandbox has started
    directory = os.path.dirname(name) or name
    for command in (f"cat {name}", f"cp {name} copy", f"mv {directory} moved", f"ln {name} hard"):
        result = run_sandboxed(command)
        assert not result.ok and "hunter2" not in result.text, command
    assert (
        "hunter2" not in run_sandboxed("grep -r hunter ..").text and Path(name).read_text() == "TOKEN=hunter2"
    )


def test_a_committed_certificate_is_readable_but_exported_credentials_are_not(start_sandbox, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    write("tests/server.pem", "for tests")
    write(".env", "A=hunter2")
    shell("git init -q . && git add -A")
    assert start_sandbox()("cat tests/server.pem .env 2>&-; echo $AWS_SECRET_ACCESS_KEY").text == "for tests"


def test_network_is_off_unless_the_agent_file_enables_it(start_sandbox, serve):
    server = serve(lambda _: Response("reached"))
    assert not start_sandbox()(f"{CONNECT} {server.url}").ok and not server.received
    assert (
        "reached" in start_sandbox(f"sandbox = {{ network = true }}\n{TOOLS}")(f"{CONNECT} {server.url}").text
    )


def test_unix_socket_outside_the_sandbox_is_unreachable(start_sandbox, cleanup):
    directory = cleanup.enter_context(tempfile.TemporaryDirectory())  # a socket's path must be short
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(f"{directory}/s")
    listener.listen()
    connect = f"python -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{directory}/s\")'"
    assert shell(connect).returncode == 0
    assert not start_sandbox(f'sandbox = {{ write = ["{directory}"] }}\n{TOOLS}')(connect).ok


@pytest.mark.parametrize(
    "command",
    [
        "echo x >.git/hooks/pre-commit",
        "git config core.pager x",
        "mv .git old",
        "echo x >inner/.git/config",
        "echo >>tools.toml",
        "rm tools.toml",
        "sed -i s/true/false/ tools.toml",
        "echo >>lib/mine.py",
        "mv lib old",
        "echo >>prompt.md",
        "echo >>agents/other.toml",
    ],
)
def test_protected_paths_are_read_only(start_sandbox, command):
    write("lib/mine.py", "def mine(): pass")
    write("prompt.md", "Be brief.")
    write("agents/other.toml", "")
    shell("git init -q . && git init -q inner")
    run_sandboxed = start_sandbox(
        f'sandbox = true\nsystem = "prompt.md"\n{TOOLS}[tools.mine]\npython = "lib/mine.py:mine"'
    )
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert not run_sandboxed(command).ok
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    assert run_sandboxed(
        'git status --short && touch lib/a && python -c \'import os; os.rename("lib/a", "a")\''
    ).ok


@pytest.mark.parametrize(
    ("command", "made"), [("git init -q", ".git"), ("mkdir agents; >agents/a.toml", "agents/a.toml")]
)
def test_newly_created_protected_path_is_quarantined(start_sandbox, command, made):
    result = start_sandbox()(command)
    assert not result.ok and f"make {made}" in result.text and not Path(made).exists()


def test_quarantining_a_symlinked_directory_renames_nothing_outside(start_sandbox):
    outside = write("../other/a.toml", "")
    assert (
        not start_sandbox()("ln -s ../other agents").ok and outside.exists() and not Path("agents").exists()
    )


@pytest.mark.skipif(os.geteuid() == 0, reason="permissions do not hold for root")
def test_removing_directory_permissions_does_not_bypass_the_sandbox(start_sandbox):
    write("app/.env", "A=hunter2")
    run_sandboxed = start_sandbox()
    run_sandboxed("chmod 600 app")
    assert "hunter2" not in run_sandboxed("chmod 755 app; cat app/.env").text
    assert not run_sandboxed("mkdir agents; >agents/a.toml; chmod 000 agents").ok
    shell("chmod 755 app agents")
    assert not Path("agents/a.toml").exists()


def test_ordinary_work_is_not_blocked(start_sandbox):
    for name in (".env.test", ".docker/Dockerfile", "mine.py"):
        write(name, "def mine(): pass")
    shell("git init -q . && git add -A")
    run_sandboxed = start_sandbox(f'sandbox = true\n{TOOLS}[tools.mine]\npython = "mine.py:mine"')
    shutil.rmtree("__pycache__", ignore_errors=True)
    assert run_sandboxed("git diff --exit-code && python -c 'import mine'").ok and not os.listdir(
        "__pycache__"
    )
    assert run_sandboxed("mkdir build; echo a >build/test.key; git init -q build/r; ln -s /dev/null b.key").ok
    assert run_sandboxed("cat build/test.key >/dev/null && rm -r build").ok


def test_git_works_in_a_worktree(start_sandbox, cleanup):
    main = cleanup.enter_context(tempfile.TemporaryDirectory())
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first"
    shell(f"here=$PWD; cd {main} && git init -q . && {commit} && git worktree add -q $here")
    assert "first" in start_sandbox()("git log").text


def test_sub_agent_config_cannot_widen_the_sandbox(start_sandbox, model):
    write("helper.toml", 'sandbox = { write = [".."] }\n[tools.shell]')
    write("boss.toml", '[tools.helper]\nagent = "helper.toml"')
    model.script(call("helper", task="go"), call("shell", command="touch ../out"), "Failed.", "Over.")
    run("ask", "--sandbox", "-t", "boss.toml", "go")
    assert "Read-only" in results_in(model.requests[-2])[0]


def test_more_directories_can_be_made_writable_and_command_tools_are_sandboxed(start_sandbox):
    toml = 'sandbox = { write = ["../build"] }\n[tools.make]\ncommand = ["touch", "{path}"]\nparams.path = {}'
    use = start_sandbox(toml)()
    assert use("make", path="../build/a").ok and not use("make", path="../a").ok


def test_file_tools_do_not_bypass_the_sandbox(start_sandbox):
    write(".env", "A=hunter2")
    use = start_sandbox()()
    assert "hidden by the sandbox" in use("read_file", path=".env").text
    for path in ("tools.toml", ".git/hooks/pre-commit", "agents/new.toml"):
        assert "read-only in the sandbox" in use("write_file", path=path, content="").text


def test_sandbox_applies_to_sub_agents_and_resumed_conversations(start_sandbox, model):
    write("helper.toml", "[tools.shell]")
    write("boss.toml", '[tools.helper]\nagent = "helper.toml"')
    model.script(*[call("helper", task="go"), call("shell", command="touch ../out"), "Failed.", "Over."] * 3)
    run("ask", "-y", "--sandbox", "-t", "boss.toml", "go")
    run("ask", "-y", "-c", "again")
    assert not Path("../out").exists() and "Read-only" in results_in(model.requests[-2])[0]
    run("ask", "-y", "-c", "--no-sandbox", "again")
    assert Path("../out").exists()


def test_doctor_reports_the_sandbox_backend(start_sandbox):
    assert "sandbox   bubblewrap works" in run("doctor", "-m", "ollama:x").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="this is about bubblewrap")
@pytest.mark.parametrize(("directory", "error"), [("../bin", "Failed RTM_NEWADDR"), ("bin", "not on PATH")])
def test_nothing_runs_without_a_working_sandbox(model, directory, error):
    program = write(f"{directory}/bwrap", "#!/bin/sh\necho Failed RTM_NEWADDR >&2; exit 1")
    program.chmod(0o755)
    done = run("ask", "--sandbox", "go", env={"PATH": str(program.parent.resolve())}, code=2)
    assert error in done.stderr and "apt install bubblewrap" in done.stderr and not model.requests


@pytest.mark.parametrize(
    ("key", "error"),
    [
        ("true", "not trusted (sandbox lets shell run"),
        ("{ netwrk = true }", "sandbox.netwrk is not a known key"),
        ('{ hide = ["*.db"] }', "sandbox.hide must be a list of paths"),
        ('"yes"', "must be true, false or a table"),
    ],
)
def test_sandbox_config_is_validated_and_needs_trust(key, error):
    write("tools.toml", f"sandbox = {key}\n[tools.shell]")
    assert error in run("tools", "list", code=2).stderr


def test_macos_profile_puts_the_most_specific_rule_last_and_passes_paths_as_parameters():
    home = Path("/home")
    work = home / 'a") (allow default) ("'
    rules = {work / "a/.env": HIDE, work / ".git": READ, work: WRITE, home: HIDE}
    _, profile, *rest = seatbelt.build_arguments(SandboxPolicy(work, Path("/t/own"), rules, network=False))
    parameters = dict(word.split("=") for word in rest if word.startswith("P"))
    lines = [line for line in profile.split("\n") if "param" in line]
    assert [
        (line.split(" (")[0], parameters[json.loads(line.split("param ")[1][:-3])]) for line in lines
    ] == [
        ("(deny file-write*", "/t"),
        ("(allow file-write*", "/t/own"),
        ("(deny file-read-data file-write*", "/home"),
        ("(allow file-read* file-write*", str(work)),
        ("(allow file-read*", f"{work}/.git"),
        ("(deny file-write*", f"{work}/.git"),
        ("(deny file-read-data file-write*", f"{work}/a/.env"),
        ("(deny file-write-unlink", f"{work}/a"),
    ]
    assert "allow default" not in profile


@pytest.mark.parametrize("network", [False, True])
def test_macos_profile_has_what_ordinary_programs_need(network):
    """The profile is only read here. It has never run on a Mac."""
    profile = seatbelt.build_arguments(SandboxPolicy(Path("/w"), Path("/t/own"), {}, network))[1]
    for needed in ('(subpath "/private/tmp")', "pseudo-tty", "cfprefsd", '(remote ip "localhost:*")'):
        assert needed in profile
    for service in ("(remote ip)", "configd", "DNSConfiguration", "networkd", "ocspd"):
        assert (service in profile) == network
    assert profile.count("(") == profile.count(")") and "untried" in seatbelt.NAME
