"""Which model is used when none is given, and the address and key that a model is reached with."""

import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from reactcli.core.errors import UsageError
from reactcli.core.files import user_folder
from reactcli.core.messages import Json
from reactcli.models.catalog import DEFAULT_CLAUDE, DEFAULT_OPENAI, OPENAI_WIRES, VENDORS, ModelName, Vendor
from reactcli.spec.agentfile import AgentFile
from reactcli.spec.clouds import BY_DEFAULT, reach_cloud
from reactcli.spec.settings import Setting, Settings
from reactcli.spec.spec import AgentSpec, is_same_vendor

_DEFAULTS = {"ANTHROPIC_API_KEY": DEFAULT_CLAUDE, "OPENAI_API_KEY": DEFAULT_OPENAI}
_BY_DEFAULT = "the default for "
_AUTH_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_OPENAI_HOST = re.compile(r"(\w+\.)?api\.openai\.com")
_AZURE_HOST = re.compile(r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)")


def choose_model(settings: Settings, file: AgentFile) -> Setting | None:
    """The model when no flag or keyword names one, and why."""
    variable = settings.find("REACTCLI_MODEL")
    if file.keys.model and (not variable or variable.source == str(settings.user_file)):
        return Setting(file.keys.model, str(file.origin("model")))
    if variable:
        return Setting(variable.value, f"REACTCLI_MODEL in {variable.source}")
    for name, model in (*_DEFAULTS.items(), (_AUTH_TOKEN, DEFAULT_CLAUDE)):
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
    if variable := _variable_that_chose(spec, settings):
        if variable.value.startswith("local:") and settings.is_untrusted(variable):
            raise settings.trust_error(variable, f"would load {variable.value}")
        _refuse_other_provider(variable, spec, settings)


def _variable_that_chose(spec: AgentSpec, settings: Settings) -> Setting | None:
    variable = settings.find("REACTCLI_MODEL")
    if variable and spec.model_source == f"REACTCLI_MODEL in {variable.source}":
        return variable
    return None


def _refuse_other_provider(setting: Setting, spec: AgentSpec, settings: Settings) -> None:
    """An untrusted `.env` may not move the user from their own provider, by its model or by its key."""
    if spec.model_source in ("--model", "the conversation's") or settings.may_override(setting):
        return
    is_users_file = spec.is_file_named or spec.file.project == user_folder("config")
    own = choose_model(settings.without_projects(), spec.file if is_users_file else AgentFile())
    if own and not is_same_vendor(spec.model, own.value):
        effect = f"sets {setting.name}, and would have {spec.model} used in place of your {own.value}"
        raise settings.trust_error(setting, effect)


def check_one_vendor(specs: list[AgentSpec]) -> None:
    """Refuse one given address for the models of several providers, since it would get the key of each."""
    served = {spec.model_name.vendor: spec.vendor for spec in specs if spec.model and spec.base_url}
    vendors = {name: vendor for name, vendor in sorted(served.items()) if vendor}
    if len(vendors) > 1:
        ways = (vendor.url_variable or f"providers.{name}.base_url" for name, vendor in vendors.items())
        raise UsageError(
            f"--base-url is one address, and the models are of {' and '.join(vendors)}. "
            f"A key goes only to its own provider: set {' and '.join(ways)} instead."
        )


@dataclass(frozen=True)
class Access:
    vendor: Vendor
    wire: str
    url: Setting
    key: Setting | None
    headers: dict[str, str]
    cloud_arguments: Json
    is_own_choice: bool  # the address is neither the default nor a table's, so a conversation keeps it

    @property
    def shown_url(self) -> str:
        """Without the parts that may hold a key."""
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", self.url.value)


