"""Builds a model's input from the conversation, with each file in a form that the model supports and fits.

A file is sent natively (as an image or a PDF), as its full text, or as an excerpt. The model can read the
rest of an excerpted file with the `read_attachment` tool. The saved conversation never depends on the model,
so it can be continued with any other model.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from reactcli.core.attachment import MAX_REQUEST_BYTES, MAX_REQUEST_PAGES, Attachment
from reactcli.core.errors import ProviderError, UsageError
from reactcli.core.messages import ATTACHMENT_TOOL, Message, Observation, Reply, User, utf8_size
from reactcli.guard.secrets import Mask
from reactcli.history.records import Record, is_from_user
from reactcli.loop.config import BYTES_PER_TOKEN, Model
from reactcli.loop.step_results import fit_results, iter_full_copies
from reactcli.media import file_blocks, pagination
from reactcli.media.loader import PDF_TEXT_ONLY_NOTE, extract_attachment_text
from reactcli.models.media_errors import is_image_unsupported, is_pdf_unsupported
from reactcli.tools.output import append_hint

MAX_EXCERPT_BYTES = 12_000
MIN_TEXT_BYTES = 2000  # The limit on a question's text is never reduced below this.
MAX_EXCERPTS = 5  # per question. If more files than this do not fit, they are bundled into one excerpt.
_MAX_WARNINGS = 5


@dataclass
class ModelInput:
    """The messages for one request, and what was done to their attachments."""

    messages: list[Message] = field(default_factory=list)
    native_files: list[Attachment] = field(default_factory=list)  # sent as images or PDFs, and not as text
    warnings: list[str] = field(default_factory=list)  # for the user, about the messages since the last reply
    is_truncated: bool = False  # Something was truncated, so the model needs `read_attachment`.
    has_files: bool = False  # A question has text attached, which `run_code` may want to read.
    largest_bytes: int = 0  # how much of the limit on text the largest question, PDF or step needs


class ContextBuilder:
    """Builds the input for one model, and adapts to the limits that the provider reports."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._capabilities = model.capabilities
        # A run makes many requests, and these caches ensure that a file is only read for the first.
        self._render_text = lru_cache(256)(self._render_text_uncached)
        self._is_readable = lru_cache(256)(Attachment.is_intact)
        self._move_text_to_attachment = lru_cache(16)(file_blocks.move_text_to_attachment)

    def check_question(self, question: User) -> None:
        """Raise UsageError if the question has images or scanned PDFs that cannot be sent to this model."""
        pictures = [file for file in question.attachments if file.is_image_or_scan]
        # Optional pictures may be dropped if the question has other files to work from.
        if len(pictures) < file_blocks.count_files(question):
            pictures = [file for file in pictures if not file.is_optional]
        for file in pictures:
            if not self._supports(file):
                kind = "images" if file.is_image else "PDFs"
                name = self._model.name
                raise UsageError(
                    f"{file.name} ({file.about}) has no text to send, and {name} takes no {kind}. "
                    f'Choose another model, or if this one does, set models."{name}".{kind.lower()} = true.'
                )
        if not _fit_in_one_request(pictures):
            raise UsageError(
                f"One question takes at most {MAX_REQUEST_PAGES} images or scanned pages, and "
                f"{MAX_REQUEST_BYTES // 10**6} MB of them. Send fewer, or use `batch --attach`."
            )

    def build(self, messages: Sequence[Message]) -> ModelInput:
        """Return the model's input. If the files do not all fit in a request, the newest have priority."""
        model_input = ModelInput()
        if not self._model.is_embedded:  # its protocol shortens results in its own way
            messages, step_bytes = fit_results(messages, self._model.max_text_bytes // 2)
            model_input.largest_bytes = 2 * step_bytes
        recent_warnings = None
        for message in reversed(messages):
            if isinstance(message, Reply):
                if recent_warnings is None:  # The user has seen the warnings from before the last reply.
                    recent_warnings = list(model_input.warnings)
            elif isinstance(message, User) or message.attachments:
                message = self._render_message(message, model_input)
            model_input.messages.append(message)
        model_input.messages.reverse()

        warnings = model_input.warnings if recent_warnings is None else recent_warnings
        if len(warnings) > _MAX_WARNINGS:
            omitted = len(warnings) - _MAX_WARNINGS
            warnings = [*warnings[:_MAX_WARNINGS], f"There are {omitted:,} more such warnings."]
        window = self._model.window.tokens
        if window and sum(file.tokens for file in model_input.native_files) > window:
            warnings.append(f"The images may not fit a context of {window:,} tokens.")
        model_input.warnings = warnings
        return model_input

    def _render_message(self, message: User | Observation, model_input: ModelInput) -> Message:
        """Return the message as it is sent, and record in `model_input` what was done to its files."""
        if isinstance(message, Observation):
            return self._render_attachments(message, self._model.max_observation_chars, model_input)
        if message.kind == "summary" and ATTACHMENT_TOOL in message.text:
            model_input.is_truncated = True
        if not is_from_user(message):
            return message
        if file_blocks.has_files(message):
            model_input.has_files = True
        message = self._fit_question(message)
        max_bytes = self._model.max_text_bytes - utf8_size(message.text)
        message = self._render_attachments(message, max_bytes, model_input)
        model_input.largest_bytes = max(model_input.largest_bytes, utf8_size(message.text))
        return message

    def _fit_question(self, question: User) -> User:
        """Return the question with its excess text moved to attachments, which can be truncated."""
        max_bytes = self._model.max_text_bytes
        if _inline_size(question) > max_bytes:
            # Move only the inline files if that is enough, or else move the question's own words too.
            without_inline_files = self._move_text_to_attachment(
                question, self._model.mask, keep_question=True
            )
            if _inline_size(without_inline_files) <= max_bytes * 3 // 4:
                question = without_inline_files
            else:
                question = self._move_text_to_attachment(question, self._model.mask, keep_question=False)
        text_files = [file for file in question.attachments if file.text_size]
        if len(text_files) > MAX_EXCERPTS and sum(file.text_size + 100 for file in text_files) > max_bytes:
            return file_blocks.bundle_text_attachments(question)
        return question

    def _render_attachments(
        self, message: User | Observation, max_bytes: int, model_input: ModelInput
    ) -> User | Observation:
        """Return the message with only its native files attached, and the others written into its text.

        `max_bytes` is the space available for the text of all its files.
        """
        if not message.attachments:
            return message
        text = message.text
        native_files = []
        text_file_count = sum(1 for file in message.attachments if file.text_size)
        excerpt_bytes = min(
            MAX_EXCERPT_BYTES, self._model.max_text_bytes // 4, max(max_bytes, MIN_TEXT_BYTES)
        )
        excerpt_bytes //= max(text_file_count, 1)
        for file in message.attachments:
            if isinstance(message, Observation) and file.is_text:  # the full copy of a truncated result
                text = append_hint(text, f"the whole is {file.about}. {_format_reading_hint(file)}")
                model_input.is_truncated = True
                continue
            unsendable_reason = self._find_unsendable_reason(file, model_input)
            if unsendable_reason:
                model_input.warnings.append(f"The model does not get {file.name}: {unsendable_reason}.")
                rendered = (
                    f"{file.marker}\n[Error: you cannot be shown this file, since {unsendable_reason}.]"
                )
            elif self._can_send_natively(file, model_input):
                native_files.append(file)
                model_input.native_files.append(file)
                if not file.is_image_or_scan:
                    model_input.largest_bytes = max(model_input.largest_bytes, file.tokens * BYTES_PER_TOKEN)
                continue
            elif file.text_size <= max(max_bytes, excerpt_bytes):
                rendered = self._render_text(file)
                max_bytes -= file.text_size
            else:
                rendered = self._render_text(file, excerpt_bytes)
                model_input.is_truncated = True
                if isinstance(message, User):
                    model_input.warnings.append(
                        f"{file.name} is too long. The model gets its start and end, and can search it."
                    )
            notes = [note for note in file.notes if note != PDF_TEXT_ONLY_NOTE]
            if notes and not unsendable_reason and not file.is_text:
                model_input.warnings.append(f"{file.name} is sent as text. {' '.join(notes)}")
            before, marker, after = text.partition(file.marker)
            text = f"{before}{rendered}{after}" if marker else f"{text}\n\n{rendered}"
        return replace(message, text=text, attachments=tuple(native_files))

    def _find_unsendable_reason(self, file: Attachment, model_input: ModelInput) -> str:
        """Return why the file cannot be sent in any form, or an empty string if it can be sent."""
        if not self._is_readable(file):
            return "its saved copy is missing or damaged"
        if not file.is_image_or_scan or self._can_send_natively(file, model_input):
            return ""
        if self._supports(file):
            return "later images and PDFs fill the request"
        if file.is_image:
            return f"{self._model.name} takes no images"
        return f"it is a scan with no text, and {self._model.name} takes no PDFs"

    def _can_send_natively(self, file: Attachment, model_input: ModelInput) -> bool:
        """Return whether the model supports this image or PDF, and the request still has space for it."""
        files = [*model_input.native_files, file]
        if not (self._supports(file) and _fit_in_one_request(files)):
            return False
        pdf_tokens = sum(item.tokens for item in files if not item.is_image)
        return file.is_image_or_scan or pdf_tokens * BYTES_PER_TOKEN <= self._model.max_text_bytes

    def _supports(self, file: Attachment) -> bool:
        if not file.tokens:  # The file can only be sent as text.
            return False
        return self._capabilities.images if file.is_image else self._capabilities.pdfs

    def _render_text_uncached(self, file: Attachment, max_bytes: int | None = None) -> str:
        """Return the file's text as a masked block, with only its start and end if it exceeds `max_bytes`."""
        text = extract_attachment_text(file)
        if max_bytes is None or len(text) <= max_bytes:
            return self._model.mask(file_blocks.format_file_block(file, text.decode(errors="replace")))
        excerpt = self._model.mask(
            file_blocks.format_file_block(file, pagination.format_head_and_tail(text, max_bytes))
        )
        return (
            f"{excerpt}\n[That is only the start and the end of {file.about}. {_format_reading_hint(file)}]"
        )

    def reduce_file_limit(self, model_input: ModelInput) -> bool:
        """After a context overflow, reduce the space for files and results in all later requests.

        Returns False if they did not cause the overflow, or if the limit is already at its minimum.
        """
        max_bytes = self._model.max_text_bytes
        if model_input.largest_bytes < 2 * MIN_TEXT_BYTES or max_bytes <= MIN_TEXT_BYTES:
            return False
        self._capabilities.max_text_bytes = max(
            min(max_bytes, model_input.largest_bytes) // 2, MIN_TEXT_BYTES
        )
        return True

    def disable_unsupported_media(self, error: ProviderError, model_input: ModelInput) -> str | None:
        """If the error says that PDFs or images are unsupported, stop sending them natively.

        Returns a warning for the user, or None if the error is about something else.
        """
        has_pdf = any(not file.is_image for file in model_input.native_files)
        if has_pdf and is_pdf_unsupported(error):
            self._capabilities.pdfs = False
            return f"The server does not take the PDF, so only its text is sent. {error}"
        if model_input.native_files and is_image_unsupported(error):
            self._capabilities.images = False
            return f"The server takes no images for this model. {error}"
        return None

    def collect_source_texts(self, messages: Sequence[Message]) -> list[Message] | None:
        """Return all the text that the model was sent, including the text of native PDFs.

        Returns None if the model was also sent an image or a scan, which could contain any text.
        """
        model_input = self.build(messages)
        if any(file.is_image_or_scan for file in model_input.native_files):
            return None
        pdf_texts = [User(self._render_text(file)) for file in model_input.native_files]
        return [*model_input.messages, *pdf_texts]

    def format_file_list(self, messages: Sequence[Message]) -> str:
        """Return a list of the last 20 files in the messages, or an empty string if they have none.

        The list is added to a summary, so that the model can still read the files by their ids.
        """
        files: list[Attachment] = []
        for message in messages:
            if isinstance(message, User):
                files += self._fit_question(message).attachments
            elif isinstance(message, Observation):
                files += message.attachments
        lines = list(dict.fromkeys(f"- {file.id}: {file.name}, {file.about}" for file in files))
        if not lines:
            return ""
        return "\n".join([f"Files that {ATTACHMENT_TOOL} can still show, by id:", *lines[-20:]])


def find_readable_attachments(records: Sequence[Record], mask: Mask) -> Iterator[Attachment]:
    """Yield every attachment that `read_attachment` may be asked for, newest first.

    This does not depend on how the messages were truncated for any particular model.
    """
    for record in reversed(records):
        if isinstance(record, User | Observation):
            yield from record.attachments
        if isinstance(record, Observation):
            yield from iter_full_copies(record)
        if isinstance(record, User):
            yield from file_blocks.iter_attached_files(record)
            yield from _derive_attachments(record, mask)


def _derive_attachments(question: User, mask: Mask) -> Iterator[Attachment]:
    """Yield every attachment that `_fit_question` could have created from the question, for any model."""
    variants = []
    if _inline_size(question) > MIN_TEXT_BYTES:
        variants = [
            file_blocks.move_text_to_attachment(question, mask, keeps_question)
            for keeps_question in (True, False)
        ]
    for variant in variants:
        yield variant.attachments[0]
    for variant in (question, *variants):
        if len(variant.attachments) > MAX_EXCERPTS:
            yield file_blocks.bundle_text_attachments(variant).attachments[0]


def _inline_size(question: User) -> int:
    """Return the size of the question's text in bytes, excluding the markers of its attachments."""
    return utf8_size(question.text) - sum(utf8_size(file.marker) + 2 for file in question.attachments)


def _format_reading_hint(file: Attachment) -> str:
    return f'To search it or page through it, call {ATTACHMENT_TOOL} with id "{file.id}".'


def _fit_in_one_request(files: Iterable[Attachment]) -> bool:
    files = list(files)
    return (
        sum(file.pages for file in files) <= MAX_REQUEST_PAGES
        and sum(file.size for file in files) <= MAX_REQUEST_BYTES
    )
