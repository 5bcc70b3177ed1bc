"""Makes the Observation of a call: masked, clipped, and with what the clipping left out beside it."""

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import encodable
from reactcli.core.messages import Call, Observation, Outcome, clip
from reactcli.guard.secrets import Mask
from reactcli.tools.jobs import Job
from reactcli.tools.output import size_before_cut, split_hint, start_of


def observe(call: Call, text: str, outcome: Outcome, job: Job | None, limit: int, mask: Mask) -> Observation:
    text, hint = split_hint(mask(text))
    attachments, whole, files = [], None, {}
    if job and job.done.is_set():
        attachments, whole = list(job.attachments), job.output and job.output.whole()
        files = job.files
    if not whole and len(text) > limit:
        whole = start_of(text)
    if whole:
        attachment = Attachment.of_text(whole, f"the result of {call.tool}")
        if size := size_before_cut(whole):
            about = f"a text of {size} bytes, of which only the first {len(whole) / 10**6:.0f} MB were kept"
            attachment = Attachment.of(whole, attachment.name, "text/plain", about, text_size=len(whole))
        attachments.append(attachment)
    text = encodable(clip(text, limit) + hint)
    if not text.strip():
        text = "(no output)"
    seconds = round(job.seconds, 3) if job else 0.0
    is_json = bool(job and job.is_json and outcome == "ok")
    return Observation(call.id, call.tool, text, outcome, seconds, tuple(attachments), is_json, files)
