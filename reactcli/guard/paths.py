"""Which file a path really leads to, and whether that file holds keys."""

import os
import re
from fnmatch import translate
from pathlib import Path

from reactcli.core.files import home_folder, user_folder

_DOTENV_FILES = ".env .env.* *.env .envrc"
_KEY_FILES = (
    "*.pem *.key *.p12 *.pfx *.keystore id_rsa* id_dsa* id_ecdsa* id_ed25519* "
    ".netrc .npmrc .pypirc .pgpass .git-credentials credentials credentials.* secrets.*"
)
# Code that handles keys, a document about them or a sample holds none.
_HARMLESS_SUFFIXES = (
    "example sample template pub md rst py pyi js jsx mjs cjs ts tsx vue go rs rb java kt scala swift "
    "c h cc cpp hpp cs php ex exs dart html css"
)
_DOTENV_NAME = re.compile("|".join(map(translate, _DOTENV_FILES.split())), re.IGNORECASE)
_KEY_NAME = re.compile("|".join(map(translate, _KEY_FILES.split())), re.IGNORECASE)
_HARMLESS_ENDS = tuple(f".{suffix}" for suffix in _HARMLESS_SUFFIXES.split())

SECRET_FOLDERS = {".ssh", ".gnupg", ".aws", ".kube", ".docker"}
_KEYS_AT_HOME = (
    ".azure .password-store .netrc .npmrc .pypirc .pgpass .git-credentials .env .cargo/credentials.toml "
    ".config/gh .config/gcloud .config/git/credentials .cache/huggingface/token .local/share/keyrings "
    "Library/Keychains"
)


def real_path(path: Path) -> Path:
    """The path with its symbolic links resolved. Open this, and not the path that was given."""
    return Path(os.path.realpath(path))


def is_within(real: Path, folder: Path) -> bool:
    """Whether a result of `real_path` is in a folder.

    At a circle of links `realpath` gives up, and leaves the links after it unresolved. Such a path may lead
    anywhere, so it is within nothing.
    """
    if not real.is_relative_to(real_path(folder)):
        return False
    return not any(map(os.path.islink, (real, *real.parents)))


def is_dotenv(name: str) -> bool:
    return bool(_DOTENV_NAME.match(name))


def is_secret_name(name: str) -> bool:
    if name.lower().endswith(_HARMLESS_ENDS):
        return False
    return is_dotenv(name) or bool(_KEY_NAME.match(name))


def is_secret_entry(name: str, is_folder: bool) -> bool:
    """Whether an entry of a folder is a key file, or a folder of them."""
    return name in SECRET_FOLDERS or (is_secret_name(name) and not is_folder)


def is_secret_file(path: Path | str) -> bool:
    parts = os.fspath(path).split("/")
    if parts[-2:] == [".git", "config"]:  # a remote's URL may hold a token
        return True
    if not SECRET_FOLDERS.isdisjoint(parts):
        return not parts[-1].endswith((".example", ".sample", ".pub", ".py"))
    return is_secret_name(parts[-1])


def private_places() -> list[Path]:
    """reactcli's own folders, and where the user's keys usually are."""
    own = [user_folder("config"), user_folder("data"), user_folder("cache")]
    at_home = [home_folder() / name for name in (*sorted(SECRET_FOLDERS), *_KEYS_AT_HOME.split())]
    return list(dict.fromkeys(map(real_path, own + at_home)))
