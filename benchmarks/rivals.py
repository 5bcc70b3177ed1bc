"""The commands that are compared. Each has the tools of add.py, and takes the question last."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from scratch import conda_program, scratch_env
from timing import FLAGS, HERE, REACTCLI

Command = list[str | Path]

PLAIN: Command = [sys.executable, HERE / "loops/plain_openai.py"]
ASK: Command = [REACTCLI, "ask", *FLAGS]
AICHAT_TOOL = f"""#!{sys.executable} -S
import json, os, sys, time
time.sleep(sys.argv[0].endswith("wait"))
with open(os.environ["LLM_OUTPUT"], "w") as output:
    output.write("sum=%d" % sum(json.loads(sys.argv[1]).values()))
"""


def _set_up_smolagents(url: str) -> Command:
    return [scratch_env("smolagents", "smolagents[openai]"), HERE / "loops/with_smolagents.py"]


def _set_up_llm(url: str) -> Command:
    os.environ["LLM_USER_PATH"] = os.getcwd()
    model = {"model_id": "test", "model_name": "test", "api_base": f"{url}/v1", "supports_tools": True}
    Path("extra-openai-models.yaml").write_text(json.dumps([model]))
    llm = scratch_env("llm", "llm").with_name("llm")
    return [llm, "-m", "test", "--functions", "add.py", "--chain-limit", "100"]


def _set_up_fast_agent(url: str) -> Command:
    base = sys.executable if sys.version_info >= (3, 12) else conda_program("python", "3.12")
    if not base:
        return []
    os.environ["GENERIC_BASE_URL"] = f"{url}/v1"
    card = {"name": "adder", "instruction": "Answer.", "function_tools": ["add.py:add", "add.py:wait"]}
    Path("adder.yaml").write_text(json.dumps(card | {"request_params": {"max_iterations": 100}}))
    program = scratch_env("fast-agent", "fast-agent-mcp", base=str(base)).with_name("fast-agent")
    command = [program, "--no-update-check", "go"]
    return [*command, "--model", "generic.test", "--agent-cards", "adder.yaml", "--message"]


def _set_up_aichat(url: str) -> Command:
    aichat = conda_program("aichat")
    if not aichat:
        return []
    os.environ["AICHAT_CONFIG_DIR"] = os.getcwd()
    client = {"type": "openai-compatible", "name": "loopback", "api_base": f"{url}/v1"}
    client["models"] = [{"name": "test", "supports_function_calling": True}]
    config = {"model": "loopback:test", "use_tools": "add,wait", "clients": [client]}
    Path("config.yaml").write_text(json.dumps(config))
    Path("functions/bin").mkdir(parents=True)
    declared = []
    for name in ("add", "wait"):
        declared.append({"name": name, "description": name, "parameters": {"type": "object"}})
        Path("functions/bin", name).write_text(AICHAT_TOOL)
        Path("functions/bin", name).chmod(0o755)
    Path("functions/functions.json").write_text(json.dumps(declared))
    return [aichat]


PEERS: dict[str, Callable[[str], Command]] = {
    "llm": _set_up_llm,
    "smolagents": _set_up_smolagents,
    "fast-agent": _set_up_fast_agent,
    "aichat": _set_up_aichat,
}


def set_up_peers(url: str) -> dict[str, Command]:
    """Set up the peers in the working directory, and return the command of each that could be installed."""
    peers = {name: set_up(url) for name, set_up in PEERS.items()}
    return {name: command for name, command in peers.items() if command}
