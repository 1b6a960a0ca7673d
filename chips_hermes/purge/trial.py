"""What `try` leaves: its own Hermes, and the scratch folder of a trial that was killed."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from chips_hermes.base.display import shown
from chips_hermes.base.paths import TRIAL_PREFIX, cache_folder
from chips_hermes.errors import BridgeError
from chips_hermes.purge.leftover import Leftover, entries, is_folder, real
from chips_hermes.purge.machine import Machine
from chips_hermes.purge.running import own_processes
from chips_hermes.sandbox.install import VERSION

_SCRATCH = re.compile(rf"{TRIAL_PREFIX}\w{{8}}")
_IN_SCRATCH = {"bridge", "hermes", "received"}


def scratch_folders(machine: Machine) -> Iterator[Leftover | BridgeError]:
    for folder in Path(tempfile.gettempdir()).glob(f"{TRIAL_PREFIX}*"):
        if (
            _SCRATCH.fullmatch(folder.name)
            and is_folder(folder)
            and folder.stat().st_uid == os.getuid()
            and {path.name for path in entries(folder)} <= _IN_SCRATCH
        ):
            what = f"A scratch folder of try: {shown(folder)}"
            yield from map(_unless_in_use, machine.files(what, [folder]))


def cached_hermes(machine: Machine) -> Iterator[Leftover | BridgeError]:
    folder = cache_folder()
    found = machine.matching(folder, [f"hermes-{VERSION}/", f"hermes-{VERSION}.lock"])
    yield from map(_unless_in_use, machine.files(f"The Hermes of try, in {shown(folder)}", found))


def _unless_in_use(leftover: Leftover) -> Leftover | BridgeError:
    for process in own_processes():
        with suppress(psutil.Error):
            used = [Path(word) for word in (process.cwd(), *process.cmdline()[:2])]
            for path in leftover.paths:
                if any(it.is_relative_to(path) or it.is_relative_to(real(path)) for it in used):
                    return BridgeError(
                        f"Process {process.pid} is using {shown(path)}.",
                        "If that is chips-hermes try, leave it with /quit.",
                    )
    return leftover
