"""Startup time is mostly import time, so each command may import only the slow modules that it needs."""

import json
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
        (["ask", "-m", WIRES[0], "hi"], {"typer", "pydantic"}),
        (["ask", "-m", WIRES[2], "hi"], {"typer", "pydantic"}),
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


@pytest.mark.parametrize("wire", WIRES)
def test_a_run_imports_only_a_part_of_the_sdk(model, wire):
    program = """
import json, sys
from reactcli import Agent
answer = Agent(sys.argv[1], ["calculate"])("hi", schema={"type": "object", "properties": {}}).answer
print(json.dumps([answer, list(sys.modules)]))
"""
    model.script(call("calculate", expression="1"), "{}")
    answer, modules = json.loads(subprocess.check_output([sys.executable, "-c", program, wire]))
    assert answer == "{}" and not {"openai", "anthropic"} & set(modules)
    assert not [name for name in modules if re.search(r"(openai|anthropic)\.resources", name)]


@pytest.mark.parametrize("level", ["WARNING", "DEBUG"])
def test_the_sdks_logger_decides_whether_requests_are_logged(model, level):
    program = """
import logging, sys
logging.basicConfig(level=logging.DEBUG, stream=sys.stdout)
logging.getLogger("anthropic").setLevel(sys.argv[2])
from reactcli import Agent
Agent(sys.argv[1])("a private question")
"""
    log = subprocess.check_output([sys.executable, "-c", program, WIRES[0], level], text=True)
    assert ("anthropic._base_client" in log) == (level == "DEBUG")
    assert level == "DEBUG" or "a private question" not in log


def test_a_tool_that_imports_the_sdk_gets_all_of_it(model):
    source = """
        def use_sdk():
            import openai
            from openai.types.responses import Response
            openai.api_key = "the-tools-own"
            ask = {"model": "m", "stream": True, "store": False}
            (*_, last) = openai.responses.create(input=[{"role": "user", "content": "x"}], **ask)
            return [isinstance(last.response, Response), openai.api_key]
    """
    write("mine.py", source)
    write("tools.toml", '[tools.use_sdk]\npython = "mine.py:use_sdk"')
    model.script(call("use_sdk"), "Hi")
    result = run("ask", "--json", "-m", WIRES[2], "-t", "tools.toml", "go").json
    assert result["steps"][0]["calls"][0]["observation"] == '[true, "the-tools-own"]'


def test_a_lazy_package_finds_names_however_they_are_defined():
    write(
        "vendor/__init__.py",
        "from ._a import (\n    A as A,\n    B as RENAMED,\n)\nfrom ._b import *\nOWN = 4",
    )
    write("vendor/_a.py", "A, B = 1, 2")
    write("vendor/_b.py", "STARRED = 3")
    program = """
import sys
from reactcli.models.transport.sdk_loader import import_sdk
sdk = import_sdk("vendor")
print(sdk.A, any(name.endswith("vendor._b") for name in sys.modules))
print(sdk.RENAMED, sdk.STARRED, sdk.OWN, hasattr(sdk, "missing"), "vendor" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "1 False\n2 3 4 False False\n"


def test_the_sandbox_and_the_snapshots_are_imported_only_where_they_are_used(model):
    report = run("ask", "--no-tools", "hi", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "reactcli.guard.rules" in report and not re.search(r"reactcli.guard.(sandbox|snapshots)", report)


@pytest.mark.parametrize("arguments", [["--help"], ["ask", "hi"]])
def test_windows_gets_one_line_that_names_wsl(arguments):
    windows = "import sys; sys.platform = 'win32'; sys.modules.update(fcntl=None, termios=None)"
    script = f"{windows}; from reactcli.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "WSL" in done.stderr
