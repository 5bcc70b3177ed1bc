"""Executes a call, and turns its output into the Observation that the model is sent."""

import time
import traceback
from collections.abc import Generator
from dataclasses import replace
from types import FrameType

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError
from reactcli.core.events import StepEvent
from reactcli.core.messages import Call, Observation, truncate_middle
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.secrets import Mask
from reactcli.tools.approval import CheckedCall, Rejection
from reactcli.tools.output import encode_for_storage, find_original_size, split_hint
from reactcli.tools.stubs import build_stub_output
from reactcli.tools.tool import ToolContext, ToolOutput

MAX_TRACEBACK_CHARS = 10_000


def execute_call(checked: CheckedCall, context: ToolContext) -> Generator[StepEvent, None, Observation]:
    started_at = time.monotonic()
    try:
        output = yield from checked.tool.execute(checked.arguments, context)
    except ToolError as error:
        output = ToolOutput(str(error), ok=False)
    seconds = round(time.monotonic() - started_at, 3)
    max_chars = context.max_output_chars * checked.tool.output_limit_factor
    observation = build_observation(checked.call, output, max_chars, context.secrets.mask)
    return replace(observation, seconds=seconds)


def build_stub_observation(checked: CheckedCall, max_chars: int, mask: Mask, for_code: bool) -> Observation:
    assert checked.stub
    output = build_stub_output(checked.stub, for_code)
    observation = build_observation(checked.call, output, max_chars * checked.tool.output_limit_factor, mask)
    return replace(observation, stubbed=True)


def build_rejected_observation(call: Call, rejection: Rejection, max_chars: int, mask: Mask) -> Observation:
    observation = build_observation(call, ToolOutput(rejection.text, error=rejection.error), max_chars, mask)
    return replace(observation, outcome=rejection.outcome)


def build_observation(call: Call, output: ToolOutput, max_chars: int, mask: Mask) -> Observation:
    """Mask and truncate a tool's output. The full text of a truncated output becomes an attachment."""
    text, hint = split_hint(mask(output.text))
    attachments = list(output.attachments)
    full_output = output.full_output
    if not full_output and len(text) > max_chars:
        full_output = encode_for_storage(text)
    if full_output:
        attachments.append(_build_full_output_attachment(full_output, f"the result of {call.tool}"))
    text = sanitize_surrogates(truncate_middle(text, max_chars) + hint)
    return Observation(
        call.id,
        call.tool,
        text if text.strip() else "(no output)",
        "ok" if output.ok else "failed",
        attachments=tuple(attachments),
        is_json=output.is_json and output.ok,
        files=output.files,
        traceback=_format_traceback(output.error, mask) if output.error else "",
    )


def _format_traceback(error: BaseException, mask: Mask) -> str:
    """Return the traceback from the tool's own code on, or all of it if the tool is a built-in."""
    start = error.__traceback__
    while start and _is_own_frame(start.tb_frame):
        start = start.tb_next
    text = "".join(traceback.format_exception(type(error), error, start or error.__traceback__))
    return sanitize_surrogates(truncate_middle(mask(text.rstrip()), MAX_TRACEBACK_CHARS))


def _is_own_frame(frame: FrameType) -> bool:
    """An async tool's exception also passes through a future."""
    return str(frame.f_globals.get("__name__")).startswith(("reactcli.", "concurrent.futures.", "asyncio."))


def _build_full_output_attachment(data: bytes, name: str) -> Attachment:
    size = find_original_size(data)
    if not size:
        return Attachment.from_text(data, name)
    about = f"a text of {size} bytes, of which only the first {len(data) / 10**6:.0f} MB were kept"
    return Attachment.from_bytes(data, name, "text/plain", about, text_size=len(data))
