"""Text documents and presentations: the model gets what a reader sees, and is told what is missing."""

import re
import zipfile
from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.documents import (
    LIBREOFFICE,
    MINIMAL,
    make_docx,
    make_xlsx,
    patch_archive,
    read_as_text,
    read_notes,
    write_raw_file,
)
from tests.support.model import call, results_in

EDITABLE = ["docx", "doc", "odt", "rtf"]
ALL = [*EDITABLE, "epub", "pdf"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("form.docx", "☒ Approved\n\n☐ Rejected"),
        ("field.docx", "Total: 4711 eur"),
        ("text-box.docx", "Opening hours\n\nClosed on Mondays"),
        ("equation.docx", "The dose is $2.5$ mg."),
        ("struck.docx", "Pay in ~~90~~30 days"),
        (
            "numbering.docx",
            "\n\n".join(f"{title}\n\nSome words." for title in ("1. Scope", "2. Fees", "3. Notice")),
        ),
        ("offset-row.docx", "| Item | Spring | Autumn |\n| --- | --- | --- |\n|  | 11 | 22 |"),
        ("breaks.docx", "12\n34\n56"),
    ],
)
def test_the_text_matches_what_word_shows(name, text):
    assert read_as_text(MINIMAL / name) == text and not read_notes(MINIMAL / name)


# LibreOffice itself drops some of these when it writes an EPUB, an RTF or a PDF.
@pytest.mark.parametrize(
    ("extension", "expected"),
    [
        (extension, expected)
        for extensions, expected in [
            (ALL, "Pay in ~~90~~30 days."),
            (ALL, "Notice is ~~12~~6 weeks."),
            (EDITABLE, "The fee is 700 euros."),
            (["pdf"], "The fee is ~~500~~700 euros."),
            (ALL, "The discount is 5 percent."),
            (ALL, "10<sup>6</sup> litres"),
            (ALL, r"Use snake_case * 2 in C:\temp, for $5 or $6 [net] <b>."),
            ([*EDITABLE, "epub"], "[the terms](https://example.com/terms)"),
            (["pdf"], "the terms [link: https://example.com/terms]"),
            (EDITABLE, "[^1]: Taxes are extra."),
            (["docx", "doc", "odt"], "☒ Approved\n\n☐ Rejected"),
            ([*EDITABLE, "pdf"], "Colour: Green"),
            ([*EDITABLE, "pdf"], "Total: 4711 eur"),
            (EDITABLE, "12\n34 56"),
            (EDITABLE, "1. Scope\n\nSome words.\n\n2. Fees\n   (a) Monthly\n   (b) Yearly"),
            ([*EDITABLE, "epub"], "| North | 11 | 1\\|2 |\n| North | Closed | Closed |\n|  | 33 | 44 |"),
            (["docx", "odt", "rtf", "epub", "pdf"], "\nClosed on Mondays\n"),
            (["doc"], "[text boxes: Closed on Mondays]"),
            (["docx", "odt", "rtf"], r"$\frac{5}{2}$ mg."),
            (["doc"], "The dose is [object]"),
            ([*EDITABLE, "epub"], "Signed: [picture"),
            (["docx", "doc", "odt"], "Only within Leeds.]"),
            (["docx", "doc", "odt", "pdf"], "Draft, not binding"),
        ]
        for extension in extensions
    ],
)
def test_a_contract_has_the_same_text_in_every_format(extension, expected):
    assert expected in read_as_text(LIBREOFFICE / f"contract.{extension}")


@pytest.mark.parametrize("extension", EDITABLE)
def test_content_that_is_missing_from_a_contract_is_noted(extension):
    notes = read_notes(LIBREOFFICE / f"contract.{extension}")
    assert "Hidden text" in notes and "Pictures" in notes and "could not be read" not in notes
    assert ("Comments are left out. Page headers" in notes) == (extension == "rtf")


