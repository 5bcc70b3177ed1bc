"""Flags and slash commands that could be read in a way that their writer did not mean."""

import pytest

from tests.support.command import run, shell, write


@pytest.fixture(autouse=True)
def files(folder, model):
    write("q.csv", "question,expect\nhi,hello")
    for name in ("one", "two"):
        write(f"{name}.md", f"Prompt {name}")
        write(f"agents/{name}.toml", f'system = "../{name}.md"')


@pytest.mark.parametrize(("flag", "form"), [("-s", "{}.md"), ("-t", "agents/{}.toml"), ("-a", "{}")])
def test_eval_compares_a_repeated_flag_and_elsewhere_the_last_wins_with_a_warning(model, flag, form):
    twice = [flag, form.format("one"), flag, form.format("two")]
    model.script(lambda body: "hello" if "Prompt two" in str(body) else "no")
    scores = run("eval", "q.csv", "--json", *twice, code=1).json["models"]
    assert [(score["name"].split()[-1], score["passed"]) for score in scores] == [
        (twice[1], 0),
        (twice[3], 1),
    ]
    for command in (["ask", "hi"], ["batch", "q.csv"]):
        done = run(*command, *twice)
        assert "hello" in done.stdout and "Only the last is used" in done.stderr


def test_only_a_flag_of_one_value_warns(model):
    assert "--model is given 2 times" in run("batch", "q.csv", "-m", "openai:a", "--model=openai:b").stderr
    assert model.requests[-1]["model"] == "b"
    assert run("ask", "-o", "seed=1", "-o", "top_p=1", "-q", "-q", "hi").stderr == ""


def test_a_glob_that_the_shell_expanded_is_pointed_out(model):
    assert "-f '*.md'" in shell("reactcli ask -f *.md summarise").stderr
    assert shell("reactcli ask -f '*.md' summarise").stderr == ""
    assert "Prompt one" in model.last and "Prompt two" in model.last
