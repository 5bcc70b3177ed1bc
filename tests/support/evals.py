"""Questions for `eval`, and models that answer them."""

import json
from pathlib import Path

from tests.support.command import run


def rows(*objects):
    Path("q.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in objects))


def asked_in(body):
    return body["messages"][1]["content"]


def answers(**by_question):
    return lambda body: by_question[asked_in(body)]


def cases_of(*flags, code=0):
    return run("eval", "q.jsonl", "--json", *flags, code=code).json["models"][0]["cases"]
