"""The real sandbox, against files and servers that each test sets up."""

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
CONNECT = "python -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=5).read())'"


def test_work_in_the_folder_needs_no_approval_and_pytest_runs(boxed, model):
    write("test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'a').write_text('a')")
    model.script(
        call("shell", command="pytest -q && mkdir made && echo a >$TMPDIR/a && echo b >/tmp/b"), "Over."
    )
    step = run("ask", "--sandbox", "--json", "go").json["steps"][0]["calls"][0]
    assert step["ok"] and "1 passed" in step["observation"] and Path("made").is_dir()
    assert "Commands run in a sandbox" in model.last


def test_the_temp_folder_is_private_and_lasts_until_the_end(boxed):
    inside = boxed()
    assert inside("mktemp >name").ok and inside("test -f $(cat name)").ok
    assert not Path(Path("name").read_text().strip()).exists()


@pytest.mark.parametrize(
    "command", ["echo x >../outside.txt", "touch ../new", "echo x >door", "ln door hard"]
)
def test_nothing_outside_is_written(boxed, command):
    outside = write("../outside.txt", "kept")
    Path("door").symlink_to(outside)
    assert not boxed()(command.replace("ln door", "ln -L door")).ok
    assert outside.read_text() == "kept" and not Path("../new").exists()


@pytest.mark.parametrize(
    "name",
    [".env", "app/.env.local", "deploy/id_rsa", "../user/.ssh/config", "../home/trust/a", "../private/a"],
)
def test_keys_cannot_be_read(boxed, name):
    inside = boxed(f'sandbox = {{ hide = ["../private"] }}\n{TOOLS}')
    assert inside("true").ok
    write(name, "TOKEN=hunter2")  # also one that appears later
    folder = os.path.dirname(name) or name
    for command in (f"cat {name}", f"cp {name} copy", f"mv {folder} moved", f"ln {name} hard"):
        result = inside(command)
        assert not result.ok and "hunter2" not in result.text, command
    assert "hunter2" not in inside("grep -r hunter ..").text and Path(name).read_text() == "TOKEN=hunter2"


def test_a_committed_certificate_stays_readable_and_exported_keys_do_not(boxed, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    write("tests/server.pem", "for tests")
    write(".env", "A=hunter2")
    shell("git init -q . && git add -A")
    assert boxed()("cat tests/server.pem .env 2>&-; echo $AWS_SECRET_ACCESS_KEY").text == "for tests"


def test_there_is_no_network_unless_the_file_says(boxed, serve):
    server = serve(lambda _: Response("reached"))
    assert not boxed()(f"{CONNECT} {server.url}").ok and not server.received
    assert "reached" in boxed(f"sandbox = {{ network = true }}\n{TOOLS}")(f"{CONNECT} {server.url}").text


def test_a_socket_file_is_no_way_out(boxed, cleanup):
    folder = cleanup.enter_context(tempfile.TemporaryDirectory())  # a socket's path must be short
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(f"{folder}/s")
    listener.listen()
    connect = f"python -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{folder}/s\")'"
    assert shell(connect).returncode == 0
    assert not boxed(f'sandbox = {{ write = ["{folder}"] }}\n{TOOLS}')(connect).ok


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
def test_what_decides_the_next_run_is_read_only(boxed, command):
    write("lib/mine.py", "def mine(): pass")
    write("prompt.md", "Be brief.")
    write("agents/other.toml", "")
    shell("git init -q . && git init -q inner")
    inside = boxed(f'sandbox = true\nsystem = "prompt.md"\n{TOOLS}[tools.mine]\npython = "lib/mine.py:mine"')
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert not inside(command).ok
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    assert inside('git status --short && touch lib/a && python -c \'import os; os.rename("lib/a", "a")\'').ok


@pytest.mark.parametrize(
    ("command", "made"), [("git init -q", ".git"), ("mkdir agents; >agents/a.toml", "agents/a.toml")]
)
def test_one_that_was_not_there_cannot_be_left_behind(boxed, command, made):
    result = boxed()(command)
    assert not result.ok and f"make {made}" in result.text and not Path(made).exists()


def test_a_link_in_place_of_such_a_folder_renames_nothing_outside(boxed):
    outside = write("../other/a.toml", "")
    assert not boxed()("ln -s ../other agents").ok and outside.exists() and not Path("agents").exists()


@pytest.mark.skipif(os.geteuid() == 0, reason="permissions do not hold for root")
def test_taking_a_folders_permissions_away_is_no_way_round(boxed):
    write("app/.env", "A=hunter2")
    inside = boxed()
    inside("chmod 600 app")
    assert "hunter2" not in inside("chmod 755 app; cat app/.env").text
    assert not inside("mkdir agents; >agents/a.toml; chmod 000 agents").ok
    shell("chmod 755 app agents")
    assert not Path("agents/a.toml").exists()


def test_ordinary_work_is_not_in_the_way(boxed):
    for name in (".env.test", ".docker/Dockerfile", "mine.py"):
        write(name, "def mine(): pass")
    shell("git init -q . && git add -A")
    inside = boxed(f'sandbox = true\n{TOOLS}[tools.mine]\npython = "mine.py:mine"')
    shutil.rmtree("__pycache__", ignore_errors=True)
    assert inside("git diff --exit-code && python -c 'import mine'").ok and not os.listdir("__pycache__")
    assert inside("mkdir build; echo a >build/test.key; git init -q build/r; ln -s /dev/null b.key").ok
    assert inside("cat build/test.key >/dev/null && rm -r build").ok


def test_git_works_in_a_worktree(boxed, cleanup):
    main = cleanup.enter_context(tempfile.TemporaryDirectory())
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first"
    shell(f"here=$PWD; cd {main} && git init -q . && {commit} && git worktree add -q $here")
    assert "first" in boxed()("git log").text


def test_a_sub_agents_table_cannot_widen_it(boxed, model):
    write("helper.toml", 'sandbox = { write = [".."] }\n[tools.shell]')
    write("boss.toml", '[tools.helper]\nagent = "helper.toml"')
    model.script(call("helper", task="go"), call("shell", command="touch ../out"), "Failed.", "Over.")
    run("ask", "--sandbox", "-t", "boss.toml", "go")
    assert "Read-only" in results_in(model.requests[-2])[0]


def test_more_folders_can_be_made_writable_and_command_tools_are_inside(boxed):
    toml = 'sandbox = { write = ["../build"] }\n[tools.make]\ncommand = ["touch", "{path}"]\nparams.path = {}'
    use = boxed(toml)()
    assert use("make", path="../build/a").ok and not use("make", path="../a").ok


def test_the_file_tools_are_no_way_round(boxed):
    write(".env", "A=hunter2")
    use = boxed()()
    assert "hidden by the sandbox" in use("read_file", path=".env").text
    for path in ("tools.toml", ".git/hooks/pre-commit", "agents/new.toml"):
        assert "read-only in the sandbox" in use("write_file", path=path, content="").text


def test_it_holds_for_sub_agents_and_a_continued_conversation(boxed, model):
    write("helper.toml", "[tools.shell]")
    write("boss.toml", '[tools.helper]\nagent = "helper.toml"')
    model.script(*[call("helper", task="go"), call("shell", command="touch ../out"), "Failed.", "Over."] * 3)
    run("ask", "-y", "--sandbox", "-t", "boss.toml", "go")
    run("ask", "-y", "-c", "again")
    assert not Path("../out").exists() and "Read-only" in results_in(model.requests[-2])[0]
    run("ask", "-y", "-c", "--no-sandbox", "again")
    assert Path("../out").exists()


def test_doctor_says_which(boxed):
    assert "sandbox   bubblewrap works" in run("doctor", "-m", "ollama:x").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="this is about bubblewrap")
