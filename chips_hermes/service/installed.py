"""The service that is installed on this machine: what it is, and how to be rid of it."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import lock_descriptor

from chips_hermes.base import lock
from chips_hermes.base.paths import APP, Paths
from chips_hermes.errors import ServiceError
from chips_hermes.service.launchd import Launchd
from chips_hermes.service.supervisor import Supervisor, Whose
from chips_hermes.service.systemd import Systemd


@dataclass(frozen=True)
class ServiceState:
    supervisor: str  # "launchd" or "systemd".
    file: Path
    whose: Whose | None = None
    running: bool | None = False  # None where the supervisor cannot be asked; see `trouble`.
    pid: int | None = None
    lingering: bool | None = None  # False: it stops at logout. None: unknown, or launchd.
    config: Path | None = None  # The config that our service runs.
    trouble: ServiceError | None = None


def supervisor() -> Supervisor:
    return Launchd() if sys.platform == "darwin" or shutil.which("launchctl") else Systemd()


def folder() -> Path:
    """Holds the service's copies of the bridge, and `config`, a link to the config it runs."""
    return platformdirs.user_data_path(APP) / "service"


def kept_config() -> Path | None:
    with suppress(OSError):
        return (folder() / "config").readlink()
    return None


def kept_copy() -> Path | None:
    """Give the folder of the copy that the service runs."""
    with suppress(OSError):
        return (folder() / APP).readlink().parents[1]
    return None


def kept_variables(config: Path) -> Path:
    return Paths.of(config).state / "env.json"


def state() -> ServiceState:
    """Changes nothing and never raises. With no file there, the supervisor is not asked."""
    system = supervisor()
    whose = system.whose()
    if whose is None:
        return ServiceState(system.name, system.file)
    config = kept_config() if whose is Whose.OURS else None
    try:
        system.require()
        pid = system.pid()
    except ServiceError as error:
        return ServiceState(system.name, system.file, whose, None, config=config, trouble=error)
    return ServiceState(system.name, system.file, whose, bool(pid), pid, system.lingering(), config)


def remove() -> bool:
    """Stops and removes the service, its copy of the bridge and the keys kept for it.

    Says whether there was one. The Node bridge's is removed too; the user's own is refused.
    """
    system = supervisor()
    refuse_users_own(system)
    if system.whose() is None and not folder().exists():
        return False
    with exclusively():
        # A service outlives a file that was deleted by hand.
        found = system.whose() is not None or (kept_config() is not None and _runs(system))
        if found:
            system.uninstall()
        if config := kept_config():
            kept_variables(config).unlink(missing_ok=True)
        shutil.rmtree(folder())
    return found


def _runs(system: Supervisor) -> bool:
    with suppress(ServiceError):
        return system.pid() is not None
    return False


def refuse_users_own(system: Supervisor) -> None:
    if system.whose() is Whose.USER:
        raise ServiceError(
            f"{system.file} was not written by keep, so it was left alone.",
            "If you no longer want it, stop that service and delete the file yourself.",
        )


@contextmanager
def exclusively() -> Iterator[None]:
    """One change to the service at a time. Words any failure of the disk inside it."""
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with lock.opened(folder()) as descriptor:
            if not lock_descriptor(descriptor, blocking=False):
                raise ServiceError(
                    "Another keep is at work, or the bridge is being started or stopped.",
                    "Wait for it to end.",
                )
            yield
    except OSError as error:
        raise ServiceError(
            f"Could not change the service's files: {error}.",
            "Check that the folder is yours to write, and that the disk has room.",
        ) from error
