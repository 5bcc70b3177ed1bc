"""Identifies shells and interpreters, and the arguments that they run as code."""

import os
import re
from itertools import pairwise

# Programs that run the command given in their arguments.
WRAPPERS = {
    *("env", "sudo", "doas", "command", "builtin", "exec", "xargs", "find", "watch", "parallel", "busybox"),
    *("time", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "flock", "chroot", "taskset", "ssh"),
}
# Programs that treat their arguments as text and do not run them.
TEXT_ONLY_PROGRAMS = {"echo", "printf", "grep", "egrep", "fgrep", "rg", "cat", "test", "jq"}
ASSIGNMENT = re.compile(r"\w+=")

_SHELL = re.compile(r"(ba|z|da|k|fi)?sh[\d.]*")
_INTERPRETER = re.compile(r"(python|perl|ruby|node|deno|bun|php|lua|Rscript|g?awk|make|(ba|z|da)?sh)[\d.]*")


def is_shell(program: str) -> bool:
    return bool(_SHELL.fullmatch(program))


def is_interpreter(argument: str) -> bool:
    return bool(_INTERPRETER.fullmatch(os.path.basename(argument)))


def find_inline_code(command: list[str]) -> tuple[str, str] | None:
    """Return the interpreter and the code of a command such as `sh -c CODE`, or None if it has no code."""
    if command and os.path.basename(command[0]) in TEXT_ONLY_PROGRAMS:
        return None
    for position, argument in enumerate(command):
        program = os.path.basename(argument)
        arguments = command[position + 1 :]
        if is_shell(program):
            code = _find_shell_code(arguments)
        elif program in ("su", "script", "flock"):  # these pass the value of -c to a shell
            program = "sh"
            code = _find_delegated_code(arguments)
        elif is_interpreter(program) and program.endswith("awk"):
            code = _find_awk_code(arguments)
        elif program in ("node", "bun", "deno"):
            code = _find_option_value(arguments, "-p?e|-p|--eval|--print|eval")
        elif program == "make":
            code = _find_option_value(arguments, "-E|--eval")
        elif is_interpreter(program):
            code = _find_option_value(arguments, "-[A-Za-z]*[ceEr]|--eval")
        else:
            continue
        if code:
            return program, code
    return None


def _find_shell_code(arguments: list[str]) -> str | None:
    """Return the first operand after `-c`, or None. Other options may come between the two."""
    has_c_option = False
    for previous, argument in pairwise(["", *arguments]):
        if argument.startswith(("-", "+")) and " " not in argument:
            if re.fullmatch("-[A-Za-z]*c[A-Za-z]*", argument):
                has_c_option = True
        elif not re.fullmatch(r"[-+][a-z]*[oO]|--(rcfile|init-file)", previous):
            return argument if has_c_option else None
    return None


def _find_delegated_code(arguments: list[str]) -> str | None:
    """Return the argument that directly follows `-c`, or None."""
    for option, value in pairwise(arguments):
        if re.fullmatch("-[a-z]*c", option):
            return value
    return None


def _find_awk_code(arguments: list[str]) -> str | None:
    for previous, argument in pairwise(["", *arguments]):
        if argument == "-f":  # the code is in a file
            return None
        if not argument.startswith("-") and previous not in ("-v", "-F"):
            return argument
    return None


def _find_option_value(arguments: list[str], option_pattern: str) -> str | None:
    for argument, value in pairwise(arguments):
        if re.fullmatch(option_pattern, argument):
            return value
        # Options after a script or a module belong to that script, not to the interpreter.
        if "." in argument or "/" in argument or argument == "-m":
            return None
    return None
