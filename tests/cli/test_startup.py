"""Startup time is mostly import time, so each command may import only the slow modules that it needs."""

import re
import subprocess
import sys

import pytest

from tests.support.command import run, write
from tests.support.model import WIRES, call

SLOW_MODULES = {
    "anthropic",
    "openai",
    "rich",
    "prompt_toolkit",
    "mcp",
    "xllamacpp",
    "numpy",
    "huggingface_hub",
    "typer",
}
SLOW_MODULES |= {"genai_prices", "jsonschema", "pydantic", "psutil", "markdown_it"}
SLOW_MODULES |= {
    "PIL",
    "pypdfium2",
    "anydoc",
    "duke_sheets",
    "lxml",
    "wcwidth",
    "markdownify",
    "regex",
    "boto3",
    "botocore",
    "google",
}
SLOW_MODULES |= {"acp", "pydantic_monty", "json5", "tomli_w"}


def find_slow_imports(*arguments):
    report = run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return SLOW_MODULES & set(re.findall(r"\| +(\w+)$", report, re.MULTILINE))


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [
        (["--version"], set()),
        (["--help"], {"typer"}),
        (["history", "list", "--json"], {"typer", "pydantic"}),
        (["ask", "-m", WIRES[0], "hi"], {"typer", "pydantic", "anthropic"}),
        (["ask", "-m", WIRES[2], "hi"], {"typer", "pydantic", "openai"}),
    ],
)
def test_slow_imports(model, arguments, allowed):
    model.script(call("calculate", expression="1"), "1")
    assert find_slow_imports(*arguments) <= allowed


def test_the_library_changes_no_global_state(model):
    program = """
import gc, os, signal, sys, logging
def state():
    hooks = signal.getsignal(signal.SIGTERM), sys.excepthook, logging.root.handlers[:]
    return gc.isenabled(), dict(os.environ), sys.stdout, hooks
before = state()
from reactcli import Agent, action
assert not {"openai", "anthropic", "rich", "typer"} & set(sys.modules)
print(Agent(tools=["calculate"])("hi"), state() == before)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "Hello. True\n"


@pytest.mark.parametrize(
    ("typed", "offered"), [("reactcli hi", "history"), ("reactcli ask --sch", "--schema")]
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert run(env={"_REACTCLI_COMPLETE": "complete_bash", **words}).stdout.split() == [offered]


def test_the_sdks_types_are_not_imported_until_a_tool_uses_them(model):
    source = """
        import importlib, pkgutil, sys
        def use_sdk():
            was_deferred = "openai.types.responses.response" not in sys.modules
            import openai
            from openai.types.responses import Response
            client = openai.OpenAI(api_key="none")
            ask = {"model": "m", "stream": True}
            (*_, last) = client.responses.create(input=[{"role": "user", "content": "x"}], store=False, **ask)
            chunks = client.chat.completions.create(messages=[{"role": "user", "content": "x"}], **ask)
            for module in pkgutil.walk_packages(openai.types.__path__, "openai.types."):
                hasattr(importlib.import_module(module.name), "anything")
            return [was_deferred, isinstance(last.response, Response), next(chunks).choices[0].delta.content]
    """
    write("mine.py", source)
    write("tools.toml", '[tools.use_sdk]\npython = "mine.py:use_sdk"')
    model.script(call("use_sdk"), "Hi")
    result = run("ask", "--json", "-t", "tools.toml", "go").json
    assert result["steps"][0]["calls"][0]["observation"] == '[true, true, "Hi"]'


def test_the_sandbox_and_the_snapshots_are_imported_only_where_they_are_used(model):
    report = run("ask", "--no-tools", "hi", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "reactcli.guard.rules" in report and not re.search(r"reactcli.guard.(sandbox|snapshots)", report)


@pytest.mark.parametrize("arguments", [["--help"], ["ask", "hi"]])
def test_windows_gets_one_line_that_names_wsl(arguments):
    windows = "import sys; sys.platform = 'win32'; sys.modules.update(fcntl=None, termios=None)"
    script = f"{windows}; from reactcli.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "WSL" in done.stderr
