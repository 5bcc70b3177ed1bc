"""Measures how the time to read a document grows with its size, and the time to search 500 documents.

python benchmarks/documents.py

The formats that only LibreOffice writes are skipped where `soffice` is missing.
"""

import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from docx import Document
from pptx import Presentation
from reportlab.pdfgen.canvas import Canvas
from timing import REACTCLI, timed, workbench
from xlsxwriter import Workbook

from reactcli.media.converter import run_conversion
from reactcli.media.documents import convert

SENTENCE = "Invoice {} is due in 30 days, and comes to 4,217.50 euros with tax."


def write_pdf(count: int, name: str = "a.pdf") -> str:
    canvas = Canvas(name)
    for page in range(count):
        for line in range(45):
            canvas.drawString(72, 780 - 16 * line, SENTENCE.format(page * 45 + line))
        canvas.showPage()
    canvas.save()
    return name


def write_docx(count: int, name: str = "a.docx") -> str:
    document = Document()
    last = document.add_paragraph()
    for number in range(count * 45):
        last.insert_paragraph_before(SENTENCE.format(number))
    document.save(name)
    return name


def write_pptx(count: int, name: str = "a.pptx") -> str:
    deck = Presentation()
    for number in range(count):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = f"Slide {number}"
        slide.placeholders[1].text = "\n".join([SENTENCE.format(number)] * 6)
    deck.save(name)
    return name


def write_xlsx(rows: int, columns: int, name: str = "a.xlsx") -> str:
    with Workbook(name) as book:
        sheet = book.add_worksheet()
        money = book.add_format({"num_format": "#,##0.00"})
        for row in range(rows):
            sheet.write(row, 0, f"Invoice {row}")
            sheet.write_row(row, 1, [row + column / 8 for column in range(1, columns)], money)
    return name


def convert_to(extension: str, name: str) -> str:
    """Convert the file with LibreOffice, and return the name of the new file."""
    subprocess.run(
        ["soffice", "--headless", "--convert-to", extension, name], check=True, capture_output=True
    )
    return f"a.{extension}"


def time_reading(name: str) -> float:
    data = Path(name).read_bytes()
    times = []
    for _ in range(3):
        run_conversion(convert, b"{\\rtf1 The process has started.}", "a.rtf")
        started = time.perf_counter()
        assert "Invoice 0" in run_conversion(convert, data, name).text
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure_growth() -> None:
    cases: list[tuple[str, int, Callable[[int], str]]] = [
        ("pdf pages", 100, write_pdf),
        ("docx pages", 100, write_docx),
        ("pptx slides", 100, write_pptx),
        ("xlsx rows of 10", 20_000, lambda count: write_xlsx(count, 10)),
        ("xlsx columns of 50", 1_600, lambda count: write_xlsx(50, count)),
    ]
    if shutil.which("soffice"):
        for suffix in ("odt", "doc", "rtf", "epub"):
            cases.append(
                (f"{suffix} pages", 50, lambda count, suffix=suffix: convert_to(suffix, write_docx(count)))
            )
        for suffix in ("ods", "xls"):
            cases.append(
                (
                    f"{suffix} rows of 10",
                    5_000,
                    lambda count, suffix=suffix: convert_to(suffix, write_xlsx(count, 10)),
                )
            )
    for title, count, make in cases:
        small = time_reading(make(count))
        large = time_reading(make(10 * count))
        figures = f"{count:>7,}{small:>7.2f} s{10 * count:>9,}{large:>7.2f} s{large / small:>7.1f} times"
        print(f"{title:<20}{figures}", flush=True)


def measure_search() -> None:
    Path("many").mkdir()
    originals = [write_pdf(10), write_docx(10), write_pptx(20), write_xlsx(500, 10)]
    for number in range(500):
        original = originals[number % 4]
        shutil.copy(original, f"many/{number}{Path(original).suffix}")
    Path("tools.toml").write_text("tools.search_files.timeout = 600")
    command = [REACTCLI, "tools", "call", "-t", "tools.toml", "search_files", "path=many"]
    first = timed(*command, "pattern=kestrel", expect="No matches")()
    print(f"\nThe first search of 500 documents: {first:.1f} s")
    for pattern, expect in [("kestrel", "No matches"), (r"Invoice 19\b", "in 500 files")]:
        search_again = timed(*command, f"pattern={pattern}", expect=expect)
        print(f"A later one, for {pattern}: {statistics.median(search_again() for _ in range(5)):.2f} s")


if __name__ == "__main__":
    with workbench():
        measure_growth()
        measure_search()
