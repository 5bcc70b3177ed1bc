"""Fetching and caching the embedded model, short of running it."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub.utils import are_progress_bars_disabled

from reactcli import ReactError
from reactcli.models.embedded import weights
from tests.support.command import write

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model-1-of-2.safetensors"]


@pytest.fixture
def source(monkeypatch):
    for name in [*FILES, "model-2-of-2.safetensors"]:
        write(f"tiny/{name}", "x" * 500)
    monkeypatch.setattr(weights, "_runner", lambda folder, **how: (folder, how))
    return "./tiny"


def test_size_and_memory_are_told_and_checked_before_the_download(monkeypatch):
    def download(_, dry_run=False, local_files_only=False, **__):
        if local_files_only:
            raise FileNotFoundError
        assert dry_run
        assert are_progress_bars_disabled()
        return [SimpleNamespace(file_size=3.4e9)]

    said, were_disabled = [], are_progress_bars_disabled()
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(weights, "free_memory", lambda: 2e9)
    with pytest.raises(ReactError, match=r"2\.0 GB is free"):
        weights.load_runner("some/model", said.append)
    assert "3.4 GB" in said[0]
    assert are_progress_bars_disabled() == were_disabled


def test_a_missing_shard_is_noticed(source):
    Path("tiny/model-2-of-2.safetensors").unlink()
    with pytest.raises(ReactError, match="safetensors"):
        weights.load_runner(source)


def test_an_interrupted_cache_write_is_done_again(source, monkeypatch):
    def quantise(command, **_):
        write(Path(command[-1], f"{len(endings)}.uqff"), "x")
        if ending := endings.pop(0):
            raise ending

    endings = [KeyboardInterrupt(), None]
    monkeypatch.setattr(subprocess, "run", quantise)
    with pytest.raises(KeyboardInterrupt):
        weights.load_runner(source)
    for _ in range(2):
        assert [Path(name).name for name in weights.load_runner(source)[1]["from_uqff"]] == ["1.uqff"]


def test_the_cache_is_skipped_where_it_will_not_fit(source, monkeypatch):
    monkeypatch.setattr(weights, "free_memory", lambda: 2000)
    assert weights.load_runner(source)[1] == {"quantise": weights.quantisation()}
