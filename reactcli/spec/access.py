"""Which model is used when none is given, and the address and key that a model is reached with."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from reactcli.core.errors import UsageError
from reactcli.models.catalog import DEFAULT_CLAUDE, DEFAULT_OPENAI, VENDORS, ModelName
from reactcli.spec.agentfile import AgentFile
from reactcli.spec.settings import Setting, Settings
from reactcli.spec.spec import AgentSpec

_DEFAULTS = {"ANTHROPIC_API_KEY": DEFAULT_CLAUDE, "OPENAI_API_KEY": DEFAULT_OPENAI}
_BY_DEFAULT = "the default for "


def choose_model(settings: Settings, file: AgentFile) -> Setting | None:
    """The model when no flag or keyword names one, and why."""
    variable = settings.find("REACTCLI_MODEL")
    if file.keys.model and (not variable or variable.source == str(settings.user_file)):
        return Setting(file.keys.model, str(file.origin("model")))
    if variable:
        return Setting(variable.value, f"REACTCLI_MODEL in {variable.source}")
    for name, model in _DEFAULTS.items():
        if settings.get(name):
            return Setting(model, _BY_DEFAULT + name)
    return None


def check_model_choice(spec: AgentSpec, settings: Settings) -> None:
    """Refuse a model that the user may not have meant, before a key or a download goes its way."""
    is_guess = spec.model is None or spec.model_source.startswith(_BY_DEFAULT)
    if is_guess and spec.api_key:
        raise UsageError("Name the model that api_key is for, so that the key goes to no other provider.")
    if is_guess and spec.base_url and all(map(settings.get, _DEFAULTS)):
        raise UsageError(
            "Name the model that --base-url serves with -m: two providers' keys could be sent there."
        )
    variable = settings.find("REACTCLI_MODEL")
    if not variable or spec.model_source != f"REACTCLI_MODEL in {variable.source}":
        return
    if variable.value.startswith("local:") and settings.is_untrusted(variable):
        raise UsageError(
            f"{variable.source} would load {variable.value}. To allow that, run `reactcli trust`."
        )


def check_one_vendor(specs: list[AgentSpec]) -> None:
    """Refuse one given address for the models of several providers, since it would get the key of each."""
    vendors = {ModelName.parse(spec.model).vendor for spec in specs if spec.model and spec.base_url}
    served = sorted(vendors & VENDORS.keys())
    if len(served) > 1:
        variables = " and ".join(VENDORS[vendor].url_variable for vendor in served)
        raise UsageError(
            f"--base-url is one address, and the models are of {' and '.join(served)}. "
            f"A key goes only to its own provider: set {variables} instead."
        )


@dataclass(frozen=True)
class Access:
    url: Setting
    key: Setting | None
    is_own_choice: bool  # neither the default nor from an untrusted file, so a conversation may keep it


def find_access(model: ModelName, spec: AgentSpec, settings: Settings) -> Access:
    vendor = VENDORS[model.vendor]
    key = None
    if spec.api_key:
        key = Setting(spec.api_key.strip(), "api_key")
        settings.secrets.add_key(key.value)
    elif vendor.key_variable:
        key = settings.find(vendor.key_variable)
    url = Setting(spec.base_url, "--base-url") if spec.base_url else settings.find(vendor.url_variable)
    key_name = vendor.key_variable or "key"
    is_untrusted = url is not None and settings.is_untrusted(url)
    if url and key and is_untrusted and key.source != url.source:
        raise UsageError(
            f"{url.source} would send the {key_name} from {key.source} to {url.value}.\n"
            "If that is what you want, run `reactcli trust`."
        )
    if key and not re.fullmatch(r"[!-~]+", key.value):
        raise UsageError(f"{key_name} in {key.source} holds a space or a character that no key has.")
    address = Setting(_checked_url(url, model), url.source) if url else Setting(vendor.url, "the default")
    if vendor.key_variable and not key and address.value == vendor.url:
        raise UsageError(f"{model} needs {vendor.key_variable}. Looked in {', '.join(settings.places)}.")
    return Access(address, key, url is not None and not is_untrusted)


def _checked_url(url: Setting, model: ModelName) -> str:
    text = url.value.strip().rstrip("/")
    try:
        if model.vendor == "ollama":
            text = _ollama_url(text)
        parts = urlsplit(text)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not (is_usable and text.isprintable()):
        raise UsageError(
            f"The base URL {url.value!r} from {url.source} is not an http:// or https:// address."
        )
    if model.vendor == "anthropic":
        return text.removesuffix("/v1")
    return text


def _ollama_url(text: str) -> str:
    """OLLAMA_HOST is often a bare host."""
    if "://" not in text:
        port = "" if urlsplit(f"//{text}").port else ":11434"
        text = f"http://{text}{port}"
    return f"{text.removesuffix('/v1')}/v1"
