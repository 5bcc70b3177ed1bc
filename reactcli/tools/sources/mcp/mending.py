"""The SDK refuses a whole list of tools for a fault in one. This keeps what is sound of each."""

from typing import Any

from reactcli.core.messages import Json


def mend_listing(message: Any) -> None:
    """In place, if the message is a list of tools."""
    result = getattr(message, "result", None)
    if isinstance(result, dict) and isinstance(result.get("tools"), list):
        result["tools"] = [_tool(tool) for tool in result["tools"] if _can_be_called(tool)]


def _can_be_called(tool: Any) -> bool:
    if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
        return False
    execution = tool.get("execution")  # the SDK's client has no tasks
    return not (isinstance(execution, dict) and execution.get("taskSupport") == "required")


def _tool(tool: Json) -> Json:
    """With only the fields that reactcli reads."""
    mended = {"name": tool["name"], "description": str(tool.get("description") or "")}
    mended["inputSchema"] = _object_schema(tool.get("inputSchema"))
    if isinstance(returns := tool.get("outputSchema"), dict) and returns.get("type") == "object":
        mended["outputSchema"] = _object_schema(returns)
    if isinstance(notes := tool.get("annotations"), dict) and isinstance(notes.get("readOnlyHint"), bool):
        mended["annotations"] = {"readOnlyHint": notes["readOnlyHint"]}
    return mended


def _object_schema(given: Any) -> Json:
    schema = dict(given) if isinstance(given, dict) else {}
    properties, required = schema.pop("properties", None), schema.pop("required", None)
    schema.pop("$schema", None)
    if isinstance(properties, dict):
        kept = {name: each for name, each in properties.items() if each is not False}
        schema["properties"] = {name: each if isinstance(each, dict) else {} for name, each in kept.items()}
    if isinstance(required, list):
        schema["required"] = [name for name in required if isinstance(name, str)]
    return {**schema, "type": "object"}
