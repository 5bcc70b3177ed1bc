"""A GGUF model that is loaded into llama.cpp. This module builds its prompts and parses its replies."""

import json
import re
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ContextError, ProviderError, Warn
from reactcli.core.events import Delta, Notice, Progress
from reactcli.core.files import get_user_directory, hash_text, make_private_directory
from reactcli.core.messages import Json, Reply, Usage
from reactcli.models.base import ReplyStream, Request
from reactcli.models.embedded import gguf_files, resources
from reactcli.models.embedded.progress import ProgressMeter
from reactcli.models.embedded.prompt_cache import PromptCache
from reactcli.models.embedded.server import ENGINE_VERSION, LlamaServer, check_model_loads, count_cores
from reactcli.models.providers.openai_chat import OpenAIChatProvider
from reactcli.models.transport.endpoint import Endpoint

# Finds text that is shaped like a control token, such as <|im_end|> or [INST]. Matches may overlap.
_POSSIBLE_CONTROL_TOKEN = re.compile(r'(?=(<[^<>\s"]{1,40}>|\[/?[A-Z_]{1,40}\]))')
_COLD_CACHE_NOTICE = Notice("Reading the examples. This is slow on a CPU, and is done once.", "info")


class LlamaModel:
    def __init__(self, path: Path, context_size: int, warn: Warn) -> None:
        self._warn = warn
        size = gguf_files.measure_size(path)
        resources.require_memory(gguf_files.estimate_memory(size, context_size))
        model_digest = hash_text(f"{path.resolve()} {size} {path.stat().st_mtime_ns} {ENGINE_VERSION}")
        _check_model_once(path, context_size, model_digest)
        cache_directory = get_user_directory("cache") / "states"
        self.lock = threading.Lock()  # running one request at a time keeps greedy decoding reproducible
        self._server = LlamaServer(path, context_size, cache_directory)
        # The number of cores decides the batch size, and with it the rounding in a state.
        self._prompt_cache = PromptCache(self._server, cache_directory, f"{model_digest} {count_cores()}")
        self._loaded_prefix = ""  # the prompt prefix that the engine's current state begins with
        self._is_control_token: dict[str, bool] = {}
        properties = self._server.request("/props")
        self._context_size = properties["default_generation_settings"]["n_ctx"]
        self._known_options = {"effort", *properties["default_generation_settings"]["params"]}
        self._template_renders_calls = properties["chat_template_caps"]["supports_tool_calls"]

    def reply(self, request: Request, options: Json) -> ReplyStream:
        self._warn_about_unknown_options(options)
        options = dict(options)
        enable_thinking = options.pop("effort", "off") not in ("off", "none")
        template = {"chat_template_kwargs": {"enable_thinking": enable_thinking}}
        # This provider only encodes and decodes. The request itself goes to the embedded server.
        chat = OpenAIChatProvider(Endpoint("local", ""))
        fields = {name: value for name, value in chat.encode(request).items() if value is not None}
        body = json.loads(self._escape_control_tokens(json.dumps(fields, ensure_ascii=False)))
        if not self._template_renders_calls:
            body["messages"] = [_inline_tool_calls(turn) for turn in body["messages"]]
        if request.tools or (request.schema is not None and not request.grammar):  # native tool calling
            self._loaded_prefix = ""
            events = self._server.stream("/v1/chat/completions", body | template | options, request.deadline)
            with closing(events):
                return (yield from chat.decode(events, request))
        prompt = self._server.request("/apply-template", {"messages": body["messages"], **template})["prompt"]
        if request.preambles:
            prompt = _remove_template_date(prompt, body["messages"][0]["content"])
        meter = ProgressMeter(len(self._tokenize(prompt, parse_special=True)))
        preambles = [self._escape_control_tokens(text) for text in request.preambles]
        if prefixes := _list_prefixes(prompt, preambles):
            yield from self._load_prefixes(prefixes, meter, request.deadline)
        else:
            self._loaded_prefix = ""
        return (yield from self._complete(prompt, request, options, meter))

    def _warn_about_unknown_options(self, options: Json) -> None:
        if unknown := options.keys() - self._known_options:
            self._known_options |= unknown  # warn only once about each option
            self._warn(f"llama.cpp may ignore these options, which it does not list: {', '.join(unknown)}.")

    def _escape_control_tokens(self, text: str) -> str:
        """Put a zero-width space inside each control token, so that a web page or file cannot end a turn."""
        for candidate in set(_POSSIBLE_CONTROL_TOKEN.findall(text)):
            if candidate not in self._is_control_token:
                as_special = self._tokenize(candidate, parse_special=True)
                as_text = self._tokenize(candidate, parse_special=False)
                self._is_control_token[candidate] = as_special != as_text
            if self._is_control_token[candidate]:
                text = text.replace(candidate, f"{candidate[0]}\u200b{candidate[1:]}")
        return text

    def _tokenize(self, text: str, parse_special: bool) -> Any:
        return self._server.request("/tokenize", {"content": text, "parse_special": parse_special})["tokens"]

    def _load_prefixes(
        self, prefixes: list[str], meter: ProgressMeter, deadline: Deadline
    ) -> Generator[Notice | Progress, None, None]:
        """Advance the engine's state to the end of the last prefix, from the prompt cache where possible.

        The engine stops at each prefix whether or not it was cached, so the cache never changes a reply.
        """
        if prefixes[-1] == self._loaded_prefix:
            return
        self._loaded_prefix = ""
        restored_count = self._prompt_cache.restore_longest(prefixes)
        if restored_count == 0:
            yield _COLD_CACHE_NOTICE
        for prefix in prefixes[restored_count:]:
            with closing(self._stream_completion(prefix, {"n_predict": 0}, deadline)) as events:
                for event in events:
                    yield from meter.update(event)
                    if event["stop"]:
                        self._prompt_cache.save(prefix)
        self._loaded_prefix = prefixes[-1]

    def _complete(self, prompt: str, request: Request, options: Json, meter: ProgressMeter) -> ReplyStream:
        parameters: Json = {"n_predict": request.max_tokens, "stop": list(request.stop), **options}
        if request.grammar:
            parameters["grammar"] = f"%llguidance {{}}\n{request.grammar}"
        chunks = []
        with closing(self._stream_completion(prompt, parameters, request.deadline)) as events:
            for event in events:
                yield from meter.update(event)
                if event["content"]:
                    chunks.append(event["content"])
                    yield Delta(event["content"])
                if event["stop"]:
                    break
            else:
                raise ProviderError("The embedded engine stopped before the end of its reply.")
        if event["truncated"]:
            raise ContextError(f"The reply ran past the model's context of {self._context_size} tokens.")
        usage = Usage(event["tokens_evaluated"], event["tokens_predicted"])
        return Reply("".join(chunks), stop="length" if event["stop_type"] == "limit" else "done", usage=usage)

    def _stream_completion(
        self, prompt: str, parameters: Json, deadline: Deadline
    ) -> Generator[Json, None, None]:
        # Progress events also let the engine notice a disconnect, which it does only when it writes.
        body = {**parameters, "prompt": prompt, "stream": True, "return_progress": True}
        return self._server.stream("/completion", body, deadline)


