"""Puts advice in a form that works from where the person is. Loads no heavy library."""

import os
import re
import shlex
from pathlib import Path

from chips_hermes.base.paths import Paths
from chips_hermes.errors import BridgeError, ServiceError

# `leave --purge` names its own config, and so does any other advice that has the option.
_COMMAND = re.compile(
    r"(?<![\w/-])chips-hermes "
    r"(?=(?:agents|bridge|doctor|gateway|hermes|keep|logs|panel|ps|setup|start|status|workflow)\b)"
    r"(?!\w+ --config )"
)


def for_config(text: str, config_path: Path | None) -> str:
    """Add --config to each command in the text, which would otherwise act on the default one."""
    try:
        config = Paths.of(config_path).config
        if config == Paths.of(None).config:
            return text
    except BridgeError:
        return text
    return _COMMAND.sub(lambda _: f"chips-hermes --config {shlex.quote(str(config))} ", text)


def how_to_start(paths: Paths) -> str:
    from chips_hermes.service import installed

    command = "chips-hermes start" if no_login_service() else "chips-hermes keep"
    kept = (paths.key, installed.kept_variables(paths.config))
    if any(map(os.path.lexists, kept)) or os.environ.get("CHIPS_HARNESS_TOKEN"):
        return f"Start it: {command}"
    return (
        f"Make a link in Chips, under Agents, Connect a harness, then run: {command} LINK "
        "(with no LINK, if it is to take over from the Node bridge)"
    )


def no_login_service() -> ServiceError | None:
    """Say why `keep` cannot work on this machine, if it cannot."""
    from chips_hermes.service import installed

    try:
        installed.supervisor().require()
    except ServiceError as error:
        return error
    return None
