"""The [[hooks]] tables of an agent file. The docstrings and descriptions are published in its schema."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, ValidationError

from reactcli.spec.validation import (
    Boolean,
    Command,
    ConfigError,
    Positive,
    PythonTarget,
    Table,
    TextList,
    convert_validation_error,
    must_be,
)

HookEvent = Literal["before_call", "after_call", "before_answer", "on_wait"]

# The keyword arguments of a Python hook, which a command hook gets as a JSON object.
HOOK_PARAMETERS: dict[str, tuple[str, ...]] = {
    "before_call": ("tool", "arguments"),
    "after_call": ("tool", "arguments", "observation"),
    "before_answer": ("answer",),
    "on_wait": ("conversation", "pending"),
}
CALL_EVENTS = ("before_call", "after_call")
DEFAULT_HOOK_TIMEOUT = 60.0

_EVENT_CHOICES = "before_call, after_call, before_answer or on_wait"


class HookConfig(Table):
    """A Python function or a command that runs at one point of every run."""

    on: Annotated[HookEvent, must_be(_EVENT_CHOICES, get_args(HookEvent))] = Field(
        description="When it runs."
    )
    tools: Annotated[list[str], Field(min_length=1), must_be("a list of tool names")] | None = Field(
        None, description="For before_call and after_call, the tools that it applies to. Defaults to all."
    )
    python: PythonTarget | None = Field(None, description='"file.py:name" or "package.module:name".')
    command: Command | None = Field(None, description="A program and its arguments. It gets JSON on stdin.")
    timeout: Positive = Field(DEFAULT_HOOK_TIMEOUT, description="Timeout in seconds.")
    sandbox: Boolean = Field(True, description="Whether a command runs in the sandbox when that is on.")
    env: TextList = Field([], description="Variables from .env to pass to the hook.")


def format_hook_key(index: int) -> str:
    """Return how messages refer to a file's hook. They are counted from 1."""
    return f"hooks[{index + 1}]"


def validate_hooks(tables: Any) -> list[HookConfig]:
    """Validate the hooks of one file. Raises ConfigError."""
    if not isinstance(tables, list):
        raise ConfigError(("hooks",), "must be a list of tables. Start each one with [[hooks]].")
    return [_validate_hook(table, format_hook_key(index)) for index, table in enumerate(tables)]


def _validate_hook(table: Any, key: str) -> HookConfig:
    try:
        config = HookConfig.model_validate(table, strict=True)
    except ValidationError as error:
        if error.errors()[0]["type"] == "missing":
            raise ConfigError((key,), f"needs `on`, which is {_EVENT_CHOICES}.") from None
        raise convert_validation_error(error, (key,)) from None
    if (config.python is None) == (config.command is None):
        raise ConfigError((key,), "needs either `python` or `command`, but not both.")
    if config.tools and config.on not in CALL_EVENTS:
        raise ConfigError((key, "tools"), f"is only for before_call and after_call, not for {config.on}.")
    if config.python and "sandbox" in config.model_fields_set:
        raise ConfigError((key, "sandbox"), "is only for a command. Python hooks never run in the sandbox.")
    return config
