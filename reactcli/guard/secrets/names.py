"""Which names of files, directories and variables say that they hold a secret. Case never matters."""

import os
import re
from collections.abc import Iterator, Mapping

SECRET_DIRECTORIES = frozenset({".ssh", ".gnupg", ".aws", ".kube", ".docker"})

_DOTENV = r"\.env([-_. ].*)?|.+\.env(\..*)?|\.envrc(\..*)?|\.dev\.vars"
_KEY_FILE = (
    r".*\.(pem|key|p12|pfx|keystore|jks|ppk|kdbx|tfstate)|id_(rsa|dsa|ecdsa|ed25519).*"
    r"|credentials|credentials\..*|secrets\..*|client_secrets?[-_.].*|\.[a-z]+_history"
    r"|[._]netrc|\.(pypirc|pgpass|git-credentials|htpasswd|vault-token|my\.cnf|s3cfg)"
)
# What editors and people add to the name of a copy: server.key.bak, .env~, #.env#, id.pem.2026-01-01.
_COPY_SUFFIX = r"(~|#|[-_. ](bak|backup|old|orig|save|copy|new|tmp|sw[op]|\d{1,14}(?!\d))| \(\d+\)){0,8}"

_DOTENV_NAME = re.compile(f"#?({_DOTENV}){_COPY_SUFFIX}", re.DOTALL)
_SECRET_FILE_NAME = re.compile(f"#?({_DOTENV}|{_KEY_FILE}){_COPY_SUFFIX}", re.DOTALL)

# Source code that handles keys, or a document about them, is not a key file.
_SOURCE_EXTENSIONS = (
    "md rst py pyi js jsx mjs cjs ts tsx vue go rs rb java kt scala swift c h cc cpp hpp cs php ex exs dart "
    "html css tf"
)
_SOURCE_ENDINGS = tuple(f".{extension}" for extension in _SOURCE_EXTENSIONS.split())
_SAMPLE_ENDINGS = (
    ".pub",
    *(separator + word for separator in "._-" for word in ("example", "sample", "template", "dist")),
    *("example.env", "sample.env", "template.env"),
)

_SECRET_VARIABLE = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE|KEY(?![A-Z])"
    r"|(?<![A-Z])(PASS|PAT|AUTH)(?![A-Z])|[-_]PWD(?![A-Z])"
)
_NAMES_A_PLACE = re.compile(r"[-_](FILE|PATH|DIR|URL|SOCK)$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]*[A-Za-z\d]{16}[\w+=-]*")
_DESCRIBES_A_SECRET = re.compile(
    r".*[-_](NAME|HOST|DOMAIN|EMAIL|USER|TYPE|PREFIX|MODE|BACKEND|PROVIDERS?|METHOD|ALGORITHM|HASHER|REGION"
    r"|ROUTE|URI|ENDPOINT|ISSUER|AUDIENCE|LENGTH|TTL|TIMEOUT|LIFETIME|EXPIR\w+|MS|SECONDS|MINUTES|DAYS)",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|\d", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"\d{1,7}")

# The first group of each is the credential.
_CREDENTIALS_IN_VALUE = [
    re.compile(r"://[^/:@\s]*:(?!\d+/)(\S+?)@(?![^/\s]*@)"),  # a password, and not a port with a path
    re.compile(r"https?://([^/:@\s]{16,})@"),  # a token in place of the user
    re.compile(  # a connection string or a query
        r"(?:^|[?&; ])(?:\w*password|pwd|\w*secret|\w*token|(?:api_?|account|sharedaccess)key|sig)"
        r"=([^;&\s]+)",
        re.IGNORECASE,
    ),
]
_PACKAGE_INDEX = re.compile(r"INDEX|REGISTRY|MIRROR|GOPROXY", re.IGNORECASE)


def is_source_file(name: str) -> bool:
    return name.lower().endswith(_SOURCE_ENDINGS)


def is_sample(name: str) -> bool:
    """Whether it is meant to be shared, as `.env.example` and a public key are."""
    return name.lower().endswith(_SAMPLE_ENDINGS)


def is_dotenv(name: str) -> bool:
    return is_secret_entry(name, is_directory=False) and bool(_DOTENV_NAME.fullmatch(name.lower()))


def is_secret_entry(name: str, is_directory: bool) -> bool:
    """Whether an entry of a directory is, by its name alone, a secret file or a directory of them."""
    name = name.lower()
    if name in SECRET_DIRECTORIES:
        return True
    if is_directory or name.endswith(_SOURCE_ENDINGS) or name.endswith(_SAMPLE_ENDINGS):
        return False
    return bool(_SECRET_FILE_NAME.fullmatch(name))


def names_a_secret(variable: str) -> bool:
    name = variable.upper()
    if name.endswith("WEBHOOK_URL"):  # whoever knows the address can post
        return True
    if _NAMES_A_PLACE.search(name) or name.startswith("GIT_CONFIG_KEY_"):
        return False
    return bool(_SECRET_VARIABLE.search(name))


def is_a_setting(name: str, value: str) -> bool:
    """Whether a variable only mentions secrets, as USE_AUTH=true and MAX_TOKENS=4096 do, or names a file."""
    if _DESCRIBES_A_SECRET.fullmatch(name) or _SWITCH.fullmatch(value) or value.startswith("${"):
        return True
    if _SMALL_NUMBER.fullmatch(value):
        return not re.search(r"PASS|(KEY|TOKEN|SECRET)$", name.upper())
    return value.startswith(("/", "~/", "./")) and os.path.exists(os.path.expanduser(value))


def credentials_in(value: str) -> Iterator[re.Match[str]]:
    """The passwords and tokens in a URL or a connection string, each as group 1."""
    if "=" in value or "@" in value:
        for pattern in _CREDENTIALS_IN_VALUE:
            yield from (found for found in pattern.finditer(value) if not found[1].startswith("$"))


def environment_without_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    """What a command in the sandbox may inherit."""
    kept = {}
    for name, value in variables.items():
        if names_a_secret(name):
            continue
        if _PACKAGE_INDEX.search(name):  # without it, a public package would pass for a private one
            value = re.sub(r"(?<=://)[^/\s]+@", "", value)
        is_proxy = name.upper().endswith("_PROXY")  # its password is needed to reach the network at all
        if is_proxy or not any(credentials_in(value)):
            kept[name] = value
    return kept


def looks_random(value: str) -> bool:
    return bool(_RANDOM.fullmatch(value[:500]))


def is_secret_variable(name: str, value: str) -> bool:
    """By its name, by the look of its value, or for a password in a URL."""
    is_named = names_a_secret(name) and not is_a_setting(name, value)
    return is_named or looks_random(value) or any(credentials_in(value))
