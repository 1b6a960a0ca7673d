"""One bridge at a time, how it ends, and how the service waits for trouble to be mended."""

import json
import signal

import pytest

from chips_hermes.base.status import State
from chips_hermes.sandbox.waiting import until


async def waits(bridge, service, words):
    def has_said():
        status = bridge.status
        return status and status.pid == service.pid and words in status.reason

    await until(has_said, f"the service to report {words!r}")
    done = await bridge.run("status")
    assert (done.code, "waiting" in done.output, words in done.output) == (1, True, True)


async def test_a_second_copy_names_the_first_and_spends_no_link(chips, start_bridge, hermes22):
    bridge = await start_bridge(hermes22)
    link = chips.link()
    done = await bridge.run("start", link)
    assert (done.code, f"as process {bridge.pid}." in done.output) == (1, True)
    assert chips.join_of(link).state == "allowed"
    assert bridge.status.pid == bridge.pid


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_ends_it_cleanly_and_its_turn_carries_on(
    chips, start_bridge, hermes22, model, number
):
    bridge = await start_bridge(hermes22)
    hold = model.hold()
    chips.home.say(f"Slowly {hold} [[say Done.]]")
    run = await chips.home.next_run()
    await model.heard("Slowly")
    shown = json.loads((await bridge.run("status", "--json")).output)
    assert (shown["state"], shown["pid"], shown["turns"]) == ("ok", bridge.pid, 1)
    assert await bridge.stop(number) == 0
    assert "Stopped." in bridge.log
    hold.release()
    await bridge.start()
    await run.ended()
    assert run.reply == "Done."


async def test_the_service_waits_out_a_broken_config_and_then_an_outage(
    chips, start_bridge, hermes22
):
    bridge = await start_bridge(hermes22)
    await bridge.stop()
    await hermes22.kill()
    await chips.go_away()
    bridge.configure({"nmae": "Hermes"})
    service = bridge.spawn("start", "--service")
    await waits(bridge, service, 'Write "name"')

    bridge.configure({})
    await until(lambda: bridge.status.state == State.UNREACHABLE, "it to try Chips")
    await chips.come_back()
    assert "is not answering" in await chips.status("trouble")
    await hermes22.start()
    assert (await chips.home.turn("[[say Back.]]")).reply == "Back."
    assert (service.exit_code, service.output) == (None, "")


async def test_the_service_takes_over_from_a_terminal_and_outlasts_a_revoked_key(
    chips, start_bridge, hermes22
):
    bridge = await start_bridge(hermes22)
    service = bridge.spawn("start", "--service")
    await bridge.stop()
    await until(lambda: (bridge.status.pid, bridge.status.state) == (service.pid, "ok"), "it")
    chips.revoke()
    await waits(bridge, service, "was revoked")

    # As `keep` leaves a key that it was given in the shell.
    (bridge.paths.state / "env.json").write_text(json.dumps(chips.harness_env()))
    await chips.connected()
    assert (await chips.home.turn("[[say Mended.]]")).reply == "Mended."


async def test_a_hermes_key_that_is_corrected_is_picked_up(chips, start_bridge, hermes22):
    bridge = await start_bridge(hermes22)
    await bridge.stop()
    env = hermes22.home / ".env"
    right = env.read_text()
    env.write_text(right.replace(hermes22.key, "not-the-key"))
    bridge.spawn("start", "--service")
    assert "refused the key" in await chips.status("trouble")
    env.write_text(right)
    await chips.status("ok")
    assert (await chips.home.turn("[[say Mended.]]")).reply == "Mended."
