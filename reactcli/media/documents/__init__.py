"""Documents as text. Call these functions through `media/converter.py`, which runs them in a child process.

anydoc reads texts and presentations, duke-sheets reads Excel's workbooks, and PDFium reads PDFs. A module for
each format prepares the file where its library would drop or misread something.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from reactcli.core.errors import UsageError
from reactcli.media.documents.result import Converted
from reactcli.media.documents.symbols import PRIVATE_USE

if TYPE_CHECKING:
    from reactcli.media.documents.workbooks import Workbook

MAX_CHARACTERS = 200_000_000

# The module that has `convert` for each format. Only the one that a file needs is imported.
_TEXT_MODULES = {
    "PDF": "pdf",
    "DOCX": "docx",
    "DOC": "doc",
    "RTF": "rtf",
    "ODT": "opendocument",
    "ODP": "opendocument",
    "PPTX": "pptx",
    "EPUB": "epub",
}
# The module that has `read_workbook`.
_WORKBOOK_MODULES = {"XLSX": "excel", "XLS": "excel", "ODS": "ods"}


def convert(data: bytes, name: str) -> Converted:
    """The text of a document of any format."""
    from reactcli.media.documents.detection import format_of

    kind = format_of(data, name)
    converted: Converted
    if kind in _WORKBOOK_MODULES:
        converted = _read_workbook(kind, data, name, digits_only=False).as_text()
    else:
        converted = import_module(f"{__name__}.{_TEXT_MODULES[kind]}").convert(data, name)
        if not converted.text and kind != "PDF":
            notes = "".join(f"{note} " for note in dict.fromkeys(converted.notes))
            raise UsageError(f"{name} holds no text. {notes}To send all of it, export it as PDF.")
    if len(converted.text) > MAX_CHARACTERS:
        raise UsageError(f"{name} holds more than {MAX_CHARACTERS // 10**6} MB of text, the limit.")
    converted.text = PRIVATE_USE.sub("[symbol]", converted.text)  # those whose font is not known
    converted.kind = kind
    converted.notes = list(dict.fromkeys(converted.notes))
    return converted


def read_cells(data: bytes, name: str) -> "Workbook":
    """A workbook whose cells have only their text or the digits that they show, as questions need them."""
    from reactcli.media.documents.detection import format_of

    kind = format_of(data, name)
    if kind not in _WORKBOOK_MODULES:
        raise UsageError(f"{name} cannot be read as a workbook: it is {kind}.")
    workbook = _read_workbook(kind, data, name, digits_only=True)
    workbook.check_size()
    return workbook


def _read_workbook(kind: str, data: bytes, name: str, digits_only: bool) -> "Workbook":
    module = import_module(f"{__name__}.{_WORKBOOK_MODULES[kind]}")
    workbook: Workbook = module.read_workbook(data, name, digits_only)
    return workbook
