"""Puts a new copy of the bridge in service, or puts back what was there.

Nothing old is deleted until the new copy has reported from inside the service. Until then it acts
on nothing, so a state that it has migrated can be put back too.
"""

import json
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from chips_hermes.base import lock, probation
from chips_hermes.base.paths import APP, Paths, write_private
from chips_hermes.base.status import State, Status
from chips_hermes.errors import BridgeError, ServiceError
from chips_hermes.service import installed
from chips_hermes.service.copy import Copy, copies
from chips_hermes.service.supervisor import Supervisor
from chips_hermes.store import backups

DEADLINE = 90.0
UNREACHABLE_FOR = 20.0  # Chips gets this long to answer a copy that is otherwise well.
_POLL = 0.25


@dataclass(frozen=True)
class Definition:
    copy: Copy
    paths: Paths
    environment: Mapping[str, str]
    secrets: Mapping[str, str]

    @property
    def command(self) -> list[str]:
        return [str(self.copy.service), "start", "--service", "--config", str(self.paths.config)]


def install(system: Supervisor, definition: Definition) -> Status:
    """Returns once that very copy is connected. Call it inside `installed.exclusively`."""
    paths = definition.paths
    secrets = installed.kept_variables(paths.config)
    text = system.render(definition.command, definition.environment)
    before = {file: file.read_bytes() if file.exists() else None for file in (system.file, secrets)}
    with probation.imposed(paths.state):
        status = _try(system, definition, text, before)
        _adopt(definition)
    if status.state != State.OK:
        passing = status.state not in (State.BAD_KEY, State.NOT_SERVED)
        raise ServiceError(
            f"The service is installed and running, but not connected. {status.reason}".strip(),
            "It keeps trying. Watch it with: chips-hermes status" if passing else "",
        )
    return status


def _try(
    system: Supervisor, definition: Definition, text: str, before: Mapping[Path, bytes | None]
) -> Status:
    """Start the copy. If that fails, put back the files from `before`, and the state."""
    paths = definition.paths
    secrets = installed.kept_variables(paths.config)
    put_back = partial(_put_back, system, before, paths, backups.made(paths.database))
    try:
        write_private(secrets, json.dumps(dict(definition.secrets)))
        write_private(system.file, text)
        since = time.time()
        system.restart()
        return _await_report(system, definition, since)
    except (ServiceError, OSError) as error:
        failure = (
            error
            if isinstance(error, ServiceError)
            else ServiceError(f"Could not write the service: {error}.", "Correct that.")
        )
        raise ServiceError(f"{failure.cause} {put_back()}", failure.fix) from error
    except KeyboardInterrupt:
        put_back()
        raise


def discard(system: Supervisor, copy: Copy) -> None:
    """Deletes a copy, unless the service file names it."""
    with suppress(OSError):
        if copy.root.name.encode() in system.file.read_bytes():
            return
    shutil.rmtree(copy.root, ignore_errors=True)


def _await_report(system: Supervisor, definition: Definition, since: float) -> Status:
    """Raises if the copy is at fault. One that only cannot get into Chips is not."""
    first = status = None
    began = time.monotonic()
    while (waited := time.monotonic() - began) < DEADLINE:
        pid = system.pid()
        if first and pid != first:
            break
        first = pid
        status = Status.read(definition.paths.status)
        if status is None or status.pid != pid or status.started < since - 1:
            status = None  # Left by an earlier bridge, or written by one in a terminal.
        elif status.state == State.BROKEN:
            raise ServiceError(f"The service cannot run: {status.reason}", _AGAIN)
        elif status.state in (State.OK, State.BAD_KEY, State.NOT_SERVED) or (
            status.state != State.STARTING and waited > UNREACHABLE_FOR
        ):
            return status
        if pid is None and definition.copy.last_words():
            break
        time.sleep(_POLL)
    else:
        raise ServiceError(
            f"The service did not connect within {DEADLINE:.0f} s. {definition.copy.last_words()}",
            f"See {definition.paths.log}. {_AGAIN}",
        )
    raise ServiceError(
        f"The service ended as it started. {definition.copy.last_words()}".strip(),
        f"See {definition.paths.log}. {_AGAIN}",
    )


_AGAIN = "Then run keep again; it needs no new link."


def _put_back(
    system: Supervisor,
    before: Mapping[Path, bytes | None],
    paths: Paths,
    old_backups: Mapping[Path, float],
) -> str:
    """Undo a failed install, and say how things stand afterwards."""
    had_one = before[system.file] is not None
    try:
        if not had_one:
            system.uninstall()
        for file, content in before.items():
            if content is None:
                file.unlink(missing_ok=True)
            elif file.read_bytes() != content:
                write_private(file, content.decode(errors="replace"))
        if had_one:
            system.stop()  # First, so that the copy cannot migrate the state after this look.
        for backup, made_at in backups.made(paths.database).items():
            if made_at != old_backups.get(backup):
                with lock.hold(paths):
                    backups.restore(backup, paths.database)
        if had_one:
            system.restart()
    except (BridgeError, OSError) as error:
        return f"Putting things back failed too: {error}"
    return "The service from before was put back." if had_one else "It was removed again."


def _adopt(definition: Definition) -> None:
    earlier = installed.kept_config()
    if earlier and earlier != definition.paths.config:
        installed.kept_variables(earlier).unlink(missing_ok=True)
    for name, target in (("config", definition.paths.config), (APP, definition.copy.command)):
        link = installed.folder() / name
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    for copy in copies(installed.folder()):
        # This command may itself be running from the old copy. The next `keep` deletes that.
        if copy != definition.copy and copy.root.resolve() != Path(sys.prefix).resolve():
            shutil.rmtree(copy.root, ignore_errors=True)
