"""Which file a path really leads to, and whether that file holds keys."""

import os
from fnmatch import fnmatch
from pathlib import Path

_SECRET_FILES = (
    ".env .env.* *.env .envrc *.pem *.key *.p12 *.pfx *.keystore id_rsa* id_dsa* id_ecdsa* id_ed25519* "
    ".netrc .npmrc .pypirc .pgpass .git-credentials credentials credentials.* secrets.*"
)
_SECRET_FOLDERS = {".ssh", ".gnupg", ".aws", ".kube", ".docker"}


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


def is_secret_file(path: Path) -> bool:
    name = path.name.lower()
    if name.endswith((".example", ".sample", ".pub", ".py")):
        return False
    is_git_config = path.parts[-2:] == (".git", "config")  # a remote's URL may hold a token
    if is_git_config or not _SECRET_FOLDERS.isdisjoint(path.parts):
        return True
    return any(fnmatch(name, pattern) for pattern in _SECRET_FILES.split())
