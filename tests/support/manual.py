"""Extracts the examples from the manual, and runs them exactly as they are written."""

import re

from tests.support.command import ROOT, shell
from tests.support.model import results_in


def find_code_blocks(page, language="sh", after=""):
    """Return the page's code blocks in a language, optionally only those that follow the text `after`."""
    text = (ROOT / page).read_text()
    if after:
        text = text.partition(after)[2]
    return re.findall(f"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_code_block(page, after):
    """Run the first shell block that follows the text `after`, and return its stdout."""
    done = shell(f"set -eo pipefail\n{find_code_blocks(page, after=after)[0]}")
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def last_result(body):
    """A scripted reply that answers with the last tool result."""
    return results_in(body)[-1]
