"""From bytes to text."""

import pytest

from reactcli import ReactError
from reactcli.core.decoding import decode


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("今天天气很好，我们一起去公园散步吧。", "gbk"),
        ("今日はいい天気ですね。", "cp932"),
        ("오늘 날씨가 좋습니다.", "cp949"),
        ("Какая сегодня погода?", "cp1251"),
        ("It costs £5", "cp1252"),
        ("plain " * 100_000 + "naïve", "cp1252"),
    ],
    ids=lambda value: value[-8:],
)
def test_an_older_encoding_is_read_with_a_warning_that_names_it(text, encoding):
    warnings = []
    assert decode(text.encode(encoding), "a.txt", warnings.append) == text
    assert len(warnings) == 1 and "a.txt is not UTF-8; reading it as" in warnings[0]


@pytest.mark.parametrize("text", ["a+ADw-b ~{ab~}", "GIF89a is what?", "\x1b[31mé\x08\x07", ""])
def test_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode(), "a.txt", pytest.fail) == text


def test_names_parted_by_nul_are_refused_as_input_and_shown_as_output(load):
    with pytest.raises(ReactError, match="NUL"):
        decode(b"1\x002\x003\x004\x00", "stdin")
    result = load("[tools.shell]")("shell", command="touch 1 2 3 4; find 1 2 3 4 -print0")
    assert result.text == r"1\02\03\04\0"
