"""Builds and reads sample files. They are written with other libraries than reactcli reads them with."""

import io
import zipfile
from pathlib import Path

from PIL import Image

from reactcli.media.loader import extract_attachment_text, load_attachment
from tests.support.command import ROOT

MINIMAL = ROOT / "tests/fixtures/documents/minimal"
LIBREOFFICE = ROOT / "tests/fixtures/documents/libreoffice"


def read_as_text(path):
    """Return the text that the model receives for a file."""
    return extract_attachment_text(load_attachment(Path(path).read_bytes(), Path(path).name)).decode()


def read_notes(path):
    """Return the notes that tell the model what is missing from a file's text."""
    return " ".join(load_attachment(Path(path).read_bytes(), Path(path).name).notes)


def patch_archive(source, part, old, new, name=None):
    """Copy a zip archive with the first `old` in one part replaced by `new`, and return the copy's path."""
    copy = Path(name or source.name)
    with (
        zipfile.ZipFile(io.BytesIO(source.read_bytes())) as original,
        zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        assert old in original.read(part)
        for member in original.namelist():
            content = original.read(member)
            archive.writestr(member, content.replace(old, new, 1) if member == part else content)
    return copy


def make_image(name="a.png", size=(40, 30), colour="red", mode="RGB", **options):
    Image.new(mode, size, colour).save(name, **options)
    return Path(name)


def make_pdf(name="a.pdf", pages=("The total is 4217 euros.",), **options):
    """Write a PDF with the given text on each page. A page that is None contains only a picture."""
    from reportlab.lib.utils import ImageReader
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(str(name), **options)
    for text in pages:
        if text is None:
            canvas.drawImage(ImageReader(Image.new("RGB", (50, 50), "grey")), 72, 600)
        for number, line in enumerate((text or "").splitlines()):
            canvas.drawString(72, 780 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return Path(name)


def make_docx(name="a.docx"):
    from docx import Document

    document = Document()
    document.add_heading("Größe report", 1)
    document.add_paragraph("Use snake_case * 2.", "List Bullet")
    table = document.add_table(3, 2)
    table.cell(1, 0).merge(table.cell(2, 0))
    for cell, text in zip(table._cells, ["Item", "Price", "Oak", "12", "Oak", "1|2"], strict=True):
        cell.text = text
    document.add_paragraph("10").add_run("6").font.superscript = True
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    document.add_picture(io.BytesIO(make_image("inner.png").read_bytes()))
    document.save(name)
    return Path(name)


def make_xlsx(name="a.xlsx"):
    from datetime import date

    from xlsxwriter import Workbook

    with Workbook(name, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet("Sales")
        sheet.write_row(0, 0, ["Item", "Day", "Share", "Sum"])
        sheet.write_row(1, 0, ["Oak, old", date(2026, 3, 1)])
        sheet.write(1, 2, 0.256, book.add_format({"num_format": "0%"}))
        sheet.write_formula(1, 3, "=6*7", value=42)
        sheet.write_formula(3, 0, "=1+1", value="")
        sheet.write(3, 1, 1234.567, book.add_format({"num_format": "[$€-407]#,##0.00"}))
        sheet.write(3, 2, 1.5, book.add_format({"num_format": "[h]:mm"}))
        hidden = book.add_worksheet("Salaries")
        hidden.write(0, 0, "private")
        hidden.hide()
    return Path(name)


def truncate_file(path):
    """Remove the last third of a file."""
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path


def write_raw_file(name, data):
    Path(name).write_bytes(data)
    return Path(name)
