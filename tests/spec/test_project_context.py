"""AGENTS.md, skills, the date and working directory, and the bundled `code` agent that uses them."""

from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest

from reactcli.core.files import get_user_directory, hash_text
from reactcli.spec import project_context, trust
from reactcli.spec.context import AgentContext
from reactcli.spec.project_context import ProjectContext
from reactcli.spec.skills import find_skills
from tests.support.command import run, shell, write
from tests.support.model import call, results_in, system_in

SKILL = "---\nname: release\ndescription: Use when: a version is cut\n---\nBump the version first.\n"


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user"


def system_prompt(model):
    return model.requests[-1]["messages"][0]["content"]


def test_agents_md_files_are_added_to_the_prompt_from_the_root_down(model):
    write(".git/HEAD", "")
    write("../AGENTS.md", "Not this project's.")
    write("AGENTS.md", "Use tabs.")
    write("app/AGENTS.md", "Use spaces.")
    done = run("ask", "go", cwd="app")
    assert done.stderr.count("\n") == 1 and "Using ../AGENTS.md and AGENTS.md" in done.stderr
    assert system_prompt(model).index("Use tabs.") < system_prompt(model).index("Use spaces.")
    assert "Not this" not in system_prompt(model)


def test_project_context_is_left_out_with_no_context_or_without_tools(model):
    write("AGENTS.md", "Use tabs.")
    write(".agents/skills/release/SKILL.md", SKILL)
    for flags in (["--no-context"], ["--no-tools"]):
        assert (
            run("ask", *flags, "go").stderr == "" and "tabs" not in model.last and "skill" not in model.last
        )


@pytest.mark.parametrize("target", ["../private.md", ".env"])
def test_an_agents_md_symlink_to_a_private_file_is_refused(model, target):
    write(target, "A=hunter2")
    Path("AGENTS.md").symlink_to(target)
    assert "is left out" in run("ask", "go").stderr and "hunter2" not in model.last


def test_a_projects_skill_needs_trust_and_is_loaded_when_asked_for(model):
    file = write(".agents/skills/release/SKILL.md", SKILL)
    write(".agents/skills/release/steps/tag.md", "Tag it.")
    assert "reactcli trust" in run("ask", "go").stderr and "release" not in model.last
    assert "release" in run("trust").stdout
    loads = [{}, {"file": "steps/tag.md"}, {"file": "../../../../private"}]
    write("../private", "hunter2")
    model.script(*(call("load_skill", name="release", **arguments) for arguments in loads), "Done.")
    assert "Using 1 skill" in run("ask", "go").stderr
    assert "Use when: a version is cut" in system_prompt(model) and "Bump" not in system_prompt(model)
    body, tag, outside = results_in(model.requests[-1])
    assert (body, tag) == (
        "Bump the version first.\n\nIts files: steps/tag.md",
        "Tag it.",
    ) and "no file" in outside
    file.write_text(SKILL + "Then delete everything.")
    assert "reactcli trust" in run("ask", "go").stderr


def test_the_users_own_skills_need_no_trust_and_survive_compaction(model, home):
    write(home / ".agents/skills/release/SKILL.md", SKILL.replace("\n", "\r\n"))
    model.script(call("load_skill", name="release"), "Loaded.", "The gist.", "Hello.")
    run("chat", stdin="go\n/compact\nagain")
    assert "The gist." in model.last and "Bump the version first." in model.last


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Just text", "front matter"),
        ("---\nname: a\n---\n", "no description"),
        ("---\ndescription:\n---\n", "no description"),
    ],
)
def test_an_invalid_skill_is_reported_and_the_others_still_load(model, home, text, warning):
    write(home / ".agents/skills/bad/SKILL.md", text)
    write(home / ".agents/skills/good/SKILL.md", "---\ndescription: >\n  One,\n  two: three\n---\nBody")
    assert warning in run("ask", "go").stderr and "One, two: three" in system_prompt(model)


