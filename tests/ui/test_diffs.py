"""The diff that is shown when an edit needs approval."""

import io
from difflib import unified_diff

from rich.console import Console

from reactcli.core.events import ToolCall
from reactcli.ui.steps import render_call
from tests.support.command import run, write
from tests.support.model import call


def render_lines(tool_call, width=40):
    console = Console(file=io.StringIO(), width=width)
    console.print(render_call(tool_call, width))
    return [line[2:-1].rstrip() for line in console.file.getvalue().split("\n")[1:-2]]


def render_approval(before, after, name="a.txt"):
    preview = "\n".join(unified_diff(before, after, name, name, lineterm=""))
    return render_lines(ToolCall("1", "edit_file", {}, preview=preview))


def test_lines_are_numbered_and_gaps_are_marked():
    before = [f"line {number}" for number in range(1, 31)]
    after = ["first", *before[1:4], "fifth", *before[5:24], "new", *before[24:]]
    assert render_approval(before, after) == [
        " 1    -line 1",
        "    1 +first",
        " 2  2  line 2",
        " ⋮ 1 unchanged line",
        " 4  4  line 4",
        " 5    -line 5",
        "    5 +fifth",
        " 6  6  line 6",
        " ⋮ 17 unchanged lines",
        "24 24  line 24",
        "   25 +new",
        "25 26  line 25",
    ]


def test_lines_that_look_like_a_diff_are_shown_as_lines():
    assert render_approval(["-- a", "@@ -1 +1 @@", "+b"], ["++ a", "@@ -1 +1 @@", "---", ""]) == [
        "1   --- a",
        "  1 +++ a",
        "2 2  @@ -1 +1 @@",
        "3   -+b",
        "  3 +---",
        "  4 +",
    ]


def test_a_long_line_and_a_long_name_are_shown_in_full():
    line, name = "x" * 31 + "  2 +y\t" + "界" * 40, "d/" * 30 + "a.txt"
    shown = render_approval([], [line], name)
    assert "".join(shown[:2]) == name and shown[2].startswith("  1 +x")
    assert all(row.startswith("     ") for row in shown[3:]) and "".join(shown).count("界") == 40


def test_a_preview_that_is_not_a_simple_diff_is_shown_verbatim():
    shown = render_approval(["a"], ["b"], name="x\n+++ y")
    assert shown[-2:] == ["-a", "+b"] and "+++ y" in shown


def test_an_edit_that_needs_no_approval_marks_its_gaps():
    edit = ToolCall("1", "edit_file", {"path": "a", "old": "a\nsame\nb", "new": "A\nsame\nB"})
    assert render_lines(edit) == ["-a", "+A", "⋮", "-b", "+B"]


def test_a_deferred_edit_is_numbered_too(model):
    write("a.txt", "one\ntwo\n")
    model.script(call("edit_file", path="a.txt", old="two", new="2"))
    run("ask", "-t", write("tools.toml", "[tools.edit_file]"), "--defer", "go", code=6)
    assert "2   -two" in run("history", "show").stdout
