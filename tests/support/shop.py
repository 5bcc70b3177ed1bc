"""A shop whose tools log each call to a file, and model scripts that are driven by the tool results."""

from pathlib import Path

from tests.support.command import write
from tests.support.model import FakeReply, results_in

# While a file named "hold" exists, each call blocks after it has been logged.
CODE = """
import os, time
def note(line):
    with open("effects", "a") as log:
        print(line, file=log)
    while os.path.exists("hold"):
        time.sleep(0.01)
    return f"did {line}"
def notify(text: str):
    return note(f"notify {text}")
def refund(order: int):
    return note(f"refund {order}")
"""
TABLES = """
[tools.notify]
python = "shop.py:notify"
[tools.refund]
python = "shop.py:refund"
approve = "ask"
"""
TOOLS = ("-t", "tools.toml")


def write_shop(top="", tables=""):
    """Write the shop's code and tools.toml, with extra TOML before and after the shop's own tables."""
    write("shop.py", CODE)
    write("tools.toml", f"{top}\n{TABLES}\n{tables}")


def effects():
    """Return one line for each tool call that has run."""
    return Path("effects").read_text().splitlines() if Path("effects").exists() else []


def notify(text):
    return "notify", {"text": text}


def refund(order):
    return "refund", {"order": order}


def script_calls(*replies, answer="Done."):
    """Return a model script that makes each list of calls in turn, and then answers.

    The script keeps no state. It counts the request's results, so a retry gets the same reply.
    """

    def reply(body):
        result_count = len(results_in(body))
        for calls in replies:
            if not result_count:
                return FakeReply(calls=calls)
            result_count -= len(calls)
        return answer

    return reply
