"""Reads variables from the process environment and from `.env` files. Never changes `os.environ`."""

import copy
import io
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from reactcli.core.env_overrides import get_original_environ
from reactcli.core.errors import UsageError, Warn, ignore_warning
from reactcli.core.files import get_user_directory, hash_text
from reactcli.core.text_encoding import read_text_with_lf
from reactcli.guard.secrets import Secrets, is_dotenv, is_secret_variable_name
from reactcli.models.catalog import ENV_REFERENCE, VENDORS
from reactcli.spec import trust

# A tool only receives these if its `env` lists them. Other providers' API keys are not listed here, since
# the user's own tools may need them.
PROVIDER_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY")
SECRET_VARIABLES = (*PROVIDER_KEY_VARIABLES, "TAVILY_API_KEY", "BRAVE_API_KEY", "HF_TOKEN")
# An endpoint variable decides where data is sent. Older trust records cover only these four.
_LEGACY_ENDPOINT_VARIABLES = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST", "SEARXNG_URL")
_ENDPOINT_VARIABLES = (
    *_LEGACY_ENDPOINT_VARIABLES,
    *(vendor.url_variable for vendor in VENDORS.values() if vendor.url_variable),
    "ANTHROPIC_FOUNDRY_RESOURCE",
)
_API_KEY_VARIABLES = (
    *SECRET_VARIABLES,
    *(name for vendor in VENDORS.values() for name in vendor.secret_variables),
)
# Only one variable of each group is used, so a project can override the user's variable by setting another.
_ALTERNATIVE_VARIABLES = (
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("TAVILY_API_KEY", "BRAVE_API_KEY", "SEARXNG_URL"),
    ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
    ("ANTHROPIC_VERTEX_PROJECT_ID",),
)
_PROCESS_SOURCE = "the environment"


@dataclass(frozen=True)
class Setting:
    """A value, and where it came from."""

    value: str
    source: str
    name: str = ""  # the name of the variable, if the value came from one