@pytest.mark.parametrize("extension", ["pptx", "odp"])
def test_slides_are_numbered_and_hidden_slides_are_left_out(extension):
    talk = LIBREOFFICE / f"talk.{extension}"
    text = read_as_text(talk)
    assert text.startswith(
        "[slide 1]\n\nLaunch plan\n\nShip in ~~90~~30 days.\n\nReach 10<sup>6</sup> users.\n\n"
        "[The plan](https://example.com/plan)\n\n[speaker notes]\n> Mention the budget.\n\n"
        "[slide 3]\n\n| Team | Cost |\n| --- | --- |\n| North | 11 |\n| North | 22 |\n\n[picture]"
    )
    assert text.endswith("[comment: Check these costs.]\n\n[slide 4]\n\nQuestions")
    assert "Hidden and left out: slide 2." in read_notes(talk)


def test_a_slide_keeps_links_and_charts_but_not_hidden_shapes():
    from pptx import Presentation
    from pptx.chart.data import CategoryChartData
    from pptx.enum.chart import XL_CHART_TYPE

    deck = Presentation()
    figures = CategoryChartData()
    shapes = deck.slides.add_slide(deck.slide_layouts[5]).shapes
    shapes.title.text = "Sales"
    hidden, button = (shapes.add_textbox(0, 0, 9, 9) for _ in range(2))
    hidden.text = "Old figures"
    button.text = "Order"
    hidden.element.xpath(".//p:cNvPr")[0].set("hidden", "1")
    button.click_action.hyperlink.address = "https://example.com/order"
    figures.categories = ["May"]
    figures.add_series("Oak", [12.5])
    shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, figures)
    deck.save("a.pptx")
    text = read_as_text("a.pptx")
    assert text.startswith("[slide 1]\n\n## Sales\n\nOrder\n\n[link: https://example.com/order]")
    assert "| May | 12.5 |" in text and "Old" not in text and "Hidden text" in read_notes("a.pptx")


def text_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*content):
    return f"<w:p>{''.join(content)}</w:p>"


def row(*cells, properties=""):
    content = "".join(f"<w:tc>{paragraph(text_run(cell))}</w:tc>" for cell in cells)
    return f"<w:tr>{properties}{content}</w:tr>"


def form_field(settings):
    start = f'<w:fldChar w:fldCharType="begin"><w:ffData>{settings}</w:ffData></w:fldChar>'
    return f'<w:r>{start}</w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'


def make_docx_with_body(body):
    source = MINIMAL / "breaks.docx"
    with zipfile.ZipFile(source) as archive:
        old = archive.read("word/document.xml").partition(b"<w:body>")[2].partition(b"</w:body>")[0]
    return patch_archive(source, "word/document.xml", old, body.encode())


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (paragraph(text_run("10"), "<w:r><w:noBreakHyphen/></w:r>", text_run("20")), "10-20"),
        (
            paragraph(text_run("5 "), '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>', text_run("g")),
            "5 μg",
        ),
        (paragraph(text_run("5 "), text_run("m", '<w:rFonts w:ascii="Symbol"/>'), text_run("g")), "5 μg"),
        (paragraph('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', text_run(" Yes")), "☒ Yes"),
        (
            paragraph('<w:r><w:sym w:font="Wingdings 3" w:char="F061"/></w:r>', text_run(" Yes")),
            "[symbol] Yes",
        ),
        (paragraph(form_field('<w:checkBox><w:default w:val="1"/></w:checkBox>')), "☒"),
        (paragraph(form_field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>')), "☐"),
        (paragraph(text_run("10"), text_run("6", '<w:position w:val="6"/>')), "10<sup>6</sup>"),
        (
            paragraph(text_run("5 "), r"""<w:fldSimple w:instr='SYMBOL 109 \f "Symbol"'/>""", text_run("g")),
            "5 μg",
        ),
        (
            paragraph("<w:pPr><w:rPr><w:del/></w:rPr></w:pPr>", text_run("Pay 1"))
            + paragraph(text_run("00 euros")),
            "Pay 100 euros",
        ),
        (paragraph(text_run("a", "<w:vanish/>"), text_run("b", '<w:vanish w:val="0"/>')), "b"),
        (
            paragraph(
                text_run("Pay "), text_run("now", "<w:b/>"), text_run(" or ", "<w:b/>"), text_run("never")
            ),
            "Pay **now or** never",
        ),
        (
            f"<w:tbl>{row('a', 'b')}<w:sdt><w:sdtContent>{row('c', 'd')}</w:sdtContent></w:sdt>"
            f"{row('e', 'f', properties='<w:trPr><w:del/></w:trPr>')}</w:tbl>",
            "| a | b |\n| --- | --- |\n| c | d |",
        ),
    ],
)
def test_docx_content_that_converters_often_drop_is_kept(body, text):
    assert read_as_text(make_docx_with_body(body)) == text


