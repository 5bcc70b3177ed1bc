"""Background processes, and the other parameters of `shell`."""

import re
import signal
import socket
from pathlib import Path

import psutil
import pytest

from reactcli.spec import trust
from reactcli.tools import background
from tests.support.command import HANG_TIMEOUT, finish, is_gone, pid_in, run, shell, start, wait_until, write
from tests.support.model import call
from tests.support.server import Response, free_port

SERVE = "python -u -m http.server {} --bind 127.0.0.1"
FETCH = "python -c 'import urllib.request as r; print(r.urlopen(\"{}\", timeout=5).read())'"


@pytest.fixture(params=["", "sandbox = true"], ids=["plain", "sandboxed"])
def use(request, load, monkeypatch, tmp_path):
    if request.param:
        request.getfixturevalue("requires_sandbox")
    monkeypatch.setenv("HOME", str(write(tmp_path / "user/.bashrc", "").parent))
    return load(f"{request.param}\n[tools.shell]")


only_sandboxed = pytest.mark.parametrize("use", ["sandbox = true"], indirect=True)
only_plain = pytest.mark.parametrize("use", [""], indirect=True)


def read_until(use, text, id="1"):
    outputs = []
    wait_until(
        lambda: outputs.append(use("shell_output", id=id).text) or text in outputs[-1], lambda: outputs
    )
    return "\n".join(outputs)


@pytest.mark.parametrize("line", [SERVE, f"nohup {SERVE} &"])
def test_one_command_starts_a_server_and_the_next_tests_it(use, line):
    write("a.txt", "served")
    port = free_port()
    fetch = FETCH.format(f"http://127.0.0.1:{port}/a.txt")
    assert "process 1" in use("shell", command=line.format(port), background=True).text
    assert read_until(use, "Serving HTTP").endswith("[process 1: running]")
    assert "served" in use("shell", command=fetch).text
    assert "Serving HTTP" not in read_until(use, "GET /a.txt")
    assert use("shell_stop", id=1).text.endswith("[process 1: stopped]")
    assert not use("shell", command=fetch).ok


@only_sandboxed
def test_the_shared_loopback_is_neither_the_machines_nor_another_conversations(use, load, serve):
    outside = serve(lambda _: Response("reached"))
    port = free_port()
    use("shell", command=SERVE.format(port), background=True)
    read_until(use, "Serving HTTP")
    assert not use("shell", command=FETCH.format(outside.url)).ok and not outside.received
    other = load("sandbox = true\n[tools.shell]")
    other("shell", command="sleep 600", background=True)
    assert not other("shell", command=FETCH.format(f"http://127.0.0.1:{port}")).ok
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize(
    "line", ["nohup sleep 600 >log 2>&1 &", "(sleep 600 &); echo up", "sleep 600 & exit 3"]
)
def test_the_model_is_told_when_a_command_leaves_a_process_behind(use, line):
    assert "use background=true" in use("shell", command=line).text


def test_a_command_that_waits_for_its_children_gets_no_such_hint(use):
    assert use("shell", command="sleep 0.05 & wait; (true &) | cat; sleep 0.1; echo done >&2").text == "done"
    assert use("shell", command="exit 3").text == "[exit code 3]"


def test_a_finished_process_reports_its_exit_code_and_its_output_once(use):
    use("shell", command="printf 'no newline'; exit 4", background=True)
    assert "no newline" in read_until(use, "[process 1: exit code 4]")
    assert use("shell_stop", id="1").text == "(no new output)\n[process 1: exit code 4]"


@only_plain
@pytest.mark.parametrize("tool", ["shell_output", "shell_stop"])
@pytest.mark.parametrize("id", ["7", "", "-1", "1; ls"])
def test_an_unknown_id_is_a_failed_observation(use, tool, id):
    use("shell", command="true", background=True)
    assert use(tool, id=id).outcome == "failed"


@only_plain
@pytest.mark.parametrize("flood", ["seq 1000000", "head -c 5000000 /dev/zero | tr '\\0' x"])
def test_a_flood_is_bounded_and_the_model_is_told_what_was_dropped(use, flood):
    use("shell", command=f"{flood}; echo; echo last; touch done; sleep 600", background=True)
    wait_until(Path("done").exists)
    text = read_until(use, "last")
    dropped = int(re.search(r"the ([\d,]+) bytes before this output were dropped", text)[1].replace(",", ""))
    assert dropped > 3 * background.MAX_UNREAD_BYTES and len(text) < 45_000


def test_a_secret_is_not_split_between_two_reads():
    output = background.UnreadOutput()
    output.add(b"key: sk-first")
    assert output.take(is_complete=False) == (b"key: ", 0)
    output.add(b"half\n")
    assert output.take(is_complete=False) == (b"sk-firsthalf\n", 0)


@only_plain
def test_the_number_of_processes_is_limited(use, monkeypatch):
    monkeypatch.setattr(background, "MAX_RUNNING", 2)
    assert [use("shell", command="sleep 600", background=True).ok for _ in range(3)] == [True, True, False]


@only_plain
def test_stopping_ends_a_process_that_ignores_sigterm_or_has_left_its_group(use, monkeypatch):
    monkeypatch.setattr(background, "STOP_SECONDS", 0.2)
    script = "import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)"
    line = f"trap '' TERM; python -c '{script}' >pid"
    use("shell", command=line, background=True)
    pid = pid_in("pid")
    use("shell_stop", id="1")
    wait_until(lambda: is_gone(pid))