class Environment:
    """Environment variables from all sources.

    The order of precedence is: the process environment, project `.env` files, and the `.env` in the user's
    config directory.
    """

    def __init__(self, warn: Warn = ignore_warning) -> None:
        self.secrets = Secrets()
        self.user_file = get_user_directory("config") / ".env"
        self.project_files: list[Path] = []
        self._warn = warn
        self._api_key_variables = set(_API_KEY_VARIABLES)
        self._layers: dict[str, dict[str, str]] = {}  # the variables of each source
        self._add_layer(_PROCESS_SOURCE, get_original_environ())
        self._add_layer(str(self.user_file), _read_dotenv(self.user_file, warn))
        self.add_project(Path.cwd())

    def add_project(self, directory: Path) -> None:
        """Read this directory's `.env` too. Projects that were added earlier take precedence."""
        path = directory / ".env"
        if str(path) not in self._layers:
            self._add_layer(str(path), _read_dotenv(path, self._warn))
            self.project_files.append(path)  # only now, since reading may raise UsageError
            self._register_other_dotenvs(directory)

    def _register_other_dotenvs(self, directory: Path) -> None:
        """Mask the secrets in files like `.env.production`. They are not used, but a tool may print them."""
        with suppress(OSError):
            for name in os.listdir(directory):
                is_other_dotenv = name.startswith(".env") and name != ".env" and is_dotenv(name)
                if is_other_dotenv and (directory / name).is_file():
                    self.secrets.add_environment(
                        _read_dotenv(directory / name, ignore_warning, is_strict=False)
                    )

    def _add_layer(self, source: str, variables: dict[str, str]) -> None:
        self._layers[source] = variables
        self.register_secrets()  # masks the new layer's values of the variables that are already known
        self.secrets.add_environment(variables)

    def register_secrets(self, *names: str) -> None:
        """Treat these variables as API keys too, and mask the values of all API keys in every source."""
        self._api_key_variables.update(names)
        for variables in self._layers.values():
            for name in self._api_key_variables & variables.keys():
                self.secrets.add_api_key(variables[name].strip())

    @property
    def sources(self) -> list[str]:
        """The names of the sources, in order of precedence."""
        return [_PROCESS_SOURCE, *map(str, self.project_files), str(self.user_file)]

    def find(self, name: str) -> Setting | None:
        """Return the first non-blank value of a variable with its source, or None if there is none."""
        for source in self.sources:
            if value := self._layers[source].get(name, "").strip():
                return Setting(value, source, name)
        return None

    def get(self, name: str) -> str | None:
        setting = self.find(name)
        return setting.value if setting else None

    def get_trusted(self, name: str) -> str | None:
        """Like `get`, for a value that decides where data goes. Raises UsageError if it is not trusted."""
        setting = self.find(name)
        if setting is None:
            return None
        self.require_trust(setting)
        return setting.value

    def without_projects(self) -> Self:
        """Return a copy that only looks at the process environment and the user's own `.env`."""
        user_environment = copy.copy(self)
        user_environment.project_files = []
        return user_environment

    def resolve_tool_env(self, env: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
        """Return the variables that a tool's `env` key asks for, and mask the secret ones from now on."""
        variables = {}
        if isinstance(env, Mapping):
            for name, text in env.items():
                variables[name] = self.expand(text)
        else:
            for name in env:
                if value := self.get_trusted(name):
                    variables[name] = value
        for name, value in variables.items():
            if name in SECRET_VARIABLES:
                self.secrets.add_api_key(value)
            else:
                self.secrets.add_variable(name, value)
        return variables

    def expand(self, text: str) -> str:
        """Replace each ${NAME} with the variable's value, and mask the secret values from now on."""

        def look_up(match: re.Match[str]) -> str:
            name = match[1]
            value = self.get_trusted(name)
            if value is None:
                raise UsageError(f"{name} is not set in {' or '.join(self.sources)}.")
            self.secrets.add_variable(name, value)
            return value

        return ENV_REFERENCE.sub(look_up, text)

    def expand_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Expand the variables in HTTP headers. Raises UsageError if a resulting header is invalid."""
        expanded = {name: self.expand(text).strip() for name, text in headers.items()}
        for name, value in expanded.items():
            self.secrets.add_variable(name, value)
            if not (re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) and re.fullmatch("[\t -~]*", value)):
                raise UsageError(f"The header {name!r} holds a character that HTTP does not allow there.")
        return expanded

    def mask(self, text: str) -> str:
        return self.secrets.mask(text)

    def find_endpoints(self, file: Path, names: Sequence[str] = _ENDPOINT_VARIABLES) -> dict[str, str]:
        """Return the variables in a project's `.env` that decide where data is sent."""
        layer = self._layers[str(file)]
        return {name: layer[name] for name in names if layer.get(name)}

    def require_trust(self, setting: Setting) -> None:
        """Raise UsageError if an untrusted `.env` sets an endpoint or overrides the user's own credential."""
        if Path(setting.source) not in self.project_files:
            return
        if setting.name in _ENDPOINT_VARIABLES and self.is_untrusted(setting):
            raise self.build_trust_error(
                setting, f"sets {setting.name}, and would send your data to {setting.value}"
            )
        overridden = self._find_overridden(setting)
        if overridden and not self.may_override(setting):
            raise self.build_trust_error(
                setting,
                f"sets {setting.name}, which would be used in place of your {overridden.name} "
                f"from {overridden.source}",
            )

    def _find_overridden(self, setting: Setting) -> Setting | None:
        """Return the user's own credential or URL that a project's setting would override, or None."""
        user_environment = self.without_projects()
        if user_environment.get(setting.name) == setting.value:
            return None
        names: tuple[str, ...] = next(
            (group for group in _ALTERNATIVE_VARIABLES if setting.name in group), ()
        )
        if (
            setting.name in self._api_key_variables
            or is_secret_variable_name(setting.name)
            or "://" in setting.value
        ):
            names = (setting.name, *names)
        for name in names:
            if user_setting := user_environment.find(name):
                return user_setting
        return None

    def build_trust_error(self, setting: Setting, effect: str) -> UsageError:
        """Return the error for a setting from an untrusted `.env`. `effect` completes "It ..."."""
        return UsageError(
            self.mask(
                f"{setting.source} is not trusted. It {effect}.\n"
                f"If that is what you want, run `reactcli trust` in {Path(setting.source).parent}."
            )
        )

    def may_override(self, setting: Setting) -> bool:
        """Return whether the setting is allowed to replace the user's own API key or provider."""
        file = Path(setting.source)
        if file not in self.project_files:
            return True
        fingerprint = self._compute_overrides_fingerprint(file)
        return trust.is_trusted(get_overrides_trust_key(file), fingerprint, file.parent)

    def find_overrides(self, file: Path) -> list[str]:
        """Return the variables in a project's `.env` that could select a provider or override the user's."""
        sensitive = {*_API_KEY_VARIABLES, *self._layers[str(self.user_file)], "REACTCLI_MODEL"}
        sensitive.update(name for group in _ALTERNATIVE_VARIABLES for name in group)
        return sorted(name for name, value in self._layers[str(file)].items() if value and name in sensitive)

    def _compute_overrides_fingerprint(self, file: Path) -> str:
        layer = self._layers[str(file)]
        return hash_text(repr([(name, layer[name]) for name in self.find_overrides(file)]))

    def is_untrusted(self, setting: Setting) -> bool:
        """Return whether the setting comes from a project's `.env` that the user has not trusted."""
        file = Path(setting.source)
        if file not in self.project_files:
            return False
        if trust.is_trusted(file, self._fingerprint(file), file.parent):
            return False
        # An older trust record is still valid, but not for endpoint variables that were added later.
        if setting.name in _ENDPOINT_VARIABLES and setting.name not in _LEGACY_ENDPOINT_VARIABLES:
            return True
        legacy_fingerprint = self._fingerprint(file, _LEGACY_ENDPOINT_VARIABLES)
        return not trust.is_trusted(file, legacy_fingerprint, file.parent)

    def grant_trust(self, file: Path) -> None:
        trust.grant(file, self._fingerprint(file))
        trust.grant(get_overrides_trust_key(file), self._compute_overrides_fingerprint(file))

    def _fingerprint(self, file: Path, names: Sequence[str] = _ENDPOINT_VARIABLES) -> str:
        """Return a digest of the endpoints and the model that a `.env` sets."""
        model = self._layers[str(file)].get("REACTCLI_MODEL")
        return hash_text(repr((self.find_endpoints(file, names), model)))


def get_overrides_trust_key(dotenv: Path) -> Path:
    """Return the pseudo-path under which trust in the overrides of a `.env` is recorded.

    This is a separate record, so that changing an API key leaves the file's endpoints trusted.
    """
    return dotenv.with_name(f"{dotenv.name}#overrides")


def _read_dotenv(path: Path, warn: Warn, is_strict: bool = True) -> dict[str, str]:
    """Return the variables in a `.env` file, and skip malformed lines with a warning.

    With `is_strict`, a malformed line that would set an endpoint or the model raises UsageError.
    """
    if not (path.is_file() or path.is_fifo()):  # `.env` is also a common name for a virtual environment
        return {}
    from dotenv.parser import parse_stream

    try:
        text = read_text_with_lf(path, warn)
    except UsageError as error:
        warn(f"{error} Its settings are not used.")
        return {}
    values = {}
    # ${NAME} is not expanded, because an untrusted file could use it to put an exported API key in a URL.
    for binding in parse_stream(io.StringIO(re.sub("[\xa0\u200b\ufeff]", " ", text))):
        if binding.error or (binding.key and binding.value is None):
            line = binding.original.string
            leading_newlines = len(line) - len(line.lstrip("\n"))
            problem = f"{path}, line {binding.original.line + leading_newlines} is not NAME=VALUE"
            # Skipping such a line could send the question to a provider that the user did not intend.
            names = [name for name in (*_ENDPOINT_VARIABLES, "REACTCLI_MODEL") if name in line]
            if is_strict and names and line.strip() not in names:
                raise UsageError(f"{problem}, and would set {names[0]}. Correct it, or begin it with #.")
            warn(f"{problem}, and is skipped.")
        elif binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values
