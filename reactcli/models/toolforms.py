"""Keeps one tool, whose schema a server rejects, from stopping all the others."""

import re
from dataclasses import replace
from typing import Any

from reactcli.core.events import Notice
from reactcli.core.messages import Json, ToolSpec
from reactcli.models.base import Request

_ABOUT_A_SCHEMA = (
    r"input_schema|function_declarations|schema for (function|tool)|tools\W+\d+\W+(function\W+)?parameters"
)
_PLACE = r"(?:tools|function_declarations)[.\[](\d+)"


class ToolForms:
    """A rejected tool is sent in the plainest form, and if that is rejected too, left out."""

    def __init__(self) -> None:
        self._plain: set[str] = set()
        self._left_out: set[str] = set()

    def applied_to(self, request: Request) -> Request:
        if not self._plain:
            return request
        kept = [tool for tool in request.tools if tool.name not in self._left_out]
        return replace(request, tools=[self._form_of(tool) for tool in kept])

    def _form_of(self, tool: ToolSpec) -> ToolSpec:
        if tool.name not in self._plain:
            return tool
        return replace(tool, parameters={"properties": {}, **_plainest(tool.parameters)})

    def adapt(self, body: Json, complaint: str) -> Notice | None:
        """None if the complaint is about something else."""
        if not re.search(_ABOUT_A_SCHEMA, complaint, re.IGNORECASE):
            return None
        sent = [tool.get("function", tool).get("name") for tool in body.get("tools", ())]
        name = _blamed(sent, complaint)
        if name in self._plain:
            self._left_out.add(name)
            return Notice(
                f"The tool {name} is left out, since the server rejects its schema. {complaint}".strip()
            )
        if name:
            self._plain.add(name)
            return Notice(
                f"The server rejects the schema of {name}; asking again with a plainer one.", "info"
            )
        if not self._plain.issuperset(sent):
            self._plain.update(sent)
            return Notice("The server rejects a tool's schema; asking again with plainer ones.", "info")
        return None


def _blamed(sent: list[str], complaint: str) -> str:
    """The tool that a complaint names, or else counts to."""
    named = re.search(r"(?:function|tool) ['\"`]([\w-]+)", complaint)
    if named and named[1] in sent:
        return named[1]
    places = [int(place) for place in re.findall(_PLACE, complaint)]
    if "function_declarations" in complaint:  # Gemini has them all inside tools[0]
        places = places[1:] or places
    return sent[places[0]] if places and places[0] < len(sent) else ""


def _plainest(schema: Any) -> Json:
    """Only types, names and words. Of several types the first is kept."""
    if not isinstance(schema, dict):
        return {"type": "string"}
    branches = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    schema = (
        next((each for each in branches if isinstance(each, dict) and each.get("type") != "null"), {})
        | schema
    )
    kinds = schema.get("type") or ("object" if "properties" in schema else "string")
    kind = next((each for each in kinds if each != "null"), "string") if isinstance(kinds, list) else kinds
    plain: Json = {"type": kind}
    words = [str(schema.get("description") or ""), f"One of {schema['enum']}." if "enum" in schema else ""]
    if any(words):
        plain["description"] = " ".join(filter(None, words))
    if kind == "array":
        plain["items"] = _plainest(schema.get("items"))
    if isinstance(properties := schema.get("properties"), dict) and properties:
        plain["properties"] = {name: _plainest(each) for name, each in properties.items()}
        plain["required"] = [name for name in properties if name in schema.get("required", ())]
    return plain
