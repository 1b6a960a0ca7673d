"""A bridge that runs apart from any terminal, with no login service to bring it back."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from chips_hermes.base import lock
from chips_hermes.base.own_command import OWN_COMMAND
from chips_hermes.base.paths import Paths, write_private

_MARK = "CHIPS_IN_BACKGROUND"


def start(paths: Paths) -> subprocess.Popen[bytes]:
    """Start one, which waits out trouble as the service does. It is never given a link."""
    environment = {name: text for name, text in os.environ.items() if name != "CHIPS_JOIN_LINK"}
    try:
        write_private(output(paths), "")
        with output(paths).open("ab") as file:
            return subprocess.Popen(
                [*OWN_COMMAND, "start", "--service", "--config", str(paths.config)],
                env=environment | {_MARK: "1"},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
    except OSError as error:
        raise lock.unwritable(paths.state, error) from None


def output(paths: Paths) -> Path:
    """Give the file of what it printed, which is empty unless it failed before it had a log."""
    return paths.state / "background.log"


def is_one(pid: int) -> bool:
    with suppress(psutil.Error):
        return _MARK in psutil.Process(pid).environ()
    return False
