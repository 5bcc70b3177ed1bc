"""Detects secret files by name, by location or by content."""

import os
import stat
from pathlib import Path

from reactcli.core.files import get_home_directory, get_user_directory
from reactcli.guard.paths import real_path
from reactcli.guard.secrets.content import has_private_key, strip_credentials
from reactcli.guard.secrets.names import SECRET_DIRECTORIES, is_sample, is_secret_entry, is_source_file

# Only the start of a file is scanned. A private key further in is masked when the file is read.
MAX_SCANNED_BYTES = 64_000

# Package manager config files, which are secret only if they contain a token.
PACKAGE_CONFIG_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml", "pip.conf", "bunfig.toml", ".bunfig.toml")

_REACTCLI_DATA = ("conversations", "batches", "jobs", "snapshots", "oauth", "trust", "prompt-history")
DOCUMENT_CACHE = "document-cache"  # a subdirectory of the cache directory
_HOME_CREDENTIAL_PATHS = (
    *SECRET_DIRECTORIES,
    *(".azure", ".password-store", ".netrc", ".pypirc", ".pgpass", ".git-credentials", ".env"),
    *(".config/gh", ".config/gcloud", ".cache/huggingface/token", ".local/share/keyrings"),
    "Library/Keychains",
)
# Applications keep logins and history in these directories, as well as in the home directory's dotfiles.
_APPLICATION_DATA = ("library", "snap", "appdata")
_SYNCED_DOCUMENTS = ("library/cloudstorage/", "library/mobile documents/")
# These dotfiles belong to a project. In a container, the project is often the home directory itself.
_PROJECT_ENTRIES = (
    *(".git/", ".github/", ".gitignore/", ".gitattributes/", ".editorconfig/", ".agents/", ".venv/"),
    *(".python-version/", ".nvmrc/", ".tool-versions/"),
)
# Many applications share these directories, so working in one does not opt in to any application's data.
_SHARED_APPLICATION_DIRECTORIES = (
    *(".config/", ".cache/", ".local/", ".local/share/", ".local/state/", ".var/", ".var/app/"),
    *("library/", "library/application support/", "snap/", "appdata/"),
)


class SecretFiles:
    """Decides which files are secret for a user who works in the directory `root`.

    Application data in the home directory is secret. The exception is a root such as `~/.config/nvim`, which
    the user has chosen deliberately.
    """

    def __init__(self, root: Path) -> None:
        self._root = _as_prefix(real_path(root))
        self._home = _as_prefix(real_path(get_home_directory()))
        config_directory = get_user_directory("config")
        data_directory = get_user_directory("data")
        cache_directory = get_user_directory("cache")
        locations = [config_directory, data_directory, cache_directory]
        locations += [data_directory / name for name in _REACTCLI_DATA]
        locations.append(cache_directory / DOCUMENT_CACHE)
        locations += [get_home_directory() / name for name in _HOME_CREDENTIAL_PATHS]
        # The known locations of secrets, with symlinks resolved. A location that contains the root is
        # excluded, because it would hide the whole project.
        self.locations = [
            location
            for location in dict.fromkeys(map(real_path, locations))
            if not self._root.startswith(_as_prefix(location))
        ]
        self._prefixes = tuple(map(_as_prefix, self.locations))
        self._is_root_exempt = self._is_application_data(self._root) and (
            self._root.removeprefix(self._home) not in _SHARED_APPLICATION_DIRECTORIES
        )

    def includes(self, path: Path | str) -> bool:
        """Return whether a file, or the target of a symlink, is secret by name, location or content."""
        absolute = os.path.abspath(path)
        resolved = os.path.realpath(path)
        return (
            self.includes_by_path(absolute) or self.includes_by_path(resolved) or has_secret_content(resolved)
        )

    def includes_by_path(self, path: str) -> bool:
        """Return whether an absolute path is secret by name or location. The file is not read."""
        return has_secret_name(path) or self.is_secret_location(path)

    def is_secret_location(self, path: str) -> bool:
        prefix = _as_prefix(path)
        if prefix.startswith(self._prefixes):
            return True
        if self._is_root_exempt and prefix.startswith(self._root):
            return False
        return self._is_application_data(prefix)

    def _is_application_data(self, prefix: str) -> bool:
        if self._home == "/" or not prefix.startswith(self._home):
            return False
        relative = prefix.removeprefix(self._home)
        if relative.startswith((*_SYNCED_DOCUMENTS, *_PROJECT_ENTRIES)):
            return False
        return relative.startswith(".") or relative.partition("/")[0] in _APPLICATION_DATA


def _as_prefix(path: Path | str) -> str:
    """Return the path with a trailing slash, in lower case because paths on macOS are case-insensitive."""
    return os.fspath(path).lower().rstrip("/") + "/"


def is_secret_file(path: Path | str, root: Path) -> bool:
    """Check a single file. To check many files, create one SecretFiles and reuse it."""
    return SecretFiles(root).includes(path)


def has_secret_name(path: Path | str) -> bool:
    """Return whether the name of the file, or of a directory above it, marks the file as secret."""
    parts = os.fspath(path).lower().split("/")
    name = parts[-1]
    if name in ("config", "config.worktree") and ".git" in parts:  # a remote's URL may contain a token
        return True
    if not SECRET_DIRECTORIES.isdisjoint(parts):
        return not (is_sample(name) or name.endswith(".py"))
    return is_secret_entry(name, is_directory=False)


def has_secret_content(path: str) -> bool:
    """Return whether the file contains a private key, or is a config file that contains a token.

    Source files never count, because keys in source code are masked instead.
    """
    if is_source_file(path):
        return False
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return False
        with open(path, "rb", buffering=0) as stream:
            head = stream.read(MAX_SCANNED_BYTES)
    except OSError:  # an unreadable file cannot leak
        return False
    return is_secret_content(path, head)


def is_secret_content(path: str, content: bytes) -> bool:
    """Like `has_secret_content`, for a file whose content has already been read."""
    if is_source_file(path):
        return False
    head = content[:MAX_SCANNED_BYTES]
    if os.path.basename(path).lower() in PACKAGE_CONFIG_FILES:
        text = head.decode(errors="replace")
        return strip_credentials(text) != text
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16, as PowerShell writes it
        head = head.replace(b"\0", b"")
    return b"\0" not in head and has_private_key(head)