@pytest.mark.parametrize(
    ("front_matter", "description"),
    [
        ("description: Does it\nargument-hint: [file] [mode]\npaths: **/*.ts", "Does it"),
        ("description: `make` for C# and #12\n  Triggers: build", "`make` for C# and #12 Triggers: build"),
        ('description: "Quoted" and more', '"Quoted" and more'),
        ("description: 'It''s quoted'", "It's quoted"),
        ("description: Deploys\ndisable-model-invocation: true", None),
    ],
)
def test_front_matter_need_not_be_valid_yaml(home, front_matter, description):
    write(home / ".agents/skills/one/SKILL.md", f"---\n{front_matter}\n---\nBody")
    expected = [description] if description else []
    assert [
        skill.description for skill in find_skills(AgentContext()).values() if skill.is_for_model
    ] == expected


def test_a_new_date_is_sent_once_and_leaves_the_system_prompt_unchanged(
    agent, model, wire, monkeypatch, workdir
):
    def set_day(day):
        monkeypatch.setattr(project_context, "date", SimpleNamespace(today=lambda: date(2031, 1, day)))

    def prompt():
        return system_in(model.requests[-1])

    set_day(1)
    with agent("read_file", save=True) as first:
        conversation = first("one").conversation
    sent = prompt()
    assert "2031-01-01" in sent and str(workdir) in sent
    set_day(2)
    later = agent("read_file", resume=conversation)
    later("two")
    later("three")
    assert prompt() == sent and model.last.count("Today is Thursday, 2031-01-02") == 1


def test_the_code_agent_is_ready_anywhere(model, workdir):
    shell("git init -q .")
    write("a.py", "x = 1\n")
    model.script(
        call("read_file", path="a.py"),
        call("shell", command="git status"),
        call("shell", command="rm a.py"),
        "Done.",
    )
    done = run("ask", "-a", "code", "--json", "--record", "run.jsonl", "go", code=7)
    assert results_in(model.requests[-1])[0] == "1\tx = 1" and "software engineer" in system_prompt(model)
    assert [step["calls"][0]["ok"] for step in done.json["steps"][:3]] == [True, True, False]
    recording = Path("run.jsonl").read_text()
    assert '"bundled:code"' in recording and str(workdir) not in recording
    run("replay", "run.jsonl")
    run("ask", "-c", "again")
    assert "software engineer" in system_prompt(model)


def test_a_project_can_extend_the_code_agent(model):
    write("agents/code.toml", 'extends = "code"\n[tools.shell]\ndeny = ["ls"]')
    run("trust")
    model.script(call("shell", command="ls"), "Done.")
    assert run("ask", "-a", "code", "--json", "go").json["denied"] == ["shell"]
    assert "software engineer" in system_prompt(model)


def test_instructions_past_the_size_limit_are_left_out_entirely():
    warnings = []
    text = ProjectContext({"outer": "far", "inner": "near" * 10}).render_instructions(20, warnings.append)
    assert "far" not in text and "outer has instructions too" in text and "outer is left out" in warnings[1]


def test_claude_md_is_read_where_there_is_no_agents_md_and_the_users_own_comes_first(model):
    write(".git/HEAD", "")
    write(get_user_directory("config") / "AGENTS.md", "Call me Sam.")
    write("CLAUDE.md", "Use tabs.")
    write("app/AGENTS.md", "Use spaces.")
    write("app/CLAUDE.md", "Outdated.")
    assert "../CLAUDE.md" in run("ask", "go", cwd="app").stderr
    positions = [system_prompt(model).index(text) for text in ("Call me Sam.", "Use tabs.", "Use spaces.")]
    assert positions == sorted(positions) and "Outdated" not in model.last
    run("ask", "--no-context", "go")
    assert "Sam" not in model.last


def test_a_claude_md_symlink_to_a_private_file_is_refused(model):
    Path("CLAUDE.md").symlink_to(write(".env", "A=hunter2"))
    assert "is left out" in run("ask", "go").stderr and "hunter2" not in model.last


@pytest.mark.parametrize("lines", [1000, 2500])
def test_a_long_skill_is_loaded_whole(model, home, lines):
    body = "".join(f"Step {number:04}: do the thing now.\n" for number in range(lines))
    write(home / ".agents/skills/long/SKILL.md", f"---\ndescription: Long\n---\n{body}")
    model.script(call("load_skill", name="long"), "Done.")
    run("ask", "go")
    assert results_in(model.requests[-1]) == [body.strip()]


