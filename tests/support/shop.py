"""Tools that leave a line for each call, and models that go by the results they are shown."""

from pathlib import Path

from tests.support.command import write
from tests.support.model import Say, results_in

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


def open_shop(top="", tables=""):
    write("shop.py", CODE)
    write("tools.toml", f"{top}\n{TABLES}\n{tables}")


def effects():
    return Path("effects").read_text().splitlines() if Path("effects").exists() else []


def notify(text):
    return "notify", {"text": text}


def refund(order):
    return "refund", {"order": order}


def plan(*replies, answer="Done."):
    """A model that makes each list of calls in turn, however often it is asked, and then answers."""

    def reply(body):
        done = len(results_in(body))
        for calls in replies:
            if not done:
                return Say(calls=calls)
            done -= len(calls)
        return answer

    return reply
