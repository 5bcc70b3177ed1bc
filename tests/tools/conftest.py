import pytest

from tests.support.code_shop import SHOP, TOOLS
from tests.support.command import run, write
from tests.support.model import call


@pytest.fixture
def shop(model):
    """Set up the shop's tools, and return a function that scripts the model to run some code."""
    write("shop.py", SHOP)
    write("tools.toml", TOOLS)
    run("trust")
    return lambda code: model.script(call("run_code", code=code), "Done.")
