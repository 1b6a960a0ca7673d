"""What `doctor` checks. A check reads a `Scene`, yields `Finding`s and changes nothing.

One that raises BridgeError has failed. To add one, write it and list it here.
"""

from collections.abc import AsyncIterator, Callable

from chips_hermes.cli.checks import (
    chips,
    gateway,
    hermes,
    incoming,
    machine,
    plugin,
    profiles,
    service,
    workflows,
)
from chips_hermes.cli.checks.finding import Finding, Scene

Check = Callable[[Scene], AsyncIterator[Finding]]

CHECKS: list[tuple[str, Check]] = [
    ("config", machine.config),
    ("hermes", hermes.profiles),
    ("profiles", profiles.own),
    ("command", hermes.command),
    ("gateway", gateway.own_services),
    ("cron", gateway.tickers),
    ("abilities", hermes.abilities),
    ("approvals", hermes.approvals),
    ("approvals", hermes.own_approvals),
    ("plugin", plugin.installed),
    ("chips", chips.connection),
    ("granted", chips.capabilities),
    ("folders", machine.folders),
    ("incoming", incoming.large),
    ("workflows", workflows.designs),
    ("state", machine.state),
    ("service", service.login_service),
    ("bridge", machine.bridges),
]
