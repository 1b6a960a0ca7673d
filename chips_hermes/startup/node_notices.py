"""What a person must hear of after a takeover, since the Node bridge or Chips left it behind."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from chips_hermes.base.display import shown
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.settings import Settings

log = logging.getLogger(__name__)


def warn_of_updater() -> None:
    log.warning(
        "If Chips installed the Node bridge, it will try to update it, and each try restarts this "
        "bridge. To stop that, have an owner of the workspace open this harness's page in Chips, "
        'and under Bridge turn off "Keep this bridge up to date".'
    )


def warn_of_approvals(made: Iterable[Profile]) -> None:
    """Name each profile that never asks. The Node bridge would have put its mode back in time."""
    for home in dict.fromkeys(profile.home for profile in made if profile.home):
        with suppress(ConfigError):  # Hermes cannot read it either.
            if Settings(home).approval_mode == "off":
                log.warning(
                    "Every command runs unasked on a profile that the Node bridge made: it was "
                    "left in the mode Off, and nothing will change it back. Set approvals.mode to "
                    "manual in %s.",
                    shown(home / "config.yaml"),
                )
