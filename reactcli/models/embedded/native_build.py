"""Finds out whether an engine that is compiled for this CPU would be faster than the installed one."""

import re
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.install import format_pip_command

# The instruction sets that speed up reading, and that the engine's wheels for Linux leave out.
# Each maps its name in /proc/cpuinfo to its name in llama.cpp.
_FAST_INSTRUCTIONS = {
    "avx512f": "AVX512",
    "avx512_vnni": "AVX512_VNNI",
    "asimddp": "DOTPROD",
    "i8mm": "MATMUL_INT8",
}
_CPU_INFO = Path("/proc/cpuinfo")


def suggest_native_build() -> str | None:
    """Return advice with a command, or None if compiling the engine would not help."""
    try:
        import xllamacpp
    except ImportError as error:
        command = format_pip_command(
            "--force-reinstall", "--no-deps", "--only-binary", "xllamacpp", "xllamacpp"
        )
        raise UsageError(f"The engine cannot be loaded: {error}\nTo reinstall it: {command}") from None
    from reactcli.models.embedded.server import has_gpu

    if has_gpu() or not _CPU_INFO.exists():
        return None
    return format_advice(_CPU_INFO.read_text(), xllamacpp.get_system_info(), xllamacpp.__version__)


def format_advice(cpu_info: str, engine_info: str, engine_version: str) -> str | None:
    cpu_flags = set(cpu_info.split())
    engine_flags = set(re.findall(r"(\w+) = 1", engine_info))
    unused = [
        name for flag, name in _FAST_INSTRUCTIONS.items() if flag in cpu_flags and name not in engine_flags
    ]
    if not unused:
        return None
    command = format_pip_command(
        "--force-reinstall", "--no-deps", "--no-binary", "xllamacpp", f"xllamacpp=={engine_version}"
    )
    if "amx_int8" in cpu_flags:  # llama.cpp's AMX code crashes when gcc 12 has compiled it
        command = f"CXXFLAGS=-mno-amx-int8 {command}"
    return (
        f"does not use this CPU's {' or '.join(unused)}, with which it would read prompts faster.\n"
        f"To compile it for this CPU, with git, CMake, a C++ compiler and Rust installed:\n{command}"
    )
