"""The text of a Word document or an Excel workbook, each of which is a zip archive of XML."""

import io
import re
import zipfile
from copy import copy
from typing import Any

from reactcli.core.errors import UsageError, Warn

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_XML_BYTES = {"DOCX": 30_000_000, "XLSX": 200_000_000}  # a document is read whole, and a sheet in pieces
_EMBEDDED = re.compile("/(media|embeddings|fonts|model)/")  # which is never unpacked
# What the text lacks: the members that may hold each, and the sign that one does.
_LEFT_OUT = {
    "DOCX": {
        "pictures": ("word/(media|charts)/.+", b""),
        "page headers and footers": (r"word/(header|footer)\d*\.xml", rb"<w:t[ >][^<]*[^\W\d]{3}"),
        "equations": (r"word/document\.xml", b"<m:oMath"),
    },
    "XLSX": {
        "pictures and charts": ("xl/drawings/[^/]+xml", b":(two|one)CellAnchor"),
        "comments": ("xl/comments.+", b""),
    },
}


def read_document(data: bytes, name: str, warn: Warn) -> tuple[str, str]:
    """DOCX or XLSX, and its text."""
    kind = "zip"
    try:
        members = checked_members(data, name)
        kind = _kind(members, name)
        xml = sum(member.file_size for member in members if not _EMBEDDED.search(member.filename))
        if xml > MAX_XML_BYTES[kind]:
            raise UsageError(f"{name} is over the limit of {MAX_XML_BYTES[kind] // 10**6} MB, unpacked.")
        if kind == "XLSX":
            from reactcli.media.workbooks import workbook_text

            text = workbook_text(data, name, warn)
        elif not (text := _word_text(data)):
            raise UsageError(f"{name} holds no text. To send its pictures, export it as PDF.")
        _warn_of_left_out(data, kind, name, warn)
        return kind, text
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


def _warn_of_left_out(data: bytes, kind: str, name: str, warn: Warn) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        found = [
            what
            for what, (member_pattern, sign) in _LEFT_OUT[kind].items()
            for member in archive.namelist()
            if re.fullmatch(member_pattern, member) and (not sign or re.search(sign, archive.read(member)))
        ]
    if found:
        warn(f"The {', '.join(dict.fromkeys(found))} in {name} are left out. To send them, export it as PDF.")


def _word_text(data: bytes) -> str:
    """As Markdown, which keeps headings, lists, tables, links, footnotes and comments."""
    import mammoth
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    html = mammoth.convert_to_html(
        io.BytesIO(data),
        convert_image=lambda picture: [],
        style_map="comment-reference => span",
        include_embedded_style_map=False,
    ).value
    page: Any = BeautifulSoup(html, "lxml")
    for table in page("table"):
        _fill_merged_cells(table)
    for text in page.select("td *, th *"):
        for piece in text.find_all(string=re.compile(r"\|"), recursive=False):
            piece.replace_with(piece.replace("|", "\\|"))
    plain: dict[str, Any] = {"escape_asterisks": False, "escape_underscores": False, "sup_symbol": "<sup>"}
    converter = MarkdownConverter(heading_style="atx", bullets="-", table_infer_header=True, **plain)
    return str(converter.convert_soup(page)).strip()


def _fill_merged_cells(table: Any) -> None:
    """Markdown has no cell that spans rows. Without a copy in each, the cells beside it would shift."""
    above: dict[int, Any] = {}  # by column
    for row in table.select(":scope > tr, :scope > * > tr"):
        own, column, spanning = [cell.extract() for cell in row(["td", "th"], recursive=False)], 0, {}
        while own or column in above:
            cell = copy(above[column]) if column in above else own.pop(0)
            cell["rowspan"] = str(int(cell.get("rowspan", 1)) - 1)
            if int(cell["rowspan"]) > 0:
                spanning[column] = cell
            row.append(cell)
            column += int(cell.get("colspan", 1))
        above = spanning
