"""Which parts of a command's argument list are run as code."""

import os
import re
from itertools import pairwise

# These run the command that follows them.
WRAPPERS = {
    *("env", "sudo", "doas", "command", "builtin", "exec", "xargs", "find", "watch", "parallel", "busybox"),
    *("time", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "flock", "chroot", "taskset", "ssh"),
}
ONLY_HANDLES_TEXT = {"echo", "printf", "grep", "egrep", "fgrep", "rg", "cat", "test", "jq"}
ASSIGNMENT = re.compile(r"\w+=")

_SHELL = re.compile(r"(ba|z|da|k|fi)?sh[\d.]*")
_INTERPRETER = re.compile(r"(python|perl|ruby|node|deno|bun|php|lua|Rscript|g?awk|make|(ba|z|da)?sh)[\d.]*")


def is_shell(program: str) -> bool:
    return bool(_SHELL.fullmatch(program))


def is_interpreter(argument: str) -> bool:
    return bool(_INTERPRETER.fullmatch(os.path.basename(argument)))


def inline_code(command: list[str]) -> tuple[str, str] | None:
    """The shell or interpreter that a command gives code to, as `sh -c CODE` does, and that code."""
    if command and os.path.basename(command[0]) in ONLY_HANDLES_TEXT:
        return None
    for position, argument in enumerate(command):
        program, arguments = os.path.basename(argument), command[position + 1 :]
        if is_shell(program):
            code = _shell_code(arguments)
        elif program in ("su", "script", "flock"):  # these hand their -c to a shell
            following = [code for option, code in pairwise(arguments) if re.fullmatch("-[a-z]*c", option)]
            program, code = "sh", next(iter(following), None)
        elif is_interpreter(program) and program.endswith("awk"):
            code = _awk_code(arguments)
        elif program in ("node", "bun", "deno"):
            code = _after_option(arguments, "-p?e|-p|--eval|--print|eval")
        elif program == "make":
            code = _after_option(arguments, "-E|--eval")
        elif is_interpreter(program):
            code = _after_option(arguments, "-[A-Za-z]*[ceEr]|--eval")
        else:
            continue
        if code:
            return program, code
    return None


def _shell_code(arguments: list[str]) -> str | None:
    """It is the first operand after `-c`, and more options may stand between them."""
    has_c = False
    for before, argument in pairwise(["", *arguments]):
        if argument.startswith(("-", "+")) and " " not in argument:
            has_c = has_c or bool(re.fullmatch("-[A-Za-z]*c[A-Za-z]*", argument))
        elif not re.fullmatch(r"[-+][a-z]*[oO]|--(rcfile|init-file)", before):
            return argument if has_c else None
    return None


def _awk_code(arguments: list[str]) -> str | None:
    for before, argument in pairwise(["", *arguments]):
        if argument == "-f":  # the code is in a file
            return None
        if not argument.startswith("-") and before not in ("-v", "-F"):
            return argument
    return None


def _after_option(arguments: list[str], option: str) -> str | None:
    for argument, following in pairwise(arguments):
        if re.fullmatch(option, argument):
            return following
        if "." in argument or "/" in argument or argument == "-m":  # a script, whose own options follow
            return None
    return None
