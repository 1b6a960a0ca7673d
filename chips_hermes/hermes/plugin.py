"""Where the bridge's plugin is installed, and whether a gateway has loaded it."""

from contextlib import suppress
from pathlib import Path

from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.settings import Settings

NAME = "chips"
MANIFEST = "plugin.yaml"
_SOURCE = Path(__file__).resolve().parent.parent / "hermes_plugin"


def shipped() -> dict[str, str]:
    """Its files' texts, by name. The manifest comes last, since it makes Hermes load the rest."""
    paths = [*sorted(_SOURCE.glob("*.py")), _SOURCE / MANIFEST]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def homes(profile: Profile) -> list[Path]:
    """0.19 loads the plugins of the gateway's home for every profile, and 0.22 each profile's."""
    return [home for home in dict.fromkeys((profile.gateway_home, profile.home)) if home]


def folder(home: Path) -> Path:
    return home / "plugins" / NAME


def installed(profile: Profile) -> list[Path]:
    return [each for each in map(folder, homes(profile)) if (each / MANIFEST).is_file()]


def loaded(profile: Profile, pid: int | None) -> bool:
    """Whether the gateway with this pid has loaded it, as it is now."""
    for place in installed(profile):
        with suppress(OSError, ValueError):
            changed = max(path.stat().st_mtime for path in place.glob("*.py"))
            if (place / "turns" / f"{pid}.loaded").stat().st_mtime >= changed:
                return True
    return False


def failed_to_load(profile: Profile, pid: int | None) -> bool:
    """Say whether the gateway was started with the plugin in place and on, and yet lacks it."""
    home = profile.gateway_home
    if not (home and pid) or (folder(home) / "turns" / f"{pid}.loaded").exists():
        return False
    import psutil

    settings = Settings(home)
    listed = [settings.value("plugins", name) for name in ("enabled", "disabled")]
    enabled, disabled = (isinstance(names, list) and NAME in names for names in listed)
    if not enabled or disabled or settings.isolates_plugins:
        return False
    with suppress(OSError, psutil.Error):
        ready = max(
            path.stat().st_mtime for path in (folder(home) / MANIFEST, home / "config.yaml")
        )
        # A process's start is known only to about a second.
        return psutil.Process(pid).create_time() > ready + 1
    return False
