"""llama.cpp's server, on threads of this process, behind a private socket and a random key."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Generator
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import psutil
import xllamacpp

from reactcli.core.deadline import Deadline
from reactcli.core.decoding import encodable
from reactcli.core.errors import ProviderError, UsageError
from reactcli.core.messages import Json
from reactcli.models.faults import classify
from reactcli.models.sse import read_events

VERSION = f"{xllamacpp.__version__} {xllamacpp.get_system_info()}"
_TOKENS_PER_CORE = 8  # in one batch of a prompt. The engine can stop only between batches
_LONGEST_FOLDER = 60  # a socket's whole path must stay under about 100 bytes
_LOGGED_ERROR = re.compile(r"^[\d.]+ E (?:\w+: )?(.+)|^(.*GGML_ASSERT.*)", re.MULTILINE)


class Server:
    def __init__(self, model: Path, context: int, states: Path) -> None:
        parameters = _parameters(model, context)
        parameters.slot_save_path = f"{states}/"
        # A mapped file would count in memory twice, since the weights are laid out afresh for this CPU.
        parameters.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
        parameters.verbosity = 0
        self._key = parameters.api_keys[0]
        folder = _private_folder()
        self._socket_path = f"{folder}/engine.sock"
        parameters.hostnames = [self._socket_path]
        running: list[Any] = []
        weakref.finalize(self, _stop, running, folder)
        try:
            running.append(xllamacpp.Server(parameters))
        except RuntimeError:
            try_loading(model, context)  # raises, with the cause
            raise UsageError(f"The engine cannot start with {model}. Memory may be short.") from None

    def ask(self, path: str, body: Json | None = None) -> Json:
        answer, _end = self.stream(path, body, Deadline())
        return answer

    def stream(self, path: str, body: Json | None, deadline: Deadline) -> Generator[Json, None, None]:
        """The events of one request. Hanging up stops the engine's work on it."""
        connection = HTTPConnection("engine")
        connection.sock = line = socket.socket(socket.AF_UNIX)
        content = None if body is None else encodable(json.dumps(body, ensure_ascii=False)).encode()
        try:
            with closing(connection), deadline.on_cancel(partial(_hang_up, line)):
                line.connect(self._socket_path)
                method = "GET" if body is None else "POST"
                connection.request(method, path, content, {"Authorization": f"Bearer {self._key}"})
                with connection.getresponse() as response:
                    if response.status != 200:
                        raise classify(response.status, response.read().decode(errors="replace"), str)
                    yield from read_events(iter(response.read1, b""))
        except (OSError, HTTPException) as error:
            raise ProviderError(f"The connection to the embedded engine failed: {error}.") from None


def try_loading(model: Path, context: int) -> None:
    """Load the model in a child, where a crash does no harm and the engine's log can be read."""
    folder = _private_folder()
    command = [sys.executable, "-P", "-m", __name__, str(model), str(context), f"{folder}/trial.sock"]
    try:
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if trial.returncode != 0:
        raise UsageError(f"{model} cannot be run: {_cause(trial.stderr.decode(errors='replace'))}")


def _cause(log: str) -> str:
    first = _LOGGED_ERROR.search(log)
    said = (first[1] or first[2]) if first else log.strip().rpartition("\n")[2] or "it crashed"
    said = f"(llama.cpp: {said.strip()[:200]})"
    if "magic" in said:
        return f"it is not a GGUF file {said}."
    if "unknown model architecture" in said:
        return f"this engine lacks its architecture {said}. A newer xllamacpp may have it."
    if re.search("file bounds|failed to read|exceeds remaining|end of file", said):
        return f"it is cut short or damaged {said}. Delete it, and get it again."
    return f"it is damaged, or not a model that writes text {said}."


def _parameters(model: Path, context: int) -> Any:
    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(model)
    parameters.model_alias = {"local"}
    parameters.n_ctx = context
    parameters.api_keys = [secrets.token_hex(32)]
    parameters.cors_origins = ""
    parameters.ui = parameters.warmup = False
    parameters.cache_ram_mib = 0  # or it would keep up to 8 GB of past prompts
    cores = _cores()
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = cores
    gpu = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_GPU
    if not any(device["type"] == gpu for device in xllamacpp.get_device_info()):
        parameters.n_batch = parameters.n_ubatch = max(32, _TOKENS_PER_CORE * cores)
        parameters.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        parameters.fit_params = False
    return parameters


def _cores() -> int:
    """The real cores that this process may use. More threads than that slow the engine badly."""
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        return min(cores, len(os.sched_getaffinity(0)))
    return cores


def _private_folder() -> str:
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
    return tempfile.mkdtemp(prefix="reactcli-", dir=None if is_short else "/tmp")


def _hang_up(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


def _stop(running: list[Any], folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    running.clear()  # the binding stops its threads when it is dropped


def _trial(model: str, context: str, socket_path: str) -> None:
    parameters = _parameters(Path(model), int(context))
    parameters.hostnames = [socket_path]
    parameters.no_extra_bufts = True  # the file is only mapped, which is quick
    parameters.verbosity = 1
    server = xllamacpp.Server(parameters)
    written = server.handle_completions({"prompt": "Hello", "max_tokens": 1})
    if "choices" not in written:
        sys.exit(str(written))


if __name__ == "__main__":
    _trial(*sys.argv[1:])