@pytest.mark.parametrize("flags", [[], ["--sandbox"]])
@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_no_background_process_outlives_reactcli(model, requires_sandbox, flags, ending):
    line = "sleep 600 & touch started; wait"
    model.script(
        call("shell", command=line, background=True), lambda _: wait_until(Path("go").exists) and "Over."
    )
    process = start("ask", "-y", *flags, "go")
    wait_until(Path("started").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    if ending:
        process.send_signal(ending)
    write("go", "")
    finish(process)
    assert len(children) >= 2
    wait_until(lambda: all(is_gone(child.pid) for child in children), lambda: children)


def test_closing_an_agent_ends_its_processes(agent, model):
    model.script(call("shell", command="echo $$ >pid; sleep 600", background=True), "Over.")
    with agent("shell", allow="shell") as worker:
        worker("go")
        assert not is_gone(pid_in("pid"))
    assert is_gone(pid_in("pid"))


@only_sandboxed
@pytest.mark.parametrize("name", [".git", "agents/new.toml"])
def test_a_protected_file_that_a_background_process_makes_is_quarantined(use, name):
    use("shell", command=f"sleep 0.2; mkdir -p agents; echo x >{name}; sleep 600", background=True)
    assert f"{name} is now {name}.blocked-" in read_until(use, "stopped, because")
    assert not Path(name).exists()


@only_sandboxed
@pytest.mark.parametrize(
    "name", [".env", ".env.local", "tools.toml", "keys/id_rsa", "keys/.env", "keys/new.pem"]
)
def test_a_file_that_the_user_adds_or_replaces_stays_and_stops_the_older_sandbox(use, workdir, name):
    write("keys/id_rsa", "old")
    trust.grant_directory(workdir)
    use("shell", command="echo up; sleep 600", background=True)
    read_until(use, "up")
    write("../saved", "new").rename(name)
    assert f"does not cover the new {name}" in read_until(use, "stopped, because")
    assert Path(name).read_text() == "new" and not trust.is_trusted(Path(name), "", workdir)


@only_sandboxed
def test_a_build_that_makes_and_removes_directories_keeps_running(use):
    line = "while [ $SECONDS -lt 2 ]; do mkdir -p dist/{1..40}/js; rm -r dist; done"
    use("shell", command=line, background=True)
    assert "exit code 0" in read_until(use, "[process 1: e")


@only_sandboxed
def test_a_commit_does_not_stop_a_server(use):
    shell("git init -q . && git config user.name A && git config user.email a@example.com")
    write(".env", "A=1")
    use("shell", command="until [ -e go ]; do sleep 0.05; done; sleep 0.3", background=True)
    shell("git add tools.toml && git commit -qm one && touch go")
    read_until(use, "exit code 0")


@pytest.mark.parametrize(
    "approved",
    [call("shell", command="touch tools.toml; sleep 0.4"), call("write_file", path="tools.toml", content="")],
)
def test_a_protected_file_from_an_approved_call_is_not_quarantined(agent, model, requires_sandbox, approved):
    worker = agent("shell", "write_file", mode="auto", approve=lambda *_: True)
    model.script(call("shell", command="sleep 600", background=True), "Over.", approved, "Over.")
    worker("one")
    worker.set_mode("ask")
    worker("two")
    process = worker.get_processes().find("1")
    wait_until(process.finished.is_set)
    assert "does not cover" in process.state and Path("tools.toml").exists()


def test_a_stopped_server_gets_time_to_clean_up(use, monkeypatch):
    monkeypatch.setattr(background, "STOP_SECONDS", HANG_TIMEOUT)
    handler = "lambda *_: (time.sleep(0.2), print('x' * 200_000), open('closed', 'w'), sys.exit())"
    write(
        "server.py", f"import signal, sys, time\nsignal.signal(15, {handler})\nprint('up')\ntime.sleep(600)"
    )
    use("shell", command="python -u server.py; touch later", background=True)
    read_until(use, "up")
    use("shell_stop", id="1")
    assert Path("closed").exists() and not Path("later").exists()


@only_plain
def test_a_daemon_ends_with_its_command(use):
    use("shell", command="(setsid sh -c 'echo $$ >pid; exec sleep 600' &); sleep 600", background=True)
    pid = pid_in("pid")
    use("shell_stop", id="1")
    assert is_gone(pid)


@only_plain
def test_a_prompt_without_a_newline_is_shown(use):
    use("shell", command="printf Password:; sleep 600", background=True)
    read_until(use, "Password:")


@pytest.mark.parametrize(("table", "timeout"), [("", 0.3), ("timeout = 0.3", 120_000), ("timeout = 0.3", 0)])
def test_timeout_can_only_shorten_the_configured_one(load, table, timeout):
    assert (
        "Timed out after 0.3 s"
        in load(f"[tools.shell]\n{table}")("shell", command="sleep 600", timeout=timeout).text
    )


def test_ps_lists_and_stops_processes_which_survive_new_and_resume(model):
    other = run("ask", "--json", "hi").json["conversation"]
    model.script(call("shell", command="sleep 600", background=True), "Over.")
    done = run(
        "chat", "-y", stdin=f"/ps\ngo\n/new\n/ps\n/resume {other}\n/ps\n/ps stop 1\n/ps stop 9", code=2
    )
    assert re.findall(r"1 +(\w+) +no +sleep 600", done.stderr) == ["running", "running", "stopped"]
    assert "no background processes" in done.stderr and "no background process '9'" in done.stderr
