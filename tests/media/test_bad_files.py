"""An unreadable file is reported with its name and the cause, and does not affect other files."""

import os
import random
import resource
import signal
import time
import zipfile
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.media.converter import run_conversion
from reactcli.media.loader import load_attachment
from tests.support.command import run, write
from tests.support.documents import (
    LIBREOFFICE,
    MINIMAL,
    make_image,
    make_pdf,
    make_xlsx,
    patch_archive,
    read_as_text,
    truncate_file,
    write_raw_file,
)
from tests.support.model import call

ENCRYPTED = LIBREOFFICE.with_name("encrypted")


def copy_sample(source, name=None):
    return write_raw_file(name or source.name, source.read_bytes())


def pad_archive(source, megabytes, part="padding.xml"):
    """Copy an archive and add a large part that compresses to almost nothing."""
    with (
        zipfile.ZipFile(file := copy_sample(source), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(part, "w") as stream,
    ):
        for _ in range(megabytes):
            stream.write(b" " * 10**6)
    return file


def make_plain_zip(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("notes.txt", "Hello")
    return Path(name)


def make_ods_with_repeated_cells():
    row = b'<table:table-row table:number-rows-repeated="1000000">'
    row += b'<table:table-cell table:number-columns-repeated="9000"'
    row += b' office:value-type="float" office:value="1"/></table:table-row><table:table-row '
    return patch_archive(LIBREOFFICE / "costs.ods", "content.xml", b"<table:table-row ", row)


def make_xlsx_with_distant_cells():
    from xlsxwriter import Workbook

    with Workbook("a.xlsx") as book:
        book.add_worksheet().write_column(0, 16_000, range(700))
    return Path("a.xlsx")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: make_pdf(encrypt="secret"), "encrypted"),
        *[(lambda file=file: copy_sample(file), "encrypted") for file in sorted(ENCRYPTED.iterdir())],
        *[
            (lambda file=file: truncate_file(copy_sample(file)), "truncated")
            for file in sorted(LIBREOFFICE.iterdir())
        ],
        (lambda: write_raw_file("a.pdf", b"%PDF-1.7\nnonsense\n%%EOF"), "damaged"),
        (lambda: write("a.pdf", "<html>Please log in</html>"), "named as PDF"),
        (lambda: write("a.png", ""), "empty"),
        (lambda: write("a.doc", ""), "empty"),
        (lambda: write("a.xlsx", "a,b"), "named as XLSX"),
        (lambda: write("a.odt", "Hello"), "named as ODT"),
        (lambda: make_plain_zip("a.pptx"), "a zip archive that is no document"),
        (lambda: truncate_file(make_image(size=(900, 900))), "damaged"),
        (lambda: truncate_file(make_image("a.jpg", size=(900, 900))), "damaged"),
        (lambda: make_image(size=(11_000, 11_000), mode="1", colour=0), "120 megapixels"),
        (lambda: make_image(size=(15_000, 15_000), mode="1", colour=0), "120 megapixels"),
        (lambda: patch_archive(MINIMAL / "field.docx", "word/document.xml", b"</w:body>", b""), "damaged"),
        (
            lambda: patch_archive(LIBREOFFICE / "talk.pptx", "ppt/slides/slide3.xml", b"</p:sld>", b""),
            "damaged",
        ),
        (
            lambda: patch_archive(LIBREOFFICE / "costs.xlsx", "xl/worksheets/sheet1.xml", b"</row>", b""),
            "damaged",
        ),
        (lambda: pad_archive(MINIMAL / "field.docx", 101), "100 MB, unpacked"),
        (lambda: pad_archive(LIBREOFFICE / "contract.epub", 101), "100 MB, unpacked"),
        (lambda: pad_archive(MINIMAL / "link.xlsx", 201), "200 MB, unpacked"),
        (lambda: pad_archive(LIBREOFFICE / "talk.pptx", 1001, "ppt/media/film.mp4"), "1,000 MB, unpacked"),
        (make_ods_with_repeated_cells, "over a limit"),
        (make_xlsx_with_distant_cells, "10,000,000 cells"),
        (lambda: write_raw_file("a.doc", b"\xd0\xcf\x11\xe0" + bytes(99)), "damaged"),
        (lambda: write_raw_file("a.heic", b"\0\0\0\x18ftypheic"), "Export it as JPEG"),
        (lambda: write_raw_file("a.txt", random.Random(1).randbytes(999)), "binary"),
        (lambda: write_raw_file("a.log", bytes(4096)), "binary"),
    ],
)
def test_a_bad_file_is_reported_with_its_name_and_the_cause(make, cause, model, agent):
    file = make()
    with pytest.raises(ReactError, match=f"{file.name} .*{cause}"):
        agent()("?", files=file)
    model.script(call("read_file", path=file.name), "I cannot.")
    (failed,) = agent("read_file")("?").steps[0].calls
    assert not failed.ok and cause in failed.observation and len(model.requests) == 2


