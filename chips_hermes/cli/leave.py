"""`leave`: stops this config's service and forgets its Chips key. See also `purge`."""

import os
from pathlib import Path

from chips_hermes.base import lock
from chips_hermes.base.paths import Paths, write_private
from chips_hermes.cli import turns
from chips_hermes.config import FEATURES
from chips_hermes.errors import AlreadyRunning
from chips_hermes.service import installed
from chips_hermes.service.supervisor import Whose
from chips_hermes.startup import node, progress


def run(config_path: Path | None, *, purge: bool = False, yes: bool = False) -> None:
    if purge:
        from chips_hermes.cli import purge as purge_command  # Only this needs Hermes's libraries.

        purge_command.run(config_path, yes=yes)
    else:
        _leave(Paths.of(config_path))


def remove_service() -> bool:
    """Stop and remove the login service, naming its turns first. Say whether there was one."""
    if config := installed.kept_config():
        turns.say_if_going(turns.ON_STOPPING, Paths.of(config))
    with progress.waiting("Stopping the login service"):
        return installed.remove()


def _leave(paths: Paths) -> None:
    service = installed.state()
    holder = lock.holder(paths)
    if holder and holder != service.pid and not service.trouble:
        raise AlreadyRunning(
            f"A bridge is running with this key, as process {holder}, so nothing was changed.",
            "Stop it (Ctrl-C in its terminal, or chips-hermes bridge stop), then run leave again.",
        )
    if service.whose is Whose.OURS and service.config in (None, paths.config):
        remove_service()
        print("The login service is stopped and removed.")
    with lock.hold(paths):
        had_key = os.path.lexists(paths.key)
        try:
            write_private(node.left_marker(paths), "")
            for file in (paths.key, installed.kept_variables(paths.config), paths.status):
                file.unlink(missing_ok=True)
        except OSError as error:
            raise lock.unwritable(paths.state, error) from None
    if had_key:
        print("The Chips key is forgotten. Agents' folders and Hermes's data stay.")
        print("Chips lists this harness until you remove it there, which also revokes the key.")
    else:
        print("This bridge holds no Chips key, so there was none to forget.")
    if "processes" in FEATURES:
        from chips_hermes.cli import ps

        ps.say_if_running(paths)
    if service.whose is Whose.NODE:
        print(
            "The Node bridge's service is still installed. To remove it: chips-hermes keep --stop"
        )
