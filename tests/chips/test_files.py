import hashlib
import io

import pytest

from chips_hermes.chips import files
from chips_hermes.chips.api import Api, Refused
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.events import Attachment


@pytest.fixture
async def api(chips):
    api = Api(Credentials(chips.url, chips.harness_env()["CHIPS_HARNESS_TOKEN"]))
    yield api
    await api.http.aclose()


async def test_a_large_file_goes_up_in_pieces_through_failures_and_comes_back_whole(
    chips, api, tmp_path
):
    content = bytes(range(251)) * 40_000
    (path := tmp_path / "large").write_bytes(content)
    chips.trouble.fail_requests("PUT /v1/uploads", times=2)

    attachment = Attachment(attachment_id=await files.upload(api, path, "large.bin"))
    digest = await files.download(
        api, chips.home.id, attachment, back := io.BytesIO(), files.DEFAULT_LIMIT
    )

    assert back.getvalue() == content and digest == hashlib.sha256(content).hexdigest()
    assert [status for route, status in chips.requests if "PUT" in route].count(500) == 2


@pytest.mark.parametrize(("content", "says"), [(b"oNe", "checksum"), (b"one more", "larger")])
async def test_a_file_that_is_not_what_chips_described_is_refused(chips, api, content, says):
    (file,) = chips.home.say("", files={"plan.md": "one"}).files
    file.path.write_bytes(content)

    with pytest.raises(Refused, match=says):
        await files.download(
            api, chips.home.id, Attachment(**file.wire()), io.BytesIO(), files.DEFAULT_LIMIT
        )


async def test_a_signature_that_has_expired_is_renewed(chips, api):
    (file,) = chips.home.say("", files={"plan é.md": "one"}).files
    chips.home.say("", files={"plan é.md": "two"})
    stale = Attachment(**file.wire(), url=f"{chips.url}/x?exp=1&sig=old")

    await files.download(api, chips.home.id, stale, back := io.BytesIO(), files.DEFAULT_LIMIT)

    assert back.getvalue() == b"one"


async def test_only_the_signature_of_a_url_is_used(chips, api):
    (file,) = chips.home.say("", files={"plan.md": "one"}).files
    signed = chips.workspace.files.grant(file.id, chips.harness)["url"]
    elsewhere = Attachment(**file.wire(), url=signed.replace(chips.url, "elsewhere://"))

    await files.download(api, chips.home.id, elsewhere, io.BytesIO(), files.DEFAULT_LIMIT)

    assert chips.requests[-1:] == [(f"GET /v1/attachments/{file.id}", 200)]
    assert not [route for route, _ in chips.requests if route.endswith("/files")]
