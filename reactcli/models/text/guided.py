"""The text protocol for a small model: worked examples, a grammar, and a redraft after a slip."""

from dataclasses import replace

from reactcli.core.errors import RejectedError
from reactcli.core.events import Notice
from reactcli.core.files import bundled_prompt
from reactcli.core.messages import Message, Reply, Usage, User
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.grammar import answer_grammar, build_grammar
from reactcli.models.text.ledger import Ledger
from reactcli.models.text.protocol import alternating, describe_tools, plain_turns, read_reply
from reactcli.models.text.review import Review
from reactcli.models.text.rework import rework
from reactcli.models.text.roles import Roles
from reactcli.models.text.working import Working

REDRAFTS = 2
_SET_ASIDE = Notice("That draft was set aside.", "info")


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
        ledger = Ledger(request.messages)
        roles = Roles(request.offered, ledger.question)
        working = Working(self._engine, request, ledger, roles)
        if working.is_under_way:
            return (yield from working.go_on())
        step = yield from self._reviewed_step(request, ledger, Review(request, ledger, roles))
        if not working.would_improve(step):
            return step
        yield _SET_ASIDE
        return (yield from working.begin(step))

    def _reviewed_step(self, request: Request, ledger: Ledger, review: Review) -> ReplyStream:
        plain = self._plain(request, ledger)
        if step := review.obvious_step():
            return step
        rules, usage = review.rules, Usage()
        for redrafts_left in range(REDRAFTS, -1, -1):
            if rules.is_rework:
                draft = yield from rework(self._engine, request, ledger, rules.tools[0])
                return replace(draft, usage=usage + draft.usage)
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
            yield _SET_ASIDE
        return replace(draft, usage=usage)

    def _plain(self, request: Request, ledger: Ledger) -> Request:
        """What never changes comes first, where the engine's prefix cache keeps it."""
        messages = [_shown(message, ledger) for message in request.messages]
        tools = User(f"Tools:\n{describe_tools(request.tools, brief=True)}")
        return Request(
            system=f"{request.system}\n\n{self._instructions}".strip(),
            messages=alternating([*self._examples, tools, *plain_turns(messages, request.tools)]),
            max_tokens=request.max_tokens,
            deadline=request.deadline,
        )


def _shown(message: Message, ledger: Ledger) -> Message:
    """A question gets its label, and a list its length, since the model cannot count."""
    if isinstance(message, User) and message.kind == "question":
        return User(f"Question: {message.text}")
    for entry in ledger.entries:
        if entry.result is message and entry.count:
            return replace(entry.result, text=f"{entry.text}, {entry.count[0]} in all")
    return message


def _without_tools(request: Request) -> Request:
    turns = [
        Reply(turn.text.rpartition("Answer: ")[2]) if isinstance(turn, Reply) else turn
        for turn in plain_turns(request.messages, ())
    ]
    return replace(
        request, messages=turns, grammar=None if request.schema is None else answer_grammar(request.schema)
    )
