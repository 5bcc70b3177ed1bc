"""Converts documents to text.

Call these functions through `media/converter.py`, which runs them in a child process.

anydoc reads text documents and presentations, duke-sheets reads Excel workbooks, and PDFium reads PDFs. Each
format has a module that preprocesses the file wherever its library would drop or misread something.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from reactcli.core.errors import UsageError
from reactcli.media.documents.result import ConvertedDocument
from reactcli.media.documents.symbols import PRIVATE_USE

if TYPE_CHECKING:
    from reactcli.media.documents.workbooks import Workbook

MAX_CHARACTERS = 200_000_000

# The module that defines `convert` for each file type. A module is imported only when a file needs it.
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
# The module that defines `read_workbook` for each file type.
_WORKBOOK_MODULES = {"XLSX": "excel", "XLS": "excel", "ODS": "ods"}


def convert(data: bytes, name: str) -> ConvertedDocument:
    """Convert a document of any supported type to text. Raises UsageError if that is not possible."""
    from reactcli.media.documents.detection import detect_document_type

    file_type = detect_document_type(data, name)
    converted: ConvertedDocument
    if file_type in _WORKBOOK_MODULES:
        converted = _read_workbook(file_type, data, name, digits_only=False).to_text()
    else:
        converted = import_module(f"{__name__}.{_TEXT_MODULES[file_type]}").convert(data, name)
        if not converted.text and file_type != "PDF":
            notes = "".join(f"{note} " for note in dict.fromkeys(converted.notes))
            raise UsageError(f"{name} holds no text. {notes}To send all of it, export it as PDF.")
    if len(converted.text) > MAX_CHARACTERS:
        raise UsageError(f"{name} holds more than {MAX_CHARACTERS // 10**6} MB of text, the limit.")
    converted.text = PRIVATE_USE.sub("[symbol]", converted.text)  # symbols from unknown fonts
    converted.file_type = file_type
    converted.notes = list(dict.fromkeys(converted.notes))
    return converted


def read_cells(data: bytes, name: str) -> "Workbook":
    """Return a workbook for use as a table of questions.

    Each cell has only its text or the digits that it displays, without units, links or other markup.
    """
    from reactcli.media.documents.detection import detect_document_type

    file_type = detect_document_type(data, name)
    if file_type not in _WORKBOOK_MODULES:
        raise UsageError(f"{name} cannot be read as a workbook: it is {file_type}.")
    workbook = _read_workbook(file_type, data, name, digits_only=True)
    workbook.check_size()
    return workbook


def _read_workbook(file_type: str, data: bytes, name: str, digits_only: bool) -> "Workbook":
    module = import_module(f"{__name__}.{_WORKBOOK_MODULES[file_type]}")
    workbook: Workbook = module.read_workbook(data, name, digits_only)
    return workbook
