"""Asks a gateway whether it has work going."""

import httpx

from chips_hermes.base.net import http_client
from chips_hermes.hermes.profile import Profile


async def is_idle(profile: Profile) -> bool:
    """Say whether it has no run, sub-agent or other chat going. One that does not say is busy."""
    try:
        async with http_client(profile.url, profile.key) as http:
            report = (await http.get("/health/detailed")).raise_for_status().json()
        queues = report["readiness"]["checks"]["background_queues"]
        counts = (report["active_agents"], queues["active_api_runs"], queues["active_delegations"])
    except (httpx.HTTPError, ValueError, LookupError, TypeError):
        return False
    return counts == (0, 0, 0)
