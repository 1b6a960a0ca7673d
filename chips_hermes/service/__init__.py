"""The login service, for launchd and systemd."""

from chips_hermes.service.installed import ServiceState, remove, state
from chips_hermes.service.supervisor import Whose

__all__ = ["ServiceState", "Whose", "remove", "state"]
