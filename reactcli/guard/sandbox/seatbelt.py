"""macOS: the policy as a profile for sandbox-exec. This has not been tried on a Mac."""

from pathlib import Path

from reactcli.guard.sandbox.policy import SandboxPolicy

NAME, PROGRAM = "sandbox-exec (untried)", "sandbox-exec"
CAN_MOUNT = False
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


def temp_directory(temp: Path) -> str:
    """Where a command finds the private temp directory."""
    return str(temp)


def arguments(policy: SandboxPolicy) -> list[str]:
    """Later rules beat earlier ones. Paths go as parameters, so that none is read as part of the profile."""
    lines, parameters = [_BASE], []
    if policy.network:
        lines.append(_NETWORK)

    def add(rule: str, scope: str, path: Path) -> None:
        name = f"P{len(lines)}"
        lines.append(f'({rule} ({scope} (param "{name}")))')
        parameters.extend(["-D", f"{name}={path}"])

    add("allow file-write*", "subpath", policy.temp)
    for path in sorted(policy.rules, key=lambda path: path.parts):
        rule = policy.rules[path]
        # Nothing can be mounted here, so a path that has a substitute is hidden.
        if rule.access == "hidden" or rule.source:
            add("deny file-read-data file-write*", "subpath", path)
        if rule.access == "write":
            add("allow file-read* file-write*", "subpath", rule.source or path)
        elif rule.access == "read":
            add("allow file-read*", "subpath", rule.source or path)
            add("deny file-write*", "subpath", rule.source or path)
    for path in policy.pinned:
        add("deny file-write-unlink", "literal", path)

    environment = ["/usr/bin/env"]
    for name, value in policy.variables.items():
        if value is None:
            environment += ["-u", name]
    environment += [f"{name}={value}" for name, value in policy.variables.items() if value is not None]
    return ["-p", "\n".join(lines), *parameters, *environment]
