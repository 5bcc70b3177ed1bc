"""Text that exceeds the context: the model gets its start and end, and searches or pages through the rest."""

import json
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reactcli.core.errors import ToolError
from reactcli.media import pagination
from tests.support.command import run, saved_files, write
from tests.support.documents import make_pdf
from tests.support.model import WIRES, FakeReply, call, failure, results_in

NEEDLE = "ERROR disk quota passed on node kestrel-7"


def write_log(megabytes, name="app.log"):
    """Write a log with NEEDLE in the middle, and return the line number of NEEDLE."""
    line = "2026-03-01T10:00:00Z INFO request served in 12 ms from the caché\n"
    half = int(megabytes * 10**6 / len(line) / 2)
    with open(name, "w", encoding="utf-8") as stream:
        stream.writelines([line * half, f"{NEEDLE}\n", line * half])
    return half + 1


def write_small_config(extra_toml=""):
    """Write an agent file that sets a context of 8,000 tokens, and return its path."""
    return write("small.toml", "".join(f'models."{name}".context = 8000\n' for name in WIRES) + extra_toml)


def read_last_attachment(**arguments):
    """Return a scripted reply that calls read_attachment on the last id that the request offers."""

    def reply(body):
        ids = re.findall(r'read_attachment with id \\"(\w+)', json.dumps(body))
        return call("read_attachment", id=ids[-1], **arguments)

    return reply


def echo_last_result(body):
    return FakeReply(results_in(body)[-1], chunk_size=10**6)


def test_one_line_in_a_50_mb_log_is_found_within_a_small_context(wire, model):
    number = write_log(50)
    model.script(read_last_attachment(search="quota"), echo_last_result)
    done = run("ask", "-t", write_small_config(), "Which node?", "-f", "app.log")
    assert done.stdout == f"{number}\t{NEEDLE}\n[1 matching line]\n" and "app.log is too long" in done.stderr
    assert max(len(json.dumps(body)) for body in model.requests) < 8000 * 2  # at two characters a token
    assert saved_files()[0].stat().st_size < 10_000
    Path("app.log").unlink()
    model.script(read_last_attachment(line=number), echo_last_result)
    assert run("ask", "-c", "And after it?").stdout.startswith(f"{number}\t{NEEDLE}\n{number + 1}\t2026")


@pytest.mark.parametrize("change", [bytes, lambda data: data.replace(b"\n", " 🪵".encode())])
def test_a_search_uses_less_than_three_times_the_file_size_in_memory(change, model, agent):
    write_log(20)
    Path("app.log").write_bytes(change(Path("app.log").read_bytes()))
    assistant = agent(write_small_config())
    assistant("Warm up")
    model.script(read_last_attachment(search="QUOTA pa.+ed"), echo_last_result)
    tracemalloc.start()
    try:
        answer = assistant("Which node?", files="app.log").answer
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert NEEDLE in answer and peak < 3 * 20 * 10**6


@pytest.mark.parametrize("source", ["file", "stdin", "question", "utf-16"])
def test_a_text_just_over_the_context_is_truncated_too(source, model):
    number = write_log(0.05)
    text = Path("app.log").read_text("utf-8")
    Path("app.log").write_text(text, "utf-16" if source == "utf-16" else "utf-8")
    arguments = {"stdin": ["Which node?"], "question": []}.get(source, ["Which node?", "-f", "app.log"])
    model.script(read_last_attachment(search="quota"), echo_last_result)
    done = run(
        "ask",
        "-t",
        write_small_config(),
        *arguments,
        "--record",
        "r.jsonl",
        stdin="" if "-f" in arguments else text,
    )
    assert done.stdout.startswith(f"{number}\t{NEEDLE}") and len(json.dumps(model.requests[0])) < 16_000
    assert "1 observation compared" in run("replay", "r.jsonl").stdout


def test_a_text_that_fits_is_sent_in_full_without_read_attachment(model):
    write_log(0.01)
    run("ask", "-t", write_small_config(), "?", "-f", "app.log")
    assert NEEDLE in model.last and "read_attachment" not in model.last
    write_log(2)
    run("ask", "-t", write("a.toml", "models.test.context = 1000000"), "?", "-f", "app.log")
    assert NEEDLE in model.last and "read_attachment" not in model.last


def test_an_unknown_context_is_learnt_from_the_server(model, agent):
    write_log(0.5)
    model.script(lambda body: failure(400, "Prompt too long") if len(json.dumps(body)) > 50_000 else "Fine.")
    assistant = agent()
    assert [assistant("?", files="app.log").answer, assistant("More").answer] == ["Fine."] * 2
    assert len(model.requests) == 3 and "read_attachment" in model.last


@pytest.mark.parametrize("count", [40, 1200])
def test_a_large_directory_is_bundled_into_one_text_that_names_its_files(count, model, agent):
    for number in range(count):
        write(f"src/m{number:04}.py", "pass\n" * 200 + f"marker = {number}")
    model.script(read_last_attachment(search="marker = 27$"), echo_last_result)
    answer = agent(write_small_config())("Where?", files="src").answer
    assert answer.startswith('<file name="src/m0027.py">\n') and "src/m0001.py (205)" in model.last
    assert len(json.dumps(model.requests[0])) < 16_000


