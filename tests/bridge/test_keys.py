"""Hermes's key changes under a running bridge, and what is struck from a room."""

import json
import secrets

import pytest

from chips_hermes.hermes.settings.secrets import is_secret
from chips_hermes.sandbox.loopback import free_port
from chips_hermes.sandbox.waiting import until


def change_key(hermes):
    env, new = hermes.home / ".env", secrets.token_hex(24)
    env.write_text(env.read_text().replace(hermes.key, new))
    hermes.key = hermes.keys["default"] = new


def add_to_env(hermes, line):
    with (hermes.home / ".env").open("a") as env:
        env.write(f"{line}\n")


async def test_the_first_message_after_a_restart_with_a_new_key_is_answered(room, hermes22):
    await room.turn("before")
    change_key(hermes22)
    await hermes22.restart()
    assert (await room.turn("[[say After.]]")).reply == "After."


async def test_a_message_waits_through_a_restart_with_a_new_key(chips, room, hermes22):
    await hermes22.stop()
    room.say("[[say At last.]]")
    run = await room.next_run()
    await until(lambda: "Waiting" in json.dumps(chips.sent), "the room to be told")
    change_key(hermes22)
    await hermes22.start()
    assert (await run.ended()).reply == "At last."


@pytest.mark.parametrize("bridge_restarts", [False, True])
async def test_a_run_that_hermes_may_have_is_never_asked_for_under_another_key(
    bridge, room, hermes22, model, bridge_restarts
):
    """To Hermes, the same Idempotency-Key under another API key is another run."""
    old, hermes22.faults.unanswered_runs = hermes22.key, 1
    room.say("pay-the-invoice")
    await model.heard("pay-the-invoice")
    if bridge_restarts:
        await bridge.stop()
    change_key(hermes22)
    await hermes22.kill()
    await hermes22.start()
    if bridge_restarts:
        await bridge.start()
    await (await room.next_run()).ended()
    sent_with = {post.headers["authorization"] for post in hermes22.posted("/v1/runs")}
    assert sent_with == {f"Bearer {old}"}
    assert (await room.turn("[[say Next.]]")).reply == "Next."


async def test_a_key_that_is_in_none_of_the_files_fails_the_message_at_once(room, hermes22):
    hermes22.keys["default"] = secrets.token_hex(24)
    assert "refused the key" in (await room.turn("hello")).error


async def test_a_gateway_that_comes_back_on_another_port_is_followed(bridge, room, hermes22, clock):
    await hermes22.stop()
    hermes22.port = free_port()
    add_to_env(hermes22, f"API_SERVER_PORT={hermes22.port}")
    await hermes22.start()

    def has_moved():
        clock.advance(1)
        return bridge.parts.profiles.in_use()[0].profile.url.endswith(f":{hermes22.port}")

    await until(has_moved, "the port to be taken up")
    assert (await room.turn("[[say Here.]]")).reply == "Here."


async def test_a_key_added_during_a_turn_is_struck_from_its_words_and_files(
    chips, bridge, room, hermes22, model
):
    key, hold = secrets.token_hex(16), model.hold()
    model.queue("go-on", f"{hold} [[say It is {key}.\\nMEDIA:./saved.txt\\nMEDIA:./{key}.txt]]")
    room.say("go-on")
    await hold.reached()
    (folder,) = bridge.folders.iterdir()
    (folder / "saved.txt").write_text(key)
    (folder / f"{key}.txt").write_text("Harmless.")
    add_to_env(hermes22, f"NEW_API_KEY={key}")
    hold.release()
    run = await (await room.next_run()).ended()
    assert run.reply.startswith("It is [key].")
    assert "`./saved.txt` was not sent: it holds a secret key" in run.reply
    assert [file.filename for file in run.files] == ["[key].txt"]
    assert key not in json.dumps(chips.sent)


async def test_a_project_key_is_neither_struck_nor_keeps_a_file_back(bridge, room, hermes22):
    add_to_env(hermes22, "JIRA_PROJECT_KEY=PLATFORM")
    await room.turn("hello")
    (folder,) = bridge.folders.iterdir()
    (folder / "tickets.txt").write_text("PLATFORM-12")
    run = await room.turn("[[say See PLATFORM-12.\\nMEDIA:./tickets.txt]]")
    assert run.reply == "See PLATFORM-12."
    assert [file.path.read_text() for file in run.files] == ["PLATFORM-12"]


@pytest.mark.parametrize(
    "line",
    [
        "JIRA_PROJECT_KEY=PLATFORM",
        "JIRA_PROJECT_KEY=PLATFORM2",
        "SORT_KEY=created_at",
        "PARTITION_KEY=customerId",
        "CACHE_KEY=build-cache-main-v2",
        "VOICE_HOTKEY=Ctrl+Shift+Space",
        "TERMINAL_SSH_KEY=/home/ada/.ssh/id_ed25519",
        "APP_PRIVATE_KEY=~/keys/app.pem",
        "STRIPE_PUBLISHABLE_KEY=pk_test_4eC39HqLyjWDarjt",
        "DB_PASSWORD=postgres",
        "OPENAI_BASE_URL=https://example.org/v1",
    ],
)
def test_a_setting_that_is_only_named_like_a_secret_is_none(line):
    assert not is_secret(*line.split("="))


@pytest.mark.parametrize(
    "line",
    [
        "FAL_KEY=9f86d081-884c-7d65-9a2f-eaa0c55ad015",
        "FAL_KEY=a3Fk9ZpQ",
        "MAPS_KEY=QzXbTrWkLmNp",
        "MAPS_KEY=1234-5678-9012",
        "WEATHER_API_KEY=PLATFORM",
        "API_SERVER_KEY=my-own-long-server-key",
        "ENCRYPTION_KEY=correct-horse-battery-staple",
        "AWS_SECRET_ACCESS_KEY=/wJalrXUtnFEMI/K7MDENG/bPxRfiCY",
        "BOT_TOKEN=Summer2024",
        "DB_PASSWORD=Summer2024",
        "SMTP_PASS=Summer2024",
        "github_token=ghp_16C7e42F292c6912E771",
    ],
)
def test_what_may_be_a_secret_is_one(line):
    assert is_secret(*line.split("="))
