"""Where the bridge keeps its own files. There is one state for each config."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from chips_hermes.errors import ConfigError

APP = "chips-hermes"
TRIAL_PREFIX = "chips-try-"  # Of `try`'s folders in the temporary directory.


def default_config() -> Path:
    return Path.home() / ".chips-hermes" / "config.json"


def states_folder() -> Path:
    """Give the folder that holds each config's state."""
    return platformdirs.user_state_path(APP)


def logs_folder() -> Path:
    """Give the folder of the logs. On macOS other programs use it too."""
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Logs"
    return platformdirs.user_log_path(APP)


def cache_folder() -> Path:
    return platformdirs.user_cache_path(APP)


@dataclass(frozen=True)
class Paths:
    config: Path
    state: Path
    log: Path

    @classmethod
    def of(cls, config: Path | None = None) -> "Paths":
        default = _resolved(default_config())
        config = _resolved(config.expanduser()) if config else default
        tag = "" if config == default else hashlib.sha256(os.fsencode(config)).hexdigest()[:12]
        return cls(
            config=config,
            state=states_folder() / (tag or "default"),
            log=logs_folder() / (f"{APP}-{tag}.log" if tag else f"{APP}.log"),
        )

    @property
    def database(self) -> Path:
        return self.state / "state.db"

    @property
    def key(self) -> Path:
        return self.state / "chips-key.json"

    @property
    def lock(self) -> Path:
        return self.state / "bridge.lock"

    @property
    def status(self) -> Path:
        return self.state / "status.json"


def _resolved(config: Path) -> Path:
    try:
        return config.resolve()
    except RuntimeError:  # From Python 3.13, it is reading the file that fails.
        raise ConfigError(
            f"{config} is reached by a symbolic link that leads back to itself.",
            "Correct that link, or remove it.",
        ) from None


def write_private(path: Path, text: str) -> None:
    """Replace a file so that only its owner can read it."""
    write_whole(path, text.encode(), 0o600)


def write_whole(path: Path, content: bytes, mode: int) -> None:
    """Replace a file, whole or not at all. No one else can read it before it has its `mode`."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