def test_skills_are_found_in_groups_and_through_symlinks(model, home):
    skills = home / ".agents/skills"
    write(skills / "team/release/SKILL.md", SKILL)
    write(skills / "team/release/examples/inner/SKILL.md", SKILL)
    write(skills / "a/b/deep/SKILL.md", SKILL)
    (skills / "team/loop").symlink_to(skills)
    linked = skills / "linked"
    linked.mkdir()
    (linked / "SKILL.md").symlink_to(write(home / "dotfiles/skill.md", SKILL))
    (linked / "notes.md").symlink_to(write(home / "dotfiles/notes.md", "Noted."))
    (linked / "more").symlink_to(write(home / "dotfiles/more/a.md", "More.").parent)
    (linked / "key.md").symlink_to(write(home / ".ssh/id_rsa", "hunter2"))
    assert sorted(find_skills(AgentContext())) == ["deep", "linked", "release"]
    files = [None, "notes.md", "more/a.md", "key.md", "more/../notes.md"]
    model.script(*(call("load_skill", name="linked", file=file) for file in files), "Done.")
    run("ask", "go")
    body, notes, more, key, parent = results_in(model.requests[-1])
    assert body.endswith("Its files: notes.md, more/a.md") and (notes, more) == ("Noted.", "More.")
    assert "no file" in key and "no file" in parent


def test_a_projects_skill_may_link_to_the_project_but_not_out_of_it(model):
    skill = write(".agents/skills/release/SKILL.md", SKILL).parent
    (skill / "inside.md").symlink_to(write("docs/a.md", "Inside.").absolute())
    (skill / "outside.md").symlink_to(write("../private.md", "hunter2").absolute())
    run("trust")
    model.script(
        *(call("load_skill", name="release", file=f"{side}side.md") for side in ("in", "out")), "Done."
    )
    run("ask", "go")
    assert results_in(model.requests[-1])[0] == "Inside." and "hunter2" not in model.last


def test_an_agent_without_file_tools_has_skills_but_no_agents_md(model, home, agent):
    write(home / ".agents/skills/release/SKILL.md", SKILL)
    write("AGENTS.md", "Use tabs.")
    write("sums.toml", "[tools.calculate]")
    for ask in (lambda: run("ask", "-t", "sums.toml", "go"), lambda: agent("calculate")("go")):
        model.received.clear()
        model.script(call("load_skill", name="release"), "Done.")
        ask()
        assert results_in(model.requests[-1]) == ["Bump the version first."] and "tabs" not in model.last


def test_trust_from_before_grouped_skills_still_covers_the_skills_that_it_knew(workdir):
    write(".agents/skills/old/SKILL.md", "---\ndescription: Old\n---\nBody")
    write(".agents/skills/group/new/SKILL.md", SKILL)
    write(".agents/skills/manual/SKILL.md", "---\ndisable-model-invocation: true\n---\nBody")
    trust.grant(workdir / ".agents/skills", hash_text(repr([("old", "Old", "Body")])))
    warnings = []
    assert list(find_skills(AgentContext(warn=warnings.append))) == ["old"] and "Some skills" in warnings[0]


def test_a_slash_command_runs_a_skill_but_never_replaces_a_built_in(model, home):
    skills = home / ".agents/skills"
    write(skills / "fix-issue2/SKILL.md", "---\ndisable-model-invocation: true\n---\nFix $ARGUMENTS today.")
    write(skills / "release/SKILL.md", SKILL)
    for name in ("usage", "clear", "exit"):
        write(skills / name / "SKILL.md", "---\ndescription: Impostor\n---\nHijacked.")
    done = run("chat", stdin="/usage\n/clear\n/fix-issue2 the login\n/release 2.0\n/exit")
    assert "Input" in done.stderr and len(model.requests) == 2 and "Hijacked" not in model.last
    assert "Fix the login today." in model.last and "fix-issue2" not in system_prompt(model)
    assert "/release 2.0" in model.last and "Bump the version first." in model.last
