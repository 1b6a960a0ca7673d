"""What the commands can learn of a bridge: from its control socket, or else from its files."""

from dataclasses import asdict
from typing import Any

from chips_hermes.base import lock
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State, Status
from chips_hermes.bridge.control import client, stored
from chips_hermes.errors import BridgeError
from chips_hermes.store import summary

STOPPED = "stopped"
LASTING = (State.BAD_KEY, State.BROKEN)


def report(paths: Paths) -> dict[str, Any]:
    """Say how the bridge is, in the fields of `status --json`."""
    try:
        found = {"running": True} | client.call(paths.state, "status") | {"state_error": None}
    except client.NotListening:  # Then nothing has the state open, but for an older release.
        found = _last_said(paths)
        try:
            found |= _in_state(paths, found) | {"state_error": None}
        except BridgeError as error:
            found["state_error"] = str(error)
    except BridgeError as error:
        found = _last_said(paths) | {"state_error": str(error)}
    return found | {"log": str(paths.log)}


def _in_state(paths: Paths, said: dict[str, Any]) -> dict[str, Any]:
    with summary.reading(paths.database) as rows:
        agents = said["agents"] or [asdict(agent) for agent in stored.agents(rows, STOPPED)]
        going = [asdict(turn) for turn in stored.turns(rows)]
        return asdict(summary.count(rows)) | {"agents": agents, "going": going}


def _last_said(paths: Paths) -> dict[str, Any]:
    pid, last = lock.holder(paths), Status.read(paths.status)
    if last and last.pid == pid:
        return {"running": True} | asdict(last)
    # All that is still true of an earlier bridge is why it could not go on.
    reason = last.reason if last and pid is None and last.state in LASTING else ""
    blank = asdict(Status(0, 0, "", State.STARTING if pid else STOPPED, reason))
    return {"running": pid is not None} | blank | {"pid": pid, "started": None}
