import httpx
import pytest

from chips_hermes.chips.api import Api, Away, Refused
from chips_hermes.chips.credentials import Credentials
from chips_hermes.errors import Revoked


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
