"""Stands in for `reactcli` on the tests' PATH, and has the fork server run the command.

It imports almost nothing, so that it starts in a few milliseconds. Where a fork would differ from a new
interpreter, it runs the real command instead.
"""

import _signal as signal  # `signal` would import enum
import _socket
import fcntl
import marshal
import os
import resource
import sys
import termios
import time

NUMBER_WIDTH = 10  # of the numbers that the server and its clients exchange

_FORWARDED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def describe_startup(environment):
    """Return what a new interpreter reads only as it starts, and so a fork cannot change."""
    prefixes = ("PYTHON", "LC_", "LANG", "TZ", "COVERAGE_", "REACTCLI_TEST_COMMAND")
    variables = sorted((name, str(value)) for name, value in environment.items() if name.startswith(prefixes))
    limits = [resource.getrlimit(limit) for limit in (resource.RLIMIT_FSIZE, resource.RLIMIT_AS)]
    return repr((variables, limits))


def request_fork(address, descriptors, argv, environment, cwd, takes_terminal=False):
    """Return the connection on which the server reports the exit code, and the pid of the command.

    `descriptors` maps each descriptor that the command gets to the one of this process that it copies.
    """
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(address)
    request = marshal.dumps((list(descriptors), argv, environment, cwd, takes_terminal, time.time()))
    packed = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors.values())
    connection.sendmsg([encode_number(len(request))], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    connection.sendall(request)
    return connection, receive_number(connection)


def encode_number(number):
    return str(number).rjust(NUMBER_WIDTH).encode()


def receive_number(connection):
    return int(connection.recv(NUMBER_WIDTH, _socket.MSG_WAITALL))


def _list_open_descriptors():
    candidates = [int(name) for name in os.listdir("/dev/fd")]
    return [descriptor for descriptor in candidates if os.path.exists(f"/dev/fd/{descriptor}")]


def _has_controlling_terminal():
    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return True


def main(address, real_command, usual_startup):
    descriptors = _list_open_descriptors()
    has_terminal = _has_controlling_terminal()
    can_pass_terminal = sys.platform == "linux" and os.getsid(0) == os.getpid() and os.isatty(0)
    can_fork = (
        os.path.exists(address)
        and describe_startup(os.environ) == usual_startup
        and {0, 1, 2} <= set(descriptors)
        and os.stat(".").st_nlink > 0  # the working directory has not been removed
        and signal.SIG_IGN not in map(signal.getsignal, _FORWARDED_SIGNALS)
        and (can_pass_terminal or not has_terminal)
    )
    argv = [real_command, *sys.argv[1:]]
    if not can_fork:
        os.execv(real_command, argv)
    if has_terminal:  # a terminal belongs to one session, and giving it up sends this process SIGHUP
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        fcntl.ioctl(0, termios.TIOCNOTTY)
    copies = {descriptor: descriptor for descriptor in descriptors}
    connection, pid = request_fork(address, copies, argv, dict(os.environ), os.getcwd(), has_terminal)
    for number in _FORWARDED_SIGNALS:
        signal.signal(number, lambda number, _: os.kill(pid, number))
    for descriptor in descriptors:  # so that a pipe closes when the command closes it
        if not os.isatty(descriptor):
            os.close(descriptor)
    exit_code = receive_number(connection)
    os._exit(exit_code if exit_code >= 0 else 128 - exit_code)
