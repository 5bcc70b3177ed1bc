"""The embedded engine, mistral.rs. It takes plain turns and a grammar, so it needs the text protocol."""

import queue
import threading
from collections.abc import Iterator
from typing import Any

from reactcli.decoding import Warn
from reactcli.errors import ContextError, ProviderError, ReactError, RejectedError
from reactcli.events import Delta
from reactcli.messages import Json, Reply, Usage, estimate_tokens
from reactcli.providers.base import Deadline, ReplyStream, Request
from reactcli.providers.weights import load_runner

MAX_OUTPUT_TOKENS = 1024


class Engine:
    def __init__(self, model: str, options: Json, say: Warn) -> None:
        self._model, self._options, self._say = model, options, say
        self._runner: Any = None
        self._loading, self._busy = threading.Lock(), threading.Lock()

    def load(self) -> Any:
        with self._loading:
            self._runner = self._runner or load_runner(self._model, self._say)
        return self._runner

    def reply(self, request: Request) -> ReplyStream:
        pieces: list[str] = []
        reason, usage = None, None
        for chunk in self._generate(self._encode(request), request.deadline):
            choice = chunk.choices[0]
            reason, usage = choice.finish_reason or reason, chunk.usage or usage
            if choice.delta.content:
                pieces.append(choice.delta.content)
                yield Delta(choice.delta.content)
        counts = (
            (usage.prompt_tokens, usage.completion_tokens)
            if usage
            else (estimate_tokens(request.messages), 0)
        )
        return Reply("".join(pieces), stop="length" if reason == "length" else "done", usage=Usage(*counts))

    def _encode(self, request: Request) -> Any:
        self.load()
        from mistralrs import ChatCompletionRequest

        turns = [{"role": "system", "content": request.system}] if request.system else []
        for message in request.messages:
            turns.append(
                {"role": "assistant" if isinstance(message, Reply) else "user", "content": message.text}
            )
        options = {"temperature": 0.0, **self._options}
        limit = options.pop("max_output_tokens", MAX_OUTPUT_TOKENS)
        try:
            return ChatCompletionRequest(
                model="default",
                messages=turns,
                max_tokens=request.output_limit(limit, limit),
                stop_seqs=None if request.grammar else list(request.stop) or None,
                grammar=request.grammar,
                grammar_type="lark" if request.grammar else None,
                reasoning_effort=options.pop("effort", "off"),
                stream=True,
                **options,
            )
        except (TypeError, ValueError) as error:
            raise RejectedError(f"The embedded engine rejects an option: {error}. Check -o.") from None

    def _generate(self, encoded: Any, deadline: Deadline) -> Iterator[Any]:
        """Read the engine on a thread of its own, so that Ctrl-C and the deadline need not wait for it."""
        chunks: queue.SimpleQueue[Any] = queue.SimpleQueue()
        abandoned = threading.Event()

        def pump() -> None:
            try:
                with self._busy:  # one request at a time keeps greedy answers repeatable
                    for chunk in (
                        () if abandoned.is_set() else self._runner.send_chat_completion_request(encoded)
                    ):
                        chunks.put(chunk)
                        if abandoned.is_set():
                            break
            except BaseException as error:  # a Rust panic is no Exception
                chunks.put(_explained(error))
            chunks.put(None)

        threading.Thread(target=pump, daemon=True).start()
        try:
            while True:
                deadline.check()
                try:
                    chunk = chunks.get(timeout=min(deadline.remaining, 1.0))
                except queue.Empty:
                    continue
                if chunk is None:
                    return
                if isinstance(chunk, ReactError):
                    raise chunk
                yield chunk
        finally:
            abandoned.set()


def _explained(error: BaseException) -> ReactError:
    message = f"The embedded engine said: {' '.join(str(error).split())[:300]}"
    if "grammar" in message.lower():
        return RejectedError(message)
    return ContextError(message) if "length" in message.lower() else ProviderError(message)