def test_a_long_pdf_is_searched_as_text(model, agent):
    make_pdf(pages=["Nothing here.\n" * 40] * 60 + [NEEDLE] + ["Nothing here.\n" * 40] * 9)
    model.script(read_last_attachment(search="quota"), echo_last_result)
    assert agent(write_small_config())("?", files="a.pdf").answer.startswith("[page 61]\n")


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
def test_a_truncated_observation_can_be_searched(first, model, agent):
    number = write_log(1)
    model.script(first, read_last_attachment(search="quota"), echo_last_result)
    result = agent("shell", "read_file", whole_log, log_lines, allow=["*"])("?")
    assert NEEDLE not in result.steps[0].calls[0].observation
    assert result.answer.startswith(f"{number}\t{NEEDLE}")


def test_read_attachment_is_exempt_from_the_flow(model, agent):
    write_log(1)
    model.script(
        call("whole_log"), read_last_attachment(search="quota"), call("calculate", expression="1"), "Done."
    )
    result = agent(whole_log, "calculate", start="whole_log", flow={"whole_log": ["calculate"]})("?")
    assert [item.ok for step in result.steps for item in step.calls] == [True] * 3
    assert len(model.requests[2]["tools"]) == 2


def test_an_api_key_in_a_long_text_is_neither_saved_nor_sent(model, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "kestrel-7")
    write_log(2)
    model.script(call("shell", command="cat app.log"), read_last_attachment(search="quota"), echo_last_result)
    done = run("ask", "-t", write("a.toml", "[tools.shell]"), "--yes", "?", "-f", "app.log")
    assert "node [key hidden]" in done.stdout
    assert not any(b"kestrel" in path.read_bytes() for path in saved_files()[0].parent.glob("*.files/*"))


@given(st.text("ab é🪵\n", min_size=1, max_size=300), st.integers(8, 60))
def test_paging_returns_the_whole_text(text, max_bytes):
    position = {"line": 1, "column": 1}
    lines = {}
    while position:
        *shown, note = pagination.read_page(
            text.encode(), max_bytes=max_bytes, **{"column": 1, **position}
        ).split("\n")
        for number, _, part in (line.partition("\t") for line in shown):
            lines[number] = lines.get(number, "") + part
        position = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", note)}
    assert [line.rstrip() for line in lines.values()] == [line.rstrip() for line in text.splitlines()]


@given(
    st.lists(st.text("abÉ ", max_size=9), min_size=1, max_size=40), st.sampled_from(["a", "^b", "éa", "a$"])
)
def test_search_finds_the_matching_lines_across_chunks(lines, pattern):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pagination, "_CHUNK_BYTES", 20)
        found = pagination.search("\r\n".join([*lines, "."]).encode(), pattern, 1, 1, 10_000)
    expected = [number for number, line in enumerate(lines, 1) if re.search(pattern, line, re.IGNORECASE)]
    assert list(map(int, re.findall(r"(?m)^(\d+)\t", found))) == expected


def test_search_counts_all_matches_and_says_where_to_continue():
    text = b"[error] f(x\n" * 1000
    assert pagination.search(text, "[error]", 1, 1, 100).endswith(
        "[7 of 1,000 matches. Search again with line=8.]"
    )
    assert pagination.search(text, "f(x", 1000, 1, 100) == "1000\t[error] f(x\n[1 matching line]"
    with pytest.raises(ToolError, match="The last is 1000"):
        pagination.read_page(text, 1001, 1, 100)


def test_many_pdfs_are_searched_as_one(model, agent):
    Path("in").mkdir()
    for number in range(150):
        make_pdf(f"in/{number}.pdf", [f"Invoice {number}.\n" + "Some terms.\n" * 20])
    model.script(read_last_attachment(search="Invoice 77."), echo_last_result)
    assert '<file name="in/77.pdf"' in agent(write_small_config())("?", files="in").answer
    assert len(json.dumps(model.requests[0])) < 16_000


@pytest.mark.parametrize("lines", [50, 500], ids=["under 1 MB", "over 1 MB"])
def test_the_model_is_told_how_many_files_a_directory_has(model, agent, lines):
    for number in range(350):
        write(f"notes/{number}.md", "Some words.\n" * lines)
    for number in range(150):
        make_pdf(f"notes/{number}.pdf")
    write("notes/.env", "TOKEN=abc")
    agent(write_small_config())("How many?", files="notes")
    assert '<file name=\\"500 files\\"' in model.last


def test_a_long_question_with_a_long_file_is_truncated_as_one_text(model, agent):
    write_log(0.09)
    model.script(read_last_attachment(search="quota"), echo_last_result)
    assert NEEDLE in agent(write_small_config())("Why? " * 14_000, files="app.log").answer
    assert len(json.dumps(model.requests[0])) < 16_000


def test_each_row_of_a_batch_learns_the_context_for_itself(model):
    write_log(0.3)
    model.script(lambda body: failure(400, "Prompt too long") if len(json.dumps(body)) > 50_000 else "Fine.")
    run("batch", write("q.csv", "question,f\n" + "Why?,app.log\n" * 16), "--attach", "f", "-j", 16)
    assert len(model.requests) == 32


@pytest.mark.parametrize(("pattern", "count"), [("error", 2), ("^$", 1), ("r$|nothing", 2), ("[$]5", 1)])
def test_a_line_counts_once_whatever_its_line_ending(pattern, count):
    text = (b"error " + b"." * 300 + b" error\r\n") * 2 + b"\r\n$5\r\n"
    assert f"[{count} matching line" in pagination.search(text, pattern, 1, 1, 10_000)
