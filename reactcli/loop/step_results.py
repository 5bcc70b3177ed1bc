"""Shortens the results of a step with many calls, which together could fill the context window."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reactcli.core.attachment import Attachment
from reactcli.core.messages import Message, Observation, truncate_middle, utf8_size

MIN_RESULT_BYTES = 300  # No result is shortened to less.


def fit_results(messages: Sequence[Message], max_step_bytes: int) -> tuple[list[Message], int]:
    """Return the messages with each step's results within the limit, and the size of the largest step."""
    fitted = list(messages)
    largest = 0
    step_bytes = 0
    first_result = 0
    for index, message in enumerate([*messages, None]):
        if isinstance(message, Observation):
            step_bytes += utf8_size(message.text)
            continue
        if step_bytes > largest:
            largest = step_bytes
        if step_bytes > max_step_bytes:
            fitted[first_result:index] = _shorten_step(messages[first_result:index], max_step_bytes)
        step_bytes = 0
        first_result = index + 1
    return fitted, min(largest, max_step_bytes)


def iter_full_copies(result: Observation) -> Iterator[Attachment]:
    """Yield the attachment from which `read_attachment` shows the result, if it could have been shortened."""
    has_full_copy = any(file.is_text for file in result.attachments)
    if not has_full_copy and utf8_size(result.text) > MIN_RESULT_BYTES:
        yield Attachment.from_text(result.text.encode(errors="replace"), f"a result of {result.tool}")


def _shorten_step(messages: Sequence[Message], max_bytes: int) -> list[Observation]:
    results = [message for message in messages if isinstance(message, Observation)]
    share = _find_equal_share([utf8_size(result.text) for result in results], max_bytes)
    return [_shorten(result, share) for result in results]


def _find_equal_share(sizes: list[int], max_bytes: int) -> int:
    """Return how much each long result may have, once the short ones have what they need."""
    bytes_left = max_bytes
    results_left = len(sizes)
    for size in sorted(sizes)[:-1]:
        if size > bytes_left // results_left:
            break
        bytes_left -= size
        results_left -= 1
    return max(bytes_left // results_left, MIN_RESULT_BYTES)


def _shorten(result: Observation, max_bytes: int) -> Observation:
    size = utf8_size(result.text)
    if size <= max_bytes:
        return result
    text = truncate_middle(result.text, len(result.text) * max_bytes // size)
    return replace(result, text=text, attachments=(*result.attachments, *iter_full_copies(result)))
