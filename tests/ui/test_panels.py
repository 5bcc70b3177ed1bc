"""What the panels and the answer look like."""

import io
import re

import pytest
from rich.console import Console

from reactcli.ui import panels
from tests.support.command import wait_until, write
from tests.support.model import FakeReply, call

COMMAND = "docker run --rm " + " ".join(f"-e VARIABLE_{number}=value" for number in range(12)) + " image"


def print_answer(text, width):
    console = Console(file=io.StringIO(), width=width, force_terminal=True)
    panels.print_markdown(console, text)
    return console.file.getvalue()


@pytest.mark.parametrize("width", [40, 80])
@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (f"Run:\n\n```sh\n{COMMAND}\n```\n\nDone.", COMMAND),
        (f"1. First:\n\n   ```\n   {COMMAND}\n   ```\n2. Done.", COMMAND),
        (f"> ```nonsense\n> {COMMAND}\n> ```\n\nDone.", COMMAND),
        ("```make\nall:\n\techo 'hi' \\\n\n    [b]x\n```\nDone.", "all:\n\techo 'hi' \\\n\n    [b]x"),
    ],
    ids=["plain", "list", "quote", "tabs"],
)
def test_a_code_block_can_be_copied_as_it_is(answer, code, width):
    printed = re.sub(r"\x1b\[[\d;]*m", "", print_answer(answer, width))
    assert f"\n{code}\n" in f"\n{printed}" and printed.endswith("Done.\n") and " \n" not in printed


def test_a_list_item_that_starts_with_code_keeps_its_number():
    printed = re.sub(r"\x1b\[[\d;]*m", "", print_answer("1. ```\n   ls\n   ```\n2. Done.", 80))
    assert printed.split() == ["1", "ls", "2", "Done."]


def test_code_is_highlighted_in_the_terminals_own_colours():
    printed = print_answer("```python\ndef f(): return 'a'  # b\n```", 80)
    assert "\x1b[35mdef" in printed and "\x1b[32m" in printed and "38;" not in printed


def test_a_read_is_summarised_until_slash_last(chat, model):
    write("app.py", "".join(f"import module_{number}\n" for number in range(120)))
    model.script(call("read_file", path="app.py"), call("read_file", path="missing.py"), "Over.")
    screen = chat("-a code")
    screen.enter("go", until="3 steps")
    assert "Read 120 lines of app.py" in screen.text and "module_0" not in screen.text
    assert "There is no file missing.py" in screen.text
    screen.enter("/last 2", until="module_119")
    assert "\x1b[35mimport" in screen.raw


@pytest.mark.parametrize(("before", "after"), [(60, 200), (200, 60), (80, 80)])
def test_panels_fit_the_window_after_a_resize(chat, model, before, after):
    reply = FakeReply(thought="Think " * 50, calls=[("shell", {"command": "echo 日本語\necho " + "x" * 250})])
    model.script(reply, "Over.")
    screen = chat("-y", columns=before)
    screen.at_prompt()
    screen.screen.resize(24, after)
    screen.child.setwinsize(24, after)
    screen.enter("go", until="2 steps")
    borders = [line for line in screen.text.split("\n") if line[:1] in "╭├╰" and line]
    assert len(borders) == 4 and {len(line) for line in borders} == {after}
    wait_until(lambda: screen.text.count(" ask · ") == 1, lambda: screen.text)
