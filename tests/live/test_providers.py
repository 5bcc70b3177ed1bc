"""`doctor --live` against each hosted provider whose API key is set. Each test costs under $0.25.

REACTCLI_LIVE_GEMINI=gemini:NAME, and likewise for the others, chooses another model.
"""

import os

import pytest

from reactcli.models.catalog import VENDORS
from reactcli.spec.environment import Environment
from tests.support.command import run

pytestmark = pytest.mark.live

# Read before the `workdir` fixture hides the developer's keys, proxies and certificates.
ORIGINAL_ENVIRON = dict(os.environ)
ORIGINAL_DIRECTORY = os.getcwd()
HOSTED = [name for name, vendor in VENDORS.items() if vendor.key_variable and name != "ollama"]


@pytest.mark.parametrize("name", HOSTED)
def test_provider(name, monkeypatch):
    for variable in os.environ.keys() - ORIGINAL_ENVIRON.keys():
        monkeypatch.delenv(variable)
    for variable, value in ORIGINAL_ENVIRON.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.chdir(ORIGINAL_DIRECTORY)
    vendor = VENDORS[name]
    if not Environment().get(vendor.key_variable):
        pytest.skip(f"{vendor.key_variable} is not set")
    variable = f"REACTCLI_LIVE_{name.upper()}"
    assert vendor.example_model or variable in os.environ, f"Set {variable}={name}:NAME to your deployment."
    done = run(
        "doctor", "--live", "-m", os.environ.get(variable, f"{name}:{vendor.example_model}"), timeout=600
    )
    print(done.stdout)
    assert "\npass  streamed answer" in done.stdout
