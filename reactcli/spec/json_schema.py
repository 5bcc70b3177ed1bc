"""Builds the JSON Schema of an agent file, which editors use for completion and validation."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from reactcli.core.messages import TOOL_NAME_PATTERN, Json
from reactcli.spec.config import BUILTIN_CONFIGS, SOURCE_CONFIGS, AgentFileConfig
from reactcli.spec.validation import Table


class _TomlSchemaGenerator(GenerateJsonSchema):
    """Leaves out null, which TOML does not have, and field titles, which would only repeat the key."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if value is not None}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def build_agent_file_schema() -> Json:
    models: list[type[Table]] = [AgentFileConfig, *SOURCE_CONFIGS.values(), *BUILTIN_CONFIGS.values()]
    references, combined = models_json_schema(
        [(model, "validation") for model in dict.fromkeys(models)], schema_generator=_TomlSchemaGenerator
    )
    definitions = combined["$defs"]
    for definition in definitions.values():
        definition.pop("title")
        definition.pop("required", None)  # a file that extends another may define only part of a table
    custom_tools = [references[model, "validation"] for model in SOURCE_CONFIGS.values()]
    root = definitions.pop(AgentFileConfig.__name__)
    root["properties"]["tools"] = {
        "type": "object",
        "description": "The tools, by name. A tool with no python, command, mcp or agent key is a built-in.",
        "propertyNames": {"pattern": TOOL_NAME_PATTERN},
        "properties": {
            name: {"anyOf": [references[model, "validation"], *custom_tools]}
            for name, model in BUILTIN_CONFIGS.items()
        },
        "additionalProperties": {"anyOf": custom_tools},
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}
