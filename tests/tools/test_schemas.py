"""Any valid tool schema can be sent to any provider, and the tool receives its original argument names."""

import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from reactcli.core.errors import ToolError
from reactcli.core.messages import ToolSpec
from reactcli.models.providers.schema_fallback import _simplify_schema
from reactcli.models.text.protocol import describe_tools
from reactcli.tools.code.functions import Function
from reactcli.tools.function_tool import FunctionTool
from reactcli.tools.portable_schemas import make_portable, relax_schema
from reactcli.tools.schemas import build_lenient_check, inline_references, normalize_schema
from tests.support import request_validation
from tests.support.command import run, write
from tests.support.mcp_helpers import server_table
from tests.support.model import CHAT, FakeReply, call, failure, results_in

INTEGER = {"type": "integer"}
NODE = {"type": "object", "properties": {"a b": INTEGER, "next": {"$ref": "#/definitions/node"}}}
# Each case has the parameters, the arguments that the model sends, and those that the tool should receive
# (None if they are the same).
UNUSUAL_SCHEMAS = {
    "brackets": (
        {"page[size]": INTEGER, "$top": INTEGER},
        {"page_size": "3", "top": 1},
        {"page[size]": 3, "$top": 1},
    ),
    "nested": (
        {"rows": {"type": "array", "items": {"properties": {"größe": INTEGER}}}, "free": {"type": "object"}},
        {"rows": [{"gr_e": 1}], "free": {"gr_e": 2}},
        {"rows": [{"größe": 1}], "free": {"gr_e": 2}},
    ),
    "letters": ({"name": {"type": "string", "pattern": r"^\p{L}+$"}}, {"name": "Zoë"}, None),
    "draft4": ({"x": {"type": "number", "minimum": 0, "exclusiveMinimum": True}}, {"x": 0.5}, None),
    "draft3": ({"x": {"type": "any", "required": True}}, {"x": [1]}, None),
    "pair": ({"at": {"type": "array", "items": [INTEGER, {"type": "string"}]}}, {"at": [1, "b"]}, None),
    "bare": ({"list": {"type": "array"}, "yes": True, "no": False}, {"list": [1], "yes": 2}, None),
    "remote": ({"x": {"$ref": "https://schemas.invalid/x.json"}}, {"x": 1}, None),
    "inner": ({"a": INTEGER, "b": {"$ref": "#/properties/a"}, "me": {"$ref": "#"}}, {"b": "2"}, {"b": 2}),
    "recursive": (
        {"tree": {"$ref": "#/definitions/node"}},
        {"tree": {"next": {"next": {"a_b": 1}}}},
        {"tree": {"next": {"next": {"a b": 1}}}},
    ),
}


@pytest.fixture
def unusual_tools():
    shared = {"type": "object", "definitions": {"node": NODE}, "not": {"required": ["never"]}}
    tools = [
        {"name": name, "inputSchema": {**shared, "properties": odd[0]}}
        for name, odd in UNUSUAL_SCHEMAS.items()
    ]
    write("listed.json", json.dumps(tools))
    return write("tools.toml", server_table("raw", "raw_server"))


def test_unusual_schemas_of_an_mcp_server(model, wire, agent, unusual_tools):
    model.script(
        FakeReply(
            calls=[(f"raw_{name}", sent) for name, (_, sent, _) in UNUSUAL_SCHEMAS.items()], chunk_size=99
        ),
        "Done.",
    )
    assert agent(unusual_tools, allow="*")("go").answer == "Done."
    assert list(map(json.loads, results_in(model.requests[-1]))) == [
        received or sent for _, sent, received in UNUSUAL_SCHEMAS.values()
    ]
    assert "This is page[size]" in model.last and r"\\p{L}" in model.last


def test_unusual_schemas_in_the_text_protocol(model, agent, unusual_tools):
    model.script('Action: raw_brackets: {"page_size": 3}', "Answer: Done.")
    result = agent(unusual_tools, allow="*", protocol="text")("go")
    assert result.steps[0].calls[0].observation == '{"page[size]": 3}'


