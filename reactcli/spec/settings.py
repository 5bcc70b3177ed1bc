"""Variables from the environment and from `.env` files. Nothing here changes `os.environ`."""

import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.errors import UsageError, Warn, ignore
from reactcli.core.files import digest, user_folder
from reactcli.guard.secrets import Secrets
from reactcli.spec import trust

PROVIDER_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY")
SECRETS = (*PROVIDER_KEYS, "TAVILY_API_KEY", "BRAVE_API_KEY", "HF_TOKEN")
ADDRESSES = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST", "SEARXNG_URL")
EXPORTED = "the environment"


@dataclass(frozen=True)
class Setting:
    value: str
    source: str


class Settings:
    def __init__(self, warn: Warn = ignore) -> None:
        self.project_file, self.user_file = Path.cwd() / ".env", user_folder("config") / ".env"
        self._layers = {
            EXPORTED: dict(os.environ),
            str(self.project_file): _read_dotenv(self.project_file, warn),
            str(self.user_file): _read_dotenv(self.user_file, warn),
        }
        self.secrets = Secrets()
        for layer in self._layers.values():
            for name in SECRETS:
                self.secrets.add_key(layer.get(name, "").strip())

    @property
    def places(self) -> list[str]:
        return list(self._layers)

    def find(self, name: str) -> Setting | None:
        found = (Setting(layer.get(name, "").strip(), source) for source, layer in self._layers.items())
        return next((setting for setting in found if setting.value), None)

    def get(self, name: str) -> str | None:
        return setting.value if (setting := self.find(name)) else None

    def mask(self, text: str) -> str:
        return self.secrets.mask(text)

    @property
    def project_addresses(self) -> dict[str, str]:
        """Where `./.env` would send data."""
        layer = self._layers[str(self.project_file)]
        return {name: layer[name] for name in ADDRESSES if layer.get(name)}

    def is_untrusted(self, setting: Setting) -> bool:
        """Whether the setting comes from a `./.env` that may have come with somebody else's project."""
        if setting.source != str(self.project_file) or self.project_file == self.user_file:
            return False
        return not trust.is_trusted(self.project_file, self._fingerprint)

    def trust_project(self) -> None:
        trust.grant(self.project_file, self._fingerprint)

    @property
    def _fingerprint(self) -> str:
        return digest(
            repr((self.project_addresses, self._layers[str(self.project_file)].get("REACTCLI_MODEL")))
        )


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
