"""Variables from the environment and from `.env` files. Nothing here changes `os.environ`."""

import copy
import io
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.environment import own_environment
from reactcli.core.errors import UsageError, Warn, ignore
from reactcli.core.files import digest, user_folder
from reactcli.guard.secrets import Secrets, is_dotenv, names_a_secret
from reactcli.models.catalog import VARIABLE, VENDORS
from reactcli.spec import trust

# No tool gets these unless its `env` names them. Other providers' keys may be a user's own tool's too.
PROVIDER_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY")
SECRETS = (*PROVIDER_KEYS, "TAVILY_API_KEY", "BRAVE_API_KEY", "HF_TOKEN")
# Older trust records cover only these.
_FIRST_ADDRESSES = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST", "SEARXNG_URL")
_ADDRESSES = (
    *_FIRST_ADDRESSES,
    *(vendor.url_variable for vendor in VENDORS.values() if vendor.url_variable),
    "ANTHROPIC_FOUNDRY_RESOURCE",
)
_KEYS = (*SECRETS, *(name for vendor in VENDORS.values() for name in vendor.secret_variables))
# Of each group only one is used, so a project's setting can displace the user's own of another name.
_ALTERNATIVES = (
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("TAVILY_API_KEY", "BRAVE_API_KEY", "SEARXNG_URL"),
    ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
    ("ANTHROPIC_VERTEX_PROJECT_ID",),
)
EXPORTED = "the environment"


@dataclass(frozen=True)
class Setting:
    value: str
    source: str
    name: str = ""  # of its variable


