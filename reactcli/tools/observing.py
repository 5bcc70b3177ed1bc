"""Makes the Observation of a call: masked, clipped, and with what the clipping left out beside it."""

from reactcli.core.attachment import Attachment
from reactcli.core.messages import Call, Observation, Outcome, truncate_middle
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.secrets import Mask
from reactcli.tools.execution import ToolExecution
from reactcli.tools.output import encode_for_storage, find_original_size, split_hint


def observe(
    call: Call, text: str, outcome: Outcome, job: ToolExecution | None, limit: int, mask: Mask
) -> Observation:
    text, hint = split_hint(mask(text))
    attachments, whole, files = [], None, {}
    if job and job.done.is_set():
        attachments, whole = list(job.attachments), job.output and job.output.get_full_output()
        files = job.files
    if not whole and len(text) > limit:
        whole = encode_for_storage(text)
    if whole:
        attachment = Attachment.from_text(whole, f"the result of {call.tool}")
        if size := find_original_size(whole):
            about = f"a text of {size} bytes, of which only the first {len(whole) / 10**6:.0f} MB were kept"
            attachment = Attachment.from_bytes(
                whole, attachment.name, "text/plain", about, text_size=len(whole)
            )
        attachments.append(attachment)
    text = sanitize_surrogates(truncate_middle(text, limit) + hint)
    if not text.strip():
        text = "(no output)"
    seconds = round(job.seconds, 3) if job else 0.0
    is_json = bool(job and job.is_json and outcome == "ok")
    return Observation(call.id, call.tool, text, outcome, seconds, tuple(attachments), is_json, files)
