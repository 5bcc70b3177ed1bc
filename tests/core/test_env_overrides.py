"""Overriding a variable for several agents that are open at once."""

import os

from reactcli.core.env_overrides import override_env_variable


def test_the_latest_remaining_override_applies_when_values_repeat(monkeypatch):
    monkeypatch.setenv("SHOP", "original")
    with override_env_variable("SHOP", "north"):
        with override_env_variable("SHOP", "south"):
            with override_env_variable("SHOP", "north"):
                assert os.environ["SHOP"] == "north"
            assert os.environ["SHOP"] == "south"
        assert os.environ["SHOP"] == "north"
    assert os.environ["SHOP"] == "original"
