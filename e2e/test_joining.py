"""Joining as a person does it, from the card in Chips."""

import asyncio
import json
import os
import pty

import pytest

from chips_hermes.chips.join import STILL_GOOD
from chips_hermes.sandbox.loopback import dead_port
from chips_hermes.sandbox.waiting import PATIENCE, until


async def test_each_thing_that_is_not_set_up_stops_it_with_the_link_still_good(
    chips, make_bridge, hermes, tmp_path
):
    link = chips.link()
    own = tmp_path / "hermes"
    bridge = make_bridge(hermes, env={"HERMES_HOME": str(own), "CHIPS_STEPS": "json"})

    async def stops_with(words):
        done = await bridge.run("start", env={"CHIPS_JOIN_LINK": link})
        *_, step, sentence = done.output.splitlines()
        failed = json.loads(step.removeprefix("chips-step "))
        assert (done.code, failed["step"]) == (1, "failed")
        assert sentence == f"{failed['says']} {failed['doing']}"
        assert words in sentence
        assert sentence.endswith(STILL_GOOD)
        assert chips.join_of(link).state == "allowed"
        return failed

    def give(key, port):
        (own / ".env").write_text(f"API_SERVER_KEY={key}\nAPI_SERVER_PORT={port}\n")

    await stops_with("There is no Hermes home")
    own.mkdir()
    assert (await stops_with("API server is off"))["copy"] == "chips-hermes setup"
    assert list(own.iterdir()) == []
    with dead_port() as closed:
        give(hermes.key, closed.getsockname()[1])
        await stops_with("is not answering")
    give("not-the-key-that-hermes-has", hermes.port)
    await stops_with("refused the key from")

    give(hermes.key, hermes.port)
    await bridge.start(link)
    assert (await chips.home.next_reply()).by is chips.main


@pytest.mark.parametrize(("answer", "code"), [("no", 1), ("signal", 0)])
async def test_at_a_terminal_setup_is_offered_and_changes_nothing_without_a_yes(
    chips, make_bridge, hermes22, answer, code
):
    env = hermes22.home / ".env"
    env.write_text(off := f"API_SERVER_PORT={hermes22.port}\n")
    await hermes22.kill()
    bridge, link = make_bridge(hermes22), chips.link()
    ours, theirs = pty.openpty()
    process = await asyncio.create_subprocess_exec(
        *bridge.command, "start", link, env=bridge.env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    try:
        os.set_blocking(ours, False)
        screen = bytearray()
        with os.fdopen(ours, "r+b", buffering=0) as terminal:
            await until(lambda: screen.extend(terminal.read() or b"") or b"[y/N]" in screen, "it")
            if answer == "no":
                terminal.write(b"n\n")
            else:
                process.terminate()
            assert await asyncio.wait_for(process.wait(), PATIENCE) == code
    finally:
        os.close(theirs)
        if process.returncode is None:
            process.kill()
    assert b"API_SERVER_KEY" in screen
    assert (env.read_text(), chips.join_of(link).state) == (off, "allowed")


async def test_it_says_hello_once_and_a_new_link_replaces_the_key(chips, start_bridge, hermes22):
    bridge = await start_bridge(hermes22)
    first = chips.harness
    await bridge.restart()
    assert (await chips.home.turn("[[say Again.]]")).reply == "Again."
    assert len(chips.home.replies) == 2

    await bridge.stop()
    await bridge.start(chips.link())
    await chips.home.next_reply()
    await bridge.restart()
    assert (await chips.home.turn("[[say Anew.]]")).reply == "Anew."
    assert chips.harness is not first
    assert (first.connected, len(chips.home.replies)) == (False, 2)


async def test_it_joins_by_a_code_that_a_person_allows(chips, make_bridge, hermes22):
    chips.limits.join_poll = 1
    bridge = make_bridge(hermes22, env={"CHIPS_URL": chips.url})
    await bridge.start(wait=False)
    request = await chips.next_join_request()
    await bridge.wait_for(request.code)
    request.allow()
    await bridge.connected()
    assert (await chips.home.next_reply()).by is chips.main


async def test_a_token_from_the_environment_needs_no_joining(chips, make_bridge, hermes22):
    bridge = make_bridge(hermes22, env=chips.harness_env())
    await bridge.start()
    await chips.connected()
    assert (await chips.home.turn("[[say Here.]]")).reply == "Here."
    assert [reply.text for reply in chips.home.replies] == ["Here."]


async def test_a_revoked_key_ends_the_bridge_and_status_says_why(chips, start_bridge, hermes22):
    bridge = await start_bridge(hermes22)
    chips.revoke()
    assert await bridge.process.wait() == 1
    assert bridge.process.output.count("was revoked. Get a new link") == 1
    assert "was revoked" in (await bridge.run("status")).output
    assert "was revoked" in (await bridge.run("logs")).output


async def test_after_leave_it_has_not_joined(chips, start_bridge, hermes22):
    bridge = await start_bridge(hermes22)
    await bridge.stop()
    assert (await bridge.run("leave")).code == 0
    done = await bridge.run("start")
    assert (done.code, "has not joined Chips" in done.output) == (1, True)
    files = [file for file in bridge.home.rglob("*") if file.is_file()]
    assert not [file for file in files if chips.harness.token.encode() in file.read_bytes()]
