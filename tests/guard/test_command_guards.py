"""Commands that run code indirectly: past a deny rule, through git config or through a command tool."""

import shutil
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.guard.commands import find_inline_code
from reactcli.guard.subjects import CommandLine
from reactcli.spec.context import AgentContext
from tests.support.command import run, saved_files, shell, write
from tests.support.model import call, results_in

COMMIT = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm files"


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("git push *", "git -C . push"),
        ("git push *", "git --no-pager -c a.b=c --git-dir=.git push origin"),
        ("git push *", "bash <<E\ngit push\nE"),
        ("git push *", "sh <<< 'git -C . push'"),
        ("git push *", "bash -o pipefail -ec 'git push'"),
        ("git push *", "sudo -u me env A=1 git -C . push"),
        ("git push", "git -C . push"),
        ("git push --force *", "git push origin main --force"),
        ("rm -rf *", "rm build -f -r"),
        ("kubectl delete *", "kubectl -n prod delete pod a"),
    ],
)
def test_deny_rule_matches_equivalent_spellings(pattern, line):
    assert CommandLine(line).is_denied_by(pattern) is True


@pytest.mark.parametrize(
    "line",
    [
        "echo 'git push' | sh",
        "echo Z2l0IHB1c2g= | base64 -d | bash -s",
        "c='git push'; $c",
        "$(echo git) push",
        "git $WHAT",
        "git {push,}",
        "git pus?",
        'eval "$c"',
        'sh -c "$c"',
        "timeout 5 $c",
        "bash <<E\n$c\nE",
        "source <(cat script)",
        "echo push | xargs git",
        "git -c alias.p=push p",
        "git up",
        "python -c \"import os; os.system('git push')\"",
        "python <<E\nimport subprocess; subprocess.run(['git', 'push'])\nE",
        "uv run git push",
        "watch 'git push'",
        "./release.sh",
        "echo git push >new.sh && sh new.sh",
        "eval " * 8 + "true",
    ],
)
def test_deny_result_is_unknown_when_the_command_may_run_indirectly(line):
    write("release.sh", "make\ngit push origin")
    shell("git init -q . && git config alias.up 'push origin'")
    assert CommandLine(line).is_denied_by("git push *") is None


@pytest.mark.parametrize(
    "line",
    [
        "git status && git -C app log --oneline",
        'git commit -m "Do not git push yet"',
        'git commit -m "$(cat message)"',
        "git stash push",
        "grep -r 'git push' docs",
        "echo git push",
        'for f in *.py; do wc -l "$f"; done',
        "timeout 60 pytest $ARGS",
        '"$VIRTUAL_ENV/bin/pytest" -q',
        "find . -name '*.pyc' -exec wc -c {} +",
        "ls | xargs wc -l",
        "bash <<'E'\necho $HOME\nE",
        "source .venv/bin/activate && ./test.sh",
        "python -c 'print(1)'",
    ],
)
def test_ordinary_commands_are_not_denied(line):
    write("test.sh", 'exec pytest "$@"')
    assert CommandLine(line).is_denied_by("git push *") is False


def test_possibly_denied_command_is_not_run_with_yes_and_the_reason_is_shown(model):
    model.script(call("shell", command="c='touch ran'; $c"), "Over.")
    done = run("ask", "-y", "--deny", "shell(git push *)", "go", code=7)
    assert "may run what the rule shell(git push *) denies" in done.stderr and not Path("ran").exists()


@pytest.fixture
def repository():
    """Create a repository with an uncommitted change, and return a program that creates ../RAN when run."""
    write("a.txt", "one\n")
    write("../mark", f"#!/bin/sh\ntouch {Path('../RAN').resolve()}").chmod(0o755)
    write(".gitattributes", "*.txt diff=own filter=own")
    shell(f"git init -q . && {COMMIT}")
    write("a.txt", "two\n")
    return Path("../mark").resolve()


@pytest.mark.parametrize(
    ("set_up", "command"),
    [
        ("git config core.fsmonitor {}", "git status"),
        ("git config diff.external {}", "git diff"),
        ("git config diff.own.textconv {}", "git diff"),
        ("git config filter.own.clean {}", "git diff --stat"),
        ("git config -f .git/more diff.external {} && git config include.path more", "git diff"),
        ("cp {} .git/hooks/post-index-change", "git status --short"),
        (
            f"git init -q lib && cd lib && touch b && {COMMIT} && cd .. && git add lib "
            "&& git -C lib config core.fsmonitor {}",
            "git status",
        ),
    ],
)
def test_program_in_git_config_does_not_run_without_approval(model, repository, set_up, command):
    shell(set_up.format(repository))
    model.script(call("shell", command=command), "Over.")
    done = run("ask", "-a", "code", "What changed?", code=7)
    assert "git settings would run a program" in done.stderr and "reactcli trust" in done.stderr
    assert not Path("../RAN").exists()


