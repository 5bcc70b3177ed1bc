"""The commands of pi and Codex. Each has the tool `add`, and takes the question last.

Run them only in a network namespace that has nothing but loopback (see isolation.py).
"""

import json
import os
from collections.abc import Callable
from pathlib import Path

from mcp_adder import start_mcp_adder
from rivals import Command
from scratch import node_program, npm_env
from timing import HERE

PI = "@earendil-works/pi-coding-agent@1.11.0"
CODEX = "@openai/codex@0.177.4"
CODEX_CONFIG = """model = "test"
model_provider = "loopback"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
# These two fetch catalogs from the internet.
apps = false
plugins = false
# The shell is not used, and its snapshot would start a login shell.
shell_tool = false
shell_snapshot = false

[model_providers.loopback]
name = "loopback"
base_url = "{url}/v1"
wire_api = "responses"

# Over HTTP, because Codex waits two seconds at exit if it has started a server on stdio.
[mcp_servers.adder]
url = "{mcp_url}"
required = true
default_tools_approval_mode = "approve"
"""


def _in_home(home: Path) -> Command:
    """Return a command prefix that hides the user's own settings and keys."""
    return ["env", "-i", f"HOME={home}", f"PATH={os.environ['PATH']}"]


def _set_up_pi(url: str) -> Command:
    node = node_program()
    if not node:
        return []
    pi = npm_env("pi", PI, node) / ".bin/pi"
    home = Path("pi-home").resolve()
    (home / ".pi/agent").mkdir(parents=True)
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "none"}
    models = {"providers": {"loopback": provider | {"models": [{"id": "test"}]}}}
    (home / ".pi/agent/models.json").write_text(json.dumps(models))
    (home / ".pi/agent/settings.json").write_text(json.dumps({"enableAnalytics": False}))
    tools = ["--no-builtin-tools", "--extension", HERE / "loops/pi_extension.mjs"]
    return [*_in_home(home), node, pi, "--offline", "--model", "loopback/test", *tools, "--print"]


def _set_up_codex(url: str) -> Command:
    node = node_program()
    if not node:
        return []
    # The binary itself, as the standalone installer gives it. npm's launcher would add the startup of Node.
    (codex,) = npm_env("codex", CODEX, node).glob("@openai/codex-*/vendor/*/bin/codex")
    home = Path("codex-home").resolve()
    (home / ".codex").mkdir(parents=True)
    config = CODEX_CONFIG.format(url=url, mcp_url=start_mcp_adder())
    (home / ".codex/config.toml").write_text(config)
    return [*_in_home(home), codex, "exec", "--strict-config", "--skip-git-repo-check"]


CODING_AGENTS: dict[str, Callable[[str], Command]] = {"pi": _set_up_pi, "codex": _set_up_codex}
