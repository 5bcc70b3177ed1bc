"""The embedded engine, mistral.rs. It takes plain turns and a grammar, so it needs the text protocol.

On a CPU the engine keeps a copy of its attention cache for each request that runs to its end, about
0.2 MB a token, and never drops one. So unless that copy is worth its memory, the grammar goes on past the
end of the reply, and we hang up there.
"""

import json
import queue
import threading
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ContextError, ProviderError, ReactError, RejectedError, Warn
from reactcli.core.events import Delta
from reactcli.core.messages import Json, Reply, Stop, Usage
from reactcli.models.base import ReplyStream, Request
from reactcli.models.embedded import weights

MAX_OUTPUT_TOKENS = 1024
CACHE_BYTES = 2e9
_WORTH_KEEPING, _WORTH_RELOADING = 300, 3000  # characters of a prompt that no kept copy holds
_END = "\x1e"
_FREE_TEXT = r"start: /(.|\n)*/"
_TOKENS_PER_TURN = 5  # of the chat template


class Engine:
    def __init__(self, model: str, options: Json, say: Warn) -> None:
        self._model, self._options, self._say = model, options, say
        self._runner: Any = None
        self._loading, self._busy = threading.Lock(), threading.Lock()
        self._kept: list[str] = []  # the prompts whose copies the engine holds
        self._full_at = 0.0  # bytes of this process's memory

    def load(self) -> Any:
        with self._loading:
            if self._runner is None:
                self._runner, self._kept = weights.load_runner(self._model, self._say), []
                self._end_tokens = weights.end_tokens(self._model)
                self._full_at = weights.used_memory() + min(CACHE_BYTES, weights.free_memory() / 2)
            return self._runner

    def reply(self, request: Request) -> ReplyStream:
        """Reads the engine on a thread of its own, so that Ctrl-C and the deadline need not wait for it."""
        events: queue.SimpleQueue[Delta | Reply | ReactError] = queue.SimpleQueue()
        abandoned = threading.Event()

        def pump() -> None:
            try:
                with self._busy:  # one request at a time keeps greedy answers repeatable
                    for event in () if abandoned.is_set() else self._generate(request):
                        events.put(event)
                        if abandoned.is_set():
                            break
            except BaseException as error:  # a Rust panic is no Exception
                events.put(_explained(error))

        if self._runner is None and not self._busy.locked():
            self.load()
        threading.Thread(target=pump, daemon=True).start()
        try:
            while isinstance(event := _next(events, request.deadline), Delta):
                yield event
        finally:
            abandoned.set()
        if isinstance(event, ReactError):
            raise event
        return event

    def _generate(self, request: Request) -> Iterator[Delta | Reply]:
        turns = [{"role": "system", "content": request.system}] if request.system else []
        for message in request.messages:
            role = "assistant" if isinstance(message, Reply) else "user"
            turns.append({"role": role, "content": message.text})
        prompt = "".join(turn["content"] + _END for turn in turns)
        while any(kept.startswith(prompt) for kept in self._kept):  # the engine reads a perfect match afresh
            turns[-1]["content"] += "\n"
            prompt = f"{prompt[:-1]}\n{_END}"
        keep = self._should_keep(prompt)
        sent = len(self.load().tokenize_text(prompt, False, None)) + _TOKENS_PER_TURN * len(turns)
        pieces, reason = [], None
        for chunk in self._runner.send_chat_completion_request(self._encode(turns, request, keep)):
            text, end, _ = (chunk.choices[0].delta.content or "").partition(_END)
            reason = chunk.choices[0].finish_reason
            if text:
                pieces.append(text)
                yield Delta(text)
            if end:
                break
        else:
            self._kept.append(prompt)
        stop: Stop = "length" if reason == "length" else "done"
        yield Reply("".join(pieces), stop=stop, usage=Usage(sent, len(pieces)))

    def _should_keep(self, prompt: str) -> bool:
        """When memory is full and much is new, starts the engine afresh to make room."""
        shared = (commonprefix([prompt, kept]) for kept in self._kept)  # noqa: RUF071  (these are not paths)
        unread = len(prompt) - max(map(len, shared), default=0)
        if not self._kept or weights.used_memory() < self._full_at:
            return unread > _WORTH_KEEPING
        if unread > _WORTH_RELOADING:
            self._runner = None
        return self._runner is None

    def _encode(self, turns: list[Json], request: Request, keep: bool) -> Any:
        from mistralrs import ChatCompletionRequest

        options = {"temperature": 0.0, **self._options}
        limit = options.pop("max_output_tokens", MAX_OUTPUT_TOKENS)
        grammar = request.grammar or _FREE_TEXT
        if not keep:
            end_token = f"<[{','.join(map(str, self._end_tokens))}]>"
            start = f"start: reply {end_token} {json.dumps(_END * 8)}"
            grammar = f"{start}\n{grammar.replace('start:', 'reply:', 1)}"
        try:
            return ChatCompletionRequest(
                model="default",
                messages=turns,
                max_tokens=request.output_limit(limit, limit),
                grammar=grammar,
                grammar_type="lark",
                ignore_eos=not keep,
                reasoning_effort=options.pop("effort", "off"),
                stream=True,
                **options,
            )
        except (TypeError, ValueError) as error:
            raise RejectedError(f"The embedded engine rejects an option: {error}. Check -o.") from None


def _next(events: "queue.SimpleQueue[Any]", deadline: Deadline) -> Delta | Reply | ReactError:
    while True:
        deadline.check()
        try:
            event: Delta | Reply | ReactError = events.get(timeout=min(deadline.remaining, 0.2))
        except queue.Empty:
            continue
        return event


def _explained(error: BaseException) -> ReactError:
    if isinstance(error, ReactError):
        return error
    message = f"The embedded engine said: {' '.join(str(error).split())[:300]}"
    if "grammar" in message.lower():
        return RejectedError(message)
    return ContextError(message) if "length" in message.lower() else ProviderError(message)
