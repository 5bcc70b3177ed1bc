"""Helpers that write question files, script the fake model, and read the output of `batch` and `eval`."""

import csv
import json
from pathlib import Path

from tests.support.command import run, write


def write_rows(*objects):
    """Write the objects to q.jsonl."""
    Path("q.jsonl").write_text("".join(f"{json.dumps(item)}\n" for item in objects))


def answer_by_question(**by_question):
    """Return a reply function for the fake model that looks up the answer by the question."""
    return lambda body: by_question[get_question(body)]


def run_eval(*flags, code=0):
    """Run `eval` on q.jsonl, and return the first variant's cases from the JSON report."""
    return run("eval", "q.jsonl", "--json", *flags, code=code).json["models"][0]["cases"]


def get_question(body):
    """Return the question in the body of a request to the fake model."""
    return body["messages"][1]["content"]


def write_questions(count):
    """Write this many questions to q.txt, and return them."""
    write("q.txt", "".join(f"q{n}\n" for n in range(count)))
    return [f"q{n}" for n in range(count)]


def read_output_rows(name):
    """Return the rows of a CSV or JSON Lines output file, as dicts."""
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))


def script_by_turn(*turns):
    """Return a model script with a list of replies for each user message. It keeps no state."""

    def reply(body):
        roles = [message["role"] for message in body["messages"]]
        replies = turns[roles.count("user") - 1]
        replies_so_far = roles[::-1][: roles[::-1].index("user")].count("assistant")
        scripted = replies[replies_so_far]
        return scripted(body) if callable(scripted) else scripted

    return reply
