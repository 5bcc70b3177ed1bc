"""Reading images and documents, and refusing bad ones."""

import io
import random
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from reactcli import ReactError
from reactcli.media import office
from reactcli.media.loading import load, text_of
from reactcli.media.workbooks import _exact_text
from tests.support.command import run, write
from tests.support.documents import cut, pdf, picture, raw, word, workbook
from tests.support.model import call


def test_a_photo_is_scaled_down_and_upright():
    photo, exif = Image.new("RGB", (6000, 4000), "blue"), Image.Exif()
    photo.paste("red", (0, 0, 3000, 4000))
    exif[0x0112] = 6  # the camera was turned, so the left side is the top
    photo.save("a.jpg", exif=exif)
    sent = Image.open(io.BytesIO(load(Path("a.jpg").read_bytes(), "a.jpg").read()))
    assert sent.size == (1333, 2000) and sent.getpixel((1200, 100))[0] > 200 and not sent.getexif()


def test_where_a_photo_was_taken_is_not_sent():
    exif = Image.Exif()
    exif[0x8825] = {1: "N", 2: (1.0, 2.0, 3.0)}
    assert not Image.open(
        io.BytesIO(load(picture("a.jpg", exif=exif).read_bytes(), "a.jpg").read())
    ).getexif()


def test_a_wrong_checksum_matters_only_where_the_picture_needs_the_chunk():
    whole = picture("a.png").read_bytes()
    assert load(whole[:33] + b"\0\0\0\3iCCPabc1234" + whole[33:], "a.png").read() == whole
    with pytest.raises(ReactError, match="damaged"):
        load(whole[:29] + b"1234" + whole[33:], "a.png")


def test_a_filled_form_keeps_what_was_typed():
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas("a.pdf")
    canvas.drawString(72, 700, "Name:")
    canvas.acroForm.textfield(name="name", value="Kestrel", x=150, y=690)
    canvas.save()
    assert b"Kestrel" in text_of(load(Path("a.pdf").read_bytes(), "a.pdf"))


@pytest.mark.parametrize(
    ("name", "mode", "colour"),
    [
        *[(name, "RGB", "white") for name in ("a.webp", "a.gif", "a.bmp", "a.tiff", "a.avif")],
        ("a.jpg", "CMYK", (0, 0, 0, 0)),
        ("a.png", "I;16", 65000),
    ],
)
def test_other_images_become_png_or_jpeg(name, mode, colour):
    sent = Image.open(io.BytesIO(load(picture(name, mode=mode, colour=colour).read_bytes(), name).read()))
    assert sent.format in ("PNG", "JPEG") and sent.mode == "RGB" and min(sent.getpixel((1, 1))) > 245


def test_a_heavy_image_is_made_light():
    Image.frombytes("RGB", (1500, 1500), random.Random(1).randbytes(1500 * 1500 * 3)).save("a.png")
    assert load(Path("a.png").read_bytes(), "a.png").size < 3_700_000


def test_documents_arrive_as_text(model):
    done = run("ask", "Read", "-f", word(), "-f", workbook())
    sent = model.requests[0]["messages"][-1]["content"]
    assert "# Größe report\n\n- Use snake_case * 2.\n\n| Item | Price |\n| --- | --- |\n| Oak | 12 |" in sent
    assert '[sheet Sales]\nItem,Day,Share,Sum\n"Oak, old",2026-03-01,25.6%,42\n' in sent
    assert "=1+1,1234.567 €,36:00:00\n</file>" in sent and "| Oak | 1\\|2 |\n\n10<sup>6</sup>" in sent
    assert (
        "pictures, page headers and footers in a.docx" in done.stderr
        and "hidden sheet 'Salaries'" in done.stderr
    )


def test_read_file_reads_documents_by_line(load):
    use = load("[tools.read_file]")
    assert use("read_file", path=workbook().name, start_line=2, end_line=2).text.startswith("Item,Day")
    assert use("read_file", path=pdf().name, start_line=2).text == "The total is 4217 euros."


def zipped(name, member, data):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "")
        archive.writestr(member, data)
    return Path(name)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pdf(encrypt="secret"), "encrypted"),
        (lambda: cut(pdf()), "truncated"),
        (lambda: raw("a.pdf", b"%PDF-1.7\nnonsense\n%%EOF"), "damaged"),
        (lambda: write("a.pdf", "<html>Please log in</html>"), "named as PDF"),
        (lambda: write("a.png", ""), "empty"),
        (lambda: write("a.xlsx", "a,b"), "named as XLSX"),
        (lambda: cut(picture(size=(900, 900))), "damaged"),
        (lambda: cut(picture("a.jpg", size=(900, 900))), "damaged"),
        (lambda: picture(size=(11_000, 11_000), mode="1", colour=0), "120 megapixels"),
        (lambda: picture(size=(15_000, 15_000), mode="1", colour=0), "120 megapixels"),
        (lambda: cut(word()), "truncated"),
        (lambda: zipped("a.docx", "word/document.xml", "<a>"), "damaged"),
        (lambda: zipped("a.docx", "word/document.xml", " " * 31_000_000), "30 MB, unpacked"),
        (lambda: zipped("a.pptx", "ppt/presentation.xml", ""), "neither .docx nor .xlsx"),
        (lambda: raw("a.doc", b"\xd0\xcf\x11\xe0" + bytes(99)), "old format"),
        (lambda: raw("a.heic", b"\0\0\0\x18ftypheic"), "Export it as JPEG"),
        (lambda: raw("a.txt", random.Random(1).randbytes(999)), "binary"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(make, cause, model, agent):
    file = make()
    with pytest.raises(ReactError, match=f"{file.name} .*{cause}"):
        agent()("?", files=file)
    model.script(call("read_file", path=file.name), "I cannot.")
    (failed,) = agent("read_file")("?").steps[0].calls
    assert not failed.ok and cause in failed.observation and len(model.requests) == 2


def test_an_archive_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(office, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ReactError, match="unpacked"):
        load(workbook().read_bytes(), "a.xlsx")


def test_a_text_about_pdfs_is_text():
    assert load(b"A PDF begins with %PDF-1.7", "notes.md").is_text


def test_a_long_whole_number_keeps_its_last_digit():
    assert _exact_text(1234567890123456, "0") == "1234567890123456"
