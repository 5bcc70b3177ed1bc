"""Whether a file holds secrets: by its name, by its location or by its content."""

import os
import stat
from pathlib import Path

from reactcli.core.files import home_folder, user_folder
from reactcli.guard.paths import real_path
from reactcli.guard.secrets.content import has_private_key, without_credentials
from reactcli.guard.secrets.names import SECRET_DIRECTORIES, is_sample, is_secret_entry, is_source_file

BYTES_EXAMINED = 64_000  # at the start of a file. A key that lies deeper is masked when it is read

# These are settings files that hold a token only sometimes.
SETTINGS_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml", "pip.conf", "bunfig.toml", ".bunfig.toml")

_OWN_DATA = ("conversations", "batches", "jobs", "snapshots", "oauth", "trust", "prompt-history")
DOCUMENT_CACHE = "document-cache"  # in the cache directory
_KEYS_AT_HOME = (
    *SECRET_DIRECTORIES,
    *(".azure", ".password-store", ".netrc", ".pypirc", ".pgpass", ".git-credentials", ".env"),
    *(".config/gh", ".config/gcloud", ".cache/huggingface/token", ".local/share/keyrings"),
    "Library/Keychains",
)
# Beside the entries whose names begin with a dot, programs keep their logins and history in these.
_APPLICATION_DATA = ("library", "snap", "appdata")
_SYNCED_DOCUMENTS = ("library/cloudstorage/", "library/mobile documents/")
# A project has these too, and in a container the project is often the home directory.
_PROJECT_ENTRIES = (
    *(".git/", ".github/", ".gitignore/", ".gitattributes/", ".editorconfig/", ".agents/", ".venv/"),
    *(".python-version/", ".nvmrc/", ".tool-versions/"),
)
# To work in one of these is not to choose the data of any one program.
_SHARED_BY_PROGRAMS = (
    *(".config/", ".cache/", ".local/", ".local/share/", ".local/state/", ".var/", ".var/app/"),
    *("library/", "library/application support/", "snap/", "appdata/"),
)


class SecretFiles:
    """The secret files for somebody who has chosen to work in `root`.

    In the home directory, what programs keep for themselves is secret. That is lifted for a root such as
    `~/.config/nvim`, which the user has picked on purpose.
    """

    def __init__(self, root: Path) -> None:
        self._root = _as_prefix(real_path(root))
        self._home = _as_prefix(real_path(home_folder()))
        own = [user_folder("config"), user_folder("data"), user_folder("cache")]
        places = [*own, *(own[1] / name for name in _OWN_DATA)]
        places.append(own[2] / DOCUMENT_CACHE)
        places += [home_folder() / name for name in _KEYS_AT_HOME]
        # Where keys are known to be, with symlinks resolved. One that holds the root would hide all work.
        self.locations = [
            place
            for place in dict.fromkeys(map(real_path, places))
            if not self._root.startswith(_as_prefix(place))
        ]
        self._prefixes = tuple(map(_as_prefix, self.locations))
        self._is_root_chosen = self._is_application_data(self._root) and (
            self._root.removeprefix(self._home) not in _SHARED_BY_PROGRAMS
        )

    def includes(self, path: Path | str) -> bool:
        """By name, location or content, and also by those of the file that a symlink leads to."""
        given, real = os.path.abspath(path), os.path.realpath(path)
        return self.includes_by_path(given) or self.includes_by_path(real) or has_secret_content(real)

    def includes_by_path(self, path: str) -> bool:
        """By name or location. The path is absolute, and nothing is read."""
        return has_secret_name(path) or self.is_secret_location(path)

    def is_secret_location(self, path: str) -> bool:
        prefix = _as_prefix(path)
        if prefix.startswith(self._prefixes):
            return True
        if self._is_root_chosen and prefix.startswith(self._root):
            return False
        return self._is_application_data(prefix)

    def _is_application_data(self, prefix: str) -> bool:
        if self._home == "/" or not prefix.startswith(self._home):
            return False
        below = prefix.removeprefix(self._home)
        if below.startswith((*_SYNCED_DOCUMENTS, *_PROJECT_ENTRIES)):
            return False
        return below.startswith(".") or below.partition("/")[0] in _APPLICATION_DATA


def _as_prefix(path: Path | str) -> str:
    """In lower case, since on a Mac a path in any case leads to the same file."""
    return os.fspath(path).lower().rstrip("/") + "/"


def is_secret_file(path: Path | str, root: Path) -> bool:
    """For a single file. To ask about many, make one SecretFiles."""
    return SecretFiles(root).includes(path)


def has_secret_name(path: Path | str) -> bool:
    """By its own name, or that of a directory above it."""
    parts = os.fspath(path).lower().split("/")
    name = parts[-1]
    if name in ("config", "config.worktree") and ".git" in parts:  # a remote's URL may hold a token
        return True
    if not SECRET_DIRECTORIES.isdisjoint(parts):
        return not (is_sample(name) or name.endswith(".py"))
    return is_secret_entry(name, is_directory=False)


def has_secret_content(path: str) -> bool:
    """Whether the file is a private key, or settings with a token. A key in source code is masked instead."""
    if is_source_file(path):
        return False
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return False
        with open(path, "rb", buffering=0) as stream:
            start = stream.read(BYTES_EXAMINED)
    except OSError:  # nobody else can read it either
        return False
    return is_secret_content(path, start)


def is_secret_content(path: str, content: bytes) -> bool:
    """The same, for a file that has been read already."""
    if is_source_file(path):
        return False
    start = content[:BYTES_EXAMINED]
    if os.path.basename(path).lower() in SETTINGS_FILES:
        text = start.decode(errors="replace")
        return without_credentials(text) != text
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16, as PowerShell writes it
        start = start.replace(b"\0", b"")
    return b"\0" not in start and has_private_key(start)
