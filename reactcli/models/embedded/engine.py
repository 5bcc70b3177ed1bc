"""The embedded model as a provider. It runs a GGUF file on llama.cpp."""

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
from reactcli.core.events import Delta, Notice
from reactcli.core.messages import Json, Reply
from reactcli.models.base import ReplyStream, Request
from reactcli.models.embedded import weights

if TYPE_CHECKING:
    from reactcli.models.embedded.llama import Llama

MAX_OUTPUT_TOKENS = 1024

_Outcome = Delta | Notice | Reply | ReactError


# The agents of one process share a model, which is freed when the last of them is closed.
_loaded: "WeakValueDictionary[tuple[Path, int], Llama]" = WeakValueDictionary()
_loading = threading.Lock()


class Engine:
    def __init__(self, model: str, context: int, options: Json, say: Warn) -> None:
        self._model, self._context, self._say = model, context, say
        self._options = {"temperature": 0.0, **options}
        self._limit = self._options.pop("max_output_tokens", MAX_OUTPUT_TOKENS)
        self._runtime: Llama | None = None

    def load(self) -> "Llama":
        with _loading:
            if self._runtime is None:
                key = weights.fetch(self._model, self._context, self._say), self._context
                self._runtime = _loaded[key] = _loaded.get(key) or _start(*key, self._say)
            return self._runtime

    def close(self) -> None:
        self._runtime = None

    def reply(self, request: Request) -> ReplyStream:
        """Runs the model on a thread of its own, so that Ctrl-C and the deadline need not wait for it."""
        outcomes: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()
        wanted = Deadline()  # cancelled when nobody waits for the reply any longer
        own = replace(request, deadline=wanted, max_tokens=request.output_limit(self._limit, self._limit))
        job = (self.load(), own, self._options, outcomes.put)
        try:
            threading.Thread(target=_generate, args=job, daemon=True).start()
            while isinstance(outcome := _next(outcomes, request.deadline), Delta | Notice):
                yield outcome
        finally:
            wanted.cancel()
        if isinstance(outcome, ReactError):
            raise outcome
        return outcome


def _start(model: Path, context: int, say: Warn) -> "Llama":
    # Read on import. By default, waiting threads spin so long that a busy machine is many times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "500")
    from reactcli.models.embedded.llama import Llama

    return Llama(model, context, say)


def _generate(runtime: "Llama", request: Request, options: Json, put: Callable[[_Outcome], None]) -> None:
    try:
        with runtime.busy, closing(runtime.reply(request, options)) as stream:
            while not request.deadline.is_cancelled:
                put(next(stream))
    except StopIteration as end:
        put(end.value)
    except ReactError as error:
        put(error)
    except Exception as error:
        put(ProviderError(f"The embedded engine failed: {error!r}"))


def _next(outcomes: "queue.SimpleQueue[_Outcome]", deadline: Deadline) -> _Outcome:
    while True:
        deadline.check()
        try:
            return outcomes.get(timeout=min(deadline.remaining, 0.2))
        except queue.Empty:
            continue
