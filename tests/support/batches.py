"""Questions for `batch` and `eval`, their outputs, and models that answer them."""

import csv
import json
from pathlib import Path

from tests.support.command import run, write


def rows(*objects):
    Path("q.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in objects))


def answers(**by_question):
    return lambda body: by_question[question_in(body)]


def cases_of(*flags, code=0):
    return run("eval", "q.jsonl", "--json", *flags, code=code).json["models"][0]["cases"]


def question_in(body):
    return body["messages"][1]["content"]


def questions(count):
    write("q.txt", "".join(f"q{n}\n" for n in range(count)))
    return [f"q{n}" for n in range(count)]


def rows_of(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))
