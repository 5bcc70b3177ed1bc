"""Finding and downloading the embedded model's weights, without running the model."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from reactcli.models.embedded.gguf_files import choose_model
from reactcli.models.embedded.weights import DEFAULT_REPOSITORY, DEFAULT_SOURCE
from tests.support.command import finish, run, save, write
from tests.support.model import CHAT
from tests.support.server import free_port

FETCH_SCRIPT = """
import sys, time
time.sleep = lambda seconds: None  # the hub's client waits for 23 s between its retries
from reactcli import ReactError
from reactcli.models.embedded import resources, weights
resources.free_memory = lambda: 8e9
resources.free_disk = lambda directory: float(sys.argv[2])
try:
    print(weights.fetch(sys.argv[1], 8192, lambda note: print(note, file=sys.stderr)))
except ReactError as error:
    sys.exit(str(error))
"""


def files(*names):
    return {name: name.encode() for name in names}


SAFETENSORS = files("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
GGUFS = files("README.md", "m-f16.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf")


def start_fetch(model, disk=100e9):
    command = [sys.executable, "-c", FETCH_SCRIPT, model, str(disk)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def fetch(model="", **limits):
    return finish(start_fetch(model, **limits))


def test_the_default_model_is_downloaded_once_and_then_needs_no_network(hub):
    hub.repositories[DEFAULT_REPOSITORY] = GGUFS
    first = fetch()
    assert Path(first.stdout.strip()).read_text() == "m-Q4_K_M.gguf" and "Downloading" in first.stderr
    assert hub.downloaded == ["m-Q4_K_M.gguf"]
    hub.received.clear()
    assert (fetch().stdout, hub.received) == (first.stdout, [])
    assert "m-Q4_K_M.gguf" in run("doctor").stdout


def test_an_outdated_mirror_works(hub):
    hub.repositories[DEFAULT_REPOSITORY] = GGUFS
    hub.is_outdated = True
    assert Path(fetch().stdout.strip()).read_text() == "m-Q4_K_M.gguf"


def test_every_shard_of_a_named_quantisation_is_downloaded(hub):
    shards = ["big/m-Q6_K-00001-of-00002.gguf", "big/m-Q6_K-00002-of-00002.gguf"]
    hub.repositories["a/b"] = GGUFS | files(*shards)
    assert fetch("a/b:q6_k").stdout.strip().endswith(shards[0]) and sorted(hub.downloaded) == shards
    assert "m-Q8_0.gguf" in fetch("a/b:Q2_K").stderr


@pytest.mark.parametrize(
    ("names", "quantisation", "chosen"),
    [
        (["m-bf16.gguf", "m-f16.gguf", "mmproj-f16.gguf"], "F16", "m-f16.gguf"),
        (["m.Q4_0_4_4.gguf", "m.Q4_0.gguf", "m.IQ4_0.gguf"], "", "m.Q4_0.gguf"),
        (["only.gguf", "mmproj.gguf"], "", "only.gguf"),
        (["a.gguf", "b.gguf"], "b.gguf", "b.gguf"),
        (["a.gguf", "b.gguf"], "", None),
    ],
)
def test_choosing_a_file(names, quantisation, chosen):
    assert choose_model(names, quantisation) == chosen


def test_gguf_is_chosen_from_a_repository_with_both_formats(hub):
    hub.repositories["a/b"] = SAFETENSORS | GGUFS
    assert fetch("a/b").stdout.endswith("m-Q4_K_M.gguf\n") and hub.downloaded == ["m-Q4_K_M.gguf"]
    assert fetch("a/b:Q8_0").stdout.endswith("m-Q8_0.gguf\n")


@pytest.mark.parametrize("name", ["a/b", "a/b:Q8_0", "./tiny", "tiny/model.safetensors"])
def test_a_safetensors_model_is_refused_with_a_hint_to_use_gguf(hub, name):
    hub.repositories["a/b"] = SAFETENSORS
    write("tiny/model.safetensors", "")
    error = run("ask", "-m", f"local:{name}", "Hello", code=2).stderr
    assert "safetensors model" in error and "-m local:FILE.gguf" in error and not hub.downloaded


def test_a_cached_safetensors_model_is_refused_without_the_network(hub, monkeypatch):
    hub.repositories["a/b"] = SAFETENSORS
    download = (
        "from reactcli.models.embedded import hub\n"
        "hub.download('a/b', hub.list_files('a/b'), 0, lambda warning: None)"
    )
    subprocess.run([sys.executable, "-c", download], check=True)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    assert "safetensors model" in run("ask", "-m", "local:a/b", "Hello", code=2).stderr


def test_the_default_model_may_be_named_by_its_safetensors(hub):
    hub.repositories[DEFAULT_REPOSITORY] = GGUFS
    assert fetch(DEFAULT_SOURCE).stdout.endswith("m-Q4_K_M.gguf\n")


def test_a_conversation_that_was_saved_on_safetensors_continues_on_another_model(hub, model):
    hub.repositories["a/b"] = SAFETENSORS
    save(
        {"type": "setup", "model": "local:a/b"},
        {"type": "user", "text": "Remember 41."},
        {"type": "reply", "text": "Noted."},
        {"type": "end", "status": "answered", "answer": "Noted."},
    )
    assert "-m" in run("ask", "-r", "abc123", "And now?", code=2).stderr
    model.script("It was 41.")
    assert run("ask", "-r", "abc123", "-m", CHAT, "And now?").stdout == "It was 41.\n"
    assert "Remember 41." in model.last


@pytest.mark.parametrize(
    "path", ["~nobody-at-all/m.gguf", "~nobody-at-all/m", "m" * 300 + ".gguf", "./" + "m" * 300]
)
def test_an_impossible_path_gets_a_message(path):
    expected = "There is no file" if path.endswith(".gguf") else "is not a GGUF file"
    assert expected in run("ask", "-m", f"local:{path}", "Hello", code=2).stderr


def test_a_killed_download_is_restarted(hub):
    hub.repositories[DEFAULT_REPOSITORY] = GGUFS
    process = start_fetch("")
    was_killed = threading.Event()

    def kill():
        process.kill()
        was_killed.set()

    hub.during_download = kill
    finish(process)
    hub.during_download = None
    assert was_killed.is_set() and Path(fetch().stdout.strip()).read_text() == "m-Q4_K_M.gguf"


@pytest.mark.parametrize(
    ("repository", "size", "disk", "error"),
    [
        (DEFAULT_REPOSITORY, 2e9, 1e9, "needs 2.0 GB of disk space"),
        (DEFAULT_REPOSITORY, 20e9, 100e9, "GB of memory and 8.0 GB is free"),
        (DEFAULT_SOURCE, 6e9, 7e9, "needs 7.9 GB of disk space"),
    ],
)
def test_memory_and_disk_space_are_checked_before_the_download(hub, repository, size, disk, error):
    hub.repositories[repository] = GGUFS if repository == DEFAULT_REPOSITORY else SAFETENSORS
    hub.sizes = {"m-Q4_K_M.gguf": int(size), "model.safetensors": int(size)}
    assert error in fetch(disk=disk).stderr and not hub.downloaded


def test_a_network_error_does_not_start_the_safetensors_download(hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    error = fetch().stderr
    assert "network" in error and DEFAULT_SOURCE not in error


def test_a_missing_model_is_reported(hub):
    hub.repositories["a/empty"] = files("README.md")
    assert "does not serve" in fetch("a/typo").stderr
    assert "has no GGUF file" in fetch("a/empty").stderr
    assert "There is no file" in fetch("typo.gguf").stderr
    shutil.copy(write("m-00001-of-00003.gguf", "x"), "m-00003-of-00003.gguf")
    assert "m-00002-of-00003.gguf" in fetch("m-00001-of-00003.gguf").stderr
