"""What runs the bridge, and what stands in the way of each thing that a page can ask for."""

import time
from functools import lru_cache
from typing import Literal, get_args

from pydantic import BaseModel

from chips_hermes.base import lock
from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State, Status
from chips_hermes.errors import BridgeError, JoinError, ServiceError
from chips_hermes.hermes.settings.files import stamp
from chips_hermes.panel.context import Panel
from chips_hermes.panel.errors import Refusal
from chips_hermes.service import installed, running
from chips_hermes.service.running import Obstacle, Runner, Standing
from chips_hermes.service.supervisor import Whose
from chips_hermes.startup import entry

PlainDeed = Literal[
    "bridge.start",
    "bridge.stop",
    "bridge.restart",
    "gateway.start",
    "gateway.stop",
    "gateway.restart",
    "keep",
]
Deed = Literal[PlainDeed, "join", "setup"]  # These two come with a link, and with a plan.
Why = Literal["terminal", "other", "trial", "node", "not_joined", "no_manager", "own_service"]

_ASK_AGAIN_AFTER = 30  # Asking the supervisor takes several processes.


class Blocked(BaseModel):
    deed: Deed
    why: Why
    cause: str
    fix: str


class BridgeSetting(BaseModel):
    """How the bridge is run here."""

    runner: Runner
    key: Literal["none", "revoked", "held"]
    supervisor: str
    is_kept: bool  # This config's login service is installed.
    stops_at_logout: bool
    other_config: str | None  # What the one login service runs instead, which `keep` would end.
    blocked: list[Blocked]

    def require(self, deed: Deed) -> None:
        for block in self.blocked:
            if block.deed == deed:
                raise Refusal(block.why, block.cause, block.fix, 409)


def describe(panel: Panel, *, afresh: bool = False) -> BridgeSetting:
    """Say how the bridge is run. Unless `afresh`, the supervisor is asked only after a change."""
    paths = panel.paths
    change = (lock.holder(paths), panel.jobs.changes, stamp(installed.supervisor().file))
    now = time.monotonic()
    found, no_manager = _ask_supervisor(paths, change, now if afresh else now // _ASK_AGAIN_AFTER)
    key, service = _key(panel), found.service
    other = service.config if service.config != paths.config else None
    return BridgeSetting(
        runner=found.runner,
        key=key,
        supervisor=service.supervisor,
        is_kept=found.is_kept,
        stops_at_logout=found.is_kept and service.lingering is False,
        other_config=shown(other) if other else None,
        blocked=_blocked(found, no_manager, has_key=key != "none"),
    )


@lru_cache(maxsize=1)
def _ask_supervisor(paths: Paths, *_: object) -> tuple[Standing, ServiceError | None]:
    found = running.standing(paths)
    try:
        installed.supervisor().require()
    except ServiceError as error:
        return found, error
    return found, None


def _key(panel: Panel) -> Literal["none", "revoked", "held"]:
    paths = panel.paths
    last = Status.read(paths.status)
    if last and last.state == State.BAD_KEY:
        is_newer = paths.key.exists() and paths.key.stat().st_mtime > last.started
        return "held" if is_newer else "revoked"
    files = (paths.key, paths.config, installed.kept_variables(paths.config))
    # A bridge in a terminal may have its key from a variable of that terminal's.
    is_connected = last and last.chips_url and last.pid == lock.holder(paths)
    return "held" if is_connected or _has_joined(panel, *map(stamp, files)) else "none"


@lru_cache(maxsize=1)  # Looking for the Node bridge's key may raise a keyring's dialog.
def _has_joined(panel: Panel, *_: object) -> bool:
    try:
        entry.choose(panel.paths, panel.config(), None, may_join=False)
    except JoinError:
        return False
    except BridgeError:  # The config or the key's file is wrong, which `doctor` says.
        return panel.paths.key.exists()
    return True


def _blocked(found: Standing, no_manager: ServiceError | None, *, has_key: bool) -> list[Blocked]:
    """Give the first obstacle to each deed that has one."""
    blocks: dict[Deed, Blocked] = {}

    def block(why: Why, error: BridgeError, *deeds: Deed) -> None:
        for deed in deeds:
            blocks.setdefault(deed, Blocked(deed=deed, why=why, cause=error.cause, fix=error.fix))

    def heed(obstacle: Obstacle | None, *deeds: Deed) -> None:
        if obstacle:
            block(obstacle.value, running.refusal(obstacle), *deeds)

    if found.runner is Runner.TRIAL:
        heed(Obstacle.TRIAL, *get_args(Deed))
    heed(found.obstacle("start"), "bridge.start")
    heed(found.obstacle("stop"), "bridge.stop")
    heed(found.obstacle("restart"), "bridge.restart")
    if no_manager:
        block("no_manager", no_manager, "keep")
    if found.service.whose is Whose.USER:
        cause = f"{shown(found.service.file)} was not written by keep, so it is left alone."
        block("own_service", ServiceError(cause, "To use keep, remove that service."), "keep")
    if found.runner is not Runner.NONE:
        heed(found.obstacle("restart"), "keep", "join")
    if not has_key:
        block("not_joined", entry.not_joined(), "bridge.start", "bridge.restart")
    return list(blocks.values())
