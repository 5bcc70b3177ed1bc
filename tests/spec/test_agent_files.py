"""Agent files: discovery, `extends`, precedence, trust and error messages."""

import os
from pathlib import Path

import pytest

from reactcli import Agent, ReactError
from reactcli.spec.agentfile import read_agent_file
from reactcli.spec.fingerprint import compute_tool_version
from tests.support.command import run, write
from tests.support.model import call, results_in, tools_in

MARKER_TOOL = "open('ran.marker', 'w').close()\ndef x(): return 1"


@pytest.fixture(autouse=True)
def repository(workdir, model, monkeypatch):
    (workdir / ".git").mkdir()
    (workdir / "src/deep").mkdir(parents=True)


def offered_tools(model):
    return [name for name in tools_in(model.requests[-1]) if name != "read_attachment"]


def test_the_nearest_agent_wins_and_the_config_directory_comes_last(model):
    config = Path(os.environ["REACTCLI_HOME"], "agents")
    for directory, tool in {config: "shell", "agents": "calculate", "src/agents": "read_file"}.items():
        write(Path(directory, "helper.toml"), f"[tools.{tool}]")
    write(config / "mine.toml", "[tools.list_files]")
    write("../agents/outside.toml", "")
    for name, cwd, tool in [
        ("helper", ".", "calculate"),
        ("helper", "src/deep", "read_file"),
        ("mine", "src/deep", "list_files"),
    ]:
        run("ask", "-a", name, "hi", cwd=cwd)
        assert offered_tools(model) == [tool]
    assert "no agent 'outside'" in run("ask", "-a", "outside", "hi", code=2).stderr
    assert "Did you mean 'helper'?" in run("ask", "-a", "helpr", "hi", code=2).stderr


def test_every_command_that_takes_an_agent_file_also_takes_an_agent_name(model):
    write("agents/sums.toml", "[tools.calculate]")
    write("q.csv", "question,expect\nhi,2")
    model.script(lambda body: "2" if results_in(body) else call("calculate", expression="1 + 1"))
    assert run("ask", "-a", "sums", "--record", "run.jsonl", "hi").stdout == "2\n"
    assert run("chat", "-a", "sums", stdin="hi\n").stdout == "2\n"
    assert run("batch", "-a", "sums", "q.csv").json["answer"] == "2"
    assert run("eval", "-a", "sums", "--json", "q.csv").json["passed"] and offered_tools(model) == [
        "calculate"
    ]
    assert run("replay", "-a", "sums", "run.jsonl").stdout.startswith("ok")
    assert run("tools", "call", "-a", "sums", "calculate", "expression=3").stdout == "3\n"
    assert "shell" not in run("tools", "list", "-a", "sums").stdout
    assert "sums.toml" in run("doctor", "-a", "sums").stdout
    assert "contradict" in run("ask", "-a", "sums", "-t", "agents/sums.toml", "hi", code=2).stderr


def test_extends_merges_tables_and_resolves_paths_relative_to_their_own_file(model):
    write("base/mine.py", "def one(): return 1")
    write("base/prompt.md", "From the base.")
    write(
        "base/tools.toml",
        """
        system = "prompt.md"
        options = { temperature = 1, seed = 7 }
        [tools.one]
        python = "mine.py:one"
        description = "Old words"
        """,
    )
    write(
        "agents/child.toml",
        """
        extends = "../base/tools.toml"
        options = { temperature = 0 }
        tools.one.description = "New words"
        [tools.calculate]
        """,
    )
    model.script(call("one"), "done")
    run("ask", "-a", "../agents/child.toml", "hi", cwd="src")
    sent = model.requests[-1]
    assert (offered_tools(model), results_in(sent)) == (["one", "calculate"], ["1"])
    assert (sent["temperature"], sent["seed"]) == (0, 7)
    assert "From the base." in model.last and "New words" in model.last and "Old words" not in model.last


def test_a_flag_or_a_keyword_argument_overrides_the_file(model, monkeypatch):
    monkeypatch.delenv("REACTCLI_MODEL")
    write(
        "agents/a.toml",
        'model = "openai-chat:filed"\nmax_steps = 1\noptions = { seed = 1, top_p = 1 }\n[tools.calculate]',
    )
    model.script(lambda body: "2" if results_in(body) else call("calculate", expression="1 + 1"))
    assert "limit of 1 steps" in run("ask", "-a", "a", "hi", code=4).stderr
    assert model.requests[-1]["model"] == "filed"
    run("ask", "-a", "a", "-m", "openai-chat:given", "--max-steps", 2, "-o", "seed=2", "hi")
    from_flags = model.requests[-1]
    assert Agent.load("a", model="openai-chat:given", max_steps=2, options={"seed": 2})("hi").answer == "2"
    for sent in (from_flags, model.requests[-1]):
        assert (sent["model"], sent["seed"], sent["top_p"]) == ("given", 2, 1)


