"""Text that does not fit: the model gets its ends, and searches or pages the rest."""

import json
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reactcli.core.errors import ToolError
from reactcli.media import paging
from tests.support.command import run, saved_files, write
from tests.support.documents import pdf
from tests.support.model import WIRES, Say, call, failure, results_in

NEEDLE = "ERROR disk quota passed on node kestrel-7"


def log(megabytes, name="app.log"):
    """Gives the number of the one line that differs."""
    line = "2026-03-01T10:00:00Z INFO request served in 12 ms from the caché\n"
    half = int(megabytes * 10**6 / len(line) / 2)
    with open(name, "w", encoding="utf-8") as stream:
        stream.writelines([line * half, f"{NEEDLE}\n", line * half])
    return half + 1


def small(more=""):
    return write("small.toml", "".join(f'models."{name}".context = 8000\n' for name in WIRES) + more)


def reads(**arguments):
    def reply(body):
        ids = re.findall(r'read_attachment with id \\"(\w+)', json.dumps(body))
        return call("read_attachment", id=ids[-1], **arguments)

    return reply


def repeats_the_result(body):
    return Say(results_in(body)[-1], piece=10**6)


def test_one_line_in_a_50_mb_log_is_found_within_a_small_context(wire, model):
    number = log(50)
    model.script(reads(search="quota"), repeats_the_result)
    done = run("ask", "-t", small(), "Which node?", "-f", "app.log")
    assert done.stdout == f"{number}\t{NEEDLE}\n[1 matching line]\n" and "app.log is too long" in done.stderr
    assert max(len(json.dumps(each)) for each in model.requests) < 8000 * 2  # at two characters a token
    assert saved_files()[0].stat().st_size < 10_000
    Path("app.log").unlink()
    model.script(reads(line=number), repeats_the_result)
    assert run("ask", "-c", "And after it?").stdout.startswith(f"{number}\t{NEEDLE}\n{number + 1}\t2026")


@pytest.mark.parametrize("change", [bytes, lambda data: data.replace(b"\n", " 🪵".encode())])
def test_it_takes_less_than_three_times_the_files_size_in_memory(change, model, agent):
    log(20)
    Path("app.log").write_bytes(change(Path("app.log").read_bytes()))
    talker = agent(small())
    talker("Warm up")
    model.script(reads(search="QUOTA pa.+ed"), repeats_the_result)
    tracemalloc.start()
    try:
        answer, peak = talker("Which node?", files="app.log").answer, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert NEEDLE in answer and peak < 3 * 20 * 10**6


@pytest.mark.parametrize("way", ["file", "stdin", "question", "utf-16"])
def test_a_text_just_past_the_context_is_cut_too(way, model):
    number, text = log(0.05), Path("app.log").read_text("utf-8")
    Path("app.log").write_text(text, "utf-16" if way == "utf-16" else "utf-8")
    words = {"stdin": ["Which node?"], "question": []}.get(way, ["Which node?", "-f", "app.log"])
    model.script(reads(search="quota"), repeats_the_result)
    done = run("ask", "-t", small(), *words, "--record", "r.jsonl", stdin="" if "-f" in words else text)
    assert done.stdout.startswith(f"{number}\t{NEEDLE}") and len(json.dumps(model.requests[0])) < 16_000
    assert "1 observation compared" in run("replay", "r.jsonl").stdout


def test_a_text_that_fits_is_sent_whole_and_brings_no_tool(model):
    log(0.01)
    run("ask", "-t", small(), "?", "-f", "app.log")
    assert NEEDLE in model.last and "read_attachment" not in model.last
    log(2)
    run("ask", "-t", write("a.toml", "models.test.context = 1000000"), "?", "-f", "app.log")
    assert NEEDLE in model.last and "read_attachment" not in model.last


def test_an_unknown_context_is_learnt_from_the_server(model, agent):
    log(0.5)
    model.script(lambda body: failure(400, "Prompt too long") if len(json.dumps(body)) > 50_000 else "Fine.")
    talker = agent()
    assert [talker("?", files="app.log").answer, talker("More").answer] == ["Fine."] * 2
    assert len(model.requests) == 3 and "read_attachment" in model.last


@pytest.mark.parametrize("count", [40, 1200])
def test_a_large_folder_is_one_text_that_names_its_files(count, model, agent):
    for number in range(count):
        write(f"src/m{number:04}.py", "pass\n" * 200 + f"marker = {number}")
    model.script(reads(search="marker = 27$"), repeats_the_result)
    answer = agent(small())("Where?", files="src").answer
    assert answer.startswith('<file name="src/m0027.py">\n') and "src/m0001.py (205)" in model.last
    assert len(json.dumps(model.requests[0])) < 16_000


def test_a_long_pdf_is_searched_as_text(model, agent):
    pdf(pages=["Nothing here.\n" * 40] * 60 + [NEEDLE] + ["Nothing here.\n" * 40] * 9)
    model.script(reads(search="quota"), repeats_the_result)
    assert agent(small())("?", files="a.pdf").answer.startswith("[page 61]\n")


def whole_log():
    return Path("app.log").read_text("utf-8")


def log_lines():
    yield from whole_log().splitlines()


