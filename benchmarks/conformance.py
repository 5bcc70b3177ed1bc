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


def table_for(url: str, scenario: str, given: dict) -> dict:
    """What a user would write, given what the scenario hands out."""
    oauth = {key: given[key] for key in ("client_id", "client_secret") if key in given}
    if "private_key_pem" in given:
        oauth |= {"private_key": given["private_key_pem"], "algorithm": given["signing_algorithm"]}
    if "client_secret" in oauth or "private_key" in oauth:
        oauth["issuer"] = issuer_of(url)
    if "client-credentials" in scenario:
        oauth["grant"] = "client_credentials"
    if "cimd" in scenario:
        oauth["metadata_url"] = METADATA_URL
    if "metadata-backcompat" in scenario:  # its metadata names another issuer, as reactcli's error says
        oauth["check_issuer"] = False
    return {"mcp": url, "oauth": oauth} if oauth else {"mcp": url}


def issuer_of(url: str) -> str:
    """A user knows where they registered their client. The suite tells it only in the server's metadata."""
    parts = urlsplit(url)
    address = f"{parts.scheme}://{parts.netloc}/.well-known/oauth-protected-resource{parts.path}"
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(address) as response:
        return json.load(response)["authorization_servers"][0]


def reactcli(*arguments: str) -> int:
    """On a terminal, where a person takes up each form and keeps its defaults."""
    child = pexpect.spawn("bash", ["-c", f"{shlex.join([COMMAND, *arguments])} > out"], encoding="utf-8")
    child.logfile_read = sys.stderr
    while (prompt := child.expect([pexpect.EOF, r"\[y/N\] ", r"\]: "], timeout=60)) > 0:
        child.sendline("y" if prompt == 1 else "")
    child.close()
    return child.exitstatus


def be_the_client(url: str) -> int:
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("tools.toml").write_text(tomli_w.dumps({"tools": {"it": table_for(url, scenario, given)}}))
        Path("browser").write_text(BROWSER)
        Path("browser").chmod(0o700)
        os.environ.update(REACTCLI_HOME=folder, BROWSER=f"{folder}/browser", no_proxy="127.0.0.1,localhost")
        if code := reactcli("tools", "list", "-t", "tools.toml", "--json"):
            return code
        for tool in json.loads(Path("out").read_text())["tools"]:
            arguments = [f"{name}=2" for name in tool["parameters"].get("required", ())]
            code = reactcli("tools", "call", "-t", "tools.toml", "-y", tool["name"], *arguments) or code
        return code


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scenario", action="append", help="only this one; repeatable")
    parser.add_argument("--verbose", action="store_true", help="print the suite's output for a failure")
    parser.add_argument("--client", metavar="URL", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.client:
        return be_the_client(options.client)
    listed = subprocess.run([*SUITE, "list", "--client"], capture_output=True, text=True, check=True).stdout
    scenarios, passed = options.scenario or re.findall(r"^ +- (\S+)", listed, re.MULTILINE), 0
    client = f"{sys.executable} {Path(__file__).absolute()} --client"
    for scenario in scenarios:
        command = [*SUITE, "client", "--command", client, "--scenario", scenario, "--timeout", "90000"]
        done = subprocess.run(command, capture_output=True, text=True)
        passed += done.returncode == 0
        print(f"{'FAIL' if done.returncode else 'pass'}  {scenario}", flush=True)
        if done.returncode and options.verbose:
            print(done.stdout, done.stderr)
    print(f"{passed} of {len(scenarios)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
