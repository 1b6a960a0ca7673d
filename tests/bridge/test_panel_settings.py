"""What the panel says of a saved config is what the running bridge has done with it."""

from tests.panel.client import panel_client
from tests.panel.test_settings import save


async def test_a_change_is_applied_waits_or_is_refused(bridge):
    async with panel_client(bridge.paths) as panel:

        async def uptake():
            return (await panel.get("/api/settings/uptake")).json()

        await save(panel, allow=["owner"])
        assert bridge.parts.config.allow == {"owner"}
        assert await uptake() == {"state": "applied", "refusal": "", "waiting": []}

        await save(panel, disable=["lanes"])
        assert (await uptake())["waiting"] == ["disable"]
        await save(panel, disable=None)
        assert (await uptake())["waiting"] == []

        bridge.configure({"agents": [{"keyEnv": "UNSET"}]})
        assert (await uptake())["state"] in ("pending", "refused")
        await save(panel, foldMessages=True)
        assert "UNSET" in (await uptake())["refusal"]
        assert not bridge.parts.config.fold_messages
