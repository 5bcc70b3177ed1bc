"""The conversation as one model is shown it: each file in a form that the model takes, and that fits.

What is saved never depends on the model, so a conversation can move to any other.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from reactcli.core.attachment import MOST_BYTES, MOST_PAGES, Attachment
from reactcli.core.errors import ProviderError, RejectedError, UsageError
from reactcli.core.messages import Message, Observation, Reply, User
from reactcli.guard.secrets import Mask
from reactcli.history.records import Record
from reactcli.loop.role import BYTES_IN_A_TOKEN, Model
from reactcli.media import blocks, paging
from reactcli.media.loading import ONLY_TEXT, text_of
from reactcli.tools.output import observation_limit, with_hint
from reactcli.tools.sources.attached import READER

LONGEST_EXCERPT, LEAST_ROOM = 12_000, 2000  # bytes
MOST_EXCERPTS = 5  # in one question. More files are cut as one

_CANNOT = r"not (yet )?(support|allow|enabled)|unsupported (content|type|file)|only supported|that support"
_WRONG_SHAPE = "unknown variant|must be a string|(invalid|unknown|unsupported) (content|part|type|value)"
_IMAGES, _PDFS = "image|vision|multi.?modal", r"pdf|\b(input_)?(file|document)s?(_data)?\b|content"


@dataclass
class Shown:
    """What one request holds."""

    messages: list[Message] = field(default_factory=list)
    sent: list[Attachment] = field(default_factory=list)  # as they are
    remarks: list[str] = field(default_factory=list)  # for the user, about what came since the last reply
    is_cut: bool = False  # so that the model needs the reader
    has_files: bool = False  # with a question, so that code may want to read them
    largest: int = 0  # of the questions and PDFs, in bytes


class View:
    def __init__(self, model: Model) -> None:
        self._model, self._intake = model, model.intake
        # A run makes many requests, and a file is read for the first alone.
        self._text = lru_cache(256)(self._text_in)
        self._is_sound = lru_cache(256)(Attachment.is_sound)
        self._set_apart = lru_cache(16)(blocks.set_apart)

    def check(self, question: User) -> None:
        """Refuse a question whose images or scans this model would not get."""
        pictures = [file for file in question.attachments if file.is_picture]
        if len(pictures) < blocks.count_files(question):  # there is more to go on
            pictures = [file for file in pictures if not file.is_optional]
        for file in pictures:
            if not self._takes(file):
                kind, name = "images" if file.is_image else "PDFs", self._model.name
                raise UsageError(
                    f"{file.name} ({file.about}) has no text to send, and {name} takes no {kind}. "
                    f'Choose another model, or if this one does, set models."{name}".{kind.lower()} = true.'
                )
        if not _fit_together(pictures):
            raise UsageError(
                f"One question takes at most {MOST_PAGES} images or scanned pages, and "
                f"{MOST_BYTES // 10**6} MB of them. Send fewer, or use `batch --attach`."
            )

    def of(self, messages: Sequence[Message]) -> Shown:
        """The latest files come first for the room that a request has."""
        shown, remarks = Shown(), None
        for message in reversed(messages):
            if not isinstance(message, Reply):
                message = self._show(message, shown)
            elif remarks is None:
                remarks = list(shown.remarks)
            shown.messages.append(message)
        shown.messages.reverse()
        if remarks is not None:
            shown.remarks = remarks
        if shown.remarks[5:]:
            shown.remarks[5:] = [f"There are {len(shown.remarks) - 5:,} more such warnings."]
        if self._model.window and sum(file.tokens for file in shown.sent) > self._model.window:
            shown.remarks.append(f"The images may not fit a context of {self._model.window:,} tokens.")
        return shown

    def _show(self, message: User | Observation, shown: Shown) -> Message:
        if isinstance(message, Observation):
            return self._with_files(message, observation_limit(self._model.window), shown)
        if message.kind == "summary":
            shown.is_cut |= READER in message.text
        if message.kind not in ("question", "steering"):
            return message
        shown.has_files |= blocks.has_files(message)
        message = self._fitted(message)
        message = self._with_files(message, self._intake.room - _size(message.text), shown)
        shown.largest = max(shown.largest, _size(message.text))
        return message

    def _fitted(self, question: User) -> User:
        """The question with whatever is too long in it made into attachments that can be cut."""
        room = self._intake.room
        if _own_size(question) > room:
            without_files = self._set_apart(question, self._model.mask, True)
            if _own_size(without_files) <= room * 3 // 4:
                question = without_files
            else:
                question = self._set_apart(question, self._model.mask, False)
        files = [file for file in question.attachments if file.text_size]
        if len(files) > MOST_EXCERPTS and sum(file.text_size + 100 for file in files) > room:
            return blocks.with_texts_bundled(question)
        return question

    def _with_files(self, message: User | Observation, room: int, shown: Shown) -> User | Observation:
        """`room` is for their text, in bytes."""
        if not message.attachments:
            return message
        text, sent = message.text, []
        excerpt = min(LONGEST_EXCERPT, self._intake.room // 4, max(room, LEAST_ROOM))
        excerpt //= max(sum(1 for file in message.attachments if file.text_size), 1)
        for file in message.attachments:
            if isinstance(message, Observation) and file.is_text:  # the whole of a result that is clipped
                text = with_hint(text, f"the whole is {file.about}. {_how_to_read(file)}")
                shown.is_cut = True
                continue
            if obstacle := self._obstacle(file, shown):
                shown.remarks.append(f"The model does not get {file.name}: {obstacle}.")
                form = f"{file.marker}\n[Error: you cannot be shown this file, since {obstacle}.]"
            elif self._goes_as_it_is(file, shown):
                sent.append(file)
                shown.sent.append(file)
                if not file.is_picture:
                    shown.largest = max(shown.largest, file.tokens * BYTES_IN_A_TOKEN)
                continue
            elif file.text_size <= max(room, excerpt):
                form, room = self._text(file), room - file.text_size
            else:
                form, shown.is_cut = self._text(file, excerpt), True
                if isinstance(message, User):
                    shown.remarks.append(
                        f"{file.name} is too long. The model gets its start and end, and can search it."
                    )
            notes = [note for note in file.notes if note != ONLY_TEXT]
            if notes and not (obstacle or file.is_text):
                shown.remarks.append(f"{file.name} goes as text. {' '.join(notes)}")
            before, marker, after = text.partition(file.marker)
            text = f"{before}{form}{after}" if marker else f"{text}\n\n{form}"
        return replace(message, text=text, attachments=tuple(sent))

    def _obstacle(self, file: Attachment, shown: Shown) -> str:
        """Why it can be sent in no form."""
        if not self._is_sound(file):
            return "its saved copy is missing or damaged"
        if not file.is_picture or self._goes_as_it_is(file, shown):
            return ""
        if self._takes(file):
            return "later images and PDFs fill the request"
        if file.is_image:
            return f"{self._model.name} takes no images"
        return f"it is a scan with no text, and {self._model.name} takes no PDFs"

    def _goes_as_it_is(self, file: Attachment, shown: Shown) -> bool:
        if not (self._takes(file) and _fit_together([*shown.sent, file])):
            return False
        tokens = sum(each.tokens for each in (*shown.sent, file) if not each.is_image)
        return file.is_picture or tokens * BYTES_IN_A_TOKEN <= self._intake.room

    def _takes(self, file: Attachment) -> bool:
        return bool(file.tokens) and (self._intake.images if file.is_image else self._intake.pdfs)

    def _text_in(self, file: Attachment, room: int | None = None) -> str:
        """With no `room`, all of it."""
        text = text_of(file)
        if room is None or len(text) <= room:
            return self._model.mask(blocks.block(file, text.decode(errors="replace")))
        part = self._model.mask(blocks.block(file, paging.ends_of(text, room)))
        return f"{part}\n[That is only the start and the end of {file.about}. {_how_to_read(file)}]"

    def narrow(self, shown: Shown) -> bool:
        """After an overflow: leave less room for files from now on. False if they are not the cause."""
        if shown.largest < 2 * LEAST_ROOM or self._intake.room <= LEAST_ROOM:
            return False
        self._intake.room = max(min(self._intake.room, shown.largest) // 2, LEAST_ROOM)
        return True

    def heed(self, error: ProviderError, shown: Shown) -> str | None:
        """After a server has refused a request: stop sending what it does not take, and say what that is."""
        complaint = str(error).lower()
        is_rejection = isinstance(error, RejectedError)
        cannot = re.search(_CANNOT, complaint) or (is_rejection and re.search(_WRONG_SHAPE, complaint))
        has_pdf = any(not file.is_image for file in shown.sent)
        if has_pdf and (cannot or is_rejection) and re.search(f"{_PDFS}|{_IMAGES}", complaint):
            self._intake.pdfs = False
            return f"The server does not take the PDF, so only its text is sent. {error}"
        if shown.sent and cannot and re.search(f"{_IMAGES}|content", complaint):
            self._intake.images = False
            return f"The server takes no images for this model. {error}"
        return None

    def sources(self, messages: Sequence[Message]) -> list[Message] | None:
        """All the text that the model was given. None if it was also given pictures, which may hold any."""
        shown = self.of(messages)
        if any(file.is_picture for file in shown.sent):
            return None
        return [*shown.messages, *(User(self._text(file)) for file in shown.sent)]

    def listing(self, messages: Sequence[Message]) -> str:
        """What a summary says of the files in these messages, so that they can still be read."""
        fitted = (self._fitted(each) if isinstance(each, User) else each for each in messages)
        files = [file for each in fitted if not isinstance(each, Reply) for file in each.attachments]
        lines = dict.fromkeys(f"- {file.id}: {file.name}, {file.about}" for file in files)
        if not lines:
            return ""
        return "\n".join([f"Files that {READER} can still show, by id:", *list(lines)[-20:]])


def readable(records: Sequence[Record], mask: Mask) -> Iterator[Attachment]:
    """All that the reader may be asked for, however the messages were cut. The latest come first."""
    for record in reversed(records):
        if isinstance(record, User | Observation):
            yield from record.attachments
        if isinstance(record, User):
            yield from blocks.files_in(record)
            yield from _parts_made_to_fit(record, mask)


def _parts_made_to_fit(question: User, mask: Mask) -> Iterator[Attachment]:
    """Those that `View._fitted` may have made of it, for any model."""
    forms = [question]
    if _own_size(question) > LEAST_ROOM:
        forms += [blocks.set_apart(question, mask, keeps_question) for keeps_question in (True, False)]
    yield from (form.attachments[0] for form in forms[1:])
    for form in forms:
        if len(form.attachments) > MOST_EXCERPTS:
            yield blocks.with_texts_bundled(form).attachments[0]


def _own_size(question: User) -> int:
    return _size(question.text) - sum(_size(file.marker) + 2 for file in question.attachments)


def _how_to_read(file: Attachment) -> str:
    return f'To search it or page through it, call {READER} with id "{file.id}".'


def _fit_together(files: Iterable[Attachment]) -> bool:
    files = list(files)
    return sum(file.pages for file in files) <= MOST_PAGES and sum(file.size for file in files) <= MOST_BYTES


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
