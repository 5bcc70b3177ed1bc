"""PDFs that are sent as text: forms, annotations, rotated pages and scans."""

import pytest
from reportlab.pdfgen.canvas import Canvas

from tests.support.command import run, write
from tests.support.documents import MINIMAL, make_image, make_pdf, read_as_text, read_notes

STEPS = ["First cut the power.", "Then open the lid.", "Last touch the wire."]


@pytest.fixture
def canvas():
    return Canvas("a.pdf")


def read_canvas_lines(canvas):
    canvas.save()
    return read_as_text("a.pdf").splitlines()[1:]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("form.pdf", "[Smoker: ☒] Smoker\n[Diabetic: ☐] Diabetic\n"),
        ("note.pdf", "The price is 100.\n[comment: Wrong, it is 200]\n"),
        ("rotated.pdf", "\n".join(STEPS)),
    ],
)
def test_the_text_matches_what_a_pdf_viewer_shows(name, start):
    assert read_as_text(MINIMAL / name).startswith(f"[page 1]\n{start}")


def test_form_values_appear_next_to_their_labels(canvas):
    canvas.drawString(72, 700, "Name:")
    canvas.drawString(300, 700, "Town:")
    for y, label in [(660, "Size:"), (620, "Pay by:"), (580, "Remarks:"), (500, "Signature")]:
        canvas.drawString(72, y, label)
    form = canvas.acroForm
    geometry = {"x": 150, "width": 100, "height": 16}
    form.textfield(name="town", value="Köln", y=696, **geometry | {"x": 350})
    form.textfield(name="f1", tooltip="Full name", value="Kestrel", y=696, **geometry)
    form.choice(name="size", options=[("Large", "L"), ("Small", "S")], value="S", y=656, **geometry)
    for x, value in [(150, "card"), (200, "cash")]:
        form.radio(name="pay", value=value, selected=value == "cash", x=x, y=616, size=14)
    form.textfield(name="remarks", y=550, **geometry)
    form.textfield(name="internal", value="unseen", y=400, annotationFlags="hidden", **geometry)
    assert read_canvas_lines(canvas) == [
        "Name: [Full name: Kestrel] Town: [town: Köln]",
        "Size: [size: Small]",
        "Pay by: [pay: ☐ card] [pay: ☒ cash]",
        "Remarks:",
        "[remarks: (blank)]",
        "Signature",
    ]


def test_annotations_are_added_to_the_text(canvas):
    from reportlab.pdfbase.pdfdoc import PDFArray, PDFDictionary, PDFName

    canvas.drawString(72, 700, "9030 days")
    canvas.drawString(72, 660, "See the terms")
    canvas.drawString(72, 620, "Deposit:")
    canvas._addAnnotation(
        PDFDictionary({"Subtype": PDFName("StrikeOut"), "Rect": PDFArray([72, 696, 85, 712])})
    )
    canvas.linkURL("https://example.com/terms", (72, 656, 150, 672))
    canvas.highlightAnnotation("Which ones?", (115, 656, 150, 672))
    canvas.freeTextAnnotation("250 euros", "/Helv 12 Tf", (150, 616, 250, 632))
    assert read_canvas_lines(canvas) == [
        "~~90~~30 days",
        "See the terms [link: https://example.com/terms]",
        "[highlighted: terms]",
        "[comment: Which ones?]",
        "Deposit: [added text: 250 euros]",
    ]


@pytest.mark.parametrize("page_rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("text_rotation", [0, 90, 180, 270])
def test_lines_keep_their_order_at_every_page_and_text_rotation(page_rotation, text_rotation):
    canvas = Canvas("a.pdf", pagesize=(600, 600))
    canvas.setPageRotation(page_rotation)
    canvas.translate(300, 300)
    canvas.rotate(text_rotation)
    for number, step in enumerate(STEPS):
        canvas.drawString(-200, 200 - 40 * number, step)
    canvas.line(-200, 124, -177, 124)
    canvas.textAnnotation("With care", (-50, 155, -35, 170), relative=1)
    assert read_canvas_lines(canvas) == [*STEPS[:2], "[comment: With care]", "~~Last~~ touch the wire."]


def test_values_printed_onto_a_form_are_moved_to_their_labels(canvas):
    for x, y, text in [(72, 700, "Name:"), (300, 700, "Town:"), (72, 660, "Age:"), (72, 620, "End")]:
        canvas.drawString(x, y, text)
    for x, y, text in [(150, 700, "Kestrel"), (150, 660, "42"), (350, 700, "Leeds")]:
        canvas.drawString(x, y, text)
    assert read_canvas_lines(canvas) == ["Name: Kestrel Town: Leeds", "Age: 42", "End"]


@pytest.mark.parametrize("lines", [STEPS, ["Bill to:", "Some Shop", "Leeds"]], ids=["prose", "addresses"])
def test_two_columns_are_read_one_after_the_other(canvas, lines):
    for x in (72, 320):
        for number, line in enumerate(lines):
            canvas.drawString(x, 700 - 14 * number, line)
    assert read_canvas_lines(canvas) == lines * 2


@pytest.mark.parametrize("exponent", ["6", "–3", "2.5"])
def test_only_superscript_digits_are_marked(canvas, exponent):
    text = canvas.beginText(72, 700)
    text.textOut("$6 or 1|2 times 10")
    text.setRise(4)
    text.textOut(exponent)
    canvas.drawText(text)
    assert read_canvas_lines(canvas) == [f"$6 or 1|2 times 10<sup>{exponent}</sup>"]


def test_grid_lines_and_underlines_are_not_strikethrough(canvas):
    canvas.drawString(72, 700, "Underlined")
    canvas.line(72, 698.5, 130, 698.5)
    canvas.drawString(72, 660, "On a grid line")
    canvas.line(20, 664, 500, 664)
    assert read_canvas_lines(canvas) == ["Underlined", "On a grid line"]


def test_invisible_text_is_left_out(canvas):
    canvas.drawString(72, 700, "Shown")
    canvas.drawString(72, -300, "Off the page")
    canvas.drawString(72, 660, "Unseen", mode=3)
    canvas.drawImage(str(make_image()), 400, 760)
    assert read_canvas_lines(canvas) == ["Shown"] and "Hidden text" in read_notes("a.pdf")


def test_the_ocr_layer_of_a_scan_is_read(canvas):
    canvas.drawImage(str(make_image()), 0, 0, 595, 842)
    canvas.drawString(72, 660, "Recognised", mode=3)
    assert read_canvas_lines(canvas) == ["Recognised"]


def test_a_few_scanned_pages_are_named_and_the_rest_is_read(model):
    file = make_pdf(pages=["One.", None, None, "Four.", "", None])
    write("tools.toml", 'models."openai-chat:test".pdfs = false')
    done = run("ask", "-t", "tools.toml", "Read", "-f", file)
    assert "[page 4]\\nFour." in model.last
    assert "not read: pages 2-3, 6." in model.last and "not read: pages 2-3, 6." in done.stderr


def test_a_model_that_gets_the_pdf_itself_is_not_told_that_pages_are_missing(model):
    done = run("ask", "Read", "-f", make_pdf(pages=["One.", None]))
    assert "not read" not in model.last + done.stderr
