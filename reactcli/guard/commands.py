"""Which parts of a command's argument list are run as code."""

import os
import re
from itertools import pairwise

_SHELL = re.compile(r"(ba|z|da|k|fi)?sh[\d.]*")
_INTERPRETER = re.compile(r"(python|perl|ruby|node|deno|bun|php|lua|Rscript|g?awk|make|(ba|z|da)?sh)[\d.]*")


def is_shell(program: str) -> bool:
    return bool(_SHELL.fullmatch(program))


def is_interpreter(argument: str) -> bool:
    return bool(_INTERPRETER.fullmatch(os.path.basename(argument)))


def inline_code(command: list[str]) -> tuple[str, str] | None:
    """The shell or interpreter that a command gives code to, as `sh -c CODE` does, and that code."""
    for position, argument in enumerate(command):
        program, arguments = os.path.basename(argument), command[position + 1 :]
        if is_shell(program):
            code = _after_option(arguments, "-[a-z]*c[a-z]*")
        elif is_interpreter(program) and program.endswith("awk"):
            code = next((each for each in arguments if not re.match(r"-|\w+=", each)), None)
        elif is_interpreter(program):
            code = _after_option(arguments, "-[a-z]*[ceEr]|--eval")
        else:
            continue
        if code:
            return program, code
    return None


def _after_option(arguments: list[str], option: str) -> str | None:
    for argument, following in pairwise(arguments):
        if re.fullmatch(option, argument):
            return following
        if "." in argument or "/" in argument:  # a script, whose own options follow
            return None
    return None
