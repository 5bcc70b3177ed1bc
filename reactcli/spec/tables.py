"""Checks a TOML table against a pydantic model, and words the mistakes for whoever wrote the file."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator, model_validator
from pydantic_core import PydanticCustomError

from reactcli.core.errors import suggest

Key = tuple[str, ...]  # the way to a value, such as ("tools", "shell", "approve")


class Mistake(Exception):
    """A key of a file, and what is wrong with it."""

    def __init__(self, key: Key, problem: str) -> None:
        self.key, self.problem = key, problem


def must_be(expected: str, choices: Collection[str] = ()) -> WrapValidator:
    """Replaces pydantic's wording, which speaks of Python's types."""

    def check(value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValidationError:
            problem = f"must be {expected}, not {_shown(value)}."
            hint = suggest(str(value), choices)
            if hint.endswith("?"):
                problem += f" {hint}"
            raise PydanticCustomError("mistake", "{problem}", {"problem": problem}) from None

    return WrapValidator(check)


def _shown(value: Any) -> str:
    return "a table" if isinstance(value, dict) else repr(value)[:60]


Text = Annotated[str, must_be("text in quotes")]
Texts = Annotated[list[str], must_be("a list of texts")]
Switch = Annotated[bool, must_be("true or false")]
Count = Annotated[int, Field(gt=0), must_be("a whole number above 0")]
Positive = Annotated[float, Field(gt=0), must_be("a number above 0")]


class Table(BaseModel):
    # Each model is built at its first use, since a run needs few of them.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    facts = {"key": key, "hint": suggest(key, cls.model_fields)}
                    raise PydanticCustomError("unknown_key", "is not a known key. {hint}", facts)
        return data


def first_mistake(error: ValidationError, under: Key = ()) -> Mistake:
    fault = error.errors()[0]
    key = (*under, *map(str, fault["loc"]))
    match fault["type"]:
        case "unknown_key":
            return Mistake((*key, fault["ctx"]["key"]), fault["msg"])
        case "mistake":
            return Mistake(key, fault["msg"])
        case "dict_type" | "model_type":
            return Mistake(key, f"must be a table, not {_shown(fault['input'])}.")
    return Mistake(key, f"is wrong: {fault['msg']}.")
