"""Workbooks: exact numbers with correct units, dates, hidden and merged cells, links and checkboxes."""

import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
from xlsxwriter import Workbook

from reactcli import ReactError
from reactcli.runs.questions import read_rows
from reactcli.runs.records import QuestionFile
from tests.support.documents import LIBREOFFICE, MINIMAL, patch_archive, read_as_text, read_notes

FORMATS = ["xlsx", "xls", "ods"]


def read_csv_lines(path):
    return read_as_text(path).splitlines()[1:]


def convert_single_cell(value, number_format, **options):
    with Workbook("a.xlsx", options) as book:
        book.add_worksheet().write(0, 0, value, book.add_format({"num_format": number_format}))
    return "".join(read_csv_lines("a.xlsx")).strip('"')


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("scaled.xlsx", ["Revenue,1234567"]),
        ("strict.xlsx", ["Item,Count", "Hinge,412"]),
        ("local-date.xlsx", ["Due,2023-03-15"]),
        ("merged.xlsx", ["Team,Cost", "North,1", "North,2", ",3"]),
        ("hidden-row.xlsx", ["Item,Cost", "Nails,1"]),
        ("link.xlsx", ["[Spec](https://example.com/spec-7)"]),
    ],
)
def test_the_text_matches_what_a_spreadsheet_shows(name, rows):
    assert read_csv_lines(MINIMAL / name) == rows


@pytest.mark.parametrize("extension", FORMATS)
def test_a_workbook_has_the_same_text_in_every_format(extension):
    costs = LIBREOFFICE / f"costs.{extension}"
    rows = read_csv_lines(costs)
    assert rows[:14] == [
        *(
            "Item,Value,Remark",
            'Revenue,1234567,"Größe, net"',
            "Postcode,02134",
            "Weight,2.5 kg",
            "Share,25.6%",
        ),
        *("Price,1234.567 €", "Due,2023-03-15", "Worked,36:00:00", "Paid,True", "North,42", "North,#DIV/0!"),
        *("[Spec](https://example.com/spec),7", "~~Cancelled~~,~~90~~30 days", "Logo"),
    ]
    assert rows[14].endswith("'7': Check this figure.]") and rows[15] == "[sheet Notes]"
    assert (
        "☒ Insured" in read_as_text(costs)
        and "☐ Urgent" in read_as_text(costs)
        and "☐ Insured" not in read_as_text(costs)
    )
    assert read_notes(costs) == (
        "Hidden in the sheet 'Costs' and left out: row 10 and column C. Totals may count them. "
        "The hidden sheet 'Salaries' is left out. Pictures and embedded objects are left out."
    )


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (1500, '0.000,"K"', "1500"),
        (0.3, '0,"K"', "0.3"),
        (2500000, '$#,##0.0,,"M"', "2500000 $"),
        (2500, '#,##0,"k€"', "2500 €"),
        (12345, '0"."0,"万"', "12345"),
        (5, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "5"),
        (5, '0" profit";0" loss"', "5 profit"),
        (-5, '0" profit";0" loss"', "-5 (shown as 5 loss)"),
        (0, '0" kg";-0" kg";"none"', "0 (shown as none)"),
        (2, '[=1]0" item";0" items"', "2 items"),
        (1, '[=1]"Yes";"No"', "1 (shown as Yes)"),
        (-1234.5, '"$"#,##0.00_);("$"#,##0.00)', "-1234.50 $"),
        (1 / 3, "0.00", "0.333333333333333"),
        (0.001, "0%", "0.1%"),
        (25, "0\\%", "25 %"),
        (2.675, "# ?/?", "2.675"),
        (12.5, '0" m2"', "12.5 m2"),
        (1500, "0.00E+00", "1500"),
        (21341234, "00000-0000", "02134-1234"),
        (1234567890123456, "0", "1234567890123456"),
        (3, '0" days"', "3 days"),
        (7, ";;;", ""),
        ("secret", ";;;", ""),
        (12, '0",000"', "12 (shown as 12,000)"),
        (12345, '0"."0000"万"', "12345 (shown as 1.2345万)"),
        (12345, '000\\.00 "€"', "12345 (shown as 123.45 €)"),
        (500, '"-"0', "500 (shown as -500)"),
        (7, '"2024-"000', "2024-007"),
        (12, '"INV-"0000', "INV-0012"),
        (5, '"<"0.0', "<5.0"),
        (1, '"✔";;"✘"', "1 (shown as ✔)"),
    ],
)
def test_a_number_is_exact_and_has_the_correct_unit(value, number_format, text):
    assert convert_single_cell(value, number_format) == text


@pytest.mark.parametrize(
    "number_format",
    [
        14,
        27,
        30,
        36,
        50,
        57,
        58,
        71,
        81,
        "dd.mm.yyyy",
        '[$-411]ggge"年"m"月"d"日"',
        "[$-F800]dddd",
        "[$-107041E]d mmmm bbbb",
    ],
)
def test_date_formats_of_every_locale_become_iso_dates(number_format):
    assert convert_single_cell(45000, number_format) == "2023-03-15"


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (45000.5, "d/m/yy h:mm", "2023-03-15 12:00:00"),
        (0.354166666666667, "h:mm", "08:30:00"),
        (0.75, 33, "18:00:00"),
        (1.5, "[mm]:ss", "36:00:00"),
        (59, 14, "1900-02-28"),
        (10**9, 14, "1000000000"),
    ],
)
def test_times_durations_and_extreme_dates(value, number_format, text):
    assert convert_single_cell(value, number_format) == text


