"""Replies recorded from real servers, served through the real SDKs."""

import json
import random
from itertools import pairwise

import pytest

from reactcli.core.errors import ReactError
from reactcli.core.messages import User
from reactcli.models.base import Request
from reactcli.models.providers.anthropic_messages import AnthropicProvider
from reactcli.models.providers.openai_chat import OpenAIChatProvider
from reactcli.models.providers.openai_responses import OpenAIResponsesProvider
from reactcli.models.transport.endpoint import Endpoint
from reactcli.models.transport.sse import read_events
from tests.support.command import public_data
from tests.support.server import Response

PROVIDERS = {
    "anthropic-messages": AnthropicProvider,
    "openai-chat": OpenAIChatProvider,
    "openai-responses": OpenAIResponsesProvider,
}
STOP_REASONS = {"max_tokens": "length", "length": "length", "incomplete": "length", "refusal": "refusal"}


def split_randomly(data, seed):
    rng = random.Random(seed)
    offsets = sorted({0, len(data), *(rng.randrange(len(data)) for _ in range(40 * seed))})
    return [data[start:end] for start, end in pairwise(offsets)]


def drain(stream):
    """Consume a reply stream, and return its reply or the error that it raised."""
    try:
        while True:
            next(stream)
    except StopIteration as end:
        return end.value
    except ReactError as error:
        return error


def check(actual, expect):
    if "error" in expect:
        assert " ".join(expect["error"].split())[:500] in str(actual)
        return
    calls = [(call.tool, None if call.problem else call.arguments) for call in actual.calls]
    assert calls == [(call["name"], call["arguments"]) for call in expect["tool_calls"]]
    assert actual.stop == ("refusal" if expect.get("refusal") else STOP_REASONS.get(expect["stop"], "done"))
    if actual.stop == "refusal":
        assert (expect.get("refusal") or expect["text"]) in actual.text
    else:
        assert actual.text == expect["text"]
    if expect["reasoning"]:
        assert actual.thought or "reasoning" in str(actual.native) or "thinking" in str(actual.native)


@pytest.mark.parametrize("wire_name", PROVIDERS)
def test_each_recording_decodes_correctly_however_it_is_chunked(serve, subtests, wire_name):
    paths = sorted(public_data(f"recorded/{wire_name}").glob("*.json"))
    server = serve(None)
    request = Request("", [User("hi")])
    provider = PROVIDERS[wire_name](Endpoint("test", server.url))
    assert paths
    for path in paths:
        case = json.loads(path.read_text())
        with subtests.test(path.stem):
            for seed in range(3):
                chunks = split_randomly(case["body"].encode(), seed)
                response = Response(chunks, case["status"], case["content_type"], case.get("headers", {}))
                server.respond = lambda _, response=response: response
                check(drain(provider.reply(request)), case["expect"])
                if case["status"] == 200:  # the network may merge the chunks, so also decode them directly
                    check(drain(provider.decode(read_events(chunks), request)), case["expect"])
