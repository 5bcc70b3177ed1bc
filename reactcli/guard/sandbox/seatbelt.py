"""The macOS backend, which translates a sandbox policy into a sandbox-exec profile. Untested on a Mac."""

from pathlib import Path

from reactcli.guard.sandbox.policy import SandboxPolicy

NAME = "sandbox-exec (untried)"
PROGRAM = "sandbox-exec"
HAS_NAMESPACES = False
SETUP_HINT = "It comes with macOS, in /usr/bin, and does not work inside another sandbox."

_BASE_PROFILE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))
; A bare `mktemp` ignores $TMPDIR.
(allow file-write* (subpath "/private/tmp"))
; A command may use the pseudo-terminals that it opens, but none of the user's.
(allow pseudo-tty)
(deny file-read-data (regex #"^/dev/ttys[0-9]+$"))
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx")
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
; Many programs read their preferences as they start.
(allow user-preference-read)
(allow mach-lookup (global-name "com.apple.cfprefsd.daemon") (global-name "com.apple.cfprefsd.agent")
  (local-name "com.apple.cfprefsd.agent"))
; macOS has no private loopback, so this also reaches the machine's other local servers.
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK_PROFILE = """(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SecurityServer")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd") (global-name "com.apple.ocspd"))"""


def get_tmpdir(temp: Path) -> str:
    """Return the path of the private temp directory as seen from inside the sandbox."""
    return str(temp)


def build_arguments(policy: SandboxPolicy) -> list[str]:
    """Return the sandbox-exec arguments for a policy. Later profile rules override earlier ones.

    Paths are passed as parameters, so that a path can never be parsed as part of the profile.
    """
    lines = [_BASE_PROFILE]
    parameters = []
    if policy.network:
        lines.append(_NETWORK_PROFILE)

    def add_rule(rule: str, scope: str, path: Path) -> None:
        name = f"P{len(lines)}"
        lines.append(f'({rule} ({scope} (param "{name}")))')
        parameters.extend(["-D", f"{name}={path}"])

    add_rule("deny file-write*", "subpath", policy.temp.parent)  # it has the substitutes, and may be in /tmp
    add_rule("allow file-write*", "subpath", policy.temp)
    for path in sorted(policy.rules, key=lambda path: path.parts):
        rule = policy.rules[path]
        # sandbox-exec cannot mount, so a path that has a substitute is hidden instead.
        if rule.access == "hidden" or rule.source:
            add_rule("deny file-read-data file-write*", "subpath", path)
        if rule.access == "write":
            add_rule("allow file-read* file-write*", "subpath", rule.source or path)
        elif rule.access == "read":
            add_rule("allow file-read*", "subpath", rule.source or path)
            add_rule("deny file-write*", "subpath", rule.source or path)
    for path in policy.pinned_directories:
        add_rule("deny file-write-unlink", "literal", path)

    environment = ["/usr/bin/env"]
    for name, value in policy.variables.items():
        if value is None:
            environment += ["-u", name]
    environment += [f"{name}={value}" for name, value in policy.variables.items() if value is not None]
    return ["-p", "\n".join(lines), *parameters, *environment]