def test_a_class_gets_its_args_and_a_path_is_relative_to_the_file():
    write(
        "shop.py",
        """
        from pathlib import Path
        from reactcli import action
        class Orders:
            def __init__(self, table: Path, currency):
                self.text = f"{table.read_text()} {currency}"
            @action
            def total(self):
                return self.text
        """,
    )
    write("orders.txt", "12")
    toml = '[tools.o]\npython = "../shop.py:Orders"\nargs = { table = "../orders.txt", currency = "eur" }'
    path = write("agents/a.toml", toml).absolute()
    assert run("tools", "call", "-a", path, "total", cwd="src/deep").stdout == "12 eur\n"
    write(path, toml.replace("currency", "curency"))
    assert "Did you mean 'currency'?" in run("tools", "list", "-a", path, code=2).stderr


def test_the_projects_dotenv_and_the_conversations_agent_apply_in_a_subdirectory(model, monkeypatch):
    monkeypatch.delenv("REACTCLI_MODEL")
    write(".env", "REACTCLI_MODEL=openai-chat:dotenv")
    write("agents/a.toml", "[tools.calculate]")
    run("ask", "-a", "a", "hi", cwd="src")
    run("ask", "-c", "again", cwd="src")
    assert (model.requests[-1]["model"], offered_tools(model)) == ("dotenv", ["calculate"])


@pytest.mark.parametrize("reference", ['extends = "coded"', '[tools.inner]\nagent = "coded"'])
@pytest.mark.parametrize("edited", ["agents/coded.toml", "x.py"])
def test_trust_covers_what_an_agent_extends_or_delegates_to(model, reference, edited):
    write("agents/top.toml", reference)
    write("agents/coded.toml", '[tools.x]\npython = "../x.py:x"')
    write("x.py", MARKER_TOOL)
    assert "reactcli trust" in run("ask", "-a", "top", "hi", code=2).stderr
    with pytest.raises(ReactError, match="reactcli trust"):
        Agent.load("top")
    assert [row["trusted"] for row in run("agents", "--json").json if row["name"] != "code"] == [False, False]
    assert not model.received and not Path("ran.marker").exists()
    run("trust", cwd="src")
    run("ask", "-a", "top", "hi")
    write(edited, Path(edited).read_text() + "\n# edited")
    run("ask", "-a", "top", "hi", code=2)


@pytest.mark.parametrize("symlink", ["prompts/helper.md", "prompts"])
def test_a_prompt_found_by_name_needs_trust_if_a_symlink_leaves_the_project(model, symlink):
    outside = write("../private/helper.md", "my diary").resolve()
    Path(symlink).parent.mkdir(exist_ok=True)
    Path(symlink).symlink_to(outside if symlink.endswith(".md") else outside.parent)
    write("tools.toml", 'system = "helper"')
    assert str(outside) in run("ask", "hi", code=2).stderr and not model.received
    run("trust")
    run("ask", "hi")
    assert "my diary" in model.last


def test_the_list_shows_a_broken_agent_beside_the_others():
    write("agents/good.toml", 'description = "Does [b]sums"\n[tools.calculate]')
    write("agents/bad.toml", "max_step = 3")
    listed = run("agents", cwd="src", env={"COLUMNS": "300"}).stdout
    assert "Does [b]sums" in listed and "max_steps" in listed


