"""What the tests of `undo` share."""

import pytest

from tests.support.model import call


@pytest.fixture
def do(agent, model):
    """Has one saved conversation's model run each command in turn, for one question."""
    worker = agent("shell", allow="shell", save=True)

    def ask(*commands):
        replies = [each if callable(each) else call("shell", command=each) for each in commands]
        model.script(*replies, "Done.")
        assert worker("Change it").status == "answered"

    return ask
