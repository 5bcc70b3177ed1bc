"""A safetensors model on mistral.rs. It takes plain turns and a grammar, so it needs the text protocol.

On a CPU the engine keeps a copy of its attention cache for each request that runs to its end, about
0.2 MB a token, and never drops one. So unless that copy is worth its memory, the grammar goes on past the
end of the reply, and we hang up there.
"""

import json
import threading
from os.path import commonprefix
from typing import Any

from reactcli.core.errors import ContextError, ProviderError, ReactError, RejectedError, UsageError, Warn
from reactcli.core.events import Delta
from reactcli.core.messages import Json, Reply, Stop, Usage
from reactcli.models.base import ReplyStream, Request
from reactcli.models.embedded import room, safetensors

CACHE_BYTES = 2e9
_WORTH_KEEPING, _WORTH_RELOADING = 300, 3000  # characters of a prompt that no kept copy holds
_END = "\x1e"
_FREE_TEXT = r"start: /(.|\n)*/"
_TOKENS_PER_TURN = 5  # of the chat template


class Mistral:
    def __init__(self, model: str, say: Warn) -> None:
        self._model, self._say = model, say
        self.busy = threading.Lock()
        self._runner: Any = None
        self._load()

    def _load(self) -> Any:
        if self._runner is None:
            self._runner = safetensors.load_runner(self._model, self._say)
            self._kept: list[str] = []  # the prompts whose copies the engine holds
            self._end_tokens = safetensors.end_tokens(self._model)
            self._full_at = room.used_memory() + min(CACHE_BYTES, room.free_memory() / 2)
        return self._runner

    def reply(self, request: Request, options: Json) -> ReplyStream:
        if request.tools:
            raise UsageError("Native tool use needs a GGUF model. Leave out --protocol.")
        try:
            return (yield from self._generate(request, options))
        except (GeneratorExit, ReactError):
            raise
        except BaseException as error:  # a Rust panic is no Exception
            raise _explained(error) from None

    def _generate(self, request: Request, options: Json) -> ReplyStream:
        turns = [{"role": "system", "content": request.system}] if request.system else []
        for message in request.messages:
            role = "assistant" if isinstance(message, Reply) else "user"
            turns.append({"role": role, "content": message.text})
        prompt = "".join(turn["content"] + _END for turn in turns)
        while any(kept.startswith(prompt) for kept in self._kept):  # the engine reads a perfect match afresh
            turns[-1]["content"] += "\n"
            prompt = f"{prompt[:-1]}\n{_END}"
        keep = self._should_keep(prompt)
        sent = len(self._load().tokenize_text(prompt, False, None)) + _TOKENS_PER_TURN * len(turns)
        pieces, reason = [], None
        encoded = self._encode(turns, request, dict(options), keep)
        for chunk in self._runner.send_chat_completion_request(encoded):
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
        return Reply("".join(pieces), stop=stop, usage=Usage(sent, len(pieces)))

    def _should_keep(self, prompt: str) -> bool:
        """When memory is full and much is new, starts the engine afresh to make room."""
        shared = (commonprefix([prompt, kept]) for kept in self._kept)  # noqa: RUF071  (these are not paths)
        unread = len(prompt) - max(map(len, shared), default=0)
        if not self._kept or room.used_memory() < self._full_at:
            return unread > _WORTH_KEEPING
        if unread > _WORTH_RELOADING:
            self._runner = None
        return self._runner is None

    def _encode(self, turns: list[Json], request: Request, options: Json, keep: bool) -> Any:
        from mistralrs import ChatCompletionRequest

        grammar = request.grammar or _FREE_TEXT
        if not keep:
            end_token = f"<[{','.join(map(str, self._end_tokens))}]>"
            start = f"start: reply {end_token} {json.dumps(_END * 8)}"
            grammar = f"{start}\n{grammar.replace('start:', 'reply:', 1)}"
        try:
            return ChatCompletionRequest(
                model="default",
                messages=turns,
                max_tokens=request.max_tokens,
                grammar=grammar,
                grammar_type="lark",
                ignore_eos=not keep,
                reasoning_effort=options.pop("effort", "off"),
                stream=True,
                **options,
            )
        except (TypeError, ValueError) as error:
            raise RejectedError(f"The embedded engine rejects an option: {error}. Check -o.") from None


def _explained(error: BaseException) -> ReactError:
    message = f"The embedded engine said: {' '.join(str(error).split())[:300]}"
    if "grammar" in message.lower():
        return RejectedError(message)
    return ContextError(message) if "length" in message.lower() else ProviderError(message)
