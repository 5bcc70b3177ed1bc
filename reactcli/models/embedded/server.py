"""Runs llama.cpp's HTTP server on threads of this process, behind a private socket and a random API key."""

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
from reactcli.core.errors import ProviderError, UsageError
from reactcli.core.messages import Json
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.secrets import no_mask
from reactcli.models.transport.errors import classify_error
from reactcli.models.transport.sse import KEEP_ALIVE, read_events

ENGINE_VERSION = f"{xllamacpp.__version__} {xllamacpp.get_system_info()}"
_BATCH_TOKENS_PER_CORE = 32  # batches are small because the engine can stop only between them
_MAX_TEMP_DIRECTORY_BYTES = 60  # a socket's whole path must stay under about 100 bytes
_LOGGED_ERROR = re.compile(r"^[\d.]+ E (?:\w+: )?(.+)|^(.*GGML_ASSERT.*)", re.MULTILINE)


class LlamaServer:
    def __init__(self, model: Path, context_size: int, cache_directory: Path) -> None:
        parameters = _build_parameters(model, context_size)
        parameters.slot_save_path = f"{cache_directory}/"
        # The weights are repacked for this CPU, so a memory-mapped file would take up memory twice.
        parameters.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
        parameters.verbosity = 0
        self._api_key = parameters.api_keys[0]
        directory = _make_socket_directory()
        self._socket_path = f"{directory}/engine.sock"
        parameters.hostnames = [self._socket_path]
        servers: list[Any] = []
        weakref.finalize(self, _shut_down, servers, directory)
        try:
            servers.append(xllamacpp.Server(parameters))
        except RuntimeError:
            check_model_loads(model, context_size)  # raises an error that names the cause
            raise UsageError(f"The engine cannot start with {model}. Memory may be short.") from None

    def request(self, path: str, body: Json | None = None) -> Json:
        """Send a request whose response is not streamed, and return the JSON response."""
        response, _done = self.stream(path, body, Deadline())
        return response

    def stream(self, path: str, body: Json | None, deadline: Deadline) -> Generator[Json, None, None]:
        """Send a request and yield its events. Closing the connection stops the engine's work on it."""
        connection = HTTPConnection("engine")
        sock = socket.socket(socket.AF_UNIX)
        connection.sock = sock
        content = None if body is None else sanitize_surrogates(json.dumps(body, ensure_ascii=False)).encode()
        try:
            with closing(connection), deadline.on_cancel(partial(_disconnect, sock)):
                sock.connect(self._socket_path)
                method = "GET" if body is None else "POST"
                connection.request(method, path, content, {"Authorization": f"Bearer {self._api_key}"})
                with connection.getresponse() as response:
                    if response.status != 200:
                        error_body = response.read().decode(errors="replace")
                        raise classify_error(response.status, error_body, no_mask)
                    for event in read_events(iter(response.read1, b"")):
                        if event is not KEEP_ALIVE:
                            yield event
        except (OSError, HTTPException) as error:
            raise ProviderError(f"The connection to the embedded engine failed: {error}.") from None


def check_model_loads(model: Path, context_size: int) -> None:
    """Load the model in a child process, and raise UsageError with the cause if that fails.

    In a child process a crash does no harm, and llama.cpp's log can be captured.
    """
    directory = _make_socket_directory()
    command = [sys.executable, "-P", "-m", __name__, str(model), str(context_size), f"{directory}/trial.sock"]
    try:
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    finally:
        shutil.rmtree(directory, ignore_errors=True)
    if child.returncode != 0:
        log = child.stderr.decode(errors="replace")
        raise UsageError(f"{model} cannot be run: {_explain_load_failure(log)}")


def _explain_load_failure(log: str) -> str:
    if first_error := _LOGGED_ERROR.search(log):
        message = first_error[1] or first_error[2]
    else:
        last_line = log.strip().rpartition("\n")[2]
        message = last_line or "it crashed"
    detail = f"(llama.cpp: {message.strip()[:200]})"
    if "magic" in detail:
        return f"it is not a GGUF file {detail}."
    if "unknown model architecture" in detail:
        return f"this engine lacks its architecture {detail}. A newer xllamacpp may have it."
    if re.search("file bounds|failed to read|exceeds remaining|end of file", detail):
        return f"it is cut short or damaged {detail}. Delete it, and get it again."
    return f"it is damaged, or not a model that writes text {detail}."


def _build_parameters(model: Path, context_size: int) -> Any:
    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(model)
    parameters.model_alias = {"local"}
    parameters.n_ctx = context_size
    parameters.api_keys = [secrets.token_hex(32)]
    parameters.cors_origins = ""
    parameters.ui = False
    parameters.warmup = False
    parameters.cache_ram_mib = 0  # the default keeps up to 8 GB of past prompts in memory
    cores = count_cores()
    parameters.cpuparams.n_threads = cores
    parameters.cpuparams_batch.n_threads = cores
    if not has_gpu():
        batch_size = min(_BATCH_TOKENS_PER_CORE * cores, parameters.n_ubatch)
        parameters.n_batch = batch_size
        parameters.n_ubatch = batch_size
        parameters.fit_params = False
    return parameters


def has_gpu() -> bool:
    gpu = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_GPU
    return any(device["type"] == gpu for device in xllamacpp.get_device_info())


def count_cores() -> int:
    """Return how many physical cores this process may use. Any more threads slow the engine badly."""
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        return min(cores, len(os.sched_getaffinity(0)))
    return cores


def _make_socket_directory() -> str:
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _MAX_TEMP_DIRECTORY_BYTES
    return tempfile.mkdtemp(prefix="reactcli-", dir=None if is_short else "/tmp")


def _disconnect(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)


def _shut_down(servers: list[Any], directory: str) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    servers.clear()  # xllamacpp stops a server's threads when the last reference to it is dropped


def _load_and_generate(model: str, context_size: str, socket_path: str) -> None:
    """Load the model and generate one token. This runs in the child process of `check_model_loads`."""
    parameters = _build_parameters(Path(model), int(context_size))
    parameters.hostnames = [socket_path]
    parameters.no_extra_bufts = True  # only memory-map the file, which is fast
    parameters.verbosity = 1
    server = xllamacpp.Server(parameters)
    response = server.handle_completions({"prompt": "Hello", "max_tokens": 1})
    if "choices" not in response:
        sys.exit(str(response))


if __name__ == "__main__":
    _load_and_generate(*sys.argv[1:])
