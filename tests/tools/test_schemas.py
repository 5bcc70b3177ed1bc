"""Any valid tool schema reaches any provider, and the tool gets its own names."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from reactcli.core.errors import ToolError
from reactcli.core.messages import ToolSpec
from reactcli.models.text.protocol import describe_tools
from reactcli.models.toolforms import _plainest
from reactcli.tools.code.functions import Function
from reactcli.tools.portable import portable, relaxed
from reactcli.tools.schemas import lenient_check, tidy_schema, written_out
from reactcli.tools.tool import Tool
from tests.support import strictness
from tests.support.command import run, write
from tests.support.mcp_helpers import table
from tests.support.model import CHAT, Say, call, failure, results_in

WHOLE = {"type": "integer"}
NODE = {"type": "object", "properties": {"a b": WHOLE, "next": {"$ref": "#/definitions/node"}}}
# For each, the parameters, what the model sends, and what the tool is to get if that differs.
ODD = {
    "brackets": (
        {"page[size]": WHOLE, "$top": WHOLE},
        {"page_size": "3", "top": 1},
        {"page[size]": 3, "$top": 1},
    ),
    "nested": (
        {"rows": {"type": "array", "items": {"properties": {"größe": WHOLE}}}, "free": {"type": "object"}},
        {"rows": [{"gr_e": 1}], "free": {"gr_e": 2}},
        {"rows": [{"größe": 1}], "free": {"gr_e": 2}},
    ),
    "letters": ({"name": {"type": "string", "pattern": r"^\p{L}+$"}}, {"name": "Zoë"}, None),
    "draft4": ({"x": {"type": "number", "minimum": 0, "exclusiveMinimum": True}}, {"x": 0.5}, None),
    "draft3": ({"x": {"type": "any", "required": True}}, {"x": [1]}, None),
    "pair": ({"at": {"type": "array", "items": [WHOLE, {"type": "string"}]}}, {"at": [1, "b"]}, None),
    "bare": ({"list": {"type": "array"}, "yes": True, "no": False}, {"list": [1], "yes": 2}, None),
    "remote": ({"x": {"$ref": "https://schemas.invalid/x.json"}}, {"x": 1}, None),
    "inner": ({"a": WHOLE, "b": {"$ref": "#/properties/a"}, "me": {"$ref": "#"}}, {"b": "2"}, {"b": 2}),
    "recursive": (
        {"tree": {"$ref": "#/definitions/node"}},
        {"tree": {"next": {"next": {"a_b": 1}}}},
        {"tree": {"next": {"next": {"a b": 1}}}},
    ),
}


@pytest.fixture
def odd_tools():
    shared = {"type": "object", "definitions": {"node": NODE}, "not": {"required": ["never"]}}
    tools = [{"name": name, "inputSchema": {**shared, "properties": odd[0]}} for name, odd in ODD.items()]
    write("listed.json", json.dumps(tools))
    return write("tools.toml", table("raw", "raw_server"))


def test_odd_schemas_of_an_mcp_server(model, wire, agent, odd_tools):
    model.script(Say(calls=[(f"raw_{name}", sent) for name, (_, sent, _) in ODD.items()], piece=99), "Done.")
    assert agent(odd_tools, allow="*")("go").answer == "Done."
    assert list(map(json.loads, results_in(model.requests[-1]))) == [
        own or sent for _, sent, own in ODD.values()
    ]
    assert "This is page[size]" in model.last and r"\\p{L}" in model.last


def test_odd_schemas_in_the_text_protocol(model, agent, odd_tools):
    model.script('Action: raw_brackets: {"page_size": 3}', "Answer: Done.")
    result = agent(odd_tools, allow="*", protocol="text")("go")
    assert result.steps[0].calls[0].observation == '{"page[size]": 3}'


def test_tuples_and_foreign_names_in_python(model, wire, agent):
    def place(at: tuple[int, int], größe: tuple[str, float] = ("", 0)):
        return repr((at, größe))

    model.script(call("place", at=[1, 2], gr_e=["a", 1.5]), call("place", at=[1]), "Done.")
    agent(place)("go")
    placed, refused = results_in(model.requests[-1])
    assert placed == "((1, 2), ('a', 1.5))" and "Bad arguments" in refused


def test_a_commands_pattern_is_still_enforced(load):
    use = load("[tools.hi]\ncommand = ['echo', '{name}']\nparams.name = { pattern = '^\\p{L}+$' }")
    assert use("hi", name="Zoë").text.strip() == "Zoë" and "does not match" in use("hi", name="a;b").text


@pytest.mark.parametrize(
    "complaint",
    [
        "Invalid schema for function 'fussy': no.",
        "tools.1.custom.input_schema: JSON schema is invalid.",
        "GenerateContentRequest.tools[0].function_declarations[1].parameters.properties: no",
    ],
)
@pytest.mark.parametrize("takes_plain", [True, False])
def test_a_tool_that_the_server_rejects_stops_no_other(model, complaint, takes_plain):
    def judge(body):
        sent = {tool["function"]["name"]: json.dumps(tool) for tool in body["tools"]}
        is_rejected = "fussy" in sent and ("maxLength" in sent["fussy"] or not takes_plain)
        return failure(400, complaint) if is_rejected else ",".join(sent)

    write("tools.toml", "[tools.calculate]\n[tools.fussy]\ncommand = ['echo', '{a}']\nparams.a.maxLength = 3")
    model.script(judge)
    done = run("ask", "-m", CHAT, "-t", "tools.toml", "go")
    assert done.stdout == ("calculate,fussy\n" if takes_plain else "calculate\n")
    assert ("fussy is left out" in done.stderr) != takes_plain


def test_references_that_stand_for_millions_stay_small():
    names = {
        f"t{n}": {"properties": {f"p{k}": {"$ref": f"#/$defs/t{n + 1}"} for k in range(30)}} for n in range(9)
    }
    schema = tidy_schema({"$defs": names | {"t9": WHOLE}, "properties": {"x": {"$ref": "#/$defs/t0"}}})
    assert len(json.dumps(schema)) < 300_000
    strictness.check_schema(json.dumps(schema))


_VALUES = st.recursive(
    st.none() | st.integers(0, 3) | st.sampled_from(["a", "1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner, max_size=2),
    max_leaves=5,
)
_SCHEMAS = st.recursive(
    st.booleans() | st.sampled_from([{"type": kind} for kind in ("integer", "string", "array", "object")]),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            **dict.fromkeys(["items", "not", "additionalProperties", "contains"], inner),
            **dict.fromkeys(
                ["prefixItems", "oneOf", "anyOf", "allOf"], st.lists(inner, min_size=1, max_size=2)
            ),
            "properties": st.dictionaries(st.sampled_from("ab"), inner, max_size=2),
            "maxItems": st.integers(0, 3),
        },
    ),
    max_leaves=6,
)


@given(_SCHEMAS, _VALUES)
def test_a_relaxed_schema_is_sendable_and_refuses_no_valid_value(schema, value):
    looser = relaxed(schema)
    strictness.check_schema(json.dumps({"type": "object", "properties": {"x": looser}}))
    assert Draft202012Validator(looser).is_valid(value) >= Draft202012Validator(schema).is_valid(value)


_WORDS = "type properties required items prefixItems anyOf enum $ref $defs pattern minimum description a/b"
_JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(0, 2)
    | st.sampled_from(["#", "#/$defs/type", "(", "array", "object"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_WORDS.split()), inner),
    max_leaves=12,
)


@given(_JUNK, st.dictionaries(st.sampled_from(_WORDS.split()), _VALUES, max_size=2))
def test_a_schema_that_is_no_schema_breaks_nothing(junk, arguments):
    given = {"properties": {"type": junk, "a/b": junk}, **(junk if isinstance(junk, dict) else {})}
    spec = ToolSpec("odd", "", tidy_schema(given))
    tool = portable(Tool(spec, lenient_check(spec), run=str, returns=lambda: written_out(given)))
    strictness.check_schema(json.dumps(tool.spec.parameters))
    assert Function("odd", tool).signature and describe_tools([tool.spec])
    with suppress(ToolError):
        assert len(tool.check(arguments)) == len(arguments)


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"type": "string", "not": {"const": "all"}}, "one", "all"),
        ({"prefixItems": [{"type": "string"}, {"type": "integer"}]}, ["a", 1], [1, "a"]),
        ({"items": [{"type": "string"}, {"type": "integer"}]}, ["a", 1], [1, "a"]),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "é", "123"),
        ({"type": "integer", "minimum": 5, "exclusiveMinimum": True}, 6, 5),
        ({"type": "string", "pattern": "(?a)(?u)x", "maxLength": 1}, "x", "xx"),
        ({"type": "string", "pattern": "(" * 3000, "maxLength": 1}, "x", "xx"),
    ],
    ids=range(7),
)
def test_arguments_are_checked_against_what_the_server_declared(schema, right, wrong):
    check = lenient_check(ToolSpec("t", "", tidy_schema({"properties": {"a": schema}})))
    assert check({"a": right}) == {"a": right}
    with pytest.raises(ToolError):
        check({"a": wrong})


def test_a_long_chain_of_references():
    types = {f"T{n}": {"properties": {"a": {"$ref": f"#/$defs/T{(n + 1) % 500}"}}} for n in range(500)}
    assert len(tidy_schema({"$ref": "#/$defs/T0", "$defs": types})["$defs"]) == 500


def test_the_plainest_form_passes_over_a_branch_that_is_true():
    assert _plainest({"anyOf": [True, {"type": "integer"}]}) == {"type": "integer"}
