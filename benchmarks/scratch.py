"""Installs the compared tools (the peers) in temporary environments, so that none becomes a dependency."""

import getpass
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SCRATCH_DIRECTORY = Path(tempfile.gettempdir()) / f"reactcli-benchmarks-{getpass.getuser()}"


def scratch_env(name: str, *requirements: str, base: str = sys.executable) -> Path:
    """Make or reuse a virtual environment in the temp directory, and return its Python.

    It is rebuilt when the requirements or the Python version change. Delete it to get newer releases.
    """
    directory = SCRATCH_DIRECTORY / name
    python = directory / "bin/python"
    stamp = directory / "installed.txt"
    fingerprint = "\n".join([sys.version, str(Path(base).resolve()), *requirements])
    if stamp.exists() and stamp.read_text() == fingerprint:
        return python

    print(f"Installing {' '.join(requirements)} in {directory}", file=sys.stderr)
    shutil.rmtree(directory, ignore_errors=True)
    # Without bytecode a peer would compile its imports on every start, and look slower than it is.
    if uv := shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv"):
        create = [uv, "venv", "--quiet", "--python", base, str(directory)]
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", str(python)]
    else:
        create = [base, "-m", "venv", str(directory)]
        install = [str(python), "-m", "pip", "install", "--quiet", "--compile"]
    subprocess.run(create, check=True)
    if requirements:
        subprocess.run([*install, *requirements], check=True)
    stamp.write_text(fingerprint)  # Written last, so that a broken install is not reused.
    return python


def conda_program(name: str, version: str = "*", package: str | None = None) -> Path | None:
    """Install a program from conda-forge if needed, and return its path, or None if micromamba is missing."""
    package = package or name
    program = SCRATCH_DIRECTORY / package / "bin" / name
    if not program.exists():
        if not shutil.which("micromamba"):
            print(f"Skipping {name}: it is installed with micromamba.", file=sys.stderr)
            return None
        install = [
            "micromamba",
            "create",
            "-qy",
            "-p",
            str(SCRATCH_DIRECTORY / package),
            "-c",
            "conda-forge",
            f"{package}={version}",
        ]
        subprocess.run(install, check=True)
    return program


def node_program() -> Path | None:
    """Return Node 22 from conda-forge, so that results do not depend on the system's version."""
    return conda_program("node", "22", package="nodejs")


def npm_env(name: str, package: str, node: Path) -> Path:
    """Install an npm package in the temp directory if needed, and return its `node_modules`."""
    directory = SCRATCH_DIRECTORY / name
    stamp = directory / "installed.txt"
    if not stamp.exists() or stamp.read_text() != package:
        print(f"Installing {package} in {directory}", file=sys.stderr)
        shutil.rmtree(directory, ignore_errors=True)
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
        install = [node.with_name("npm"), "install", "--prefix", directory, *flags, package]
        path = f"{node.parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(install, check=True, stdout=sys.stderr, env=os.environ | {"PATH": path})
        stamp.write_text(package)
    return directory / "node_modules"