def test_dates_with_the_1904_epoch_and_dates_stored_as_iso_text():
    assert convert_single_cell(date(2023, 3, 15), 14, date_1904=True) == "2023-03-15"
    book = openpyxl.Workbook(iso_dates=True)
    book.active.append([date(2023, 3, 15), datetime(2023, 3, 15), datetime(2023, 3, 15, 8, 30), time(8, 30)])
    book.save("a.xlsx")
    assert read_csv_lines("a.xlsx") == ["2023-03-15,2023-03-15,2023-03-15 08:30:00,08:30:00"]


def test_merged_cells_count_once_even_where_their_first_row_is_hidden():
    with Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:XFD1", "Q1")
        sheet.merge_range("B2:B4", 100)
        sheet.write_column("A2", ["April", "May", "June"])
        sheet.set_row(1, options={"hidden": True})
    assert read_csv_lines("a.xlsx") == ["Q1,Q1", "May,100", "June,(merged with above)"]


def test_links_text_boxes_checkboxes_and_rich_text_are_kept():
    with Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        struck = book.add_format({"font_strikeout": True})
        sheet.write_formula("A1", '=HYPERLINK("https://example.com/a","Go")', value="Go")
        sheet.write_url("A2", "https://example.com/b#top", string="Top")
        sheet.write_url("A3", "https://example.com/c")
        sheet.insert_checkbox("A4", True)
        sheet.write_rich_string("A5", "10", book.add_format({"font_script": 1}), "6")
        sheet.write_rich_string("A6", "90", book.add_format({"bold": True}), "30", struck)
        sheet.write("A7", "one\r\ntwo")
        sheet.write("A8", "ü", book.add_format({"font_name": "Wingdings"}))
        sheet.write_rich_string("A9", "5 ", book.add_format({"font_name": "Symbol"}), "m", "g")
        sheet.set_header("&C&12Amounts in thousands")
        sheet.set_footer("&CPage &P of &N")
        sheet.insert_textbox("D4", "Prices are net")
    assert read_csv_lines("a.xlsx") == [
        *("[Go](https://example.com/a)", "[Top](https://example.com/b#top)", "https://example.com/c"),
        *("True", "10<sup>6</sup>", "~~90~~30", '"one', 'two"', "✓", "5 μg"),
        *("[page header: Amounts in thousands]", "[text box: Prices are net]"),
    ]


def test_an_uncalculated_formula_is_not_read_as_zero():
    with Workbook("a.xlsx") as book:
        book.add_worksheet().write_column("A1", ["question", 2, "=A2*21"])
    assert read_csv_lines("a.xlsx") == ["question", "2", "=A2*21"] and "without a result" in read_notes(
        "a.xlsx"
    )
    with (
        pytest.raises(ReactError, match="row 3 has a formula that was saved without its result"),
        open("a.xlsx", "rb") as file,
    ):
        list(read_rows(QuestionFile(file.read(), "a.xlsx")))


def test_a_very_long_ods_duration_is_read_as_a_date():
    file = patch_archive(LIBREOFFICE / "costs.ods", "content.xml", b"PT36H00M00S", b"PT1080008H29M59.9999S")
    assert "Worked,2023-03-15 08:30:00" in read_csv_lines(file)


def test_an_ods_cell_without_text_is_hidden_only_if_its_format_shows_nothing():
    file = patch_archive(LIBREOFFICE / "costs.ods", "content.xml", b"<text:p>3 kg</text:p>", b"<text:p/>")
    assert "Weight,2.5" in read_csv_lines(file) and "Hidden text" not in read_notes(file)
    with zipfile.ZipFile(file) as archive:
        part = next(name for name in ("styles.xml", "content.xml") if b"> kg<" in archive.read(name))
        kilos = re.search(rb"<number:number [^>]*/><number:text> kg</number:text>", archive.read(part))[0]
    patch_archive(file, part, kilos, b"<number:text/>")
    assert "Weight" in read_csv_lines(file) and "Hidden text" in read_notes(file)


def test_the_model_is_told_of_conditional_formatting():
    with Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        struck = book.add_format({"font_strikeout": True})
        sheet.write("A1", 5)
        sheet.conditional_format("A1", {"type": "cell", "criteria": ">", "value": 1, "format": struck})
    assert "conditional formatting" in read_notes("a.xlsx")


def test_an_ods_with_decimal_commas_keeps_its_values():
    file = patch_archive(LIBREOFFICE / "costs.ods", "content.xml", b"1,234.57", b"1.234,57")
    assert "Price,1234.567 €" in read_csv_lines(file)


@pytest.mark.parametrize("extension", FORMATS)
def test_a_question_has_the_digits_that_its_cell_shows(extension):
    warnings = []
    source = QuestionFile(
        (LIBREOFFICE / f"costs.{extension}").read_bytes(), f"costs.{extension}", warn=warnings.append
    )
    assert [row.question for row in read_rows(source, template="{Item}={Value}")] == [
        *("Revenue=1234567", "Postcode=02134", "Weight=3", "Share=26%", "Price=1234.57", "Due=2023-03-15"),
        *("Worked=36:00:00", "Paid=True", "Void=500", "North=42", "North=#DIV/0!", "Spec=7"),
        *("Cancelled=9030 days", "Logo="),
    ]
    assert "sheet 'Notes' has no column" in warnings[0] and warnings[1].endswith("asked anyway: row 10.")
