"""A command's output reaches the model as a terminal would finally display it."""

import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reactcli.media.terminal import TerminalRenderer, render_terminal_output
from tests.support.command import run, write

PROGRESS_BAR = (
    r"""for n in $(seq 0 500); do printf '\r\033[32m%3d%%\033[0m [#####]' $((n / 5)); done; echo; echo done"""
)


def test_a_progress_bar_leaves_its_last_frame(load):
    assert load("[tools.shell]")("shell", command=PROGRESS_BAR).text == "100% [#####]\ndone"


def test_a_command_tool_and_a_command_that_times_out_are_shown_the_same_way(load):
    write("bar.sh", PROGRESS_BAR)
    use = load(
        '[tools.shell]\ntimeout = 2\n[tools.bar]\ndescription = "A bar."\ncommand = ["bash", "bar.sh"]'
    )
    assert use("bar").text == "100% [#####]\ndone"
    assert "Output so far:\n100% [#####]\ndone" in use("shell", command=f"{PROGRESS_BAR}; sleep 600").text


def test_a_secret_split_by_colour_codes_is_still_masked(load, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "abcdef0123456789abcdef0123")
    result = load("[tools.shell]")(
        "shell", command="echo abcdef0123456789abcdef0123 | grep --color=always 456"
    )
    assert result.text == "[key hidden]"


def test_a_partly_overwritten_secret_is_still_masked(load, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", key := "abcdef0123456789abcdef0123")
    assert "6789" not in load("[tools.shell]")("shell", command=rf"printf '{key}\rDone'").text


def test_rows_that_end_in_carriage_returns_get_a_hint_and_reach_code_intact(load):
    use, command = load("[tools.shell]\n[tools.run_code]"), r"printf 'a,1200\rb,7\r'"
    assert "overwritten" in use("shell", command=command).text
    assert use("run_code", code=f"shell({command!r}).split()").text == "['a,1200', 'b,7']"


def test_piped_output_loses_its_colours_and_frames(model):
    run("ask", "Why?", stdin="\x1b[31m 1%\r99%\x1b[0m\nIt costs £5, or naïvely 6\n".encode("cp1252"))
    assert "\\n99%\\nIt costs £5, or naïvely 6\\n</file>" in model.last


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("a\tb  \n" + "x" * 5000, "a\tb  \n" + "x" * 5000),
        ("one\r\ntwo\r\r\n", "one\ntwo\n"),
        ("a: 1%\nb: 1%\n\x1b[2Aa: done\n\x1b[Kb: done\n", "a: done\nb: done\n"),
        ("Downloading\r\x1b[2KSaved", "Saved"),
        ("wait |\b/\b-\b\\\bok", "wait ok"),
        ("N\bNA\bAM\bME\bE", "NAME"),
        ("\x1b[?25l\x1b]0;title\a\x1b[38:5:196m3\x1b(B\x1b[m\x1b[?25h", "3"),
        ("\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("kept\n\x1b[2J\x1b[Hnew", "kept\nnew"),
        ("a \x1b71%\x1b8ok", "a ok"),
        ("größe\rGRÖ", "GRÖße"),
    ],
    ids=lambda text: repr(text[:20]),
)
def test_output_renders_the_same_at_once_and_byte_by_byte(output, shown):
    terminal = TerminalRenderer(pytest.fail)
    for byte in output.encode():
        terminal.feed(bytes([byte]))
    assert render_terminal_output(output.encode()) == terminal.screen() == shown


PIECES = [
    "ab",
    "wxyz",
    "\r",
    "\n",
    "\b",
    "\x1b[K",
    "\x1b[1K",
    "\x1b[2K",
    "\x1b[A",
    "\x1b[2D",
    "\x1b[3C",
    "\x1b[2G",
    "\x1b[J",
    "\x1b[1;31m",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_rendering_matches_a_terminal_emulator(output):
    screen = pyte.Screen(120, 30)
    pyte.Stream(screen).feed(output.replace("\n", "\r\n"))
    ours = [line.rstrip() for line in render_terminal_output(output.encode()).split("\n")]
    assert "\n".join(ours).rstrip() == "\n".join(map(str.rstrip, screen.display)).rstrip()


def test_long_output_is_not_truncated():
    output = "".join(f"\x1b[1m{number}\x1b[0m\n" for number in range(50_000)) + "x" * 3_000_000
    assert render_terminal_output(output.encode()) == output.replace("\x1b[1m", "").replace("\x1b[0m", "")