@pytest.mark.parametrize(
    ("source", "name", "kind"),
    [("contract.rtf", "a.doc", "RTF"), ("costs.xls", "a.xlsx", "XLS"), ("contract.odt", "a.txt", "ODT")],
)
def test_a_document_with_the_wrong_extension_is_read_by_its_content(source, name, kind):
    warnings = []
    text = load_attachment((LIBREOFFICE / source).read_bytes(), name, warnings.append).read().decode()
    assert (
        text == read_as_text(LIBREOFFICE / source)
        and f"{name} is {kind} in spite of its name" in warnings[-1]
    )


def test_a_text_export_with_an_xls_extension_is_read_as_text():
    warnings = []
    assert load_attachment(b"a\tb\n1\t2", "a.xls", warnings.append).read() == b"a\tb\n1\t2"
    assert "plain text in spite of its name" in warnings[0]


def test_a_text_that_mentions_the_pdf_signature_is_read_as_text():
    assert load_attachment(b"A PDF begins with %PDF-1.7", "notes.md").is_text


def test_bad_files_in_a_directory_are_skipped_even_with_little_memory_and_time(model):
    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (600 * 10**6,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    pad_archive(LIBREOFFICE / "talk.pptx", 1001)
    copy_sample(ENCRYPTED / "secret.docx")
    truncate_file(copy_sample(LIBREOFFICE / "contract.doc"))
    make_ods_with_repeated_cells()
    write(".env", "TOKEN=abc")
    make_xlsx("z.xlsx")
    done = run("ask", "Read", "-f", ".", preexec_fn=set_resource_limits)
    skipped_list = model.last.partition("files that are left out")[2]
    for cause in (
        "talk.pptx is over",
        "secret.docx is encrypted",
        "contract.doc is damaged",
        "costs.ods is over",
    ):
        assert cause in skipped_list and cause in done.stderr
    assert (
        "1 file that may hold keys" in skipped_list and "Oak, old" in model.last and "abc" not in model.last
    )


def crash(data, name):
    os.kill(os.getpid(), signal.SIGABRT)


def hang(data, name):
    time.sleep(3600)


def exhaust_memory(data, name):
    return len(bytearray(10**15))


def measure(data, name):
    return len(data)


@pytest.mark.parametrize(
    ("converter", "seconds", "cause"),
    [(crash, 60, "converter crashed"), (hang, 0.2, "takes over 0.2 s"), (exhaust_memory, 60, "memory")],
)
def test_a_converter_failure_does_not_affect_the_next_file(converter, seconds, cause):
    with pytest.raises(ReactError, match=f"a.xls .*{cause}"):
        run_conversion(converter, b"", "a.xls", seconds)
    assert run_conversion(measure, b"abc", "b.xls") == 3


def test_a_project_module_cannot_shadow_a_converter_library(model):
    write("anydoc.py", "open('/dev/stderr', 'w').write('imported'); raise SystemExit")
    write("mine.py", "def one() -> int:\n    return 1")
    write("tools.toml", '[tools.read_file]\n[tools.one]\npython = "mine.py:one"')
    model.script(call("read_file", path=copy_sample(MINIMAL / "field.docx").name), "Done.")
    run("ask", "-t", "tools.toml", "Read")
    assert "Total: 4711 eur" in model.last
