"""Variables from the environment and from `.env` files. Nothing here changes `os.environ`."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.environment import own_environment
from reactcli.core.errors import UsageError, Warn, ignore
from reactcli.core.files import digest, user_folder
from reactcli.guard.secrets import Secrets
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
        self._key_names = {*SECRETS, *(name for each in VENDORS.values() for name in each.secret_variables)}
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

    def _add_layer(self, place: str, variables: dict[str, str]) -> None:
        self._layers[place] = variables
        self.hide()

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

    def for_tool(self, wanted: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
        """The variables that a table's `env` gives. A secret among them is masked from now on."""
        if isinstance(wanted, Mapping):
            given = {name: self.expand(text) for name, text in wanted.items()}
        else:
            given = {name: value for name in wanted if (value := self.get(name))}
        for name, value in given.items():
            if name in SECRETS:
                self.secrets.add_key(value)
            else:
                self.secrets.add_variable(name, value)
        return given

    def expand(self, text: str) -> str:
        """Fill in each ${NAME}. What is secret in it is masked from now on."""

        def value_of(match: re.Match[str]) -> str:
            if (value := self.get(match[1])) is None:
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

    def _fingerprint(self, file: Path, names: Sequence[str] = _ADDRESSES) -> str:
        return digest(repr((self.addresses_in(file, names), self._layers[str(file)].get("REACTCLI_MODEL"))))


def _read_dotenv(path: Path, warn: Warn) -> dict[str, str]:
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
            warn(f"{path}, line {binding.original.line + blank} is not NAME=VALUE, and is skipped.")
        elif binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values