@pytest.mark.parametrize(
    "first",
    [
        call("shell", command="cat app.log"),
        call("read_file", path="app.log"),
        call("whole_log"),
        call("log_lines"),
    ],
)
def test_a_clipped_observation_can_be_searched(first, model, agent):
    number = log(1)
    model.script(first, reads(search="quota"), repeats_the_result)
    result = agent("shell", "read_file", whole_log, log_lines, allow=["*"])("?")
    assert NEEDLE not in result.steps[0].calls[0].observation
    assert result.answer.startswith(f"{number}\t{NEEDLE}")


def test_the_reader_stands_outside_the_flow(model, agent):
    log(1)
    model.script(call("whole_log"), reads(search="quota"), call("calculate", expression="1"), "Done.")
    result = agent(whole_log, "calculate", start="whole_log", flow={"whole_log": ["calculate"]})("?")
    assert [each.ok for step in result.steps for each in step.calls] == [True] * 3
    assert len(model.requests[2]["tools"]) == 2


def test_a_key_in_a_long_text_is_neither_kept_nor_sent(model, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "kestrel-7")
    log(2)
    model.script(call("shell", command="cat app.log"), reads(search="quota"), repeats_the_result)
    done = run("ask", "-t", write("a.toml", "[tools.shell]"), "--yes", "?", "-f", "app.log")
    assert "node [key hidden]" in done.stdout
    assert not any(b"kestrel" in each.read_bytes() for each in saved_files()[0].parent.glob("*.files/*"))


@given(st.text("ab é🪵\n", min_size=1, max_size=300), st.integers(8, 60))
def test_paging_gives_all_of_a_text(text, room):
    place, lines = {"line": 1, "column": 1}, {}
    while place:
        *shown, note = paging.page(text.encode(), room=room, **{"column": 1, **place}).split("\n")
        for number, _, part in (each.partition("\t") for each in shown):
            lines[number] = lines.get(number, "") + part
        place = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", note)}
    assert [each.rstrip() for each in lines.values()] == [each.rstrip() for each in text.splitlines()]


@given(
    st.lists(st.text("abÉ ", max_size=9), min_size=1, max_size=40), st.sampled_from(["a", "^b", "éa", "a$"])
)
def test_search_finds_the_lines_that_match_across_pieces(lines, wanted):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paging, "_PIECE", 20)
        found = paging.search("\r\n".join([*lines, "."]).encode(), wanted, 1, 1, 10_000)
    expected = [number for number, line in enumerate(lines, 1) if re.search(wanted, line, re.IGNORECASE)]
    assert list(map(int, re.findall(r"(?m)^(\d+)\t", found))) == expected


def test_search_counts_all_and_says_where_to_go_on():
    text = b"[error] f(x\n" * 1000
    assert paging.search(text, "[error]", 1, 1, 100).endswith(
        "[7 of 1,000 matches. Search again with line=8.]"
    )
    assert paging.search(text, "f(x", 1000, 1, 100) == "1000\t[error] f(x\n[1 matching line]"
    with pytest.raises(ToolError, match="The last is 1000"):
        paging.page(text, 1001, 1, 100)


def test_many_pdfs_are_searched_as_one(model, agent):
    Path("in").mkdir()
    for number in range(150):
        pdf(f"in/{number}.pdf", [f"Invoice {number}.\n" + "Some terms.\n" * 20])
    model.script(reads(search="Invoice 77."), repeats_the_result)
    assert '<file name="in/77.pdf"' in agent(small())("?", files="in").answer
    assert len(json.dumps(model.requests[0])) < 16_000


@pytest.mark.parametrize("lines", [50, 500], ids=["under 1 MB", "over 1 MB"])
def test_the_model_is_told_how_many_files_a_directory_has(model, agent, lines):
    for number in range(350):
        write(f"notes/{number}.md", "Some words.\n" * lines)
    for number in range(150):
        pdf(f"notes/{number}.pdf")
    write("notes/.env", "TOKEN=abc")
    agent(small())("How many?", files="notes")
    assert '<file name=\\"500 files\\"' in model.last


def test_a_long_question_with_a_long_file_is_cut_as_one(model, agent):
    log(0.09)
    model.script(reads(search="quota"), repeats_the_result)
    assert NEEDLE in agent(small())("Why? " * 14_000, files="app.log").answer
    assert len(json.dumps(model.requests[0])) < 16_000


def test_each_row_of_a_batch_learns_the_context_for_itself(model):
    log(0.3)
    model.script(lambda body: failure(400, "Prompt too long") if len(json.dumps(body)) > 50_000 else "Fine.")
    run("batch", write("q.csv", "question,f\n" + "Why?,app.log\n" * 16), "--attach", "f", "-j", 16)
    assert len(model.requests) == 32


@pytest.mark.parametrize(("wanted", "count"), [("error", 2), ("^$", 1), ("r$|nothing", 2), ("[$]5", 1)])
def test_a_line_counts_once_whatever_it_ends_in(wanted, count):
    text = (b"error " + b"." * 300 + b" error\r\n") * 2 + b"\r\n$5\r\n"
    assert f"[{count} matching line" in paging.search(text, wanted, 1, 1, 10_000)
