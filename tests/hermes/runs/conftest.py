"""A client for a Hermes that respx plays."""

import pytest
import respx

from chips_hermes.hermes.client import Client
from chips_hermes.hermes.profile import Profile

URL = "http://hermes.test"


@pytest.fixture
def wire():
    with respx.mock(base_url=URL, assert_all_called=False) as router:
        yield router


@pytest.fixture
async def client(wire):
    client = Client(Profile("default", URL, URL, "the-key", "~/.hermes/.env", None, None))
    async with client.http:
        yield client
