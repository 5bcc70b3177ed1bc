"""Sanitizes a server's list of tools, because the SDK rejects the whole list if one tool is invalid."""

from typing import Any

from reactcli.core.messages import Json


def sanitize_tool_list(message: Any) -> None:
    """If the message is a list of tools, drop the unusable tools and repair the others, in place."""
    result = getattr(message, "result", None)
    if isinstance(result, dict) and isinstance(result.get("tools"), list):
        result["tools"] = [_sanitize_tool(tool) for tool in result["tools"] if _can_be_called(tool)]


def _can_be_called(tool: Any) -> bool:
    if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
        return False
    execution = tool.get("execution")
    # The SDK's client does not support MCP tasks.
    return not (isinstance(execution, dict) and execution.get("taskSupport") == "required")


def _sanitize_tool(tool: Json) -> Json:
    """Return a valid tool definition with only the fields that reactcli reads."""
    sanitized = {"name": tool["name"], "description": str(tool.get("description") or "")}
    sanitized["inputSchema"] = _sanitize_object_schema(tool.get("inputSchema"))
    output_schema = tool.get("outputSchema")
    if isinstance(output_schema, dict) and output_schema.get("type") == "object":
        sanitized["outputSchema"] = _sanitize_object_schema(output_schema)
    annotations = tool.get("annotations")
    if isinstance(annotations, dict) and isinstance(annotations.get("readOnlyHint"), bool):
        sanitized["annotations"] = {"readOnlyHint": annotations["readOnlyHint"]}
    return sanitized


def _sanitize_object_schema(original: Any) -> Json:
    schema = dict(original) if isinstance(original, dict) else {}
    properties = schema.pop("properties", None)
    required = schema.pop("required", None)
    schema.pop("$schema", None)
    if isinstance(properties, dict):
        schema["properties"] = {
            name: child if isinstance(child, dict) else {}
            for name, child in properties.items()
            if child is not False
        }
    if isinstance(required, list):
        schema["required"] = [name for name in required if isinstance(name, str)]
    return {**schema, "type": "object"}
