"""Ambiguous command lines: repeated flags, and extra file names after -f."""

import pytest

from tests.support.command import run, shell, write


@pytest.fixture(autouse=True)
def files(workdir, model):
    write("q.csv", "question,expect\nhi,hello")
    for name in ("one", "two"):
        write(f"{name}.md", f"Prompt {name}")
        write(f"agents/{name}.toml", f'system = "../{name}.md"')


@pytest.mark.parametrize(("flag", "template"), [("-s", "{}.md"), ("-t", "agents/{}.toml"), ("-a", "{}")])
def test_eval_compares_a_repeated_flag_and_elsewhere_the_last_wins_with_a_warning(model, flag, template):
    twice = [flag, template.format("one"), flag, template.format("two")]
    model.script(lambda body: "hello" if "Prompt two" in str(body) else "no")
    scores = run("eval", "q.csv", "--json", *twice, code=1).json["models"]
    assert [(score["name"].split()[-1], score["passed"]) for score in scores] == [
        (twice[1], 0),
        (twice[3], 1),
    ]
    for command in (["ask", "hi"], ["batch", "q.csv"]):
        done = run(*command, *twice)
        assert "hello" in done.stdout and "Only the last is used" in done.stderr


def test_only_a_repeated_single_valued_flag_warns(model):
    assert "--model is given 2 times" in run("batch", "q.csv", "-m", "openai:a", "--model=openai:b").stderr
    assert model.requests[-1]["model"] == "b"
    assert run("ask", "-o", "seed=1", "-o", "top_p=1", "-q", "-q", "hi").stderr == ""


def test_a_glob_that_the_shell_expanded_is_refused(model):
    done = shell("reactcli ask -f *.md summarise")
    assert done.returncode == 2 and "-f '*.md'" in done.stderr and not model.requests
    assert shell("reactcli ask -f '*.md' summarise").stderr == ""
    assert "Prompt one" in model.last and "Prompt two" in model.last


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("-f one.md two.md Compare", "-f one.md -f two.md"),
        ("--file=one.md two.md 'Compare these'", "-f one.md -f two.md"),
        ("-qfone.md two.md Compare", "-f one.md -f two.md"),
        ("Compare --file agents/*", "-f 'agents/*.toml'"),
        ("-f agents test compare", "-f agents -f test"),
        ("-f one.md test 'Is it covered?'", "-f one.md -f test"),
        ("Compare -f one.md test", "-f one.md -f test"),
        ("-f one.md Makefile compare", "-f one.md -f Makefile"),
        ("-f one.md 'agents/*.toml' compare", "-f one.md -f 'agents/*.toml'"),
        ("-f * summarise", "-f '*'"),
    ],
)
def test_a_second_name_after_f_is_refused(model, arguments, hint):
    write("test/a.py", "pass")
    write("Makefile", "all:")
    done = shell(f"reactcli ask {arguments}")
    assert done.returncode == 2 and hint in done.stderr and not model.requests


@pytest.mark.parametrize(
    "arguments",
    [
        "-f one.md test this prompt",
        "-f one.md is two.md better",
        "-f one.md 'two.md is better?'",
        "-f one.md -- two.md is better",
        "-f one.md compare one.md two.md",
    ],
)
def test_a_question_may_name_files(model, arguments):
    write("test/a.py", "pass")
    done = shell(f"reactcli ask {arguments}")
    assert (done.returncode, done.stderr) == (0, "")
