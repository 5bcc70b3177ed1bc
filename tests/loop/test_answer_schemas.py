"""`--schema`: an answer that must match a JSON Schema."""

import json

from tests.support.command import run, write
from tests.support.model import call

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_a_schema_is_sent_checked_and_corrected(model, wire):
    write("schema.json", json.dumps(SCHEMA))
    model.script(call("calculate", expression="2+2"), "four", '{"n": "4"}', '```json\n{"n": 4}\n```')
    assert run("ask", "--schema", "schema.json", "2+2").stdout == '{"n": 4}\n'
    assert "json_schema" in model.last and "is not of type 'integer'" in model.last


def test_an_answer_that_never_matches_fails(model):
    write("schema.json", json.dumps(SCHEMA))
    model.script("{}")
    assert run("ask", "--schema", "schema.json", "hi", code=3).stdout == "" and len(model.requests) == 3


def test_a_remote_reference_is_rejected_without_being_fetched(model):
    write("schema.json", json.dumps({"properties": {"a": {"$ref": f"{model.url}/other.json"}}}))
    assert "nothing is fetched" in run("ask", "--schema", "schema.json", "hi", code=2).stderr
    assert not model.received


def test_a_schema_keeps_numbers_exact_and_tools_usable_after_a_mismatch(model):
    write("schema.json", '{"items": {"multipleOf": 0.01}}')
    answer = "[19.99, 12345678901234567.89]"
    model.script("Let me check.", call("calculate", expression="1"), answer)
    result = run("ask", "--json", "--schema", "schema.json", "hi").json
    assert result["answer"] == answer and result["steps"][1]["calls"][0]["ok"]