def test_trusted_git_program_runs_until_the_config_changes(load, repository):
    shell(f"git config diff.external {repository}")
    use = load('[tools.diff]\ncommand = ["git", "diff"]', AgentContext())
    assert use("diff").outcome == "denied" and not Path("../RAN").exists()
    assert "git runs diff.external" in run("trust").stdout
    assert use("diff").ok and Path("../RAN").exists()
    shell("git config core.fsmonitor other")
    assert use("diff").outcome == "denied"


def test_common_git_config_and_hooks_need_no_trust(load, repository):
    shell("git config core.fsmonitor false; git config core.sshCommand 'ssh -i key'")
    shell("git config filter.lfs.process 'git-lfs filter-process'")
    shutil.copy(repository, ".git/hooks/pre-commit")
    assert (
        "+two"
        in load('[tools.shell]\nallow = ["git diff"]', AgentContext())("shell", command="git diff").text
    )


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "grep {x} f"],
        ["bash", "-o", "pipefail", "-c", "-e", "grep '{x}' f"],
        ["env", "A=1", "python3", "-Ic", "print('{x}')"],
        ["awk", "-F", ",", "/{x}/", "f"],
        ["node", "-p", "'{x}'.length"],
    ],
)
def test_a_parameter_inside_code_is_refused(model, command):
    write("tools.toml", f"[tools.find]\ncommand = {command}\nparams.x = {{}}")
    done = run("tools", "call", "-t", "tools.toml", "find", "x=a f; touch RAN", code=2)
    assert '"$1"' in done.stderr and not Path("RAN").exists()


def test_a_tool_that_runs_its_parameter_as_code_must_require_approval(load):
    toml = '[tools.python]\ncommand = ["python", "-c", "{code}"]\nparams.code = {}'
    with pytest.raises(ReactError, match='approve = "ask"'):
        load(toml)
    assert load(f'{toml}\napprove = "ask"')("python", code="print(6 * 7)").text == "42"


def test_a_listed_variable_is_expanded_in_a_command_and_masked(model):
    write(".env", "TOKEN=tok_12345678\nOTHER=kept")
    write("save.py", "import sys; print(*sys.argv[1:]); open('got', 'w').write(' '.join(sys.argv[1:]))")
    command = ["python", "save.py", "Bearer ${TOKEN}", "${OTHER}", "{text}"]
    write("tools.toml", f"[tools.send]\ncommand = {command}\nparams.text = {{}}\nenv = ['TOKEN']")
    model.script(call("send", text="${TOKEN}"), "Over.")
    run("ask", "-t", "tools.toml", "go")
    assert Path("got").read_text() == "Bearer tok_12345678 ${OTHER} ${TOKEN}"
    assert results_in(model.requests[-1]) == ["Bearer [key hidden] ${OTHER} ${TOKEN}"]
    assert "tok_1234" not in model.last + saved_files()[0].read_text()


def test_a_shell_expands_its_own_code_and_a_missing_variable_is_named(load):
    write(".env", "NAME='a; touch RAN'")
    use = load("[tools.greet]\ncommand = ['sh', '-c', 'echo \"${NAME}\"']\nenv = ['NAME']")
    assert use("greet").text == "a; touch RAN" and not Path("RAN").exists()
    with pytest.raises(ReactError, match="ABSENT is not set"):
        load("[tools.greet]\ncommand = ['echo', '${ABSENT}']\nenv = ['ABSENT']")


@pytest.mark.parametrize(
    ("pattern", "line", "expected"),
    [
        ("git push *", "git --no-pager stash push", False),
        ("git push *", "env A=$HOME ls", False),
        ("curl *", "command -v curl", False),
        ("curl *", "find . -name curl | xargs grep -l curl", False),
        ("curl *", "sudo apt install curl", False),
        ("curl *", "sudo /usr/bin/env A=1 timeout -s KILL 5 curl x", True),
        ("curl *", "find . -exec sudo curl {} +", True),
        ("pip install *", "pip3 install x", True),
        ("rm -rf *", "rm -Rf x", None),
        ("rm -rf *", "rm --recursive --force x", None),
        ("rm -rf *", "rm -f x", False),
        ("git push --force *", "git push -f", None),
        ("git push --force *", "git push --follow-tags", False),
    ],
)
def test_deny_rule_distinguishes_programs_from_arguments_and_handles_variants(pattern, line, expected):
    assert CommandLine(line).is_denied_by(pattern) is expected


@pytest.mark.parametrize("command", ["python3 -m pytest -c {x}", "make -e {x}", "grep -r node -e {x}"])
def test_ordinary_option_is_not_mistaken_for_inline_code(command):
    assert find_inline_code(command.split()) is None
