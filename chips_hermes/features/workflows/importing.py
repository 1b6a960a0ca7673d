"""What Hermes's `visual-workflow` plugin has: its designs, its cron jobs, and our tools' names."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from chips_hermes.base.display import quoted, shown
from chips_hermes.base.textfile import read_text
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.features.workflows.library import Library, check_file, name_of
from chips_hermes.features.workflows.validation import unreadable
from chips_hermes.hermes.settings import Settings

PLUGIN = "visual-workflow"
_JOB = "workflow:"
_LARGEST_JOBS = 16 * 1024 * 1024


def bring_in(library: Library, root: Path) -> dict[str, Any]:
    """Save each of the plugin's designs that is valid. Nothing is replaced, here or there."""
    result: dict[str, list[Any]] = {"imported": [], "unchanged": [], "skipped": []}
    for home in _homes(root):
        for path in sorted((home / "workflow-designs").glob("*.json")):
            name = name_of(path.name)
            try:
                verdict = check_file(path, rename=True)
                if verdict.design and not library.has(name):
                    library.save(verdict.design)
                    result["imported"].append(name)
                    continue
                if verdict.design and library.check(name).design == verdict.design:
                    result["unchanged"].append(name)
                    continue
                if verdict.design:
                    raise BridgeError(
                        f"Another workflow is named {name}.",
                        "Delete that one, or rename this file.",
                    )
            except BridgeError as error:
                verdict = unreadable(error)
            result["skipped"].append({"path": str(path), "defects": verdict.as_json()["defects"]})
    return result | {"from": str(root / "workflow-designs"), "notices": list(notices(root))}


def notices(root: Path) -> Iterator[dict[str, str]]:
    """Say what of the plugin is still at work, each with its fix."""
    for home in _homes(root):
        hermes = "hermes" if home == root else f"hermes --profile {home.name}"
        if _is_enabled(home):
            yield {
                "says": f"The plugin {PLUGIN} is still enabled in {shown(home)}, and its tools "
                "have the names of the bridge's own.",
                "fix": "Bring its designs in with `chips-hermes workflow import`, then run "
                f"`{hermes} plugins disable {PLUGIN}` and `chips-hermes gateway restart`.",
            }
        for job in _jobs(home):
            name, when = str(job["name"]), str(job.get("schedule_display") or "no schedule")
            yield {
                "says": f"Hermes has that plugin's cron job {quoted(name)}, at {quoted(when)}.",
                "fix": f"Remove it with `{hermes} cron remove {job.get('id')}`, and turn the "
                f"bridge's on with `chips-hermes workflow schedule {name.removeprefix(_JOB)} on`.",
            }


def _homes(root: Path) -> list[Path]:
    return [root, *sorted((root / "profiles").glob("*/"))]


def _is_enabled(home: Path) -> bool:
    with suppress(ConfigError):  # Other checks say what is wrong with that file.
        enabled, disabled = (
            Settings(home).value("plugins", key) for key in ("enabled", "disabled")
        )
        is_disabled = isinstance(disabled, list) and PLUGIN in disabled
        return isinstance(enabled, list) and PLUGIN in enabled and not is_disabled
    return False


def _jobs(home: Path) -> list[dict[str, Any]]:
    with suppress(ConfigError, ValueError):
        match json.loads(read_text(home / "cron" / "jobs.json", largest=_LARGEST_JOBS) or "{}"):
            case {"jobs": list(jobs)} | list(jobs):
                rows = (job for job in jobs if isinstance(job, dict))
                return [job for job in rows if str(job.get("name")).startswith(_JOB)]
    return []
