"""Validates TOML tables with pydantic, with error messages written for the author of the file."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator, model_validator
from pydantic_core import PydanticCustomError

from reactcli.core.errors import suggest

KeyPath = tuple[str, ...]  # the parts of a dotted TOML key, such as ("tools", "shell", "approve")


class ConfigError(Exception):
    """An invalid key or value. The message for the user is the dotted key followed by `problem`."""

    def __init__(self, key: KeyPath, problem: str) -> None:
        self.key = key
        self.problem = problem


def must_be(expected: str, choices: Collection[str] = ()) -> WrapValidator:
    """Return a validator that reports "must be ..." instead of pydantic's message about Python types."""

    def check(value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValidationError:
            problem = f"must be {expected}, not {_format_value(value)}."
            hint = suggest(str(value), choices)
            if hint.endswith("?"):  # only "Did you mean ...?" adds anything to `expected`
                problem += f" {hint}"
            raise PydanticCustomError("invalid_value", "{problem}", {"problem": problem}) from None

    return WrapValidator(check)


def _format_value(value: Any) -> str:
    return "a table" if isinstance(value, dict) else repr(value)[:60]


Text = Annotated[str, must_be("text in quotes")]
TextList = Annotated[list[str], must_be("a list of strings")]
Boolean = Annotated[bool, must_be("true or false")]
Count = Annotated[int, Field(gt=0), must_be("a whole number above 0")]
Positive = Annotated[float, Field(gt=0), must_be("a number above 0")]
Command = Annotated[list[str], Field(min_length=1), must_be('a list such as ["wc", "-l"]')]
PythonTarget = Annotated[
    str, Field(pattern=r"^.+:[^:/]+$"), must_be('like "file.py:name" or "package.module:name"')
]
PythonSource = Annotated[
    str,
    Field(pattern=r"^(.+:[^:/]+|[^:]+\.py|\w+(\.\w+)*)$"),
    must_be('like "file.py:name", "package.module:name" or "file.py"'),
]


def split_python_target(target: str) -> tuple[str, str]:
    """Return the file or module, and the name within it, which is "" if the whole module is meant."""
    module, colon, name = target.strip().rpartition(":")
    return (module, name) if colon else (name, "")


class Table(BaseModel):
    # Each model is built on first use, since a run needs only a few of them.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def list_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = cls.list_keys()
            for key in data:
                if key not in known:
                    details = {"key": key, "hint": suggest(key, known)}
                    raise PydanticCustomError("unknown_key", "is not a known key. {hint}", details)
        return data


def convert_validation_error(error: ValidationError, table_key: KeyPath = ()) -> ConfigError:
    """Return pydantic's first error as a ConfigError. `table_key` is the key of the validated table."""
    first = error.errors()[0]
    key = (*table_key, *map(str, first["loc"]))
    match first["type"]:
        case "unknown_key":
            return ConfigError((*key, first["ctx"]["key"]), first["msg"])
        case "missing":
            return ConfigError(key, "is missing.")
        case "invalid_value":
            return ConfigError(key, first["msg"])
        case "dict_type" | "model_type":
            return ConfigError(key, f"must be a table, not {_format_value(first['input'])}.")
    return ConfigError(key, f"is invalid: {first['msg']}.")
