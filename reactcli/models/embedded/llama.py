"""A GGUF model on llama.cpp: writing its prompt, and reading its reply."""

import json
import re
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ContextError, ProviderError, Warn
from reactcli.core.events import Delta, Notice
from reactcli.core.files import digest, make_private_folder, user_folder
from reactcli.core.messages import Json, Reply, Usage
from reactcli.models.base import ReplyStream, Request
from reactcli.models.chat import ChatCompletions
from reactcli.models.embedded import gguf_files, room
from reactcli.models.embedded.server import VERSION, Server, try_loading
from reactcli.models.embedded.states import States
from reactcli.models.endpoint import Endpoint

_MARKER = re.compile(r'(?=(<[^<>\s"]{1,40}>|\[/?[A-Z_]{1,40}\]))')  # the shapes that control tokens have
_FIRST_READING = Notice("Reading the examples. This is slow on a CPU, and is done once.", "info")


class Llama:
    def __init__(self, model: Path, context: int, say: Warn) -> None:
        self._say = say
        size = gguf_files.size_of(model)
        room.require_memory(gguf_files.memory_needed(size, context))
        key = digest(f"{model.resolve()} {size} {model.stat().st_mtime_ns} {VERSION}")
        _try_once(model, context, key)
        folder = user_folder("cache") / "states"
        self.busy = threading.Lock()  # one request at a time keeps greedy answers repeatable
        self._server = Server(model, context, folder)
        self._states = States(self._server, folder, key)
        self._held = ""  # the prefix that the engine's state begins with
        self._control_tokens: dict[str, bool] = {}
        facts = self._server.ask("/props")
        self._context = facts["default_generation_settings"]["n_ctx"]
        self._known_options = {"effort", *facts["default_generation_settings"]["params"]}
        self._template_shows_calls = facts["chat_template_caps"]["supports_tool_calls"]

    def reply(self, request: Request, options: Json) -> ReplyStream:
        self._warn_of_unknown(options)
        options = dict(options)
        thinks = options.pop("effort", "off") not in ("off", "none")
        template = {"chat_template_kwargs": {"enable_thinking": thinks}}
        chat = ChatCompletions(Endpoint("local", ""))
        fields = {name: value for name, value in chat.encode(request).items() if value is not None}
        body = json.loads(self._as_text(json.dumps(fields, ensure_ascii=False)))
        if not self._template_shows_calls:
            body["messages"] = [_with_calls_as_text(turn) for turn in body["messages"]]
        if request.tools or (request.schema is not None and not request.grammar):  # native tool use
            self._held = ""
            events = self._server.stream("/v1/chat/completions", body | template | options, request.deadline)
            with closing(events):
                return (yield from chat.decode(events, request))
        prompt = self._server.ask("/apply-template", {"messages": body["messages"], **template})["prompt"]
        if request.preamble:
            prompt = _without_date(prompt, body["messages"][0]["content"])
            yield from self._read_opening(prompt, self._as_text(request.preamble), request.deadline)
        else:
            self._held = ""
        return (yield from self._complete(prompt, request, options))

    def _warn_of_unknown(self, options: Json) -> None:
        if unknown := options.keys() - self._known_options:
            self._known_options |= unknown  # so that it is said once
            self._say(f"llama.cpp may ignore these options, which it does not list: {', '.join(unknown)}.")

    def _as_text(self, text: str) -> str:
        """Break up control tokens with a zero-width space, so that a page or a file cannot end its turn."""
        for marker in set(_MARKER.findall(text)):
            if marker not in self._control_tokens:
                self._control_tokens[marker] = self._tokens(marker, True) != self._tokens(marker, False)
            if self._control_tokens[marker]:
                text = text.replace(marker, f"{marker[0]}\u200b{marker[1:]}")
        return text

    def _tokens(self, text: str, with_control: bool) -> Any:
        return self._server.ask("/tokenize", {"content": text, "parse_special": with_control})["tokens"]

    def _read_opening(self, prompt: str, preamble: str, deadline: Deadline) -> Generator[Notice, None, None]:
        """Bring the engine to the preamble's end. What comes before that is saved too, for other agents."""
        examples, found, _ = prompt.partition(preamble)
        opening = examples + found
        if not found or opening == self._held:
            return
        self._held = ""
        if not self._states.restore(opening):
            if not self._states.restore(examples):
                yield _FIRST_READING
                self._read_and_save(examples, deadline)
            self._read_and_save(opening, deadline)
        self._held = opening

    def _read_and_save(self, prefix: str, deadline: Deadline) -> None:
        if any(event["stop"] for event in list(self._events(prefix, {"n_predict": 0}, deadline))):
            self._states.save(prefix)

    def _complete(self, prompt: str, request: Request, options: Json) -> ReplyStream:
        settings: Json = {"n_predict": request.max_tokens, "stop": list(request.stop), **options}
        if request.grammar:
            settings["grammar"] = f"%llguidance {{}}\n{request.grammar}"
        pieces = []
        with closing(self._events(prompt, settings, request.deadline)) as events:
            for event in events:
                if event["content"]:
                    pieces.append(event["content"])
                    yield Delta(event["content"])
                if event["stop"]:
                    break
            else:
                raise ProviderError("The embedded engine stopped before the end of its reply.")
        if event["truncated"]:
            raise ContextError(f"The reply ran past the model's context of {self._context} tokens.")
        usage = Usage(event["tokens_evaluated"], event["tokens_predicted"])
        return Reply("".join(pieces), stop="length" if event["stop_type"] == "limit" else "done", usage=usage)

    def _events(self, prompt: str, settings: Json, deadline: Deadline) -> Generator[Json, None, None]:
        # It is by writing its progress that the engine notices a hang-up.
        body = {**settings, "prompt": prompt, "stream": True, "return_progress": True}
        return self._server.stream("/completion", body, deadline)


def _with_calls_as_text(turn: Json) -> Json:
    """For a template that expects a past call in the reply's text, as its model wrote it."""
    content = turn["content"]
    for call in turn.get("tool_calls", []):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        content += f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'
    return {key: value for key, value in turn.items() if key != "tool_calls"} | {"content": content}


def _without_date(prompt: str, first_text: str) -> str:
    """Some templates put today's date above the conversation, which would spoil a saved state each day."""
    header, found, rest = prompt.partition(first_text.strip())
    if not found:
        return prompt
    return re.sub(rf"(?m)^[^<\n]*\b{time.localtime().tm_year}\b[^<\n]*\n", "", header) + found + rest


def _try_once(model: Path, context: int, key: str) -> None:
    """llama.cpp aborts the process over some bad files, so a file first has to load in a child."""
    passed = user_folder("cache") / "models" / f"{key}.loads"
    if not passed.exists():
        try_loading(model, context)
        with suppress(OSError):
            make_private_folder(passed.parent)
            passed.touch()
