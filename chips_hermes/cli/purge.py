"""`leave --purge`: lists all that the bridge put on this machine, asks, and removes it."""

import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from chips_hermes import purge
from chips_hermes.base import redact
from chips_hermes.base.display import printable
from chips_hermes.base.paths import Paths
from chips_hermes.cli import consent
from chips_hermes.config import is_default
from chips_hermes.errors import BridgeError
from chips_hermes.purge.leftover import Leftover
from chips_hermes.purge.machine import Machine
from chips_hermes.startup import progress


def run(config_path: Path | None, *, yes: bool) -> None:
    paths = Paths.of(config_path)
    machine = Machine(paths)
    survey = purge.survey(machine)
    if not (survey.leftovers or survey.troubles):
        print("Nothing that the bridge put on this machine is left.")
        return
    _show("To be stopped or removed", _lines(survey.leftovers))
    _show("Cannot be removed yet", survey.troubles)
    _show("To stay", survey.staying)
    troubles = survey.troubles
    if survey.leftovers:
        if yes and _reaches_past_named_config(paths, machine):
            raise BridgeError(
                "Nothing was changed: --purge removes the files of every config, and another "
                "than the one you named has joined Chips too.",
                "To remove them all, leave out --config. To forget only this config's key, "
                "leave out --purge and --yes.",
            )
        consent.require("Go ahead? It cannot be undone.", _unasked(paths, machine), yes=yes)
        with progress.waiting("Removing them"):
            troubles = purge.remove(machine, _report)
    if troubles:
        raise BridgeError(
            f"Not all was removed. {printable(' '.join(troubles))}",
            "Then run leave --purge again.",
        )
    print("Done. If you installed the chips-hermes command yourself, you can now uninstall it.")


def _reaches_past_named_config(paths: Paths, machine: Machine) -> bool:
    others = [state for state in machine.states() if state.state != paths.state]
    return not is_default(paths.config) and any(os.path.lexists(state.key) for state in others)


def _unasked(paths: Paths, machine: Machine) -> str:
    words = ["chips-hermes", "leave", "--purge", "--yes"]
    if not (is_default(paths.config) or _reaches_past_named_config(paths, machine)):
        words += ["--config", str(paths.config)]
    return shlex.join(words)


def _lines(leftovers: Iterable[Leftover]) -> Iterator[str]:
    for leftover in leftovers:
        yield leftover.what
        yield from (f"  {detail}" for detail in leftover.details)


def _show(heading: str, lines: Iterable[str]) -> None:
    if rows := [f"  {printable(redact.strike(line))}" for line in dict.fromkeys(lines)]:
        print(f"{heading}:", *rows, "", sep="\n")


def _report(line: str) -> None:
    progress.erase()
    print(printable(line))
