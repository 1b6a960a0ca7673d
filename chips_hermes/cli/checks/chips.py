"""Checks of Chips: that it takes the key, and what it granted."""

from collections.abc import AsyncIterator

from chips_hermes.base.net import segment
from chips_hermes.chips.api import Api, Away, Refused
from chips_hermes.chips.join import CAPABILITIES
from chips_hermes.cli.checks.finding import Finding, Scene


async def connection(scene: Scene) -> AsyncIterator[Finding]:
    """Over HTTP, since a second socket would look to Chips like a second bridge."""
    credentials = scene.kept.credentials
    harness = credentials.harness_id
    api = Api(credentials)
    async with api.http:
        try:
            await api.call(
                "GET", f"/v1/harnesses/{segment(harness)}/agents" if harness else "/v1/limits"
            )
        except Away as error:
            fix = "Check that it runs, and that this machine is on its network or tailnet."
            yield Finding("fail", error.cause, fix)
        except Refused as error:
            says = f"Chips at {credentials.url} refused a request: {error.cause}"
            yield Finding("fail", says, "Check CHIPS_HARNESS_ID if you set it, or use a new link.")
        else:
            yield Finding("ok", f"Chips at {credentials.url} takes this bridge's key.")


async def capabilities(scene: Scene) -> AsyncIterator[Finding]:
    # Only the answer to a join lists them, and a person may have changed them since.
    granted = scene.kept.credentials.capabilities
    if granted is None:
        return
    if lacking := [name for name in CAPABILITIES if name not in granted]:
        yield Finding(
            "warn",
            f"Not granted on joining: {', '.join(lacking)}. The bridge talks without them.",
            "Unless you have since, turn them on for this harness in Chips.",
        )
    else:
        yield Finding("ok", f"Granted on joining: {', '.join(granted)}.")
