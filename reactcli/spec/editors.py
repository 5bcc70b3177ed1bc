"""The JSON Schema of an agent file, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from reactcli.core.messages import TOOL_NAME, Json
from reactcli.spec.format import BUILTIN_KEYS, SOURCES, FileKeys
from reactcli.spec.tables import Table


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and an editor has no use for a title made from the key."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        written = super().default_schema(schema)
        return {key: value for key, value in written.items() if value is not None}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def file_schema() -> Json:
    models: list[type[Table]] = [FileKeys, *SOURCES.values(), *BUILTIN_KEYS.values()]
    references, whole = models_json_schema(
        [(each, "validation") for each in dict.fromkeys(models)], schema_generator=_ForToml
    )
    definitions = whole["$defs"]
    for definition in definitions.values():
        definition.pop("title")
        definition.pop("required", None)  # a file that extends another may give a part of a table
    own_tools = [references[keys, "validation"] for keys in SOURCES.values()]
    top = definitions.pop("FileKeys")
    top["properties"]["tools"] = {
        "type": "object",
        "description": "The tools, by name. One with no python, command, mcp or agent key is a built-in.",
        "propertyNames": {"pattern": TOOL_NAME},
        "properties": {
            name: {"anyOf": [references[keys, "validation"], *own_tools]}
            for name, keys in BUILTIN_KEYS.items()
        },
        "additionalProperties": {"anyOf": own_tools},
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "$defs": definitions}