def test_tuples_and_non_ascii_parameter_names_in_python(model, wire, agent):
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
    "error_message",
    [
        "Invalid schema for function 'fussy': no.",
        "tools.1.custom.input_schema: JSON schema is invalid.",
        "GenerateContentRequest.tools[0].function_declarations[1].parameters.properties: no",
    ],
)
@pytest.mark.parametrize("accepts_simplified", [True, False])
def test_a_tool_that_the_provider_rejects_does_not_block_the_others(model, error_message, accepts_simplified):
    def respond(body):
        sent = {tool["function"]["name"]: json.dumps(tool) for tool in body["tools"]}
        is_rejected = "fussy" in sent and ("maxLength" in sent["fussy"] or not accepts_simplified)
        return failure(400, error_message) if is_rejected else ",".join(sent)

    write("tools.toml", "[tools.calculate]\n[tools.fussy]\ncommand = ['echo', '{a}']\nparams.a.maxLength = 3")
    model.script(respond)
    done = run("ask", "-m", CHAT, "-t", "tools.toml", "go")
    assert done.stdout == f"calculate,{'fussy,' if accepts_simplified else ''}read_attachment\n"
    assert ("fussy is left out" in done.stderr) != accepts_simplified


def test_references_that_would_expand_to_millions_of_nodes_stay_small():
    names = {
        f"t{n}": {"properties": {f"p{k}": {"$ref": f"#/$defs/t{n + 1}"} for k in range(30)}} for n in range(9)
    }
    schema = normalize_schema({"$defs": names | {"t9": INTEGER}, "properties": {"x": {"$ref": "#/$defs/t0"}}})
    assert len(json.dumps(schema)) < 300_000
    request_validation.check_schema(json.dumps(schema))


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
def test_a_relaxed_schema_is_sendable_and_accepts_every_valid_value(schema, value):
    relaxed = relax_schema(schema)
    request_validation.check_schema(json.dumps({"type": "object", "properties": {"x": relaxed}}))
    assert Draft202012Validator(relaxed).is_valid(value) >= Draft202012Validator(schema).is_valid(value)


_KEYWORDS = "type properties required items prefixItems anyOf enum $ref $defs pattern minimum description a/b"
_JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(0, 2)
    | st.sampled_from(["#", "#/$defs/type", "(", "array", "object"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYWORDS.split()), inner),
    max_leaves=12,
)


@given(_JUNK, st.dictionaries(st.sampled_from(_KEYWORDS.split()), _VALUES, max_size=2))
@example({"minimum": False, "maxLength": True}, {})
def test_an_invalid_schema_breaks_nothing(junk, arguments):
    given = {"properties": {"type": junk, "a/b": junk}, **(junk if isinstance(junk, dict) else {})}
    spec = ToolSpec("odd", "", normalize_schema(given))
    tool = make_portable(
        FunctionTool(spec, build_lenient_check(spec), str, return_schema=lambda: inline_references(given))
    )
    request_validation.check_schema(json.dumps(tool.spec.parameters))
    assert Function("odd", tool).signature and describe_tools([tool.spec])
    with suppress(ToolError):
        assert len(tool.validate(arguments)) == len(arguments)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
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
def test_arguments_are_checked_against_what_the_server_declared(schema, valid, invalid):
    check = build_lenient_check(ToolSpec("t", "", normalize_schema({"properties": {"a": schema}})))
    assert check({"a": valid}) == {"a": valid}
    with pytest.raises(ToolError):
        check({"a": invalid})


def test_a_long_chain_of_references():
    types = {f"T{n}": {"properties": {"a": {"$ref": f"#/$defs/T{(n + 1) % 500}"}}} for n in range(500)}
    assert len(normalize_schema({"$ref": "#/$defs/T0", "$defs": types})["$defs"]) == 500


def test_the_simplest_schema_form_skips_a_branch_that_is_true():
    assert _simplify_schema({"anyOf": [True, {"type": "integer"}]}) == {"type": "integer"}
