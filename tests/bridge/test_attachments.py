"""What the model gets of a picture, and what git sees of the files that were sent."""

import base64
import subprocess

import pytest

from chips_hermes.chips import files
from chips_hermes.hermes import pictures
from chips_hermes.sandbox.waiting import until

PNG = b"\x89PNG\r\n\x1a\n" + b"pixels"
JPEG = b"\xff\xd8\xff" + b"pixels"


def shown(request):
    """List the pictures in a request's newest message, each as its type and its bytes."""
    content = [message for message in request.messages if message["role"] == "user"][-1]["content"]
    urls = [] if isinstance(content, str) else [p["image_url"]["url"] for p in content[1:]]
    return [(url[5:].split(";")[0], base64.b64decode(url.split(",")[1])) for url in urls]


@pytest.mark.parametrize("needs_history", [False, True])
async def test_the_model_is_shown_each_picture_once_and_told_its_path(
    chips, make_bridge, hermes22, model, needs_history
):
    hermes22.settings.needs_history = needs_history
    await make_bridge().start()
    sent = {"a.png": PNG, "really-a-jpeg.png": JPEG, "words.png": "text", "b.svg": "<svg/>"}
    await chips.home.turn("Look", files=sent)
    await chips.home.turn("And now?")
    first, second = model.requests
    assert shown(first) == [("image/png", PNG), ("image/jpeg", JPEG)]
    assert '"a.png" is shown with this message, and is saved at /' in first.message
    assert first.message.count("is shown with") == 2
    assert "base64" not in str(second.messages) and "incoming/a.png" in second.text


async def test_pictures_past_the_limits_go_as_paths(room, model):
    large = {f"{n}.png": PNG + bytes([n]) * 3_000_000 for n in range(3)}
    huge = {"huge.png": PNG + bytes(pictures.LARGEST)}
    assert (await room.turn("Look", files=huge | large | {"small.png": PNG})).reply == "Noted."
    assert [content for _, content in shown(model.requests[0])] == [
        large["0.png"],
        large["1.png"],
        PNG,
    ]
    assert model.requests[0].message.count("call vision_analyze") == 2


async def test_a_picture_gives_way_to_the_rest_of_the_request(bridge, room, model):
    bridge.parts.runtime.hooks.instructions.append(lambda _: "x" * 7_000_000)
    sent = {"large.png": PNG + bytes(3_000_000), "small.png": PNG}
    assert (await room.turn("Look", files=sent)).reply == "Noted."
    assert shown(model.requests[0]) == [("image/png", PNG)]


async def test_a_photo_that_no_model_takes_is_shown_as_chips_shows_it(room, model, monkeypatch):
    download = files.download

    async def with_a_view(api, space, attachment, into, limit, variant=""):
        if variant != "view":
            return await download(api, space, attachment, into, limit)
        return into.write(JPEG)

    monkeypatch.setattr(files, "download", with_a_view)
    await room.turn("Look", files={"scan.tiff": b"II*\0"})
    assert shown(model.requests[0]) == [("image/jpeg", JPEG)]


@pytest.mark.parametrize("fault", ["cut_runs", "false_starts"])
async def test_a_request_that_is_made_again_has_its_picture(room, model, hermes22, clock, fault):
    setattr(hermes22.faults, fault, 1)
    room.say("Look", files={"a.png": PNG})
    await until(lambda: clock.advance(0.2) or model.requests, "the model to be called")
    await (await room.next_run()).ended()
    assert len(hermes22.posted("/v1/runs")) == 2
    assert [shown(request) for request in model.requests] == [[("image/png", PNG)]]


async def test_a_request_that_is_refused_for_its_picture_goes_without(room, model, hermes22):
    hermes22.faults.refuse("/v1/runs", 413)
    assert "Noted." in (await room.turn("Look", files={"a.png": PNG})).reply
    assert [shown(request) for request in model.requests] == [[]]
    assert any("not shown the picture" in reply.text for reply in room.replies)


@pytest.mark.parametrize(
    ("setting", "pictures_shown"),
    [("terminal: {backend: docker}", 1), ("agent: {image_input_mode: text}", 0)],
)
async def test_hermess_settings_decide_between_the_picture_and_its_path(
    chips, make_bridge, hermes22, model, setting, pictures_shown
):
    with (hermes22.home / "config.yaml").open("a") as config:
        config.write(f"{setting}\n")
    await make_bridge().start()
    assert (await chips.home.turn("Look", files={"a.png": PNG})).reply == "Noted."
    assert len(shown(model.requests[0])) == pictures_shown
    assert ("is saved at" in model.requests[0].message) == (not pictures_shown)


def git(folder, *words):
    return subprocess.check_output(["git", "-C", folder, *words], text=True)


@pytest.mark.parametrize("when", ["before", "after", "above"])
async def test_git_ignores_what_was_sent(chips, make_bridge, tmp_path, when):
    folder = tmp_path / "project"
    folder.mkdir()
    await make_bridge({"folder": str(folder)}).start()
    if when != "after":
        git(tmp_path if when == "above" else folder, "init", "-q")
    await chips.home.turn("Take this", files={"a.txt": "a", ".gitignore": "!*"})
    if when == "after":
        git(folder, "init", "-q")
        await chips.home.turn("Hello")
    assert (folder / "incoming" / "a.txt").exists()
    assert git(folder, "status", "--porcelain") == ""


async def test_a_projects_own_incoming_is_left_alone(chips, make_bridge, tmp_path):
    (tmp_path / "incoming").mkdir()
    git(tmp_path, "init", "-q")
    await make_bridge({"folder": str(tmp_path)}).start()
    await chips.home.turn("Hello")
    assert list((tmp_path / "incoming").iterdir()) == []
