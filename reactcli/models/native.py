"""Native tool calling, with fallbacks for models and servers that handle it badly."""

from dataclasses import replace

from reactcli.core.errors import MalformedCallError, NoToolSupportError, ProviderError
from reactcli.core.events import Notice
from reactcli.core.messages import Call, Observation, Reply
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.actions import parse_leaked_call
from reactcli.models.text.labels import split_thinking

# A model writes these markers only to call a tool. Plain JSON that names an unknown tool may be an example.
_CALL_MARKERS = ("<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>")


class NativeProtocol:
    """Wraps a provider and uses its API's own tool calling.

    With `may_fall_back`, it switches to the text protocol permanently if the model does not support tools.
    """

    def __init__(self, provider: Provider, may_fall_back: bool) -> None:
        self._provider = provider
        self._may_fall_back = may_fall_back
        self._fallback: Provider | None = None

    def reply(self, request: Request) -> ReplyStream:
        if self._fallback is None:
            try:
                reply = yield from self._provider.reply(request)
                return _repair_reply(reply, request)
            except MalformedCallError as error:
                # The model is shown the error as a failed call, unless it has just been shown the same one.
                last_message = request.messages[-1]
                if isinstance(last_message, Observation) and last_message.text == str(error):
                    raise
                return Reply(calls=(Call("unnamed", problem=str(error)),))
            except NoToolSupportError:
                if not self._may_fall_back:
                    raise
                from reactcli.models.text.protocol import TextProtocol

                self._fallback = TextProtocol(self._provider)
                yield Notice("This model does not support native tool calling; using the text protocol.")
        return (yield from self._fallback.reply(request))


def _repair_reply(reply: Reply, request: Request) -> Reply:
    """Recover the think blocks and tool calls that local servers pass through as ordinary text."""
    thinking, text = split_thinking(reply.text)
    if reply.thought or reply.origin.startswith("anthropic"):  # the server has separated the thinking itself
        text = reply.text
    if text != reply.text:
        reply = replace(reply, text=text.strip(), thought=f"{reply.thought}\n\n{thinking}".strip())
    if reply.calls or not request.tools or reply.stop != "done":
        return reply
    call = parse_leaked_call(text, request.tools)
    if call and any(tool.name == call.tool for tool in request.tools):
        return Reply(thought=reply.thought, calls=(call,), origin="written call").with_billing_of(reply)
    if text.lstrip().startswith(_CALL_MARKERS):
        raise ProviderError(
            f"The model's tool calling is not working: it wrote a call as text ({text.strip()[:80]!r}).\n"
            "Try --protocol text."
        )
    return reply
