"""macOS: the walls as a profile for sandbox-exec. This has not been tried on a Mac."""

from pathlib import Path

from reactcli.guard.sandbox.walls import Walls

NAME, PROGRAM = "sandbox-exec (untried)", "sandbox-exec"
REMEDY = "It comes with macOS, in /usr/bin, and does not work inside another sandbox."

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))"""
_NETWORK = """(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SecurityServer"))"""


def arguments(walls: Walls) -> list[str]:
    """Later rules beat earlier ones. Paths go as parameters, so that none is read as part of the profile."""
    rules, parameters = [_BASE, *[_NETWORK] * walls.network], []

    def add(rule: str, scope: str, paths: list[Path]) -> None:
        for path in paths:
            name = f"P{len(rules)}"
            rules.append(f'({rule} ({scope} (param "{name}")))')
            parameters.extend(["-D", f"{name}={path}"])

    add("allow file-write*", "subpath", [*walls.writable, walls.temp])
    add("deny file-write*", "subpath", walls.read_only)
    add("deny file-write-unlink", "literal", walls.pinned)
    add("deny file-read* file-write*", "subpath", walls.hidden)
    return ["-p", "\n".join(rules), *parameters, "/usr/bin/env", f"TMPDIR={walls.temp}"]
