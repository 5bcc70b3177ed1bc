"""Simplifies or drops a tool whose schema a server rejects, so that the other tools keep working."""

import re
from dataclasses import replace
from typing import Any

from reactcli.core.events import Notice
from reactcli.core.messages import Json, ToolSpec
from reactcli.models.base import Request

_SCHEMA_ERROR = (
    r"input_schema|function_declarations|schema for (function|tool)|tools\W+\d+\W+(function\W+)?parameters"
)
_TOOL_INDEX = r"(?:tools|function_declarations)[.\[](\d+)"


class ToolSchemaFallback:
    """Tracks rejected tools. Each is first sent with a simplified schema, and dropped if that fails too."""

    def __init__(self) -> None:
        self._simplified: set[str] = set()
        self._dropped: set[str] = set()

    def apply(self, request: Request) -> Request:
        """Return the request with its rejected tools simplified or dropped."""
        if not self._simplified:
            return request
        tools = [self._simplify_if_rejected(tool) for tool in request.tools if tool.name not in self._dropped]
        return replace(request, tools=tools)

    def _simplify_if_rejected(self, tool: ToolSpec) -> ToolSpec:
        if tool.name not in self._simplified:
            return tool
        return replace(tool, parameters={"properties": {}, **_simplify_schema(tool.parameters)})

    def adapt(self, body: Json, error_text: str) -> Notice | None:
        """Simplify or drop the tool that an error is about, and return a notice that says so.

        Return None if the error is not about a tool's schema, or if there is nothing left to try.
        """
        if not re.search(_SCHEMA_ERROR, error_text, re.IGNORECASE):
            return None
        sent_names = [tool.get("function", tool).get("name") for tool in body.get("tools", ())]
        name = _find_rejected_tool(sent_names, error_text)
        if name in self._simplified:
            self._dropped.add(name)
            return Notice(
                f"The tool {name} is left out, since the server rejects its schema. {error_text}".strip()
            )
        if name:
            self._simplified.add(name)
            return Notice(f"The server rejects the schema of {name}; retrying with a simpler one.", "info")
        if not self._simplified.issuperset(sent_names):
            self._simplified.update(sent_names)
            return Notice("The server rejects a tool's schema; retrying with simpler schemas.", "info")
        return None


def _find_rejected_tool(sent_names: list[str], error_text: str) -> str:
    """Return the name of the tool that an error identifies by name or by index, or "" if there is none."""
    match = re.search(r"(?:function|tool) ['\"`]([\w-]+)", error_text)
    if match and match[1] in sent_names:
        return match[1]
    indexes = [int(index) for index in re.findall(_TOOL_INDEX, error_text)]
    if "function_declarations" in error_text:  # Gemini nests all the tools inside tools[0]
        indexes = indexes[1:] or indexes
    if indexes and indexes[0] < len(sent_names):
        return sent_names[indexes[0]]
    return ""


def _simplify_schema(schema: Any) -> Json:
    """Reduce a schema to types, property names and descriptions. A union keeps its first non-null type."""
    if not isinstance(schema, dict):
        return {"type": "string"}
    schema = _find_first_branch(schema) | schema
    schema_type = schema.get("type")
    if not schema_type:
        schema_type = "object" if "properties" in schema else "string"
    elif isinstance(schema_type, list):
        schema_type = next((name for name in schema_type if name != "null"), "string")
    simplified: Json = {"type": schema_type}
    sentences = []
    if schema.get("description"):
        sentences.append(str(schema["description"]))
    if "enum" in schema:
        sentences.append(f"One of {schema['enum']}.")
    if sentences:
        simplified["description"] = " ".join(sentences)
    if schema_type == "array":
        simplified["items"] = _simplify_schema(schema.get("items"))
    properties = schema.get("properties")
    if isinstance(properties, dict) and properties:
        simplified["properties"] = {
            name: _simplify_schema(subschema) for name, subschema in properties.items()
        }
        simplified["required"] = [name for name in properties if name in schema.get("required", ())]
    return simplified


def _find_first_branch(schema: Json) -> Json:
    """Return the first non-null branch of anyOf, oneOf or allOf, or an empty schema if there is none."""
    branches = [branch for keyword in ("anyOf", "oneOf", "allOf") for branch in schema.get(keyword, ())]
    for branch in branches:
        if isinstance(branch, dict) and branch.get("type") != "null":
            return branch
    return {}