def test_a_merged_number_is_not_repeated():
    from docx import Document

    document = Document()
    table = document.add_table(2, 2)
    table.cell(0, 1).merge(table.cell(1, 1)).text = "$100"
    table.cell(0, 0).text = "May"
    table.cell(1, 0).text = "June"
    document.save("a.docx")
    assert read_as_text("a.docx") == "| May | $100 |\n| --- | --- |\n| June | (merged with above) |"


def test_text_inside_unknown_markup_is_reported_in_a_note():
    file = make_docx_with_body(paragraph(text_run("Known"), f"<w:future>{text_run('Kestrel 42')}</w:future>"))
    assert read_as_text(file) == "Known" and read_notes(file).endswith("It has the words: Kestrel 42.")


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (
            r"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres1\ffdefres0}}}{\fldrslt}} Yes",
            "☒ Yes",
        ),
        (
            r"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres25\ffdefres0}}}{\fldrslt}} No",
            "☐ No",
        ),
        (r"{\field{\*\fldinst FORMCHECKBOX}{\fldrslt}} Maybe", "[checkbox of unknown state] Maybe"),
        (r"a\v b\v0 c {\i d} {\b e} 2\super 8\nosupersub  C:\\v\\b", r"ac d e 2<sup>8</sup> C:\v\b"),
        (r'5 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt}}g', "5 μg"),
        (r"{\up1 Level} 10\up8 6\up0  C:\\up8", r"Level 10<sup>6</sup> C:\up8"),
        (r"Gr\'f6\'dfe \u8364?", "Größe €"),
    ],
)
def test_rtf_written_by_word_is_converted(body, text):
    assert (
        read_as_text(write_raw_file("a.rtf", rf"{{\rtf1\ansi\ansicpg1252 {body}\par}}".encode() + b"\r\n\0"))
        == text
    )


def test_an_epub_keeps_checkboxes_and_entities_but_not_hidden_text():
    html = b'<p hidden="">Old</p><p><input type="checkbox" checked=""/>&nbsp;x<sup>2</sup> <del>9</del></p>'
    html += b'<dl><dt>12</dt><dd>34</dd></dl><p>10<a style="vertical-align: super">3</a></p>'
    chapter = "OEBPS/sections/section0001.xhtml"
    text = read_as_text(patch_archive(LIBREOFFICE / "contract.epub", chapter, b"</body>", html + b"</body>"))
    assert "☒ x<sup>2</sup> ~~9~~" in text and "12 34\n\n10<sup>3</sup>" in text and "Old" not in text


def test_an_odt_keeps_controls_and_shapes_but_not_hidden_sections():
    body = b"""<office:forms><form:form>
        <form:checkbox xml:id="box" form:label="Agreed" form:current-state="checked"/>
        </form:form></office:forms><text:p><draw:control draw:control="box"/></text:p>
        <draw:custom-shape text:anchor-type="page"><text:p>On the page</text:p></draw:custom-shape>
        <text:section text:display="none"><text:p>Withdrawn</text:p></text:section><text:h """
    text = read_as_text(patch_archive(LIBREOFFICE / "contract.odt", "content.xml", b"<text:h ", body))
    assert text.startswith("☒ Agreed\n\nOn the page\n\n# Größe") and "Withdrawn" not in text


def test_an_odt_sub_list_continues_its_numbering_after_a_paragraph():
    more = b"""<text:p>Between.</text:p><text:list text:style-name="%b" text:continue-numbering="true">
        <text:list-item><text:list><text:list-item><text:p>Daily</text:p></text:list-item></text:list>
        </text:list-item><text:list-item><text:p>Notice</text:p></text:list-item></text:list><table:table """
    source = LIBREOFFICE / "contract.odt"
    with zipfile.ZipFile(source) as archive:
        style = re.findall(rb'<text:list [^>]*style-name="(\w+)"', archive.read("content.xml"))[0]
    text = read_as_text(patch_archive(source, "content.xml", b"<table:table ", more % style))
    assert "   (b) Yearly\n\nBetween.\n\n   (c) Daily\n3. Notice" in text


