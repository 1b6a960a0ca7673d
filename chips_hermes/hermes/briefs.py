"""The files in the plugin's `turns/` folder, which hold even while the bridge is away.

The plugin lets no call through for a run whose brief or dial it cannot read. So a file that cannot
be brought up to date is removed.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from chips_hermes.hermes import plugin
from chips_hermes.hermes.profile import Profile

# In a run's instructions, it tells the plugin that the run has a brief.
GUARDED = "The chips plugin guards this run."
_KEPT_UNUSED = 7 * 86400

Fields = Mapping[str, object]


def leave(profile: Profile, name: str, fields: Fields) -> None:
    """Write a brief or a dial. Raises OSError."""
    for folder in _folders(profile):
        folder.mkdir(mode=0o700, exist_ok=True)
        _write(folder / name, fields)


def amend(profile: Profile, name: str, fields: Fields) -> None:
    """Change some fields of a file that is there, or else remove it."""
    for path in (folder / name for folder in _folders(profile)):
        try:
            _write(path, {**json.loads(path.read_bytes()), **fields})
        except (OSError, ValueError, TypeError):
            with suppress(OSError):
                path.unlink()


def names(profile: Profile, start: str) -> set[str]:
    """List the briefs whose names start so."""
    found = (path.name for folder in _folders(profile) for path in folder.glob("*.json"))
    return {name for name in found if name.startswith(start)}


def run_of(profile: Profile, mark: str) -> str | None:
    """Give the id of the run that took up a brief."""
    for folder in _folders(profile):
        with suppress(OSError, ValueError):
            # The plugin writes Hermes's key for the run's asks, which need not be its id.
            if (run := (folder / f"{mark}.run").read_text()).startswith("run_"):
                return run
    return None


def clear_unused(profile: Profile, now: float) -> None:
    """Remove what no run has used for a week. The plugin touches a brief at each call."""
    for folder in _folders(profile):
        for path in (*folder.glob("*.json"), *folder.glob("*.run")):
            with suppress(OSError):
                if path.stat().st_mtime < now - _KEPT_UNUSED:
                    path.unlink()


def forget_run(profile: Profile, mark: str) -> None:
    for folder in _folders(profile):
        with suppress(OSError):
            (folder / f"{mark}.run").unlink()


def _folders(profile: Profile) -> list[Path]:
    return [place / "turns" for place in plugin.installed(profile)]


def _write(path: Path, fields: Fields) -> None:
    content = json.dumps(fields).encode()
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    draft = path.with_name(f".{path.stem}")
    draft.write_bytes(content)
    draft.replace(path)
