"""The provider for the embedded model. It loads the model on first use, and runs it on a worker thread."""

import os
import queue
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ProviderError, ReactError, Warn
from reactcli.core.messages import Json, Reply
from reactcli.models.base import ReplyEvent, ReplyStream, Request
from reactcli.models.embedded import weights

if TYPE_CHECKING:
    from reactcli.models.embedded.llama import LlamaModel

MAX_OUTPUT_TOKENS = 1024

# What the worker thread sends back: any number of events, and then a reply or an error.
_WorkerMessage = ReplyEvent | Reply | ReactError

# The agents in one process share a loaded model, which is freed when the last of them is closed.
_loaded_models: "WeakValueDictionary[tuple[Path, int], LlamaModel]" = WeakValueDictionary()
_load_lock = threading.Lock()


class EmbeddedProvider:
    def __init__(self, model_name: str, context_size: int, options: Json, warn: Warn) -> None:
        self._model_name = model_name
        self._context_size = context_size
        self._warn = warn
        self._options = {"temperature": 0.0, **options}
        self._max_output_tokens = self._options.pop("max_output_tokens", MAX_OUTPUT_TOKENS)
        self._model: LlamaModel | None = None

    def load(self) -> "LlamaModel":
        """Return the loaded model. It is downloaded and loaded first if necessary."""
        with _load_lock:
            if self._model is None:
                path = weights.fetch(self._model_name, self._context_size, self._warn)
                key = (path, self._context_size)
                self._model = _loaded_models.get(key) or _load_model(path, self._context_size, self._warn)
                _loaded_models[key] = self._model
            return self._model

    def close(self) -> None:
        self._model = None

    def reply(self, request: Request) -> ReplyStream:
        """Run the model on a worker thread, so that Ctrl-C and the deadline take effect at once."""
        messages: queue.SimpleQueue[_WorkerMessage] = queue.SimpleQueue()
        worker_deadline = Deadline()  # cancelled when the caller stops waiting for the reply
        max_tokens = request.choose_output_limit(self._max_output_tokens, self._max_output_tokens)
        worker_request = replace(request, deadline=worker_deadline, max_tokens=max_tokens)
        arguments = (self.load(), worker_request, self._options, messages.put)
        try:
            threading.Thread(target=_generate, args=arguments, daemon=True).start()
            message = _wait_for_message(messages, request.deadline)
            while isinstance(message, ReplyEvent):
                yield message
                message = _wait_for_message(messages, request.deadline)
        finally:
            worker_deadline.cancel()
        if isinstance(message, ReactError):
            raise message
        return message


def _load_model(path: Path, context_size: int, warn: Warn) -> "LlamaModel":
    # OpenMP reads this variable when llama.cpp is imported. By default, idle threads spin for so long that
    # the model runs many times slower on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "500")
    from reactcli.models.embedded.llama import LlamaModel

    return LlamaModel(path, context_size, warn)


def _generate(
    model: "LlamaModel", request: Request, options: Json, send: Callable[[_WorkerMessage], None]
) -> None:
    """Run one request on the worker thread, and pass its events and then its reply or error to `send`."""
    try:
        with model.lock, closing(model.reply(request, options)) as stream:
            while not request.deadline.is_cancelled:
                send(next(stream))
    except StopIteration as end:
        send(end.value)
    except ReactError as error:
        send(error)
    except Exception as error:
        send(ProviderError(f"The embedded engine failed: {error!r}"))


def _wait_for_message(messages: "queue.SimpleQueue[_WorkerMessage]", deadline: Deadline) -> _WorkerMessage:
    while True:
        deadline.check()
        try:
            return messages.get(timeout=min(deadline.remaining, 0.2))
        except queue.Empty:
            continue