def test_an_unused_odt_header_is_left_out():
    unused = b"""<style:master-page style:name="First"><style:header><text:p>Switched off</text:p>
        </style:header></style:master-page></office:master-styles>"""
    text = read_as_text(
        patch_archive(LIBREOFFICE / "contract.odt", "styles.xml", b"</office:master-styles>", unused)
    )
    assert "Draft, not binding" in text and "Switched off" not in text


def test_rtf_checkbox_bullets_are_kept():
    items = rb"{\listtext\'fe\tab}\ls1 Done\par{\listtext\'a8\tab}\ls1 Open\par"
    text = read_as_text(write_raw_file("a.rtf", rb"{\rtf1 " + items + b"}"))
    assert "☒ Done" in text and "☐ Open" in text


def test_docx_checkbox_bullets_are_kept():
    source = MINIMAL / "numbering.docx"
    patch_archive(source, "word/numbering.xml", b'"decimal"', b'"bullet"')
    text = read_as_text(patch_archive(Path(source.name), "word/numbering.xml", b'"%1."', '"☑"'.encode()))
    assert text.startswith("☑ Scope")


def test_headers_and_comments_keep_strikethrough_and_an_unused_header_is_left_out():
    from docx import Document

    document = Document()
    section = document.sections[0]
    comment = document.add_comment(document.add_paragraph().add_run("Fee"))
    for container in (section.header, comment):
        container.paragraphs[0].add_run("90").font.strike = True
        container.paragraphs[0].add_run("30")
    section.first_page_header.paragraphs[0].text = "Switched off"
    document.save("a.docx")
    assert read_as_text("a.docx") == "Fee [comment: ~~90~~30]\n\n[page header: ~~90~~30]"


def test_the_model_is_told_of_a_symbol_font_that_cannot_be_read():
    fonts = rb"{\rtf1{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}\pard "
    assert "symbol font" in read_notes(write_raw_file("a.rtf", fonts + rb"5 {\f1 m}g}"))
    assert not read_notes(write_raw_file("a.rtf", fonts + rb"{\listtext\f1 \'b7\tab}5 mg}"))


def test_the_model_and_the_user_are_told_what_is_left_out(model):
    done = run("ask", "Read", "-f", make_docx(), "-f", make_xlsx())
    sent = model.requests[0]["messages"][-1]["content"]
    assert '<file name="a.docx" note="Pictures and embedded objects are left out.">\n# Größe report' in sent
    assert "- Use snake_case * 2.\n\n| Item | Price |\n| --- | --- |\n| Oak | 12 |\n| Oak | 1\\|2 |" in sent
    assert "[page footer: Confidential]" in sent and "private" not in sent
    assert '[sheet Sales]\nItem,Day,Share,Sum\n"Oak, old",2026-03-01,25.6%,42\n' in sent
    assert "=1+1,1234.567 €,36:00:00\n</file>" in sent
    assert "hidden sheet 'Salaries'" in sent and "hidden sheet 'Salaries'" in done.stderr


@pytest.mark.parametrize("source", sorted(LIBREOFFICE.iterdir()), ids=lambda path: path.name)
def test_every_format_has_the_same_text_by_flag_mention_tool_and_library(source, model, agent):
    name = write_raw_file(source.name, source.read_bytes()).name
    Path("tools.toml").write_text('[tools.read_file]\n[models."openai-chat:test"]\npdfs = false')
    model.script("Done.", "Done.", "Done.", call("read_file", path=name), "Done.")
    run("ask", "-t", "tools.toml", "Read", "-f", name)
    run("chat", "-t", "tools.toml", stdin=f"Read @{name}\n")
    agent(Path("tools.toml"))("Read", files=name)
    agent(Path("tools.toml"))("Read")
    seen = [request["messages"][-1]["content"] for request in model.requests[:3]]
    for message in [*seen, results_in(model.requests[-1])[0]]:
        assert read_as_text(name).strip() in message and "are left out" in message


def test_read_file_returns_a_line_range_of_a_document_with_its_notes(load):
    text = load("[tools.read_file]")("read_file", path=make_xlsx().name, start_line=2, end_line=2).text
    assert text.startswith("Item,Day,Share,Sum\n") and "hidden sheet 'Salaries'" in text
