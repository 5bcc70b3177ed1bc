"""The home directory as a command sees it: empty, but for toolchains, private caches and some settings."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from reactcli.core.files import home_folder
from reactcli.guard.paths import real_path
from reactcli.guard.sandbox import git
from reactcli.guard.sandbox.policy import HIDE, READ, PathRule, is_visible
from reactcli.guard.sandbox.substitutes import Substitutes
from reactcli.guard.sandbox.toolchains import toolchain_paths
from reactcli.guard.secrets import SecretFiles, has_secret_content, is_secret_entry, is_secret_file

# Each is an empty directory of the sandbox's own, so nothing that a command puts there reaches the user's.
_CACHES = (".cache", ".npm", ".yarn", ".cargo", ".m2", ".gradle", "go", ".local/state", ".local/share/pnpm")
# A command that cannot download gets the user's earlier downloads to read.
_DOWNLOADS = (
    *(".cargo/registry/index", ".cargo/registry/cache", ".cargo/git/db", ".m2/repository", "go/pkg/mod"),
    ".cache/node/corepack",
)
# Without these, a build tool goes to its usual place, which is one of the caches above.
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "XDG_STATE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache"),
    *("NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "CARGO_HOME", "GOCACHE", "GRADLE_USER_HOME", "CCACHE_DIR"),
)
# They name the registries to use. A command gets them without their tokens.
_SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config.toml", ".config/uv/uv.toml"),
    *(".config/pip/pip.conf", ".pip/pip.conf", ".condarc", ".config/mise/config.toml", ".config/go/env"),
)
_NO_HOME = (Path("/"), Path("/tmp"))  # what containers give a user who has none


class SandboxHome:
    """`rules` and `variables` are its part of the policy. `temp` is a command's $TMPDIR."""

    def __init__(
        self,
        writable: Sequence[Path],
        readable: Sequence[Path],
        network: bool,
        substitutes: Substitutes,
        temp: str,
    ) -> None:
        self.path = real_path(home_folder())
        self.rules: dict[Path, PathRule] = {}
        self.variables: dict[str, str | None] = {"GIT_CONFIG_GLOBAL": None}
        self._writable = writable
        self._shown = [*writable, *readable]
        self._substitutes = substitutes
        for name in _CACHE_VARIABLES:
            if os.environ.get(name) and not _is_in(real_path(Path(os.environ[name])), writable):
                self.variables[name] = None
        self._homes = _home_directories()
        for home in self._homes:
            self._hide(home)
        for home in self._homes:
            self._show_toolchains(home)
        if self.path not in self._homes:
            self.variables["HOME"] = temp
            return
        if not network:
            self._show_downloads()
        self._copy_settings(temp)
        self._add_caches()

    def _hide(self, home: Path) -> None:
        if not _is_in(home, self._shown):
            self.rules[home] = HIDE
            return
        # The user works in the home directory itself. What programs keep there is still hidden.
        secret_files = SecretFiles(home)
        for entry in home.iterdir():
            if secret_files.is_secret_location(str(entry)) and entry.exists() and not entry.is_symlink():
                self.rules[entry] = HIDE

    def _show_toolchains(self, home: Path) -> None:
        for path in sorted(toolchain_paths(home, self._writable), key=lambda path: path.parts):
            real = real_path(path)
            if any(each.is_relative_to(real) for each in self._homes):  # a home directory may be on PATH
                continue
            self._show(real, real)
            if path != real and not _is_in(path, self._shown):  # the symlink itself is hidden too
                self._show(path, real)

    def _show(self, path: Path, real: Path) -> None:
        if is_visible(path, self.rules) or any(rule.source for rule in self._rules_above(path)):
            return
        if real.is_file() and is_secret_file(real, real.parent):
            return
        self.rules[path] = READ if path == real else PathRule("read", real)
        self.rules |= {path / name: HIDE for name in _secrets_directly_in(real)}

    def _rules_above(self, path: Path) -> Iterator[PathRule]:
        return (self.rules[parent] for parent in path.parents if parent in self.rules)

    def _show_downloads(self) -> None:
        for name in _DOWNLOADS:
            if (source := self._users_own(name)).is_dir() and self._can_replace(self.path / name):
                self._show(self.path / name, real_path(source))

    def _users_own(self, name: str) -> Path:
        if name.startswith(".cargo/") and os.environ.get("CARGO_HOME"):
            return Path(os.environ["CARGO_HOME"], name.removeprefix(".cargo/"))
        return self.path / name

    def _copy_settings(self, temp: str) -> None:
        for name in _SETTINGS:
            if self._can_replace(self.path / name) and self._users_own(name).is_file():
                with suppress(OSError):
                    copy = self._substitutes.without_credentials(self._users_own(name))
                    self.rules[self.path / name] = PathRule("read", copy)
        if self._can_replace(self.path / ".gitconfig"):
            settings = git.users_settings(self._writable[0])
            copy = self._substitutes.file(git.as_config_file(settings, temp))
            self.rules[self.path / ".gitconfig"] = PathRule("read", copy)
            ignore_file = Path(os.path.expanduser(dict(settings).get("core.excludesfile", "")))
            if ignore_file.is_absolute() and ignore_file.is_file() and self._can_replace(ignore_file):
                self._show(ignore_file, real_path(ignore_file))

    def _can_replace(self, path: Path) -> bool:
        """Where the real directory is shown, a mount point that is missing would have to be made in it."""
        if not _is_in(path, self._shown):
            return True
        return path.exists() and real_path(path) == path

    def _add_caches(self) -> None:
        caches = [self.path / name for name in _CACHES if self._can_replace(self.path / name)]
        for cache in caches:
            inside = [path for path in (*self.rules, *self._shown) if cache in path.parents]
            # Each directory on the way is a mount point too, so that no command can swap it for a symlink.
            between = {parent for path in inside for parent in path.parents if cache in parent.parents}
            for path in sorted({cache, *between}):
                if not is_visible(path, self.rules) and self._can_replace(path):
                    self.rules[path] = PathRule("write", self._substitutes.directory())

    def as_symlinks(self, rules: dict[Path, PathRule]) -> Path:
        """A directory that stands for the home directory, on a system that cannot mount."""
        private = self._substitutes.directory()
        for path in sorted(rules, key=lambda path: path.parts):
            if self.path in path.parents and rules[path].access != "hidden":
                link = private / path.relative_to(self.path)
                if not os.path.lexists(link):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(rules[path].source or path)
        return private


def _is_in(path: Path, directories: Sequence[Path]) -> bool:
    return any(map(path.is_relative_to, directories))


def _home_directories() -> list[Path]:
    """$HOME, and the account's own directory if that is another."""
    import pwd

    homes = [home_folder()]
    with suppress(KeyError, OSError):
        account = Path(pwd.getpwuid(os.geteuid()).pw_dir)
        if account.stat().st_uid == os.geteuid():
            homes.append(account)
    return [home for home in dict.fromkeys(map(real_path, homes)) if home.is_dir() and home not in _NO_HOME]


def _secrets_directly_in(directory: Path) -> list[str]:
    """Deeper down, a toolchain has only the keys of its own tests, and certificates that it needs."""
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
