import asyncio
import io
from collections import Counter

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from chips_hermes.chips import files
from chips_hermes.chips.api import Api, Away, Refused
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.events import Attachment
from chips_hermes.errors import Revoked
from chips_hermes.sandbox.waiting import until


@pytest.fixture
async def api():
    api = Api(Credentials("http://chips.test", "token"))
    yield api
    await api.http.aclose()


@pytest.mark.parametrize(
    ("answer", "raised"),
    [
        (httpx.Response(401, json={}), Revoked),
        (httpx.Response(403, json={"error": {"code": "forbidden"}}), Refused),
        (httpx.Response(413, text="Too large"), Refused),
        (httpx.Response(429, json={}), Away),
        (httpx.Response(500, json={}), Away),
        (httpx.Response(200, json={"name": "No id"}), Away),
        # A portal or a proxy, which has no say over the key.
        (httpx.Response(200, text="<html>Log in</html>"), Away),
        (httpx.Response(401, text="<html>Log in</html>"), Away),
        (httpx.Response(401), Away),
        (httpx.Response(404), Away),
        (httpx.ReadTimeout("Silence"), Away),
    ],
)
async def test_only_chips_own_no_is_final(api, respx_mock, answer, raised):
    respx_mock.post().mock(side_effect=[answer])

    with pytest.raises(raised):
        await api.register("hrn_1", key="key", name="Name")


async def test_a_crowd_waits_for_16_connections_and_slow_files_hold_up_no_call(tmp_path):
    connections, moving, go_on = set(), [], asyncio.Event()

    async def answer(request):
        connections.add(request.transport)
        if request.method == "PUT" or "/attachments/" in request.path:
            moving.append(request.method)
            await go_on.wait()
        return web.json_response({"attachment_id": "att_1"})

    (path := tmp_path / "file").write_text("words")
    attachment = Attachment(attachment_id="att_1")
    async with RawTestServer(answer) as server, asyncio.TaskGroup() as group:
        api = Api(Credentials(f"http://127.0.0.1:{server.port}", "token"))
        transfers = [group.create_task(files.upload(api, path, "file")) for _ in range(20)]
        for _ in range(20):
            fetching = files.download(api, "spc_1", attachment, io.BytesIO(), 1000)
            transfers.append(group.create_task(fetching))
        await until(lambda: len(moving) >= 8, "files to move")
        await asyncio.gather(*(api.call("GET", "/v1/limits") for _ in range(300)))
        assert len(moving) == 8
        go_on.set()
        await asyncio.gather(*transfers)
        await api.http.aclose()
    assert Counter(moving) == {"GET": 20, "PUT": 20}
    assert len(connections) <= 16