def build_chain(reference, length):
    """Return the files of agents a, aa, aaa and so on, each referring to the next with `reference`."""
    return {"a" * n: reference.format("a" * (n + 1)) for n in range(1, length + 1)} | {"a" * (length + 1): ""}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a": "max_step = 3"}, ["a.toml: max_step", "'max_steps'"]),
        ({"a": "max_steps = '3'"}, ["a.toml: max_steps must be a whole number"]),
        ({"a": "protocol = 'txt'"}, ["a.toml: protocol", "'text'"]),
        (
            {"a": "extends = 'b'", "b": "[tools.shell]\naprove = 1"},
            ["b.toml: tools.shell.aprove", "'approve'"],
        ),
        ({"a": "tools.x.agent = 'b'", "b": "descripton = ''"}, ["b.toml: descripton", "'description'"]),
        ({"a": "tools.x.agent = 'b'", "b": "model = 'nobody'"}, ["b.toml: model"]),
        ({"a": "tools.x.agent = 'b'", "b": "system = 'gone.md'"}, ["b.toml: system"]),
        ({"a": "tools.x.agnt = 'b'"}, ["a.toml: tools.x.agnt", "'agent'"]),
        ({"a": "extends = 'bas.toml'", "base": ""}, ["a.toml: extends", "'base.toml'"]),
        ({"a": "tools.x.agent = 'helpr'", "helper": ""}, ["a.toml: tools.x.agent", "'helper'"]),
        ({"a": "extends = 'b'", "b": "extends = 'a'"}, ["b.toml: extends", "a -> b -> a"]),
        ({"a": "tools.x.agent = 'b'", "b": "tools.y.agent = 'a'"}, ["b.toml: tools.y.agent", "a -> b -> a"]),
        ({"a": "tools.x.agent = 'a'"}, ["a -> a"]),
        (build_chain("extends = '{}'", 11), ["more than 10"]),
        (build_chain("tools.x.agent = '{}'", 6), ["more than 5"]),
        (build_chain("\n".join(f"tools.x{n}.agent = '{{0}}'" for n in range(30)), 5), ["more than 100"]),
    ],
)
def test_a_config_error_exits_with_2_before_any_request(model, files, expected):
    for name, toml in files.items():
        write(f"agents/{name}.toml", toml)
    error = run("ask", "-a", "a", "hi", code=2).stderr
    assert all(part in error for part in expected), error
    assert not model.received


@pytest.mark.parametrize(("reference", "length"), [("extends = '{}'", 10), ("tools.x.agent = '{}'", 5)])
def test_nesting_up_to_the_limit_works(reference, length):
    for name, toml in build_chain(reference, length).items():
        write(f"agents/{name}.toml", toml)
    assert Agent.load("a")("hi").answer == "Hello."


@pytest.mark.parametrize("target", ["helper:f", "lib.inner:f", "main.py:f"])
def test_each_agent_imports_its_own_module_when_names_collide(model, target):
    for name in "xy":
        write(f"{name}/tools.toml", f'[tools.f]\npython = "{target}"')
        write(f"{name}/main.py", "from lib import inner\nf = inner.f")
        for module in ("helper", "lib/inner"):
            write(f"{name}/{module}.py", f"def f(): return '{name}'")
    write("q.csv", "question,expect\nhi,x")
    model.script(lambda body: "".join(results_in(body)) or call("f"))
    scores = run("eval", "q.csv", "--json", "-a", "x/tools.toml", "-a", "y/tools.toml", code=1).json["models"]
    assert [score["cases"][0]["answer"] for score in scores] == ["x", "y"]


def test_resuming_with_another_agent_drops_the_old_prompt_and_options(model):
    write("a.md", "I am A")
    write("agents/a.toml", 'system = "../a.md"\noptions.seed = 1')
    write("agents/b.toml", "")
    run("ask", "-a", "a", "first")
    run("ask", "-c", "-a", "b", "second")
    assert "first" in model.last and "I am A" not in model.last and "seed" not in model.last


def test_a_files_own_options_are_not_sent_to_another_provider(model):
    write("agents/a.toml", 'model = "openai:m"\noptions = { seed = 1, max_output_tokens = 777 }')
    assert "seed" in run("ask", "-a", "a", "-m", "claude-test", "hi").stderr
    assert "seed" not in model.requests[-1] and model.requests[-1]["max_tokens"] == 777


def test_trusting_a_subdirectory_with_the_folder_flag_covers_the_agents_project():
    write("agents/a.toml", '[tools.x]\npython = "../x.py:x"')
    write("x.py", "def x(): return 1")
    run("trust", "--folder", cwd="src")
    write("x.py", "def x(): return 2")
    assert run("tools", "call", "-a", "a", "x").stdout == "2\n"


def test_the_version_of_web_search_is_the_one_that_stored_digests_have():
    write("tools.toml", "[tools.web_search]")
    entry = read_agent_file(Path("tools.toml")).entries["web_search"]
    assert compute_tool_version(entry) == (
        "({'env': [], 'parallel': None, 'read_only': None, 'polled': None, "
        "'base_url': '', 'provider': None}, [], None)"
    )
