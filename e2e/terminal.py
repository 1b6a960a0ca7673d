"""Runs a command as a person does, at a terminal."""

import os
import subprocess
import sys
import termios

# Tests that run in the background inherit an ignored SIGINT, which no terminal has.
_IN_TERMINAL = (
    "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
    "os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"
)


def start_at_terminal(command, env, size=None):
    """Its process, and the terminal's other end, which does not block. The caller closes that."""
    outside, inside = os.openpty()
    if size:
        termios.tcsetwinsize(inside, size)
    os.set_blocking(outside, False)
    command = [sys.executable, "-c", _IN_TERMINAL, *command]
    process = subprocess.Popen(command, env=env, stdin=inside)
    os.close(inside)
    return process, outside
