"""Caching a model in safetensors, short of running it."""

import subprocess
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.models.embedded import room, safetensors
from tests.support.command import write

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model-1-of-2.safetensors"]


@pytest.fixture
def source(monkeypatch):
    for name in [*FILES, "model-2-of-2.safetensors"]:
        write(f"tiny/{name}", "x" * 500)
    monkeypatch.setattr(safetensors, "_runner", lambda folder, **how: (folder, how))
    return "./tiny"


def test_a_missing_shard_is_noticed(source):
    Path("tiny/model-2-of-2.safetensors").unlink()
    with pytest.raises(ReactError, match="safetensors"):
        safetensors.load_runner(source)


def test_an_interrupted_cache_write_is_done_again(source, monkeypatch):
    def quantise(command, **_):
        write(Path(command[-1], f"{len(endings)}.uqff"), "x")
        if ending := endings.pop(0):
            raise ending

    endings = [KeyboardInterrupt(), None]
    monkeypatch.setattr(subprocess, "run", quantise)
    with pytest.raises(KeyboardInterrupt):
        safetensors.load_runner(source)
    for _ in range(2):
        assert [Path(name).name for name in safetensors.load_runner(source)[1]["from_uqff"]] == ["1.uqff"]


def test_the_cache_is_skipped_where_it_will_not_fit(source, monkeypatch):
    monkeypatch.setattr(room, "free_memory", lambda: 2000)
    assert safetensors.load_runner(source)[1] == {"quantise": safetensors.quantisation()}
