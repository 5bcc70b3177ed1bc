"""Detecting encodings, decoding damaged text, and rejecting binary data."""

import os
from pathlib import Path

import pytest

from reactcli import ReactError
from reactcli.core.text_encoding import decode
from tests.support.command import run
from tests.support.documents import MINIMAL


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("今天天气很好，我们一起去公园散步吧。", "gbk"),
        ("今日はいい天気ですね。", "cp932"),
        ("오늘 날씨가 좋습니다.", "cp949"),
        ("Какая сегодня погода?", "cp1251"),
        ("It costs £5", "cp1252"),
        ("id,说明\n1,模式\n2,状态\n3,时间", "gbk"),
        ("plain " * 100_000 + "naïve", "cp1252"),
    ],
    ids=lambda value: value[-8:],
)
def test_a_legacy_encoding_is_decoded_with_a_warning_that_names_it(text, encoding):
    warnings = []
    assert decode(text.encode(encoding), "a.txt", warnings.append) == text
    assert len(warnings) == 1 and "a.txt is not UTF-8; reading it as" in warnings[0]


@pytest.mark.parametrize("text", ["a+ADw-b ~{ab~}", "GIF89a is what?", "\x1b[31mé\x08\x07", ""])
def test_utf_8_is_never_detected_as_another_encoding(text):
    assert decode(text.encode(), "a.txt", pytest.fail) == text


def test_nul_separated_names_are_rejected_as_input_but_escaped_in_command_output(load):
    with pytest.raises(ReactError, match="NUL"):
        decode(b"1\x002\x003\x004\x00", "stdin")
    result = load("[tools.shell]")("shell", command="touch 1 2 3 4; find 1 2 3 4 -print0")
    assert result.text == r"1\02\03\04\0"


def test_one_invalid_byte_becomes_one_replacement_character():
    warnings = []
    text = decode((MINIMAL / "stray-byte.txt").read_bytes(), "a.txt", warnings.append)
    assert text == "Grüße aus Köln, 5 €\n" * 200 + "it\ufffds\n" and "not UTF-8" in warnings[0]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Köln".encode() + b" it\x92s", "Köln it\ufffds"),
        ("日本語の文".encode()[:-1] + b"\nend", "日本語の\ufffd\nend"),
        (b"\xef\xbb\xbf" + "Größe".encode() + b"\xff", "Größe\ufffd"),
        (b"line\n" * 50 + b"\0" + b"line\n", "line\n" * 50 + "\ufffdline\n"),
        (b"start\n" + bytes(100_001) + "ënd\n".encode(), "start\n\ufffdënd\n"),
        ("Zoë Müller".encode() + b" \x92" * 3, "Zoë Müller" + " \ufffd" * 3),
        (b"start\n\0\0\0end\n", "start\n\ufffdend\n"),
        (bytes(4096) + b"after a rotation\n", "\ufffdafter a rotation\n"),
        ("start\n\0\0\0\0ënd".encode("utf-16"), "start\n\ufffdënd"),
    ],
    ids=range(9),
)
def test_invalid_bytes_do_not_affect_the_surrounding_text(data, text):
    assert decode(data, "a.log") == text


@pytest.mark.parametrize("copies", [1, 2000], ids=["small", "over 10 MB"])
def test_a_log_with_a_run_of_nuls_is_read_as_text(copies, model, load):
    log = (MINIMAL / "crash.log").read_bytes()
    Path("crash.log").write_bytes(log * copies + b"the last line\n")
    run("ask", "Why?", "-f", "crash.log")
    assert "the last line" in model.last and "has some bytes that are not UTF-8" in model.last
    call_tool = load("[tools.read_file]\n[tools.search_files]")
    assert "the last line" in call_tool("read_file", path="crash.log").text
    assert call_tool("search_files", pattern="the last line").text.startswith("crash.log:")


def test_a_rotated_log_with_leading_nuls_is_searched(load):
    Path("a.log").write_bytes(bytes(3_000_000) + b"a kestrel\n")
    assert load("[tools.search_files]")("search_files", pattern="kestrel").text == "a.log:1: \ufffda kestrel"


@pytest.mark.parametrize(
    "data",
    [b"".join(number.to_bytes(8, "little") for number in range(40, 90)), bytes(100_000) + b"ab"],
    ids=range(2),
)
def test_binary_data_that_is_mostly_nuls_is_rejected(data):
    with pytest.raises(ReactError, match="binary"):
        decode(data, "a.bin")


def test_the_model_is_told_that_an_encoding_is_a_guess(model):
    Path("a.csv").write_bytes("Größe;Preis\n1;5 €".encode("cp1252"))
    run("ask", "Sum?", "-f", "a.csv")
    assert "Größe;Preis" in model.last and "reading it as Windows-1252" in model.last


def test_the_warning_about_an_argument_names_its_flag(model):
    result = run("ask", "Price?", "-i", os.fsdecode("It costs £5".encode("cp1252")))
    assert "The text of --instructions is not UTF-8" in result.stderr
    assert "The question" not in result.stderr