@pytest.mark.parametrize(("place", "complaint"), [("../bin", "Failed RTM_NEWADDR"), ("bin", "not on PATH")])
def test_without_a_sandbox_that_works_nothing_runs(model, place, complaint):
    program = write(f"{place}/bwrap", "#!/bin/sh\necho Failed RTM_NEWADDR >&2; exit 1")
    program.chmod(0o755)
    done = run("ask", "--sandbox", "go", env={"PATH": str(program.parent.resolve())}, code=2)
    assert complaint in done.stderr and "apt install bubblewrap" in done.stderr and not model.requests


@pytest.mark.parametrize(
    ("key", "complaint"),
    [
        ("true", "not trusted (sandbox lets shell run"),
        ("{ netwrk = true }", "sandbox.netwrk is not a known key"),
        ('{ hide = ["*.db"] }', "sandbox.hide must be a list of paths"),
        ('"yes"', "must be true, false or a table"),
    ],
)
def test_the_key_is_checked_and_needs_trust(key, complaint):
    write("tools.toml", f"sandbox = {key}\n[tools.shell]")
    assert complaint in run("tools", "list", code=2).stderr


def test_the_profile_for_macos_has_the_nearest_rule_last_and_takes_paths_as_data():
    home = Path("/home")
    work = home / 'a") (allow default) ("'
    rules = {work / "a/.env": HIDE, work / ".git": READ, work: WRITE, home: HIDE}
    _, profile, *rest = seatbelt.arguments(SandboxPolicy(work, Path("/t"), rules, network=False))
    given = dict(word.split("=") for word in rest if word.startswith("P"))
    lines = [line for line in profile.split("\n") if "param" in line]
    assert [(line.split(" (")[0], given[json.loads(line.split("param ")[1][:-3])]) for line in lines] == [
        ("(allow file-write*", "/t"),
        ("(deny file-read-data file-write*", "/home"),
        ("(allow file-read* file-write*", str(work)),
        ("(allow file-read*", f"{work}/.git"),
        ("(deny file-write*", f"{work}/.git"),
        ("(deny file-read-data file-write*", f"{work}/a/.env"),
        ("(deny file-write-unlink", f"{work}/a"),
    ]
    assert "network" not in profile and "allow default" not in profile
