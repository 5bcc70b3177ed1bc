"""`login` and `logout`, and what a user with only another provider's key is told."""

import os
from pathlib import Path

import pytest

from reactcli.spec.environment import Environment
from tests.support.command import run, write

KEY = "sk-ant-api03-0123456789abcdefghij"


@pytest.fixture
def dotenv():
    path = Path(os.environ["REACTCLI_HOME"]) / ".env"
    path.parent.mkdir(exist_ok=True)
    return path


@pytest.mark.parametrize(
    "piped", [f"{KEY}\n", f"\ufeff {KEY}\r\n", f'export ANTHROPIC_API_KEY="{KEY}"\n', KEY.encode("utf-16")]
)
def test_a_piped_key_is_saved_privately_used_and_never_printed(model, dotenv, piped):
    dotenv.parent.rmdir()
    done = run("login", "anthropic", stdin=piped)
    assert KEY not in done.stdout + done.stderr and dotenv.stat().st_mode & 0o777 == 0o600
    run("ask", "-m", "anthropic", "Hi")
    assert KEY in str(model.received[0].headers)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_other_lines_are_kept(dotenv, encoding, newline):
    lines = [
        "# Clés",
        "",
        "export GROQ_API_KEY=old # mine",
        "",
        'NOTE="two',
        'GROQ_API_KEY=in a value"',
        "X=1",
    ]
    dotenv.write_bytes(newline.join(lines).encode(encoding))
    dotenv.chmod(0o644)
    run("login", "groq", stdin="gsk_new")
    run("login", "tavily", stdin="tvly-$a#b")
    lines[2] = "GROQ_API_KEY=gsk_new"
    lines += ["TAVILY_API_KEY='tvly-$a#b'", ""]
    assert dotenv.read_bytes().decode() == newline.join(lines) and dotenv.stat().st_mode & 0o777 == 0o600
    assert Environment().get("TAVILY_API_KEY") == "tvly-$a#b"
    run("logout", "groq")
    assert dotenv.read_bytes().decode() == newline.join(lines[:2] + lines[3:])


def test_a_symlinked_file_stays_a_symlink(dotenv):
    dotenv.symlink_to(write("dotfiles/env", "X=1\n").absolute())
    run("login", "anthropic", stdin=KEY)
    assert dotenv.is_symlink() and dotenv.read_text() == f"X=1\nANTHROPIC_API_KEY={KEY}\n"


def test_the_provider_is_told_from_the_key_or_must_be_named(dotenv):
    assert "ANTHROPIC_API_KEY" in run("login", stdin=KEY).stdout
    assert "Name the key's provider" in run("login", stdin="0123456789abcdef", code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "piped"),
    [
        (["anthropic"], ""),
        (["anthropic"], f"{KEY}\nOPENAI_BASE_URL=http://other"),
        (["anthropic"], f"my key is {KEY}"),
        ([KEY], KEY),
        (["anthropic", KEY], ""),
        (["lmstudio"], KEY),
    ],
)
def test_bad_input_saves_nothing_and_is_not_repeated(dotenv, arguments, piped):
    done = run("login", *arguments, stdin=piped, code=2)
    assert KEY not in done.stdout + done.stderr and not dotenv.exists()


def test_logout_does_not_repeat_a_key_either():
    assert KEY not in run("logout", "anthropic", KEY, code=2).stderr


def test_a_typed_key_is_not_echoed(terminal, dotenv):
    session = terminal("reactcli login")
    session.expect("openrouter")
    session.send("\r")
    session.expect("API key for anthropic")
    session.send(f"{KEY}\r")
    assert session.exit_code() == 0 and KEY not in session.raw and KEY in dotenv.read_text()


def test_a_key_that_is_set_elsewhere_is_pointed_out(dotenv):
    exported = {"ANTHROPIC_API_KEY": "sk-ant-other-0123456789"}
    assert "used instead" in run("login", "anthropic", stdin=KEY, env=exported).stderr
    assert "still applies" in run("logout", "anthropic", env=exported).stderr
    assert "has no ANTHROPIC_API_KEY" in run("logout", "anthropic").stdout


def test_your_own_provider_can_log_in(dotenv):
    write(
        dotenv.with_name("tools.toml"),
        '[providers.work]\nbase_url = "http://127.0.0.1:1"\nkey = "WORK_KEY"\n',
    )
    run("login", "work", stdin="0123456789")
    assert dotenv.read_text() == "WORK_KEY=0123456789\n"


@pytest.mark.parametrize("name", ["gemini", "openrouter", "groq"])
def test_a_key_without_a_default_model_is_explained(name):
    variable = f"{name.upper()}_API_KEY"
    error = run("ask", "Hi", env={variable: "0123456789abcdef"}, code=2).stderr
    assert f"{variable} is set" in error and f"-m {name}:" in error and f"reactcli models {name}" in error
