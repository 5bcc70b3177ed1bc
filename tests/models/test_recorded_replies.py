"""Replies recorded from real servers, served through the real SDKs."""

import json
import random
from itertools import pairwise

import pytest

from reactcli.core.errors import ReactError
from reactcli.core.messages import User
from reactcli.models.base import Request
from reactcli.models.chat import ChatCompletions
from reactcli.models.claude import Claude
from reactcli.models.endpoint import Endpoint
from reactcli.models.responses import Responses
from reactcli.models.sse import read_events
from tests.support.command import public_data
from tests.support.server import Response

PROVIDERS = {"anthropic-messages": Claude, "openai-chat": ChatCompletions, "openai-responses": Responses}
STOPS = {"max_tokens": "length", "length": "length", "incomplete": "length", "refusal": "refusal"}


def split(data, seed):
    rng = random.Random(seed)
    cuts = sorted({0, len(data), *(rng.randrange(len(data)) for _ in range(40 * seed))})
    return [data[start:end] for start, end in pairwise(cuts)]


def outcome(stream):
    try:
        while True:
            next(stream)
    except StopIteration as end:
        return end.value
    except ReactError as error:
        return error


def check(got, expect):
    if "error" in expect:
        assert " ".join(expect["error"].split())[:500] in str(got)
        return
    calls = [(call.tool, None if call.problem else call.arguments) for call in got.calls]
    assert calls == [(call["name"], call["arguments"]) for call in expect["tool_calls"]]
    assert got.stop == ("refusal" if expect.get("refusal") else STOPS.get(expect["stop"], "done"))
    if got.stop == "refusal":
        assert (expect.get("refusal") or expect["text"]) in got.text
    else:
        assert got.text == expect["text"]
    if expect["reasoning"]:
        assert got.thought or "reasoning" in str(got.native) or "thinking" in str(got.native)


@pytest.mark.parametrize("wire_name", PROVIDERS)
def test_each_recording_gives_what_it_should_whole_and_split(serve, subtests, wire_name):
    paths = sorted(public_data(f"recorded/{wire_name}").glob("*.json"))
    server, request = serve(None), Request("", [User("hi")])
    provider = PROVIDERS[wire_name](Endpoint("test", server.url))
    assert paths
    for path in paths:
        case = json.loads(path.read_text())
        with subtests.test(path.stem):
            for seed in range(3):
                pieces = split(case["body"].encode(), seed)
                response = Response(pieces, case["status"], case["content_type"], case.get("headers", {}))
                server.respond = lambda _, response=response: response
                check(outcome(provider.reply(request)), case["expect"])
                if case["status"] == 200:  # the network may join the pieces again; this cannot
                    check(outcome(provider.decode(read_events(pieces), request)), case["expect"])
