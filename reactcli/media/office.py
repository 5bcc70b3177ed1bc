"""The text of a Word document or an Excel workbook, each of which is a zip archive of XML."""

import io
import zipfile
from typing import Any

from reactcli.core.errors import UsageError, Warn

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_XML_BYTES = {"DOCX": 30_000_000, "XLSX": 200_000_000}  # a document is read whole, and a sheet in pieces


def read_document(data: bytes, name: str, warn: Warn) -> tuple[str, str]:
    """DOCX or XLSX, and its text."""
    kind = "zip"
    try:
        members = checked_members(data, name)
        kind = _kind(members, name)
        xml = sum(member.file_size for member in members if member.filename.endswith((".xml", ".rels")))
        if xml > MAX_XML_BYTES[kind]:
            raise UsageError(f"{name} is over the limit of {MAX_XML_BYTES[kind] // 10**6} MB, unpacked.")
        if kind == "XLSX":
            from reactcli.media.workbooks import workbook_text

            return kind, workbook_text(data, name, warn)
        return kind, _word_text(data, name, warn)
    except UsageError:
        raise
    except Exception as error:  # neither library has an error of its own for that
        raise UsageError(f"{name} is a damaged or truncated {kind} file: {str(error)[:200]}.") from None


def checked_members(data: bytes, name: str) -> list[zipfile.ZipInfo]:
    """`zipfile` unpacks no more of a member than its stated size."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_UNPACKED_BYTES // 10**6:,} MB, unpacked.")
    return members


def _kind(members: list[zipfile.ZipInfo], name: str) -> str:
    folders = {member.filename.partition("/")[0] for member in members}
    if "[Content_Types].xml" in folders and "word" in folders:
        return "DOCX"
    if "[Content_Types].xml" in folders and "xl" in folders:
        return "XLSX"
    raise UsageError(
        f"{name} is binary, not text: a zip archive that is neither .docx nor .xlsx. "
        "Unpack it, or export it as PDF."
    )


def _word_text(data: bytes, name: str, warn: Warn) -> str:
    """As Markdown, which keeps headings, lists, tables, links and footnotes."""
    import mammoth
    from markdownify import markdownify

    pictures = []

    def leave_out(picture: object) -> list[object]:
        pictures.append(picture)
        return []

    html = mammoth.convert_to_html(
        io.BytesIO(data), convert_image=leave_out, include_embedded_style_map=False
    )
    if pictures:
        warn(f"The pictures in {name} are left out. To send them, export it as PDF.")
    plain: dict[str, Any] = {"escape_asterisks": False, "escape_underscores": False}
    return markdownify(html.value, heading_style="atx", bullets="-", table_infer_header=True, **plain).strip()
