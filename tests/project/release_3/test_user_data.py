"""Trust records, saved rules and keys, the prompt history and the usage ledger."""

from pathlib import Path

import pytest

from tests.support.command import run, write
from tests.support.model import WIRES, call, system_in, user_messages
from tests.support.releases import home_path, short_digest
from tests.support.snapshots import sh

PRICE = ("tools", "call", "price", "item=oats")


def edit_the_shop():
    write("shop.py", Path("shop.py").read_text() + "# An edit.\n")


@pytest.mark.parametrize(
    ("record", "path", "flags"),
    [("tools", "tools.toml", ()), ("agent", "agents/clerk.toml", ("-a", "clerk"))],
)
def test_an_agent_file_stays_trusted_until_an_edit(shop, release, record, path, flags):
    release.restore("trust/clerk.toml", "agents/clerk.toml")  # it has a sub-agent and a hook
    release.restore_trust(f"trust/{record}-record", path)
    assert run(*PRICE, *flags).stdout.startswith("4\n")
    edit_the_shop()
    assert "not trusted" in run(*PRICE, *flags, code=2).stderr


def test_a_directory_stays_trusted_after_an_edit(shop, release):
    edit_the_shop()
    assert "not trusted" in run(*PRICE, code=2).stderr
    release.restore_trust("trust/folder-record", ".")
    assert run(*PRICE).stdout == "4\n"


def test_a_dotenv_stays_trusted_to_set_the_url_and_to_replace_the_users_key(release, model, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    release.restore("settings/dotenv", home_path(".env"))
    release.restore("trust/dotenv", ".env")
    digest = short_digest(f"({{'OPENAI_BASE_URL': '{model.url}/v1'}}, None)")
    release.restore_trust("trust/dotenv-record", ".env", digest=digest)
    assert "not trusted" in run("ask", "--no-tools", "Hi", code=2).stderr
    release.restore_trust("trust/overrides-record", ".env#overrides")
    run("ask", "--no-tools", "Hi")
    assert model.received[-1].headers["authorization"] == "Bearer not-a-real-key-of-the-project"


def test_a_skill_stays_trusted_until_an_edit(shop, release, model):
    skill = release.restore("trust/skill.md", ".agents/skills/haggle/SKILL.md")
    release.restore_trust("trust/skills-record", ".agents/skills")
    run("ask", "-t", "files.toml", "Hi")
    assert "Get a lower price." in system_in(model.requests[-1])
    skill.write_text(skill.read_text() + "Then walk away.\n")
    assert "left out" in run("ask", "-t", "files.toml", "Hi").stderr


def test_a_repositorys_git_settings_stay_trusted_until_they_change(shop, release, model):
    sh("git init -q . && git config diff.external cat")
    release.restore_trust("trust/git-record", ".git#programs")
    ask = ("ask", "-t", "files.toml", "--allow", "shell(git status *)", "Any changes?")
    model.script(call("shell", command="git status -s"), "Some.")
    run(*ask)
    assert "?? shop.py" in model.last
    sh("git config diff.external head")
    model.script(call("shell", command="git status -s"), "I cannot tell.")
    run(*ask, code=7)


def test_a_saved_rule_approves_only_its_calls(shop, release, workdir, model):
    release.restore("settings/rules.txt", home_path(f"rules/{short_digest(workdir)}.txt"))
    model.script(*(call("write_file", path=path, content="b") for path in ("notes/b.txt", "b.txt")), "Done.")
    run("ask", "-t", "files.toml", "Write both", code=7)
    assert Path("notes/b.txt").exists() and not Path("b.txt").exists()


def test_saved_keys_are_sent_and_can_be_removed(release, model):
    dotenv = release.restore("settings/dotenv", home_path(".env"))
    run("ask", "--no-tools", "Hi")
    assert model.received[-1].headers["authorization"] == "Bearer not-a-real-key-0123456789"
    run("logout", "openai")
    assert "OPENAI" not in dotenv.read_text()
    run("ask", "--no-tools", "-m", WIRES[0], "Hi")
    assert any("not-a-real-key-$#9876543210" in value for value in model.received[-1].headers.values())


def test_an_earlier_prompt_of_two_lines_is_found_and_asked_again(release, model, chat):
    file = release.restore("settings/prompt-history", home_path("prompt-history"))
    before = file.read_bytes()
    screen = chat("--no-tools")
    screen.at_prompt()
    screen.send("\x12Caf")  # Ctrl-R
    screen.expect("or tea?")
    screen.send("\r\r")
    screen.expect("Hello.")
    assert user_messages(model) == ["Café,\nor tea?"] and file.read_bytes().startswith(before)


def test_the_usage_ledger_is_totalled_and_added_to(release):
    release.restore("usage", home_path("usage"))
    (day,) = run("usage", "--by", "day", "--json").json["groups"]
    tokens = [day[f"{kind}_tokens"] for kind in ("input", "output", "cache_read", "cache_write")]
    assert (day["day"], day["requests"], tokens) == ("2026-12-31", 4, [400, 40, 40, 20])
    costs = {
        group["model"]: group["cost"] for group in run("usage", "--by", "model", "--json").json["groups"]
    }
    assert costs.pop("anthropic:claude-haiku-4-5") > 0  # from the price list
    assert costs == {"openai-chat:test": pytest.approx(0.004), "anthropic:claude-test": None}

    run("ask", "--no-tools", "Hi")
    groups = run("usage", "--by", "agent", "--json").json["groups"]
    assert {group["agent"]: group["requests"] for group in groups} == {"reactcli": 3, "small": 2}
