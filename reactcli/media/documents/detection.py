"""Detects a document's format from its content."""

import io
import zipfile

from reactcli.core.errors import UsageError
from reactcli.media.file_types import detect_file_type

MAX_UNPACKED_BYTES = 1_000_000_000


def detect_document_type(data: bytes, name: str) -> str:
    """Return a document's file type, such as "DOCX". Raises UsageError if it is not a readable document."""
    container = detect_file_type(data, name)
    if container in ("PDF", "RTF"):
        return container
    if container == "OLE":
        return _detect_ole_type(data, name)
    if container != "ZIP":
        raise UsageError(f"{name} is not a document or a workbook: it begins with something else.")
    _check_archive(data, name)
    import anydoc

    if detected := anydoc.format_from_bytes(data):
        return detected.upper()
    raise UsageError(f"{name} is binary, not text: a zip archive that is no document. Unpack it first.")


def build_encrypted_error(name: str) -> UsageError:
    return UsageError(f"{name} is encrypted. Save a copy without its password.")


def build_old_format_error(name: str, program: str, extension: str) -> UsageError:
    return UsageError(f"{name} is in the format of {program}. Save it as {extension}.")


def _check_archive(data: bytes, name: str) -> None:
    """Raise UsageError if a zip archive is encrypted, or too large when unpacked."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_UNPACKED_BYTES // 10**6:,} MB, unpacked.")
    if any(member.flag_bits & 1 or member.filename == "encrypted-package" for member in members):
        raise build_encrypted_error(name)


def _detect_ole_type(data: bytes, name: str) -> str:
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as container:
        if container.exists("EncryptedPackage"):
            raise build_encrypted_error(name)
        if container.exists("WordDocument"):
            return "DOC"
        if container.exists("Workbook"):
            return "XLS"
        if container.exists("Book"):
            raise build_old_format_error(name, "Excel 95", ".xlsx")
        if container.exists("PowerPoint Document"):
            raise UsageError(f"{name} is in PowerPoint's old format. Save it as .pptx.")
    raise UsageError(f"{name} is binary, not text: a damaged Office file, or one that is no .doc or .xls.")
