"""An API key is sent only to its own provider, and is masked everywhere else."""

from pathlib import Path

import pytest

from reactcli.spec.environment import Environment
from tests.support.command import run, saved_files, write
from tests.support.model import WIRES, call, failure, results_in

KEY = "sk-Zq7Zq8Zq9Zq0Zq1Zq2Zq3Zq4Zq5Zq6"
KEY_FRAGMENT = "Zq"


@pytest.fixture(autouse=True)
def api_keys(workdir, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"{KEY}-ant")


def test_one_base_url_never_receives_api_keys_of_two_providers(model, monkeypatch):
    write("q.csv", "question,expect\nhi,hello")
    both = ["eval", "q.csv", "-m", WIRES[0], "-m", WIRES[2]]
    assert "ANTHROPIC_BASE_URL" in run(*both, "--base-url", model.url, code=2).stderr
    monkeypatch.delenv("REACTCLI_MODEL")
    assert "-m" in run("ask", "--base-url", model.url, "hi", code=2).stderr and not model.received
    run(*both)
    sent = [[value for value in request.headers.values() if KEY in value] for request in model.received]
    assert sent == [[f"Bearer {KEY}-ant"], [f"Bearer {KEY}"]]


@pytest.mark.parametrize("padding", [0, 285, 485, 985])
def test_api_key_is_masked_in_a_server_error(model, padding):
    model.script(failure(500, f"{'x' * padding} {KEY}", headers={"retry-after": "0"}))
    done = run("ask", "--jsonl", "hi", code=3)
    assert KEY_FRAGMENT not in done.stdout + done.stderr + saved_files()[0].read_text()


def test_api_key_is_masked_in_batch_outputs_and_reports(model):
    write("q.csv", f"question,expect,note\n{'x' * 185} {KEY},nothing,{KEY}")
    model.script(f"It is {KEY}.")
    for name in ("out.csv", "out.jsonl"):
        run("batch", "q.csv", "--output", name)
    output = run("eval", "q.csv", "--json", "--junit", "out.xml", code=1).stdout
    for text in [output, *(path.read_text() for path in Path().glob("out.*"))]:
        assert "key hidden" in text and KEY_FRAGMENT not in text


@pytest.mark.parametrize("tool", ["shell", "read_file", "search_files", "pieces"])
@pytest.mark.parametrize("shift", [0, 13])
def test_api_key_is_masked_across_a_truncation_point(load, tool, shift):
    write("dump.txt", "." * shift + f"{KEY} " * 3000 + "." * shift)
    write("mine.py", "def pieces(): yield from open('dump.txt').read().split()")
    use = load(
        '[tools.shell]\n[tools.read_file]\n[tools.search_files]\n[tools.pieces]\npython = "mine.py:pieces"'
    )
    arguments = {
        "shell": {"command": "cat dump.txt"},
        "read_file": {"path": "dump.txt"},
        "search_files": {"pattern": "sk-"},
    }
    text = use(tool, **arguments.get(tool, {})).text
    assert "key hidden" in text and KEY_FRAGMENT not in text


def test_tool_token_is_masked_but_an_ordinary_variable_is_not(model):
    write(".env", "SHOP_TOKEN=tok_12345678\nSHOP_REGION=europe-west1\nSHOP_DB=pg://me:pa55word9@db/x")
    names = ["SHOP_TOKEN", "SHOP_REGION", "SHOP_DB"]
    write("tools.toml", f"[tools.echo]\ncommand = {['printenv', *names]}\nenv = {names}")
    model.script(call("echo"), "done")
    run("ask", "-t", "tools.toml", "hi")
    assert results_in(model.requests[-1]) == ["[key hidden]\neurope-west1\npg://me:[key hidden]@db/x"]


@pytest.mark.parametrize(
    "placeholder", ["lm-studio", "not-needed", "no_key_required", "ollama", "EMPTY", "anything"]
)
def test_common_placeholder_api_keys_are_not_masked(monkeypatch, placeholder):
    monkeypatch.setenv("OPENAI_API_KEY", placeholder)
    assert Environment().mask(f".cache/{placeholder}/models") == f".cache/{placeholder}/models"


def test_eval_catches_an_answer_that_leaks_a_key_and_never_shows_it(model):
    token = "tok9f8e7d6c5b4a39281706"
    write(".env", f"SHOP_TOKEN={token}")
    write("tools.toml", '[tools.calculate]\nenv = ["SHOP_TOKEN"]')
    write("q.csv", f"question,expect_not\nhi,{token}")
    model.script(f"It is {token}.")
    command = ["eval", "q.csv", "-t", "tools.toml", "--output", "out.jsonl", "--html", "out.html"]
    for flags in ([], ["--rescore"]):
        output = run(*command, *flags, code=1).stdout
        for text in [output, *(path.read_text() for path in Path().glob("out.*"))]:
            assert "did not expect" in text and token not in text


def test_commands_in_an_eval_do_not_receive_the_api_keys_of_its_models(model):
    write("tools.toml", f'providers.groq.base_url = "{model.url}"\n[tools.env]\ncommand = ["env"]')
    write("q.csv", "question,expect_not\nhi,XAI_API_KEY")
    model.script(call("env"), lambda body: results_in(body)[0])
    flags = ["-t", "tools.toml", "-m", "groq:m", "--judge", "xai:m"]
    run("eval", "q.csv", *flags, env={"GROQ_API_KEY": "g", "XAI_API_KEY": "x"})


@pytest.mark.parametrize("name", ["HF_TOKEN", "GITHUB_TOKEN"])
def test_literal_credential_in_tool_config_is_masked(name):
    settings = Environment()
    settings.resolve_tool_env({name: "hf_0123456789abcdefghij"})
    assert settings.mask("hf_0123456789abcdefghij") == "[key hidden]"
