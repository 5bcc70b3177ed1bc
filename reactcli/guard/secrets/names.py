"""Which names of files, directories and variables say that they hold a secret. Case never matters."""

import re

SECRET_DIRECTORIES = frozenset({".ssh", ".gnupg", ".aws", ".kube", ".docker"})

_DOTENV = r"\.env([-_. ].*)?|.+\.env|\.envrc(\..*)?|\.dev\.vars"
_KEY_FILE = (
    r".*\.(pem|key|p12|pfx|keystore|jks|ppk|kdbx|tfstate)|id_(rsa|dsa|ecdsa|ed25519).*"
    r"|credentials|credentials\..*|secrets\..*|\.[a-z]+_history"
    r"|[._]netrc|\.(pypirc|pgpass|git-credentials|htpasswd|vault-token|my\.cnf|s3cfg)"
)
# What editors and people add to the name of a copy: server.key.bak, .env~, #.env#, id.pem.2026-01-01.
_COPY_SUFFIX = r"(~|#|[-_. ](bak|backup|old|orig|save|copy|new|tmp|sw[op]|\d{1,14}(?!\d))| \(\d+\)){0,8}"

_DOTENV_NAME = re.compile(f"#?({_DOTENV}){_COPY_SUFFIX}", re.DOTALL)
_SECRET_FILE_NAME = re.compile(f"#?({_DOTENV}|{_KEY_FILE}){_COPY_SUFFIX}", re.DOTALL)

# Source code that handles keys, or a document about them, is not a key file.
_SOURCE_EXTENSIONS = (
    "md rst py pyi js jsx mjs cjs ts tsx vue go rs rb java kt scala swift c h cc cpp hpp cs php ex exs dart "
    "html css"
)
_SOURCE_ENDINGS = tuple(f".{extension}" for extension in _SOURCE_EXTENSIONS.split())
_SAMPLE_ENDINGS = (
    ".pub",
    *(separator + word for separator in "._-" for word in ("example", "sample", "template", "dist")),
)

_SECRET_VARIABLE = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE|KEY(?![A-Z])"
    r"|(?<![A-Z])(PASS|PAT|AUTH)(?![A-Z])|[-_]PWD(?![A-Z])"
)
_NAMES_A_PLACE = re.compile(r"[-_](FILE|PATH|DIR|URL|SOCK)$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]*[A-Za-z\d]{16}[\w+=-]*")
PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/\s]+)@")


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
    if _NAMES_A_PLACE.search(name) or name.startswith("GIT_CONFIG_KEY_"):
        return False
    return bool(_SECRET_VARIABLE.search(name))


def holds_a_credential(name: str, value: str) -> bool:
    """By its name, or for a password in a URL. A proxy's is needed to reach the network at all."""
    return names_a_secret(name) or (
        bool(PASSWORD_IN_URL.search(value)) and not name.upper().endswith("_PROXY")
    )


def looks_random(value: str) -> bool:
    return bool(_RANDOM.fullmatch(value[:500]))


def is_secret_variable(name: str, value: str) -> bool:
    """By its name, by the look of its value, or for a password in a URL."""
    return names_a_secret(name) or looks_random(value) or bool(PASSWORD_IN_URL.search(value))
