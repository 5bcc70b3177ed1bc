"""Installs the compared tools (the peers) in temporary environments, so that none becomes a dependency."""

import getpass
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


def conda_program(name: str, version: str = "*") -> Path | None:
    """Install a program from conda-forge if needed, and return its path, or None if micromamba is missing."""
    program = SCRATCH_DIRECTORY / name / "bin" / name
    if not program.exists():
        if not shutil.which("micromamba"):
            print(f"Skipping {name}: it is installed with micromamba.", file=sys.stderr)
            return None
        install = [
            "micromamba",
            "create",
            "-qy",
            "-p",
            str(SCRATCH_DIRECTORY / name),
            "-c",
            "conda-forge",
            f"{name}={version}",
        ]
        subprocess.run(install, check=True)
    return program