def _list_prefixes(prompt: str, preambles: list[str]) -> list[str]:
    """Return the prompt up to the start of the preambles, and up to the end of each one."""
    start = prompt.find("".join(preambles))
    if not preambles or start < 0:
        return []
    return list(accumulate(preambles, initial=prompt[:start]))


def _inline_tool_calls(turn: Json) -> Json:
    """Move a turn's tool calls into its text, for a chat template that expects them there."""
    content = turn["content"]
    for call in turn.get("tool_calls", []):
        name = call["function"]["name"]
        arguments = call["function"]["arguments"]
        content += f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'
    return {key: value for key, value in turn.items() if key != "tool_calls"} | {"content": content}


def _remove_template_date(prompt: str, first_message: str) -> str:
    """Remove the date that some templates put above the first message. It would expire the cache daily."""
    header, found_message, rest = prompt.partition(first_message.strip())
    if not found_message:
        return prompt
    header = re.sub(rf"(?m)^[^<\n]*\b{time.localtime().tm_year}\b[^<\n]*\n", "", header)
    return header + found_message + rest


def _check_model_once(path: Path, context_size: int, model_digest: str) -> None:
    """Load a new model file in a child process first, since some bad files make llama.cpp abort."""
    marker = get_user_directory("cache") / "models" / f"{model_digest}.loads"
    if not marker.exists():
        check_model_loads(path, context_size)
        with suppress(OSError):
            make_private_directory(marker.parent)
            marker.touch()
