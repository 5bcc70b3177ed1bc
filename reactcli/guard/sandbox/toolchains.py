"""The parts of the home directory that a command needs in order to build and test a project."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from reactcli.guard.paths import real_path

# These hold programs and libraries, and no logins.
_INSTALLED_AT_HOME = (
    *(".pyenv", ".virtualenvs", ".local/bin", ".local/lib", ".local/pipx", ".local/share/pipx"),
    *(
        ".local/share/uv/python",
        ".local/share/uv/tools",
        ".local/share/virtualenvs",
        ".local/share/hatch/env",
    ),
    *(".cache/pypoetry/virtualenvs", "miniconda3", "anaconda3", "miniforge3", "micromamba", ".conda/envs"),
    *(
        ".nvm",
        ".volta",
        ".fnm",
        ".local/share/fnm",
        ".nodenv",
        ".bun/bin",
        ".deno/bin",
        ".cache/ms-playwright",
    ),
    *(".rustup", ".cargo/bin", ".cargo/env", "go/bin", ".rbenv", ".rvm", ".sdkman", ".ghcup", ".opam"),
    *(".asdf", ".local/share/mise", ".nix-profile", ".tool-versions", ".python-version", ".nvmrc"),
    *(".config/git/ignore", ".config/git/attributes", ".agents/skills"),
)
_ROOT_VARIABLES = (
    *("PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON_INSTALL_DIR"),
    *("NVM_DIR", "RUSTUP_HOME", "JAVA_HOME", "GOROOT"),
)
# Only these are taken from the directory above a `bin`, which may be another project with its own secrets.
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg")


def toolchain_paths(home: Path, writable: Sequence[Path]) -> list[Path]:
    """Those that exist. Some may lie outside the home directory, and some may be symlinks."""
    found = [home / name for name in _INSTALLED_AT_HOME]
    found += [Path(os.environ[name]) for name in _ROOT_VARIABLES if os.path.isabs(os.environ.get(name, ""))]
    directories = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    environments = [*found, *(real_path(writable[0] / name) for name in (".venv", "venv"))]
    directories += [path / "bin" for path in environments if os.path.exists(path / "pyvenv.cfg")]
    for directory in dict.fromkeys(directories):
        if interpreter := _base_interpreter(directory):
            found += _with_libraries(interpreter.parent, home)
        if _is_below(directory, writable):  # a command could have put any symlink there
            continue
        found += _with_libraries(directory, home)
        if directory.is_relative_to(home):
            for target in _symlink_targets(directory):
                found += _with_libraries(target.parent, home) if target.parent.name == "bin" else [target]
    existing = [path for path in dict.fromkeys(found) if os.path.exists(path)]
    return [path for path in existing if not _is_below(path, writable) or real_path(path) == path]


def _is_below(path: Path, directories: Sequence[Path]) -> bool:
    """Also by way of a symlink, as when the project is reached through one."""
    ways = [real_path(parent) for parent in path.parents]
    return any(way.is_relative_to(directory) for way in ways for directory in directories)


def _with_libraries(directory: Path, home: Path) -> list[Path]:
    prefix = directory.parent
    if directory.name != "bin" or prefix in (home, home / ".local"):
        return [directory]
    return [prefix / name for name in _PARTS_OF_A_PREFIX]


def _base_interpreter(directory: Path) -> Path | None:
    """The Python that a virtual environment was made from."""
    if not (directory / "python").is_symlink():
        return None
    real = real_path(directory / "python")
    is_python = real.name.startswith(("python", "pypy")) and real.parent.name == "bin"
    return real if is_python else None


def _symlink_targets(directory: Path) -> Iterator[Path]:
    """Where the programs in a directory really are, as pipx and uv link them."""
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_symlink() and entry.is_file() and os.access(entry, os.X_OK):
                yield real_path(Path(entry))
