"""Finds the toolchains in the home directory that a command needs to build and test a project."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from reactcli.guard.paths import is_under_any, real_path

# These contain programs and libraries, but no credentials.
_HOME_TOOLCHAINS = (
    ".pyenv",
    ".virtualenvs",
    ".local/bin",
    ".local/lib",
    ".local/pipx",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/virtualenvs",
    ".local/share/hatch/env",
    ".cache/pypoetry/virtualenvs",
    "miniconda3",
    "anaconda3",
    "miniforge3",
    "micromamba",
    ".conda/envs",
    ".nvm",
    ".volta",
    ".fnm",
    ".local/share/fnm",
    ".nodenv",
    ".bun/bin",
    ".deno/bin",
    ".cache/ms-playwright",
    ".rustup",
    ".cargo/bin",
    ".cargo/env",
    "go/bin",
    ".rbenv",
    ".rvm",
    ".sdkman",
    ".ghcup",
    ".opam",
    ".asdf",
    ".local/share/mise",
    ".nix-profile",
    ".tool-versions",
    ".python-version",
    ".nvmrc",
    ".config/git/ignore",
    ".config/git/attributes",
    ".agents/skills",
)
_ROOT_VARIABLES = (
    *("PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON_INSTALL_DIR"),
    *("NVM_DIR", "RUSTUP_HOME", "JAVA_HOME", "GOROOT"),
)
# Only these entries of a `bin` directory's parent are exposed, since it may be a project with secrets.
_PREFIX_ENTRIES = ("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg")


def find_toolchain_paths(home: Path, writable: Sequence[Path]) -> list[Path]:
    """Return the toolchain paths that exist. Some may be symlinks or be outside the home directory."""
    paths = [home / name for name in _HOME_TOOLCHAINS]
    paths += [Path(os.environ[name]) for name in _ROOT_VARIABLES if os.path.isabs(os.environ.get(name, ""))]
    directories = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    environments = [*paths, *(real_path(writable[0] / name) for name in (".venv", "venv"))]
    directories += [path / "bin" for path in environments if os.path.exists(path / "pyvenv.cfg")]
    for directory in dict.fromkeys(directories):
        if interpreter := _find_base_interpreter(directory):
            paths += _expand_bin_directory(interpreter.parent, home)
        if _is_below(directory, writable):  # a command could have put any symlink there
            continue
        paths += _expand_bin_directory(directory, home)
        if directory.is_relative_to(home):
            for target in _find_symlink_targets(directory):
                if target.parent.name == "bin":
                    paths += _expand_bin_directory(target.parent, home)
                else:
                    paths.append(target)
    existing = [path for path in dict.fromkeys(paths) if os.path.exists(path)]
    return [path for path in existing if not _is_below(path, writable) or real_path(path) == path]


def _is_below(path: Path, directories: Sequence[Path]) -> bool:
    """Return whether the path is inside one of the directories, either directly or through a symlink."""
    return any(is_under_any(real_path(parent), directories) for parent in path.parents)


def _expand_bin_directory(directory: Path, home: Path) -> list[Path]:
    """Return a directory of programs, plus the related directories next to it if it is a prefix's `bin`."""
    prefix = directory.parent
    if directory.name != "bin" or prefix in (home, home / ".local"):
        return [directory]
    return [prefix / name for name in _PREFIX_ENTRIES]


def _find_base_interpreter(directory: Path) -> Path | None:
    """Return the Python that a virtual environment was created from, given its `bin` directory, or None."""
    if not (directory / "python").is_symlink():
        return None
    resolved = real_path(directory / "python")
    is_python = resolved.name.startswith(("python", "pypy")) and resolved.parent.name == "bin"
    return resolved if is_python else None


def _find_symlink_targets(directory: Path) -> Iterator[Path]:
    """Yield the targets of the symlinked executables in a directory, such as those of pipx and uv."""
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_symlink() and entry.is_file() and os.access(entry, os.X_OK):
                yield real_path(Path(entry))
