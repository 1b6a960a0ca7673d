"""A change of role or of owner counts at once, for work that already waits too."""

import pytest

from chips_hermes.sandbox.waiting import until

CHANGES = {
    "demoted": lambda chips, person: chips.set_role(person, "guest"),
    "removed": lambda chips, person: chips.remove_person(person),
}


@pytest.fixture
def sam(chips):
    return chips.person("member", "Sam")


async def busy(room, model, by=None):
    hold = model.hold()
    room.say(f"{hold} [[say First.]]", by=by)
    run = await room.next_run()
    await hold.reached()
    return run, hold


async def settled(room):
    """Wait until all that was said before has been answered, or never will be."""
    room.say("[[say Last.]]")
    await room.until(lambda: room.runs and room.runs[-1].reply == "Last.")
    await room.runs[-1].ended()


def heard(hermes):
    return str(hermes.posted("/v1/runs"))


def said(room):
    return "\n".join(reply.text for reply in room.replies)


@pytest.mark.parametrize("has_written", [True, False])
async def test_someone_who_was_demoted_cannot_steer(chips, room, sam, model, hermes22, has_written):
    room.add(sam)
    if has_written:
        await room.turn("Hello", by=sam)
    run, hold = await busy(room, model)
    chips.set_role(sam, "guest")
    run.steer("sams-words", "followup", by=sam)
    hold.release()
    await settled(room)
    assert "sams-words" not in heard(hermes22)
    assert "Sam, I run commands" in said(room)


async def test_a_guest_who_was_promoted_can_steer(chips, room, model):
    guest = chips.person("guest")
    room.say("Hello", by=guest)
    run, hold = await busy(room, model)
    chips.set_role(guest, "member")
    run.steer("[[say For the new member.]]", "followup", by=guest)
    hold.release()
    assert (await (await room.next_run()).ended()).reply == "For the new member."


@pytest.mark.parametrize("change", CHANGES)
async def test_what_waits_for_them_is_dropped_and_the_rest_goes_on(
    chips, bridge, room, sam, model, hermes22, change
):
    await room.turn("[[say To correct.]]")
    reply = room.replies[-1]
    run, hold = await busy(room, model, by=sam)
    room.say("sams-message", by=sam)
    run.steer("sams-followup", "followup", by=sam)
    reply.correct("sams-correction", by=sam)
    room.say("[[say For the owner.]]")
    await until(lambda: len(bridge.sql("SELECT 1 FROM queue")) == 5, "all of it to wait")
    CHANGES[change](chips, sam)
    await room.until(lambda: "I did not start 3 messages" in said(room))
    hold.release()
    await settled(room)
    assert [run.reply for run in room.runs[1:]] == ["First.", "For the owner.", "Last."]
    assert len(hermes22.posted("/v1/runs")) == 4
    assert bridge.sql("SELECT * FROM givers") == []


@pytest.mark.parametrize("change", CHANGES)
async def test_a_turn_that_still_waits_for_hermes_fails(chips, bridge, room, sam, hermes22, change):
    bridge.parts.runtime.hooks.holds.append(lambda _: True)
    room.say("sams-message", by=sam)
    await until(lambda: bridge.sql("SELECT 1 FROM active_turns"), "the turn to begin")
    CHANGES[change](chips, sam)
    await until(lambda: not bridge.sql("SELECT 1 FROM active_turns"), "the turn to end")
    bridge.parts.runtime.hooks.holds.pop()
    bridge.parts.runtime.changes.notify(bridge.conversation(room))
    run = await (await room.next_run()).ended()
    assert "may no longer give me work" in run.error
    assert hermes22.posted("/v1/runs") == []


@pytest.mark.parametrize("change", CHANGES)
async def test_what_they_wrote_while_the_bridge_was_off_is_not_run(
    chips, bridge, room, sam, hermes22, change
):
    await bridge.stop()
    room.say("sams-message", by=sam)
    CHANGES[change](chips, sam)
    await bridge.start()
    await settled(room)
    assert len(hermes22.posted("/v1/runs")) == 1


async def test_a_role_that_is_taken_out_of_the_config_loses_what_waits(
    bridge, room, sam, model, hermes22
):
    _, hold = await busy(room, model)
    room.say("sams-message", by=sam)
    await until(lambda: len(bridge.sql("SELECT 1 FROM queue")) == 2, "the message to wait")
    await bridge.stop()
    bridge.configure({"allow": ["owner"]})
    await bridge.start()
    hold.release()
    await settled(room)
    assert "I did not start a message" in said(room)
    assert len(hermes22.posted("/v1/runs")) == 2


@pytest.mark.parametrize("room_is_new", [False, True])
async def test_a_demotion_from_before_the_state_was_lost_is_found(
    chips, bridge, sam, model, hermes22, room_is_new
):
    room = chips.open_room("Later", sam) if room_is_new else chips.home
    if not room_is_new:
        room.add(sam)
    chips.set_role(sam, "guest")
    await bridge.stop()
    for file in bridge.paths.state.glob(f"{bridge.paths.database.name}*"):
        file.unlink()
    await bridge.start()
    await until(lambda: bridge.parts.directory.harness.knows_roles, "the first reading")
    if room_is_new:
        await room.ask_for_agent("Helper").joined()
    run, hold = await busy(room, model)
    await until(lambda: bridge.parts.authorization.knows(sam.id), "Sam's role")
    run.steer("sams-words", "followup", by=sam)
    hold.release()
    await settled(room)
    assert "sams-words" not in heard(hermes22)


async def test_only_the_present_owners_delete_reaches_hermes(chips, bridge, hermes22):
    heir = chips.person("admin")
    rooms = {by: await chips.room_with_agent(by.name + "s") for by in (chips.owner, heir)}
    sessions = {}
    for by, room in rooms.items():
        await room.turn("Remember this.")
        sessions[by] = bridge.parts.directory.conversations[bridge.conversation(room)].session
    chips.transfer(heir)
    for by, room in rooms.items():
        room.agent.delete(by)
    await until(lambda: len(bridge.parts.directory.agents.all()) == 1, "both to be forgotten")

    def deleted():
        return {
            sent.path.rpartition("/")[2] for sent in hermes22.received if sent.method == "DELETE"
        }

    assert sessions[heir] in deleted()
    assert sessions[chips.owner] not in deleted()


async def test_another_harness_changing_hands_changes_nothing(chips, bridge, room):
    chips.transfer(owner := chips.person("member"))
    chips.other_agent("Other").harness.owner = leaver = chips.person("admin")
    chips.remove_person(leaver)
    await settled(room)
    assert bridge.parts.directory.harness.owner == owner.id
