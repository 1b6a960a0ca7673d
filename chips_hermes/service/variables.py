"""What the service takes from the shell that `keep` ran in.

A login service starts with almost nothing. Places go in its file; whatever may hold a key goes
in a private file, `installed.kept_variables`, that `start --service` reads.
"""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import platformdirs

from chips_hermes.base import redact
from chips_hermes.base.paths import write_private
from chips_hermes.service.supervisor import UNWRITABLE

_USUAL_PATH = "~/.local/bin:/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
_PLACES = (
    "HERMES_BIN",
    "CHIPS_CONFIG_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")  # These may hold a password.
_HERMES = ("API_SERVER_KEY", "API_SERVER_HOST", "API_SERVER_PORT", "API_SERVER_ENABLED")
_FROM_LOGIN = (  # What launchd or systemd gives each service of a user's.
    "USER",
    "LOGNAME",
    "SHELL",
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    *(("SSH_AUTH_SOCK",) if sys.platform == "darwin" else ()),
)
HERMES_PLACES = ("HERMES_HOME", "HERMES_BIN")
CHIPS = ("CHIPS_URL", "CHIPS_HARNESS_TOKEN", "CHIPS_HARNESS_ID", "CHIPS_SPACE_ID")


def public(shell: Mapping[str, str], hermes_home: Path) -> dict[str, str]:
    places = _places(shell, _PLACES)
    if sys.platform != "darwin":
        # The user manager may have been given another, and the service would find no key there.
        places["XDG_STATE_HOME"] = str(platformdirs.user_state_path())
    return {
        "HOME": str(Path.home()),
        "PATH": _path(shell.get("PATH", "")),
        "HERMES_HOME": str(hermes_home.absolute()),
        **{name: shell[name] for name in ("LANG",) if shell.get(name)},
        **places,
    }


def private(
    shell: Mapping[str, str], key_names: Iterable[str], token: str, in_files: Mapping[str, str]
) -> dict[str, str]:
    """`token` is the Chips key in use: one in the shell that a link has replaced is left out.

    So is whatever Hermes's .env, `in_files`, says too. That file may then be changed.
    """
    names = [name for name in (*_HERMES, *key_names) if shell.get(name) != in_files.get(name)]
    names += [*_PROXIES, *map(str.lower, _PROXIES)]
    if shell.get("CHIPS_HARNESS_TOKEN", "").strip() == token:
        names += CHIPS
    return {name: shell[name] for name in names if shell.get(name)} | _places(shell, HERMES_PLACES)


def as_service(in_file: Mapping[str, str], key_names: Iterable[str]) -> dict[str, str]:
    """Give the environment that the service will have, with `in_file` from `public`."""
    names = (*_FROM_LOGIN, *_HERMES, *key_names, *_PROXIES, *map(str.lower, _PROXIES))
    return {name: os.environ[name] for name in names if name in os.environ} | dict(in_file)


def model_keys_left_behind(given: Iterable[str]) -> list[str]:
    """Name this shell's variables that look like a model's key, and are not among `given`."""
    keys = {name for name, value in os.environ.items() if value and name.endswith("_API_KEY")}
    return sorted(keys.difference(given))


def restore(file: Path) -> None:
    """For the service: puts all that `keep` saved in the environment."""
    os.environ.update(_saved(file))


def recall(file: Path) -> dict[str, str]:
    """For a command in a shell: adds what an earlier `keep` was given and this shell lacks.

    Returns what it added. Proxies are this shell's own affair.
    """
    # A saved key must never be sent to another Chips that this shell names.
    own_chips = any(os.environ.get(name) for name in CHIPS)
    added = {
        name: value
        for name, value in _saved(file).items()
        if not (os.environ.get(name) or name.upper() in _PROXIES or (own_chips and name in CHIPS))
    }
    os.environ.update(added)
    return added


def forget_chips(file: Path) -> None:
    """Drop a Chips key that a link has replaced, or it would win. Raises OSError."""
    for name in CHIPS:
        os.environ.pop(name, None)
    saved = _saved(file)
    if saved.keys() & CHIPS:
        write_private(file, json.dumps({name: saved[name] for name in saved if name not in CHIPS}))


def _saved(file: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, AttributeError):
        pairs = json.loads(file.read_bytes()).items()
        saved = {name: value for name, value in pairs if isinstance(value, str)}
        redact.remember(*(saved[name] for name in saved if name.endswith(("KEY", "TOKEN"))))
        return saved
    return {}


def _places(shell: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    return {
        name: str(Path(os.path.expanduser(shell[name])).absolute())  # noqa: PTH111 (never raises)
        for name in names
        if shell.get(name)
    }


def _path(given: str) -> str:
    """Agents' commands get this too, so it is the person's own, less what may not last."""
    usual = [Path(folder).expanduser() for folder in _USUAL_PATH.split(":")]
    folders = [Path(folder) for folder in given.split(os.pathsep) if folder.startswith("/")]
    own = Path(sys.prefix, "bin")
    if sys.prefix != sys.base_prefix and not (own / "hermes").exists():
        folders = [folder for folder in folders if folder != own]
    texts = dict.fromkeys(map(str, folders + usual))
    return os.pathsep.join(text for text in texts if not UNWRITABLE.search(text))
