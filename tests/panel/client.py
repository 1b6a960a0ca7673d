"""The panel's routes, called in the test's own process."""

from contextlib import asynccontextmanager

import httpx

from chips_hermes.panel.app import create_app
from chips_hermes.panel.context import Panel
from chips_hermes.panel.guard import Session

PORT = 9120


@asynccontextmanager
async def panel_client(paths, *, signed_in=True):
    """Give an httpx client of a panel for these paths. It also has `.app` and `.code`."""
    session = Session(PORT)
    app = create_app(Panel(paths), session)
    transport = httpx.ASGITransport(app)
    async with httpx.AsyncClient(
        transport=transport, base_url=f"http://127.0.0.1:{PORT}"
    ) as client:
        client.app, client.code = app, session.address.partition("#code=")[2]
        if signed_in:
            token = (await client.post("/api/session", json={"code": client.code})).json()["token"]
            client.headers["Authorization"] = f"Bearer {token}"
        yield client
