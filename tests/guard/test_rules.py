"""Allow and deny rules with patterns, set in a file, with flags or at the approval prompt."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from reactcli.guard.approval_requests import ApprovalResponse
from reactcli.guard.rules import Rule
from reactcli.guard.subjects import CommandLine
from reactcli.spec.context import AgentContext
from tests.support.command import run, write
from tests.support.model import call, results_in
from tests.support.server import Response

ALLOWED = ["git status", "echo *"]
SHELL = f"[tools.shell]\nallow = {ALLOWED}"


@pytest.fixture
def approval_requests():
    return []


@pytest.fixture
def load_denying(load, approval_requests):
    """Return a function that loads tools whose approval requests are all recorded and denied."""

    def deny(request):
        approval_requests.append(request)
        return ApprovalResponse(False)

    return lambda toml: load(toml, AgentContext(approve=deny))


@pytest.mark.parametrize(
    "line",
    [
        "git status; rm x",
        "git status && rm x",
        "echo $(rm x)",
        "echo a > x",
        "echo a | sh",
        "GIT_DIR=y git status",
        "git status\nrm x",
        "echo `rm x`",
        'echo "$(rm x)"',
        "echo <(rm x)",
        "echo ${y:=$(rm x)}",
        "echo $((a[$(rm x)]))",
        "echo a >>x",
        "echo a 2>x",
        "echo a >/dev/null x >x",
        "echo a &>x",
        "echo a <<END\n$(rm x)\nEND",
        "echo a\r#; rm x",
        "echo a\n\\\nrm x",
        "echo() { rm x; }; echo",
        "PATH=.; git status",
        "git status --short",
        "git statusx",
        "'git status'",
        "echo 'a",
        "",
        "(" * 5000 + "echo" + ")" * 5000,
        "echo " + "a" * 100_000,
    ],
    ids=lambda line: line[:30],
)
def test_anything_beyond_the_allowed_commands_needs_approval(load_denying, approval_requests, line):
    file = write("x", "kept")
    assert load_denying(SHELL)("shell", command=line).outcome == "denied"
    assert len(approval_requests) == 1 and file.read_text() == "kept"


@pytest.mark.parametrize(
    "line",
    [
        "git status",
        "  git   'status'\n",
        "echo",
        "echo a && git status; echo b | echo c\necho d",
        "echo 'rm x; $(rm x) > x' \"a > b$\" a\\;b *.py ~ {1,2} é",
        "git status 2>&1 >/dev/null",
        "echo a \\\n  b",
    ],
)
def test_allowed_commands_run_without_approval(load_denying, approval_requests, line):
    assert load_denying(SHELL)("shell", command=line).outcome != "denied" and not approval_requests


PIECES = [
    *["echo", "echo a", "git status", "git", "status", "rm x", "rm", "x", "sh", "X=1", "a", "2", "/dev/null"],
    *";&|\n\r\t\f\\'\"`$(){}<>#!=*[]",
    *["&&", "||", "$(", "${", "$((", "<(", ">>", "2>&1", "<<", "<<<", "\\\n", "\xa0", "$'", "|&", ">&"],
    *[" "] * 14,
]


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_bash_runs_nothing_else_for_a_line_that_is_allowed(tmp_path):
    """Run seeded random lines in the real bash, with every program replaced by a stub that logs its call."""
    rng = random.Random(12)
    log = tmp_path / "log"
    lines = {
        rng.choice(["echo ", "git status", "echo a"]) + "".join(rng.choices(PIECES, k=rng.randint(1, 7)))
        for _ in range(6000)
    }
    allowed = sorted(line for line in lines if CommandLine(line).is_allowed_by(ALLOWED))
    assert 300 < len(allowed) < len(lines) / 2
    stubs = write(tmp_path / "stubs", f'command_not_found_handle() {{ printf "%s\\n" "$*" >>{log}; }}')
    for line in allowed:
        log.write_text("")
        environment = {"PATH": "/nowhere", "BASH_ENV": str(stubs)}
        subprocess.run([shutil.which("bash"), "-c", line], env=environment, input=b"", capture_output=True)
        assert set(log.read_text().splitlines()) <= {"git status"} and not list(Path().iterdir()), line


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "echo a && git push origin main",
        "echo $(git 'push' -f)",
        "X=1 /usr/bin/git push",
        "timeout 5 git push",
        "bash -c 'true; git push'",
        'sh -c "cd $PWD && git push"',
        'eval "git push $PWD"',
        "git 2>/dev/null push",
        "true | git >/dev/null push",
        "find . -exec git push ';'",
        "for a in 1; do git push >log; done",
    ],
)
def test_deny_rule_overrides_allow_rule_and_yes(model, line):
    model.script(call("shell", command=f"touch ran; {line}"), "Over.")
    done = run("ask", "--json", "-y", "--allow", "shell", "--deny", "shell(git push *)", "go")
    assert done.json["denied"] == ["shell"] and not Path("ran").exists()
    assert "shell(git push *)" in results_in(model.requests[-1])[0]


@pytest.mark.parametrize("line", ["if (((", "cat <<END\n`rm x`\nEND"])
def test_unparsable_line_needs_approval_if_a_deny_rule_might_match(agent, model, line):
    model.script(call("shell", command=f"touch ran\n{line}"), "Over.")
    assert agent("shell", allow="shell", deny="shell(rm *)")("go").denied == ["shell"]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("line", "suggested"),
    [
        ("python -m unittest", ["python -m unittest *"]),
        ("pytest -q tests/a.py && git status && git diff HEAD", ["pytest *", "git diff *"]),
        ("npm run test -- --watch", ["npm run test *"]),
        ("python -c 'print(1)'", ["python -c 'print(1)'"]),
        ("uv run ./tool.py", ["uv run ./tool.py"]),
        ("git -C app log", ["git -C app log"]),
        ("rm -rf build", ["rm -rf build"]),
        ("fish -c 'echo hi'", ["fish -c 'echo hi'"]),
        ("ls *.py", ["ls *"]),
        ("rm *", []),
        ("rm build/*", []),
        ("python -c 'print(2 * 3)'", []),
        ("make > log", []),
    ],
)
def test_always_suggests_a_narrow_pattern(load_denying, approval_requests, line, suggested):
    load_denying(SHELL)("shell", command=line)
    assert [rule.pattern for rule in approval_requests[0].suggested_rules] == suggested


def test_always_at_the_prompt_covers_only_its_pattern(model, terminal):
    Path("build").mkdir()
    lines = ["python -m this", "python -m this -v", "rm -rf build", "mkdir one", "mkdir two"]
    model.script(*(call("shell", command=line) for line in lines), "Over.")
    screen = terminal("reactcli ask go")
    screen.expect("[a]lways allow shell(python -m this *)")
    for number, answer in enumerate(["a", "n", "always shell(mkdir *)"], 1):
        screen.expect("Run shell?", times=number)
        screen.send(f"{answer}\r")
    assert screen.exit_code() == 0 and screen.text.count("Run shell?") == 3
    assert sorted(path.name for path in Path().iterdir()) == ["build", "one", "two"]


def test_a_mistyped_rule_at_the_prompt_allows_nothing(load):
    responses = [ApprovalResponse(True), ApprovalResponse(True, (Rule("shell", "echo 'a"),))]
    use = load(SHELL, AgentContext(approve=lambda _: responses.pop()))
    assert [use("shell", command="true").outcome for _ in range(2)] == ["denied", "ok"]


def test_a_path_rule_matches_the_resolved_path(load_denying):
    write("other/a.txt", "old")
    write("src/deep/a.txt", "old")
    Path("src/door").symlink_to("../other")
    use = load_denying('[tools.write_file]\nallow = ["src/*"]\ndeny = ["src/generated"]')
    paths = ["src/deep/a.txt", "./other/../src/b", "src/door/a.txt", "src/../c", "srcs/a", "src/generated/a"]
    outcomes = [use("write_file", path=path, content="new").outcome for path in paths]
    assert outcomes == ["ok", "ok", "denied", "denied", "denied", "denied"]


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", "tools.toml", "agents/new.toml", "app/.env"])
def test_wildcards_do_not_allow_secret_files_or_protected_paths(load_denying, path):
    assert (
        load_denying('[tools.write_file]\nallow = ["*"]')("write_file", path=path, content="").outcome
        == "denied"
    )
    assert load_denying(f'[tools.write_file]\nallow = ["{path}"]')("write_file", path=path, content="").ok


def test_files_denied_to_read_file_are_not_searched(load_denying):
    write("private/a.txt", "needle")
    write("b.txt", "needle")
    use = load_denying('[tools.read_file]\ndeny = ["private/*"]\n[tools.search_files]')
    assert use("read_file", path="private/a.txt").outcome == "denied"
    assert use("search_files", pattern="^needle").text == "b.txt:1: needle"


def test_a_host_rule_does_not_follow_a_redirect(load_denying, serve):
    def respond(request):
        elsewhere = {"location": f"{server.url.replace('127.0.0.1', 'localhost')}/page"}
        return Response("", 302, headers=elsewhere) if request.path == "/away" else Response("The page")

    server = serve(respond)
    use = load_denying('[tools.fetch_url]\nallow_private = true\nallow = ["127.0.0.*"]')
    assert "The page" in use("fetch_url", url=f"{server.url}/page").text
    assert "needs a call of its own" in use("fetch_url", url=f"{server.url}/away").text
    assert use("fetch_url", url=server.url.replace("127.0.0.1", "127.0.0.1@localhost")).outcome == "denied"
    assert len(server.received) == 2


def test_wildcard_rules_match_groups_of_mcp_tools(load_denying):
    toml = '[tools.time]\nmcp = ["mcp-server-time"]\n'
    now = ["tools", "call", "-t", "tools.toml", "time_get_current_time", "timezone=UTC"]
    write("tools.toml", toml)
    assert "UTC" in run(*now, "--allow", "time_*").stdout
    assert "rule time_get_*" in run(*now, "-y", "--deny", "time_get_*", code=1).stderr
    use = load_denying(f'{toml}allow = ["get_*"]')
    assert use("time_get_current_time", timezone="UTC").ok
    zones = {"source_timezone": "UTC", "target_timezone": "UTC"}
    assert use("time_convert_time", time="10:00", **zones).outcome == "denied"


def test_command_tool_rule_matches_its_arguments(load_denying):
    toml = '[tools.say]\ncommand = ["echo", "{text}"]\nparams.text = {}\ndeny = ["echo no*"]'
    assert [load_denying(toml)("say", text=text).ok for text in ("yes; no", "not this")] == [True, False]


@pytest.mark.parametrize(
    ("flag", "rule", "error"),
    [
        ("--allow", "shel(ls)", "Did you mean 'shell'"),
        ("--allow", "time_*", "names no tool"),
        ("--allow", "shel", "--allow shel names no tool"),
        ("--deny", "shel", "names no tool"),
        ("--allow", "shell(ls", "is not a rule"),
        ("--allow", "shell()", "is not a rule"),
        ("--deny", "shell(echo 'a)", "no closing quotation"),
        ("--allow", "shell(make && ls)", "one command"),
        ("--allow", "calculate(1)", "takes none"),
        ("--allow", "fetch_url(https://example.com/)", "no scheme"),
        ("--deny", "read_file(../x)", "no '..'"),
    ],
)
def test_a_bad_rule_is_refused_before_any_request(model, flag, rule, error):
    assert error in run("ask", flag, rule, "go", code=2).stderr and not model.requests


@pytest.mark.parametrize(
    "table", ['shell]\ndeny = ["a | b"]', 'shell]\ndeny = [""]', 'calculate]\ndeny = ["x"]']
)
def test_error_for_a_bad_rule_in_a_file_names_the_config_key(table):
    write("tools.toml", f"[tools.{table}")
    assert ".deny " in run("tools", "list", code=2).stderr


def test_only_allow_rules_need_trust():
    write("tools.toml", '[tools.shell]\ndeny = ["rm *"]')
    run("tools", "list")
    write("tools.toml", SHELL)
    assert "runs without asking for 'git status'" in run("tools", "list", code=2).stderr
