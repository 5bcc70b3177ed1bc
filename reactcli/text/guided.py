"""The text protocol for a small model: worked examples, a grammar, and a redraft after a slip."""

from dataclasses import replace

from reactcli.errors import RejectedError
from reactcli.events import Notice
from reactcli.files import bundled_prompt
from reactcli.messages import Reply, Usage, User
from reactcli.providers.base import Provider, ReplyStream, Request
from reactcli.text.grammar import answer_grammar, build_grammar
from reactcli.text.protocol import alternating, describe_tools, plain_turns, read_reply
from reactcli.text.review import Review

REDRAFTS = 2


class GuidedProtocol:
    def __init__(self, engine: Provider) -> None:
        self._engine = engine
        self._instructions = bundled_prompt("guided")
        self._examples = [
            Reply(text) if text.startswith("Thought:") else User(text)
            for text in bundled_prompt("guided-examples").split("\n\n")
        ]

    def reply(self, request: Request) -> ReplyStream:
        if not request.tools:
            return (yield from self._engine.reply(_without_tools(request)))
        plain, review = self._plain(request), Review(request)
        if step := review.obvious_step():
            return step
        rules, usage = review.rules, Usage()
        for redrafts_left in range(REDRAFTS, -1, -1):
            try:
                draft = yield from read_reply(
                    self._engine, replace(plain, grammar=build_grammar(rules)), request.tools
                )
            except RejectedError:  # a schema that the engine cannot compile
                draft = yield from read_reply(self._engine, plain, request.tools)
            draft, usage = review.unpacked(draft), usage + draft.usage
            narrower = review.objection(draft) if redrafts_left else None
            if narrower is None or narrower == rules:
                break
            rules = narrower
            yield Notice("That draft was set aside.", "info")
        return replace(draft, usage=usage)

    def _plain(self, request: Request) -> Request:
        """What never changes comes first, where the engine's prefix cache keeps it."""
        messages = [
            User(f"Question: {message.text}")
            if isinstance(message, User) and message.kind == "question"
            else message
            for message in request.messages
        ]
        tools = User(f"Tools:\n{describe_tools(request.tools, brief=True)}")
        return Request(
            system=f"{request.system}\n\n{self._instructions}".strip(),
            messages=alternating([*self._examples, tools, *plain_turns(messages, request.tools)]),
            max_tokens=request.max_tokens,
            deadline=request.deadline,
        )


def _without_tools(request: Request) -> Request:
    turns = [
        Reply(turn.text.rpartition("Answer: ")[2]) if isinstance(turn, Reply) else turn
        for turn in plain_turns(request.messages, ())
    ]
    return replace(
        request, messages=turns, grammar=None if request.schema is None else answer_grammar(request.schema)
    )
