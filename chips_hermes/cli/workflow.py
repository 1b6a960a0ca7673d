"""`workflow`: gives the running bridge a command. What needs only the designs works without one."""

import os
import sys
import time
from json import dumps
from pathlib import Path
from typing import Any

from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.base.textfile import read_text
from chips_hermes.bridge.control import client
from chips_hermes.cli import advice
from chips_hermes.cli.local_hermes import read_config
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import commands, library, reports
from chips_hermes.features.workflows.designs import Designs, Result
from chips_hermes.features.workflows.wording import Voice
from chips_hermes.hermes.home import find_home

_WITH_NO_BRIDGE: dict[str, type[commands.WorkflowCommand]] = {
    "list": commands.List,
    "new": commands.New,
    "show": commands.Show,
    "save": commands.Save,
    "import": commands.Import,
}
_IN_HERMES = ("HERMES_SESSION_ID", "HERMES_SESSION_KEY", "HERMES_SESSION_PLATFORM")
_RESTART_WITHIN = 60.0
_LOOK_EVERY = 0.2


def run(
    config_path: Path | None, *, verb: str, json: bool, wait: bool = False, **given: Any
) -> int:
    paths, voice = Paths.of(config_path), Voice()
    voice.prefix = advice.for_config(voice.prefix, config_path)
    if verb in ("validate", "save"):
        path = Path(given.pop("file"))
        result = library.check_file(path).as_json()
        if verb == "save" and result["valid"]:
            named = {"source": shown(path), "workflow": library.name_of(path.name)}
            result = _call(paths, verb, {"text": read_text(path), **named})
    else:
        result = _call(paths, verb, _arguments(given))
    if wait:
        # A program that reads the JSON may have both streams as one.
        _follow(paths, result["run_id"], voice, quietly=json and not sys.stderr.isatty())
        result = _call(paths, "status", {"run": result["run_id"]})
    words = dumps(result, indent=2) if json else reports.report(verb, result, voice)
    print(redact.strike(words))
    failed = result.get("valid") is False or (verb == "import" and result["skipped"])
    return 1 if failed or (wait and result["status"] != "done") else 0


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    given["node"] = given.pop("from", None)
    if state := given.pop("state", None):
        given["on"] = state == "on"
    # Bytes that are not UTF-8 come as halves of characters, which cannot be stored.
    return {
        name: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in given.items()
        if value is not None
    }


def _call(paths: Paths, verb: str, arguments: dict[str, Any]) -> Result:
    # A run that an agent starts from its terminal is asked about as its tool's would be.
    by_model = verb in ("run", "retry") and any(map(os.environ.get, _IN_HERMES))
    try:
        asker = commands.MODEL if by_model else "cli"
        return client.call(paths.state, f"workflow.{verb}", arguments, asker=asker)
    except client.NotListening:
        if verb not in _WITH_NO_BRIDGE:
            raise
    except BridgeError:
        if "workflows" in read_config(paths).disable:
            fix = 'Take "workflows" out of "disable" in the config, and restart the bridge.'
            raise BridgeError("Workflows are switched off.", fix) from None
        raise
    home = find_home(read_config(paths).hermes_home)
    designs = Designs(library.Library(paths), home, schedule_of=lambda *_: None)
    return designs.run(_WITH_NO_BRIDGE[verb].model_validate(arguments))


def _follow(paths: Paths, run_id: str, voice: Voice, *, quietly: bool) -> None:
    """Tell each change of a run, until it has ended. A restart of the bridge is waited out."""
    if not quietly:
        print(f"Following the run {run_id}. It goes on if you press Ctrl-C.", file=sys.stderr)
    seen, heard_at = -1, time.monotonic()
    told: dict[str, str] = {}
    while True:
        try:
            progress = _call(paths, "watch", {"run": run_id, "seen": seen})
        except client.NotListening:
            if time.monotonic() - heard_at > _RESTART_WITHIN:
                raise
        else:
            seen, heard_at = progress["seen"], time.monotonic()
            if not quietly:
                _tell(progress, told, voice)
            if progress["ended_at"]:
                return
        time.sleep(_LOOK_EVERY)


def _tell(progress: Result, told: dict[str, str], voice: Voice) -> None:
    gates = {gate["node_id"]: gate for gate in progress["pending"]}
    for name, step in progress["steps"].items():
        if told.get(name, "pending") == step["status"]:
            continue
        told[name] = step["status"]
        if name in gates:
            print(*reports.waiting(progress, gates[name], voice), sep="\n", file=sys.stderr)
        elif step["type"] != "trigger":
            print(f"{voice.code(name)}: {step['status']}", file=sys.stderr)
