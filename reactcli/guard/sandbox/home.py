"""The home directory inside the sandbox: empty except for toolchains, private caches and some config."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from reactcli.core.files import get_home_directory
from reactcli.guard.paths import is_under_any, real_path
from reactcli.guard.sandbox import git
from reactcli.guard.sandbox.policy import HIDE, READ, PathRule, is_visible
from reactcli.guard.sandbox.substitutes import Substitutes
from reactcli.guard.sandbox.toolchains import find_toolchain_paths
from reactcli.guard.secrets import SecretFiles, has_secret_content, is_secret_entry, is_secret_file

# Each cache is replaced by an empty private directory, so a command cannot affect the user's real cache.
_CACHES = (".cache", ".npm", ".yarn", ".cargo", ".m2", ".gradle", "go", ".local/state", ".local/share/pnpm")
# Without network access, a command gets read-only access to the packages that the user already downloaded.
_DOWNLOADS = (
    *(".cargo/registry/index", ".cargo/registry/cache", ".cargo/git/db", ".m2/repository", "go/pkg/mod"),
    ".cache/node/corepack",
)
# These are unset so that build tools use their default locations, which are the private caches above.
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "XDG_STATE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache"),
    *("NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "CARGO_HOME", "GOCACHE", "GRADLE_USER_HOME", "CCACHE_DIR"),
)
# These files configure package registries. A command gets copies with the tokens removed.
_CONFIG_FILES = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config.toml", ".config/uv/uv.toml"),
    *(".config/pip/pip.conf", ".pip/pip.conf", ".condarc", ".config/mise/config.toml", ".config/go/env"),
)
_PLACEHOLDER_HOMES = (Path("/"), Path("/tmp"))  # containers use these for a user who has no home directory


class SandboxHome:
    """Builds the path `rules` and environment `variables` that the home directory adds to the policy.

    `tmpdir` is the value of $TMPDIR inside the sandbox.
    """

    def __init__(
        self,
        writable: Sequence[Path],
        readable: Sequence[Path],
        network: bool,
        substitutes: Substitutes,
        tmpdir: str,
    ) -> None:
        self.path = real_path(get_home_directory())
        self.rules: dict[Path, PathRule] = {}
        self.variables: dict[str, str | None] = {"GIT_CONFIG_GLOBAL": None}
        self._writable = writable
        self._exposed = [*writable, *readable]
        self._substitutes = substitutes
        for name in _CACHE_VARIABLES:
            if os.environ.get(name) and not is_under_any(real_path(Path(os.environ[name])), writable):
                self.variables[name] = None
        self._homes = _find_home_directories()
        for home in self._homes:
            self._hide(home)
        for home in self._homes:
            self._expose_toolchains(home)
        if self.path not in self._homes:
            self.variables["HOME"] = tmpdir
            return
        if not network:
            self._expose_downloads()
        self._copy_config_files(tmpdir)
        self._add_caches()

    def _hide(self, home: Path) -> None:
        if not is_under_any(home, self._exposed):
            self.rules[home] = HIDE
            return
        # The user is working in the home directory itself, so hide only the application data in it.
        secret_files = SecretFiles(home)
        for entry in home.iterdir():
            if secret_files.is_secret_location(str(entry)) and entry.exists() and not entry.is_symlink():
                self.rules[entry] = HIDE

    def _expose_toolchains(self, home: Path) -> None:
        for path in sorted(find_toolchain_paths(home, self._writable), key=lambda path: path.parts):
            resolved = real_path(path)
            # A home directory may itself be on PATH, and must stay hidden.
            if any(other.is_relative_to(resolved) for other in self._homes):
                continue
            self._expose(resolved, resolved)
            # A symlink to the toolchain would be hidden along with the rest of the home directory.
            if path != resolved and not is_under_any(path, self._exposed):
                self._expose(path, resolved)

    def _expose(self, path: Path, resolved: Path) -> None:
        if is_visible(path, self.rules) or any(rule.source for rule in self._iter_ancestor_rules(path)):
            return
        if resolved.is_file() and is_secret_file(resolved, resolved.parent):
            return
        self.rules[path] = READ if path == resolved else PathRule("read", resolved)
        self.rules |= {path / name: HIDE for name in _list_top_level_secrets(resolved)}

    def _iter_ancestor_rules(self, path: Path) -> Iterator[PathRule]:
        return (self.rules[parent] for parent in path.parents if parent in self.rules)

    def _expose_downloads(self) -> None:
        for name in _DOWNLOADS:
            if (source := self._get_host_path(name)).is_dir() and self._can_mount_over(self.path / name):
                self._expose(self.path / name, real_path(source))

    def _get_host_path(self, name: str) -> Path:
        """Return where a path relative to the home directory is on the host, honouring $CARGO_HOME."""
        if name.startswith(".cargo/") and os.environ.get("CARGO_HOME"):
            return Path(os.environ["CARGO_HOME"], name.removeprefix(".cargo/"))
        return self.path / name

    def _copy_config_files(self, tmpdir: str) -> None:
        for name in _CONFIG_FILES:
            if self._can_mount_over(self.path / name) and self._get_host_path(name).is_file():
                with suppress(OSError):
                    copy = self._substitutes.copy_without_credentials(self._get_host_path(name))
                    self.rules[self.path / name] = PathRule("read", copy)
        if self._can_mount_over(self.path / ".gitconfig"):
            git_config = git.read_user_config(self._writable[0])
            copy = self._substitutes.create_file(git.format_config_file(git_config, tmpdir))
            self.rules[self.path / ".gitconfig"] = PathRule("read", copy)
            ignore_file = Path(os.path.expanduser(dict(git_config).get("core.excludesfile", "")))
            if ignore_file.is_absolute() and ignore_file.is_file() and self._can_mount_over(ignore_file):
                self._expose(ignore_file, real_path(ignore_file))

    def _can_mount_over(self, path: Path) -> bool:
        """Return whether the path can be mounted over without creating a mount point in a real directory."""
        if not is_under_any(path, self._exposed):
            return True
        return path.exists() and real_path(path) == path

    def _add_caches(self) -> None:
        caches = [self.path / name for name in _CACHES if self._can_mount_over(self.path / name)]
        for cache in caches:
            inside = [path for path in (*self.rules, *self._exposed) if cache in path.parents]
            # Intermediate directories are mount points too, so that no command can swap one for a symlink.
            intermediate = {parent for path in inside for parent in path.parents if cache in parent.parents}
            for path in sorted({cache, *intermediate}):
                if not is_visible(path, self.rules) and self._can_mount_over(path):
                    self.rules[path] = PathRule("write", self._substitutes.create_directory())

    def build_symlink_home(self, rules: dict[Path, PathRule]) -> Path:
        """Return a directory of symlinks to use as $HOME on a platform that cannot mount."""
        private_home = self._substitutes.create_directory()
        for path in sorted(rules, key=lambda path: path.parts):
            if self.path in path.parents and rules[path].access != "hidden":
                symlink = private_home / path.relative_to(self.path)
                if not os.path.lexists(symlink):
                    symlink.parent.mkdir(parents=True, exist_ok=True)
                    symlink.symlink_to(rules[path].source or path)
        return private_home


def _find_home_directories() -> list[Path]:
    """Return $HOME, plus the account's home directory from the password database if it differs."""
    import pwd

    homes = [get_home_directory()]
    with suppress(KeyError, OSError):
        account = Path(pwd.getpwuid(os.geteuid()).pw_dir)
        if account.stat().st_uid == os.geteuid():
            homes.append(account)
    return [
        home
        for home in dict.fromkeys(map(real_path, homes))
        if home.is_dir() and home not in _PLACEHOLDER_HOMES
    ]


def _list_top_level_secrets(directory: Path) -> list[str]:
    """Return the names of the secret entries directly inside a directory.

    Subdirectories are not searched, because there a toolchain has only test keys and certificates it needs.
    """
    with suppress(OSError), os.scandir(directory) as entries:
        return [
            entry.name
            for entry in entries
            if not entry.is_symlink()
            and (is_secret_entry(entry.name, entry.is_dir()) or _is_key_file(entry.path))
        ]
    return []


def _is_key_file(path: str) -> bool:
    return not os.access(path, os.X_OK) and has_secret_content(path)
