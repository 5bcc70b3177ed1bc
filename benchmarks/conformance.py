"""Runs the client scenarios of MCP's own conformance suite against reactcli.

    python benchmarks/conformance.py
    python benchmarks/conformance.py --scenario auth/scope-step-up --verbose

Needs Node 22 or later, and the `dev` extra. `npx` fetches the suite, whose servers are all on loopback.
For each scenario this script is also the client that the suite starts: it writes a tools.toml, and runs
`reactcli tools list` and `reactcli tools call` on a terminal, with a browser that agrees to everything.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import pexpect
import tomli_w

SUITE = ["npx", "--yes", "@modelcontextprotocol/conformance@0.1.16"]
COMMAND = str(Path(sys.executable).with_name("reactcli"))
BROWSER = f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n"
METADATA_URL = "https://conformance-test.local/client-metadata.json"  # only ever sent, as the client's id


def build_tool_table(url: str, scenario: str, context: dict) -> dict:
    """Return the tools.toml table that a user would write for the credentials that the scenario provides."""
    oauth = {key: context[key] for key in ("client_id", "client_secret") if key in context}
    if "private_key_pem" in context:
        oauth |= {"private_key": context["private_key_pem"], "algorithm": context["signing_algorithm"]}
    if "client_secret" in oauth or "private_key" in oauth:
        oauth["issuer"] = fetch_issuer(url)
    if "client-credentials" in scenario:
        oauth["grant"] = "client_credentials"
    if "cimd" in scenario:
        oauth["metadata_url"] = METADATA_URL
    if "metadata-backcompat" in scenario:  # its metadata names another issuer, as reactcli's error says
        oauth["check_issuer"] = False
    return {"mcp": url, "oauth": oauth} if oauth else {"mcp": url}


def fetch_issuer(url: str) -> str:
    """Return the OAuth issuer from the server's metadata, the only place where the suite provides it.

    A real user would know where they registered their client.
    """
    parts = urlsplit(url)
    metadata_url = f"{parts.scheme}://{parts.netloc}/.well-known/oauth-protected-resource{parts.path}"
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(metadata_url) as response:
        return json.load(response)["authorization_servers"][0]


def run_reactcli(*arguments: str) -> int:
    """Run reactcli on a terminal, accept each elicitation with its defaults, and return the exit code."""
    child = pexpect.spawn("bash", ["-c", f"{shlex.join([COMMAND, *arguments])} > out"], encoding="utf-8")
    child.logfile_read = sys.stderr
    while (prompt := child.expect([pexpect.EOF, r"\[y/N\] ", r"\]: "], timeout=60)) > 0:
        child.sendline("y" if prompt == 1 else "")
    child.close()
    return child.exitstatus


def run_client(url: str) -> int:
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        Path("tools.toml").write_text(
            tomli_w.dumps({"tools": {"it": build_tool_table(url, scenario, context)}})
        )
        Path("browser").write_text(BROWSER)
        Path("browser").chmod(0o700)
        os.environ.update(
            REACTCLI_HOME=directory, BROWSER=f"{directory}/browser", no_proxy="127.0.0.1,localhost"
        )
        if code := run_reactcli("tools", "list", "-t", "tools.toml", "--json"):
            return code
        for tool in json.loads(Path("out").read_text())["tools"]:
            arguments = [f"{name}=2" for name in tool["parameters"].get("required", ())]
            code = run_reactcli("tools", "call", "-t", "tools.toml", "-y", tool["name"], *arguments) or code
        return code


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scenario", action="append", help="only this one; repeatable")
    parser.add_argument("--verbose", action="store_true", help="print the suite's output for a failure")
    parser.add_argument("--client", metavar="URL", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.client:
        return run_client(options.client)
    listed = subprocess.run([*SUITE, "list", "--client"], capture_output=True, text=True, check=True).stdout
    scenarios = options.scenario or re.findall(r"^ +- (\S+)", listed, re.MULTILINE)
    passed = 0
    client = f"{sys.executable} {Path(__file__).absolute()} --client"
    for scenario in scenarios:
        command = [*SUITE, "client", "--command", client, "--scenario", scenario, "--timeout", "90000"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode == 0:
            passed += 1
        print(f"{'FAIL' if done.returncode else 'pass'}  {scenario}", flush=True)
        if done.returncode and options.verbose:
            print(done.stdout, done.stderr)
    print(f"{passed} of {len(scenarios)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
