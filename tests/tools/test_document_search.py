"""`search_files` in PDFs and office documents, and its cache."""

import os
import shutil
import stat
import time
from pathlib import Path

import pytest

from reactcli.media import document_cache
from reactcli.tools.builtin import document_search
from tests.support.command import run, shell, write
from tests.support.documents import LIBREOFFICE, make_docx, make_pdf, make_xlsx, truncate_file, write_raw_file
from tests.support.model import call, results_in

TOOLS = "[tools.search_files]\n[tools.read_file]"


def cached_files():
    return list(Path(os.environ["REACTCLI_HOME"], "document-cache").glob("*"))


@pytest.mark.parametrize("pattern", ["30 days", r"(?<=~)30\sdays"], ids=["through git", "without git"])
def test_every_format_is_searched_with_the_location_of_each_match(load, pattern):
    shutil.copytree(LIBREOFFICE, ".", dirs_exist_ok=True)
    shell("git init -q .")
    use = load(TOOLS)
    matches = [line.split(":", 2) for line in use("search_files", pattern=pattern).text.splitlines()]
    assert [name for name, _, _ in matches] == sorted(os.listdir(LIBREOFFICE))
    for name, line, text in matches:
        location = {"costs": "[sheet Costs] ", "talk": "[slide 1] "}.get(name.partition(".")[0], "")
        location = "[page 1] " if name.endswith("pdf") else location
        line_text = use("read_file", path=name, start_line=int(line), end_line=int(line)).text.splitlines()[0]
        assert text == f" {location}{line_text}"


def test_a_match_on_a_later_page_is_found_when_path_is_a_file(load):
    make_pdf(pages=["Nothing.", "Nothing.", "A kestrel."])
    assert load(TOOLS)("search_files", pattern="kestrel", path="a.pdf").text == "a.pdf:8: [page 3] A kestrel."


def test_bold_does_not_hide_a_phrase(load):
    from docx import Document

    document = Document()
    document.add_paragraph("Pay within ").add_run("30 days").bold = True
    document.save("a.docx")
    assert load(TOOLS)("search_files", pattern="within 30").text == "a.docx:1: Pay within 30 days"


def test_the_model_is_told_what_could_not_be_searched(load):
    make_pdf("locked.pdf", encrypt="secret")
    make_pdf("scan.pdf", ["Cover.", None])
    truncate_file(make_docx("short.docx"))
    make_xlsx()
    use = load(TOOLS)
    for pattern, start in [("Oak", "a.xlsx:3: [sheet Sales]"), ("kestrel", "No matches.")]:
        text = use("search_files", pattern=pattern).text
        assert text.startswith(start) and "locked.pdf: it is encrypted" in text
        assert "scan.pdf: it has no text on page 2" in text and "short.docx: it is damaged" in text


def test_a_search_without_matches_mentions_hidden_sheets_and_mislabelled_files(load):
    make_xlsx()
    write_raw_file("junk.docx", b"\1\0\2\0" * 50)
    use = load(TOOLS)
    missed = use("search_files", pattern="private").text
    assert "a.xlsx: The hidden sheet 'Salaries'" in missed
    assert "junk.docx: it is not a document" in use("search_files", pattern="private", path="junk.docx").text
    assert "Salaries" not in use("search_files", pattern="Oak").text


def test_a_word_that_is_hyphenated_at_the_end_of_a_line_is_found(load):
    make_pdf(pages=["Notice of termi-\nnation is due."])
    assert "[page 1] Notice of termination" in load(TOOLS)("search_files", pattern="termination").text


def test_write_file_does_not_overwrite_a_document_with_plain_text(load):
    before = make_docx().read_bytes()
    result = load("[tools.write_file]")("write_file", path="a.docx", content="# Report")
    assert "plain text would destroy" in result.text and Path("a.docx").read_bytes() == before


def test_a_document_is_converted_once_until_it_changes(load, monkeypatch):
    converted = []
    convert = document_cache.run_conversion
    monkeypatch.setattr(
        document_cache, "run_conversion", lambda *arguments: converted.append(1) or convert(*arguments)
    )
    use, file = load(TOOLS), make_pdf(pages=["Old."])
    assert "Old." in use("search_files", pattern="Old").text and use("search_files", pattern="New").ok
    assert len(converted) == 1
    before = file.stat()
    os.utime(make_pdf(pages=["New."]), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "New." in use("search_files", pattern="New").text and len(converted) == 2


def test_a_search_that_runs_out_of_time_reports_it_and_the_next_resumes(load, monkeypatch):
    from types import SimpleNamespace

    for name in ("a.pdf", "b.pdf"):
        make_pdf(name)
    clock = iter(range(0, 1000, 20))
    monkeypatch.setattr(document_search, "time", SimpleNamespace(monotonic=clock.__next__))
    use = load(TOOLS)
    assert "ran out before 1 document" in use("search_files", pattern="total").text
    assert use("search_files", pattern="total").text.count("The total") == 2


@pytest.fixture
def search(model):
    write("tools.toml", TOOLS)

    def ask(*flags, **options):
        model.script(call("search_files", pattern="total"), "Done.")
        run("ask", "-t", "tools.toml", *flags, "Find it", **options)
        return results_in(model.requests[-1])[0]

    return ask


def test_the_cache_is_private_holds_no_secrets_and_is_reused_by_the_next_run(search):
    key = "sk-proj-0123456789abcdefghijklmnop"
    make_pdf(pages=[f"The total. {key}"])
    first = search(env={"GITHUB_TOKEN": key})
    (entry,) = cached_files()
    assert stat.S_IMODE(entry.parent.stat().st_mode) == 0o700 and stat.S_IMODE(entry.stat().st_mode) == 0o600
    assert key not in entry.read_text()
    entry.write_text(entry.read_text().replace("The total.", "The cached total."))
    assert "The cached total." in search()
    entry.write_text("{damaged")
    assert search(env={"GITHUB_TOKEN": key}) == first


def test_no_cache_is_written_under_no_save_or_by_an_unsaved_agent(search, model, agent):
    make_pdf()
    assert "4217" in search("--no-save")
    model.script(call("search_files", pattern="total"), "Done.")
    assert "4217" in agent("search_files")("Find it").steps[0].calls[0].observation
    assert not cached_files()


def test_old_entries_are_removed(search):
    make_pdf()
    search()
    (old,) = cached_files()
    os.utime(old, (0, time.time() - 31 * 24 * 3600))
    Path("a.pdf").rename("b.pdf")
    search()
    assert len(cached_files()) == 1 and not old.exists()


def test_a_denied_document_is_not_searched(load):
    make_pdf("open.pdf")
    make_pdf("closed.pdf")
    text = load(f'{TOOLS}\ndeny = ["closed.pdf"]')("search_files", pattern="total").text
    assert "open.pdf" in text and "closed" not in text
