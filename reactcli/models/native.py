"""Native tool use, with a way out for models and servers that handle it badly."""

from dataclasses import replace

from reactcli.core.errors import MalformedCallError, NoToolSupportError, ProviderError
from reactcli.core.events import Notice
from reactcli.core.messages import Call, Observation, Reply
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.actions import read_written_call
from reactcli.models.text.labels import split_thinking
from reactcli.models.text.protocol import TextProtocol

# A model writes these only to make a call. Plain JSON for a tool that is not offered may be an example.
_CALL_MARKERS = ("<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>")


class NativeProtocol:
    def __init__(self, provider: Provider, may_fall_back: bool) -> None:
        self._provider = provider
        self._may_fall_back = may_fall_back
        self._text: TextProtocol | None = None

    def reply(self, request: Request) -> ReplyStream:
        if self._text is None:
            try:
                return _repaired((yield from self._provider.reply(request)), request)
            except MalformedCallError as error:
                last = request.messages[-1]
                if isinstance(last, Observation) and last.text == str(error):
                    raise
                return Reply(calls=(Call("unnamed", problem=str(error)),))
            except NoToolSupportError:
                if not self._may_fall_back:
                    raise
                self._text = TextProtocol(self._provider)
                yield Notice("This model takes no native tools; using the text protocol.")
        return (yield from self._text.reply(request))


def _repaired(reply: Reply, request: Request) -> Reply:
    """Local servers let think blocks and whole calls through as ordinary text."""
    thinking, text = split_thinking(reply.text)
    if reply.thought or reply.origin.startswith("anthropic"):  # the thinking came apart from the text
        text = reply.text
    if text != reply.text:
        reply = replace(reply, text=text.strip(), thought=f"{reply.thought}\n\n{thinking}".strip())
    if reply.calls or not request.tools or reply.stop != "done":
        return reply
    call = read_written_call(text, request.tools)
    if call and any(tool.name == call.tool for tool in request.tools):
        return Reply(thought=reply.thought, calls=(call,), usage=reply.usage, origin="written call")
    if text.lstrip().startswith(_CALL_MARKERS):
        raise ProviderError(
            f"The model's tool calling is not working: it wrote a call as text ({text.strip()[:80]!r}).\n"
            "Try --protocol text."
        )
    return reply
