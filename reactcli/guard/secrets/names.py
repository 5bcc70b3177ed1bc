"""Detects secrets by the name of a file, directory or variable. All matching is case-insensitive."""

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
# Suffixes that editors and people add to backups: server.key.bak, .env~, #.env#, id.pem.2026-01-01.
_BACKUP_SUFFIX = r"(~|#|[-_. ](bak|backup|old|orig|save|copy|new|tmp|sw[op]|\d{1,14}(?!\d))| \(\d+\)){0,8}"

_DOTENV_NAME = re.compile(f"#?({_DOTENV}){_BACKUP_SUFFIX}", re.DOTALL)
_SECRET_FILE_NAME = re.compile(f"#?({_DOTENV}|{_KEY_FILE}){_BACKUP_SUFFIX}", re.DOTALL)

# Source code that handles keys and documentation about keys are not key files.
_SOURCE_EXTENSIONS = (
    "md rst py pyi js jsx mjs cjs ts tsx vue go rs rb java kt scala swift c h cc cpp hpp cs php ex exs dart "
    "html css tf"
)
_SOURCE_SUFFIXES = tuple(f".{extension}" for extension in _SOURCE_EXTENSIONS.split())
_SAMPLE_SUFFIXES = (
    ".pub",
    *(separator + word for separator in "._-" for word in ("example", "sample", "template", "dist")),
    *("example.env", "sample.env", "template.env"),
)

_SECRET_VARIABLE = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE|KEY(?![A-Z])"
    r"|(?<![A-Z])(PASS|PAT|AUTH)(?![A-Z])|[-_]PWD(?![A-Z])"
)
_LOCATION_VARIABLE = re.compile(r"[-_](FILE|PATH|DIR|URL|SOCK)$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]*[A-Za-z\d]{16}[\w+=-]*")
_METADATA_VARIABLE = re.compile(
    r".*[-_](NAME|HOST|DOMAIN|EMAIL|USER|TYPE|PREFIX|MODE|BACKEND|PROVIDERS?|METHOD|ALGORITHM|HASHER|REGION"
    r"|ROUTE|URI|ENDPOINT|ISSUER|AUDIENCE|LENGTH|TTL|TIMEOUT|LIFETIME|EXPIR\w+|MS|SECONDS|MINUTES|DAYS)",
    re.IGNORECASE,
)
_FLAG_VALUE = re.compile(r"true|false|yes|no|on|off|none|null|\d", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"\d{1,7}")

# In each pattern, group 1 is the credential.
_CREDENTIALS_IN_VALUE = [
    re.compile(r"://[^/:@\s]*:(?!\d+/)(\S+?)@(?![^/\s]*@)"),  # a password, but not a port and a path
    re.compile(r"https?://([^/:@\s]{16,})@"),  # a token in place of the user name
    re.compile(  # a connection string or a query string
        r"(?:^|[?&; ])(?:\w*password|pwd|\w*secret|\w*token|(?:api_?|account|sharedaccess)key|sig)"
        r"=([^;&\s]+)",
        re.IGNORECASE,
    ),
]
_PACKAGE_INDEX = re.compile(r"INDEX|REGISTRY|MIRROR|GOPROXY", re.IGNORECASE)


def is_source_file(name: str) -> bool:
    return name.lower().endswith(_SOURCE_SUFFIXES)


def is_sample(name: str) -> bool:
    """Return whether the file is meant to be shared, like `.env.example` or a public key."""
    return name.lower().endswith(_SAMPLE_SUFFIXES)


def is_dotenv(name: str) -> bool:
    return is_secret_entry(name, is_directory=False) and bool(_DOTENV_NAME.fullmatch(name.lower()))


def is_secret_entry(name: str, is_directory: bool) -> bool:
    """Return whether the name alone marks a directory entry as a secret file or a directory of secrets."""
    name = name.lower()
    if name in SECRET_DIRECTORIES:
        return True
    if is_directory or is_source_file(name) or is_sample(name):
        return False
    return bool(_SECRET_FILE_NAME.fullmatch(name))


def is_secret_variable_name(variable: str) -> bool:
    name = variable.upper()
    if name.endswith("WEBHOOK_URL"):  # anyone who knows the URL can post to it
        return True
    if _LOCATION_VARIABLE.search(name) or name.startswith("GIT_CONFIG_KEY_"):
        return False
    return bool(_SECRET_VARIABLE.search(name))


def is_non_secret_setting(name: str, value: str) -> bool:
    """Return whether a variable is an ordinary setting even though its name suggests a secret.

    Examples are USE_AUTH=true, MAX_TOKENS=4096 and a variable whose value is the path of a file.
    """
    if _METADATA_VARIABLE.fullmatch(name) or _FLAG_VALUE.fullmatch(value) or value.startswith("${"):
        return True
    if _SMALL_NUMBER.fullmatch(value):
        return not re.search(r"PASS|(KEY|TOKEN|SECRET)$", name.upper())
    return value.startswith(("/", "~/", "./")) and os.path.exists(os.path.expanduser(value))


def find_credentials(value: str) -> Iterator[re.Match[str]]:
    """Yield a match for each password or token in a URL or connection string. Group 1 is the credential."""
    if "=" not in value and "@" not in value:
        return
    for pattern in _CREDENTIALS_IN_VALUE:
        for match in pattern.finditer(value):
            if not match[1].startswith("$"):
                yield match


def sanitize_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the environment variables that a sandboxed command may inherit, with credentials removed."""
    kept = {}
    for name, value in variables.items():
        if is_secret_variable_name(name):
            continue
        if _PACKAGE_INDEX.search(name):
            # Keep the index URL, or a public package could be installed in place of a private one.
            value = re.sub(r"(?<=://)[^/\s]+@", "", value)
        is_proxy = name.upper().endswith("_PROXY")  # the network is unreachable without its password
        if is_proxy or not any(find_credentials(value)):
            kept[name] = value
    return kept


def looks_random(value: str) -> bool:
    return bool(_RANDOM.fullmatch(value[:500]))


def is_secret_variable(name: str, value: str) -> bool:
    """Return whether a variable has a secret name, a random-looking value or a password in a URL."""
    has_secret_name = is_secret_variable_name(name) and not is_non_secret_setting(name, value)
    return has_secret_name or looks_random(value) or any(find_credentials(value))