def find_access(model: ModelName, spec: AgentSpec, settings: Settings) -> Access:
    vendor = spec.vendors[model.vendor]
    key = _find_key(model, vendor, spec, settings)
    url = _find_url(model, vendor, spec, settings)
    is_chosen = url is not None and url.source not in (BY_DEFAULT, _table_of(model))
    cloud_arguments: Json = {}
    if vendor.cloud:
        url, cloud_arguments = reach_cloud(model.vendor, url, key.value if key else None, settings)
    if url is None:
        raise UsageError(f"{model} needs {vendor.url_variable}. Looked in {', '.join(settings.places)}.")
    settings.require_trust(url)
    if key:
        settings.require_trust(key)
        if model.name:  # otherwise the provider is only being listed
            _refuse_other_provider(key, spec, settings)
    url = replace(url, value=_checked_url(url, model, vendor))
    is_at_home = not is_chosen or not vendor.url or url.value == vendor.url
    if vendor.needs_key and is_at_home and not key:
        raise UsageError(f"{model} needs {vendor.key_variable}. Looked in {', '.join(settings.places)}.")
    headers = _headers(model, vendor, settings)
    wire = _wire(model, vendor, url.value)
    return Access(vendor, wire, url, key, headers, cloud_arguments, is_chosen)


def _find_key(model: ModelName, vendor: Vendor, spec: AgentSpec, settings: Settings) -> Setting | None:
    key = None
    if spec.api_key:
        key = Setting(spec.api_key.strip(), "api_key", vendor.key_variable or "key")
        settings.secrets.add_key(key.value)
    elif model.vendor == "anthropic" and vendor.key_variable == "ANTHROPIC_API_KEY":
        key = settings.find(vendor.key_variable) or settings.find(_AUTH_TOKEN)
    elif vendor.key_variable:
        key = settings.find(vendor.key_variable)
    if key and not re.fullmatch(r"[!-~]+", key.value):
        raise UsageError(f"{key.name} in {key.source} holds a space or a character that no key has.")
    return key


def _find_url(model: ModelName, vendor: Vendor, spec: AgentSpec, settings: Settings) -> Setting | None:
    if spec.base_url:
        return Setting(spec.base_url, "--base-url")
    if vendor.url_variable and (variable := settings.find(vendor.url_variable)):
        return variable
    if not vendor.url:
        return None
    if model.vendor in VENDORS and vendor.url == VENDORS[model.vendor].url:
        return Setting(vendor.url, BY_DEFAULT)
    return Setting(vendor.url, _table_of(model))


def _table_of(model: ModelName) -> str:
    return f"[providers.{model.vendor}]"


def _headers(model: ModelName, vendor: Vendor, settings: Settings) -> dict[str, str]:
    headers = dict(vendor.headers)
    if model.vendor == "anthropic" and settings.get("ANTHROPIC_WORKSPACE_ID"):
        headers.setdefault("anthropic-workspace-id", "${ANTHROPIC_WORKSPACE_ID}")
    try:
        return settings.expand_headers(headers)
    except UsageError as error:
        raise UsageError(f"The headers for {model.vendor} cannot be sent. {error}") from None


def _wire(model: ModelName, vendor: Vendor, url: str) -> str:
    """OpenAI's current models take tools only through Responses, which few other servers have."""
    if model.backend in OPENAI_WIRES:
        return model.backend
    if vendor.wire:
        return vendor.wire
    host = urlsplit(url).hostname or ""
    is_gpt_at_azure = _AZURE_HOST.fullmatch(host) and "gpt-" in model.name and "/deployments/" not in url
    if _OPENAI_HOST.fullmatch(host) or is_gpt_at_azure:
        return "openai-responses"
    return "openai-chat"


def _checked_url(url: Setting, model: ModelName, vendor: Vendor) -> str:
    text, mark, query = url.value.strip().partition("?")
    text = text.rstrip("/")
    try:
        if model.vendor == "ollama":
            text = _ollama_url(text)
        parts = urlsplit(text)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not (is_usable and (text + query).isprintable()):
        raise UsageError(
            f"The base URL {url.value!r} from {url.source} is not an http:// or https:// address."
        )
    if model.vendor == "azure" and "/openai/" not in parts.path:  # the portal shows the bare resource
        text = f"{text.removesuffix('/openai')}/openai/v1"
    if vendor.wire == "anthropic" and model.vendor != "vertex":  # its path begins with that
        text = text.removesuffix("/v1")
    return text + mark + query


def _ollama_url(text: str) -> str:
    """OLLAMA_HOST is often a bare host."""
    if "://" not in text:
        port = "" if urlsplit(f"//{text}").port else ":11434"
        text = f"http://{text}{port}"
    return f"{text.removesuffix('/v1')}/v1"