class Settings:
    """The first of: the environment, a project's `.env`, and the one in the user's config folder."""

    def __init__(self, warn: Warn = ignore) -> None:
        self.secrets = Secrets()
        self.user_file = user_folder("config") / ".env"
        self.project_files: list[Path] = []
        self._warn = warn
        self._key_names = set(_KEYS)
        self._layers: dict[str, dict[str, str]] = {}
        self._add_layer(EXPORTED, own_environment())
        self._add_layer(str(self.user_file), _read_dotenv(self.user_file, warn))
        self.add_project(Path.cwd())

    def add_project(self, folder: Path) -> None:
        """Also read this folder's `.env`, after those of the projects that were added before."""
        path = folder / ".env"
        if str(path) not in self._layers:
            self.project_files.append(path)
            self._add_layer(str(path), _read_dotenv(path, self._warn))
            self._hide_other_dotenvs(folder)

    def _hide_other_dotenvs(self, folder: Path) -> None:
        """A file such as `.env.production` gives no settings, but a command could print it."""
        with suppress(OSError):
            for name in os.listdir(folder):
                if (
                    name.startswith(".env")
                    and name != ".env"
                    and is_dotenv(name)
                    and (folder / name).is_file()
                ):
                    self.secrets.add_environment(_read_dotenv(folder / name, ignore, is_strict=False))

    def _add_layer(self, place: str, variables: dict[str, str]) -> None:
        self._layers[place] = variables
        self.hide()
        self.secrets.add_environment(variables)

    def hide(self, *names: str) -> None:
        """Mask the keys in these variables too, in whichever place they are set."""
        self._key_names.update(names)
        for variables in self._layers.values():
            for name in self._key_names & variables.keys():
                self.secrets.add_key(variables[name].strip())

    @property
    def places(self) -> list[str]:
        return [EXPORTED, *map(str, self.project_files), str(self.user_file)]

    def find(self, name: str) -> Setting | None:
        for place in self.places:
            if value := self._layers[place].get(name, "").strip():
                return Setting(value, place, name)
        return None

    def get(self, name: str) -> str | None:
        setting = self.find(name)
        return setting.value if setting else None

    def get_trusted(self, name: str) -> str | None:
        """Like `get`, for a value that decides where data goes. Raises UsageError if it needs trust."""
        setting = self.find(name)
        if setting is None:
            return None
        self.require_trust(setting)
        return setting.value

    def without_projects(self) -> "Settings":
        """The user's own settings: those that are exported, and those in their config folder."""
        own = copy.copy(self)
        own.project_files = []
        return own

    def for_tool(self, wanted: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
        """The variables that a table's `env` gives. A secret among them is masked from now on."""
        if isinstance(wanted, Mapping):
            given = {name: self.expand(text) for name, text in wanted.items()}
        else:
            given = {name: value for name in wanted if (value := self.get_trusted(name))}
        for name, value in given.items():
            if name in SECRETS:
                self.secrets.add_key(value)
            else:
                self.secrets.add_variable(name, value)
        return given

    def expand(self, text: str) -> str:
        """Fill in each ${NAME}. What is secret in it is masked from now on."""

        def value_of(match: re.Match[str]) -> str:
            if (value := self.get_trusted(match[1])) is None:
                raise UsageError(f"{match[1]} is not set in {' or '.join(self.places)}.")
            self.secrets.add_variable(match[1], value)
            return value

        return VARIABLE.sub(value_of, text)

    def expand_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        expanded = {name: self.expand(text).strip() for name, text in headers.items()}
        for name, value in expanded.items():
            self.secrets.add_variable(name, value)
            if not (re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) and re.fullmatch("[\t -~]*", value)):
                raise UsageError(f"The header {name!r} holds a character that HTTP does not allow there.")
        return expanded

    def mask(self, text: str) -> str:
        return self.secrets.mask(text)

    def addresses_in(self, file: Path, names: Sequence[str] = _ADDRESSES) -> dict[str, str]:
        """Where a project's `.env` would send data."""
        layer = self._layers[str(file)]
        return {name: layer[name] for name in names if layer.get(name)}

    def require_trust(self, setting: Setting) -> None:
        """Refuse an address from an untrusted `.env`, and a key there that displaces the user's own."""
        if Path(setting.source) not in self.project_files:
            return
        if setting.name in _ADDRESSES and self.is_untrusted(setting):
            raise self.trust_error(
                setting, f"sets {setting.name}, and would send your data to {setting.value}"
            )
        own = self._displaced_by(setting)
        if own and not self.may_override(setting):
            raise self.trust_error(
                setting,
                f"sets {setting.name}, which would be used in place of your {own.name} from {own.source}",
            )

    def _displaced_by(self, setting: Setting) -> Setting | None:
        own = self.without_projects()
        if own.get(setting.name) == setting.value:
            return None
        names: tuple[str, ...] = next((group for group in _ALTERNATIVES if setting.name in group), ())
        if setting.name in self._key_names or names_a_secret(setting.name) or "://" in setting.value:
            names = (setting.name, *names)
        return next(filter(None, map(own.find, names)), None)

    def trust_error(self, setting: Setting, effect: str) -> UsageError:
        return UsageError(
            self.mask(
                f"{setting.source} is not trusted. It {effect}.\n"
                f"If that is what you want, run `reactcli trust` in {Path(setting.source).parent}."
            )
        )

    def may_override(self, setting: Setting) -> bool:
        """Whether the setting may take the place of the user's own key or provider."""
        file = Path(setting.source)
        if file not in self.project_files:
            return True
        return trust.is_trusted(overrides_record(file), self._overrides_fingerprint(file), file.parent)

    def overrides_in(self, file: Path) -> list[str]:
        """The variables of a project's `.env` that could choose a provider or replace the user's own."""
        watched = {*_KEYS, *self._layers[str(self.user_file)], "REACTCLI_MODEL"}
        watched.update(name for group in _ALTERNATIVES for name in group)
        return sorted(name for name, value in self._layers[str(file)].items() if value and name in watched)

    def _overrides_fingerprint(self, file: Path) -> str:
        layer = self._layers[str(file)]
        return digest(repr([(name, layer[name]) for name in self.overrides_in(file)]))

    def is_untrusted(self, setting: Setting) -> bool:
        """Whether the setting comes from a `.env` that may have come with somebody else's project."""
        file = Path(setting.source)
        if file not in self.project_files:
            return False
        if trust.is_trusted(file, self._fingerprint(file), file.parent):
            return False
        is_later_address = setting.name in _ADDRESSES and setting.name not in _FIRST_ADDRESSES
        first = self._fingerprint(file, _FIRST_ADDRESSES)
        return is_later_address or not trust.is_trusted(file, first, file.parent)

    def grant_trust(self, file: Path) -> None:
        trust.grant(file, self._fingerprint(file))
        trust.grant(overrides_record(file), self._overrides_fingerprint(file))

    def _fingerprint(self, file: Path, names: Sequence[str] = _ADDRESSES) -> str:
        return digest(repr((self.addresses_in(file, names), self._layers[str(file)].get("REACTCLI_MODEL"))))


def overrides_record(dotenv: Path) -> Path:
    """Trust in its keys is kept under a name of its own, so that a new key leaves its addresses trusted."""
    return dotenv.with_name(f"{dotenv.name}#overrides")


def _read_dotenv(path: Path, warn: Warn, is_strict: bool = True) -> dict[str, str]:
    if not (path.is_file() or path.is_fifo()):  # `.env` is also a common name for a virtual environment
        return {}
    from dotenv.parser import parse_stream

    try:
        text = read_lines_as_lf(path, warn)
    except UsageError as error:
        warn(f"{error} Its settings are not used.")
        return {}
    values = {}
    # ${NAME} is not expanded: a stranger's file could put an exported key into a URL with it.
    for binding in parse_stream(io.StringIO(re.sub("[\xa0\u200b\ufeff]", " ", text))):
        if binding.error or (binding.key and binding.value is None):
            blank = len(binding.original.string) - len(binding.original.string.lstrip("\n"))
            complaint = f"{path}, line {binding.original.line + blank} is not NAME=VALUE"
            # Without such a line, the question could go to a provider that the user did not mean.
            names = [name for name in (*_ADDRESSES, "REACTCLI_MODEL") if name in binding.original.string]
            if is_strict and names and binding.original.string.strip() not in names:
                raise UsageError(f"{complaint}, and would set {names[0]}. Correct it, or begin it with #.")
            warn(f"{complaint}, and is skipped.")
        elif binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values
