import gc
import os
import re
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from reactcli import Agent
from reactcli.models import retry
from tests.support.command import get_fork_server
from tests.support.hub import Hub
from tests.support.model import CHAT, WIRES, FakeModel
from tests.support.server import Server
from tests.support.terminal import Terminal
from tests.support.tools import open_tools

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")

# A run in the background or under nohup ignores these, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

if "REACTCLI_TEST_DATA" in os.environ:  # each test has a working directory of its own
    os.environ["REACTCLI_TEST_DATA"] = os.path.abspath(os.environ["REACTCLI_TEST_DATA"])

_OUTSIDE = (
    "(ANTHROPIC|OPENAI|OLLAMA|TAVILY|BRAVE|SEARXNG|OTEL|AWS|AZURE|GOOGLE|CLOUD_ML)_|.*_API_KEY|(?i:.*_PROXY)"
    "|REACTCLI_(MODEL|DEBUG)|(NO|FORCE)_COLOR|COLUMNS|LINES"
)


def pytest_xdist_auto_num_workers():
    """One worker more than there are cores, since a test often waits for another process."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    gc.freeze()  # so that no later collection has to scan the imported modules and the collected tests


@pytest.fixture(autouse=True)
def workdir(tmp_path, monkeypatch):
    """An empty working directory and home, and none of the developer's keys."""
    for name in [*filter(re.compile(_OUTSIDE).match, os.environ), "PYTHONDONTWRITEBYTECODE"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("REACTCLI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    # Loading the system's certificates takes a quarter of a short run, and the test servers need none.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if fork_server := get_fork_server():
        monkeypatch.setenv("PATH", str(fork_server.bin_directory), prepend=os.pathsep)
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def model(workdir, monkeypatch):
    """The model that commands and agents reach. A test fails if it had to reject a request."""
    server = FakeModel()
    monkeypatch.setenv("REACTCLI_MODEL", CHAT)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    yield server
    server.close()
    assert not server.rejected


@pytest.fixture(params=WIRES, ids=["claude", "responses", "chat"])
def wire(request, model, monkeypatch):
    """Runs a test on each wire format."""
    monkeypatch.setenv("REACTCLI_MODEL", request.param)
    return request.param


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def agent(model, cleanup):
    return lambda *tools, **options: cleanup.enter_context(Agent(tools=tools, **options))


@pytest.fixture
def requires_sandbox():
    """Skip the test without bubblewrap, unless REACTCLI_TEST_SANDBOX is set, in which case it fails."""
    if not os.environ.get("REACTCLI_TEST_SANDBOX") and not shutil.which("bwrap") and sys.platform == "linux":
        pytest.skip("bubblewrap is not installed")


@pytest.fixture
def serve(cleanup):
    def start(respond):
        cleanup.callback((server := Server(respond)).close)
        return server

    return start


@pytest.fixture
def terminal(cleanup):
    def start(command, **options):
        cleanup.callback((opened := Terminal(command, **options)).child.close, force=True)
        return opened

    return start


@pytest.fixture
def chat(model, terminal):
    return lambda flags="", **options: terminal(f"exec reactcli chat {flags}", **options)


@pytest.fixture
def load(cleanup):
    return lambda toml, context=None: open_tools(cleanup, toml, context)


@pytest.fixture
def hub(cleanup, monkeypatch):
    """The hub that commands download from. This process may have read its address already."""
    cleanup.callback((server := Hub()).close)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return server
