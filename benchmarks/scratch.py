"""Throwaway environments for the peers, so that none becomes a dependency of the project."""

import getpass
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(tempfile.gettempdir()) / f"reactcli-benchmarks-{getpass.getuser()}"


def scratch_env(name: str, *requirements: str, base: str = sys.executable) -> Path:
    """Make or reuse a virtual environment under the temp folder, and return its Python.

    It is rebuilt when the requirements or the Python version change. Delete it to get newer releases.
    """
    folder = FOLDER / name
    python = folder / "bin/python"
    stamp = folder / "installed.txt"
    wanted = "\n".join([sys.version, str(Path(base).resolve()), *requirements])
    if stamp.exists() and stamp.read_text() == wanted:
        return python

    print(f"Installing {' '.join(requirements)} in {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    # Without bytecode a peer would compile its imports on every start, and look slower than it is.
    if uv := shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv"):
        create = [uv, "venv", "--quiet", "--python", base, str(folder)]
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", str(python)]
    else:
        create = [base, "-m", "venv", str(folder)]
        install = [str(python), "-m", "pip", "install", "--quiet", "--compile"]
    subprocess.run(create, check=True)
    if requirements:
        subprocess.run([*install, *requirements], check=True)
    stamp.write_text(wanted)  # Last, so that a broken install is not reused.
    return python


def conda_program(name: str, version: str = "*") -> Path | None:
    """A program from conda-forge, or None where there is no micromamba to install it."""
    program = FOLDER / name / "bin" / name
    if not program.exists():
        if not shutil.which("micromamba"):
            print(f"Skipping {name}: it is installed with micromamba.", file=sys.stderr)
            return None
        install = [
            "micromamba",
            "create",
            "-qy",
            "-p",
            str(FOLDER / name),
            "-c",
            "conda-forge",
            f"{name}={version}",
        ]
        subprocess.run(install, check=True)
    return program
