"""Draws the README's picture from the embedded model's recorded run: python docs/make_picture.py"""

import io
from pathlib import Path

from rich.console import Console

from reactcli.history.journal import read_journal
from reactcli.ui.views import show_conversation

DOCS = Path(__file__).parent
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

console = Console(file=io.StringIO(), width=80, record=True, force_terminal=True)
show_conversation(console, read_journal(DOCS.parent / "examples/dogs/recording.jsonl").conversation)
console.save_svg(str(DOCS / "run.svg"), title="reactcli", code_format=TEMPLATE, unique_id="run")
