"""The manual's examples, as they are written."""

import re

from tests.support.command import ROOT, shell
from tests.support.model import results_in


def blocks(page, language="sh", after=""):
    text = (ROOT / page).read_text().partition(after)[2] if after else (ROOT / page).read_text()
    return re.findall(f"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(page, after):
    """Run the first block of commands after some words."""
    done = shell(f"set -eo pipefail\n{blocks(page, after=after)[0]}")
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def last_result(body):
    return results_in(body)[-1]
