"""Draws the README's picture from a real chat with a scripted model: python -m docs.make_picture"""

import io
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from rich.console import Console
from rich.style import Style
from rich.text import Text

from tests.support.command import write
from tests.support.model import FakeModel, FakeReply
from tests.support.terminal import Terminal

PICTURE = Path(__file__).resolve().with_name("run.svg")
COLUMNS = 80
# Rich's own template loads a web font.
TEMPLATE = """<svg viewBox="0 0 {width} {height}" xml:space="preserve" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace }}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""
CART = '''
def total(prices, discount):
    """Return the sum of the prices, less a discount in percent."""
    return sum(prices) - discount
'''
TEST = """
from cart import total

def test_discount():
    assert total([30, 20], 10) == 45
"""
FIX = {
    "path": "cart.py",
    "old": "    return sum(prices) - discount",
    "new": "    return sum(prices) * (1 - discount / 100)",
}


def run_chat() -> Terminal:
    write("cart.py", CART)
    write("test_cart.py", TEST)
    model = FakeModel()
    model.script(
        FakeReply(thought="I will start with the cart.", calls=[("read_file", {"path": "cart.py"})]),
        FakeReply(thought="The discount is subtracted as an amount.", calls=[("edit_file", FIX)]),
        FakeReply(calls=[("shell", {"command": "pytest -q | tail -1"})]),
        "The discount is now a percentage, and the test passes.",
    )
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "REACTCLI_HOME": os.path.abspath("../home"),
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "no_proxy": "127.0.0.1",
    }
    write(
        "agent.toml",
        'extends = "code"\n'
        'models."openai-chat:demo" = { context = 200000, price = { input = 3, output = 15 } }',
    )
    command = "exec reactcli chat -a ./agent.toml -m openai-chat:demo --mode auto --no-context"
    terminal = Terminal(command, columns=COLUMNS, rows=40, env=environment)
    terminal.enter("The discount test fails. Fix it.", until="4 steps")
    terminal.expect(" auto · ")
    model.close()
    return terminal


def draw(terminal: Terminal) -> None:
    console = Console(file=io.StringIO(), width=COLUMNS, record=True, force_terminal=True)
    for row in range(1, terminal.screen.cursor.y + 2):
        line = Text()
        for cell in (terminal.screen.buffer[row][column] for column in range(COLUMNS)):
            if line.spans and line.spans[-1].style == Style(color=cell.fg, bold=cell.bold):
                line.spans[-1] = line.spans[-1].extend(1)
                line.append(cell.data)
            else:
                line.append(cell.data, Style(color=cell.fg, bold=cell.bold))
        console.print(line)
    console.save_svg(str(PICTURE), title="reactcli chat", code_format=TEMPLATE, unique_id="run")


with tempfile.TemporaryDirectory() as directory:
    os.mkdir(f"{directory}/shop")
    with chdir(f"{directory}/shop"):
        chat = run_chat()
        draw(chat)
        chat.child.close(force=True)
