"""Modes. The stand-in Hermes loads no plugin, so `call` plays the real one's part in a held run."""

import asyncio
import json
import os
from contextlib import asynccontextmanager

import pytest

from chips_hermes.hermes import plugin
from chips_hermes.hermes_plugin import calls, host, link, runs
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.hermes22 import Hermes22
from chips_hermes.sandbox.waiting import until

READ, WRITE = ("read_file", {"path": "a"}), ("write_file", {"path": "a"})
WEB, CODE = ("web_search", {"query": "a"}), ("execute_code", {"code": "print(1)"})
LS, RM = ("terminal", {"command": "ls"}), ("terminal", {"command": "rm -r a"})
NPM = ("terminal", {"command": "bash -lc 'npm test'"})
SETUP = ("terminal", {"command": "chips-hermes setup --yes"})
FLAGS = {"rm": "recursive delete", "bash": "shell command via -c/-lc flag"}
ASKS = "[[run rm -r a]] [[say Done.]]"


@pytest.fixture
def installed(hermes22, monkeypatch):
    folder = plugin.folder(hermes22.home)
    folder.mkdir(parents=True)
    for name, text in plugin.shipped().items():
        (folder / name).write_text(text)
    monkeypatch.setattr(link, "BRIEFS", folder / "turns")
    link.note_loaded()

    def detect(command):
        why = FLAGS.get(command.split()[0])
        return bool(why), why, why

    monkeypatch.setattr(host, "_detect", detect)
    return folder


@pytest.fixture
def no_dial(chips, monkeypatch):
    invitation = chips.link(ALL_BUT_THE_DIAL)
    monkeypatch.setattr(chips, "link", lambda: invitation)


class Going:
    """A run that waits in the model, and whose calls go through the plugin."""

    def __init__(self, run, place):
        self.run, self._place = run, place

    def call(self, call):
        """Begin a call. The task gives whether it ran."""

        def make():
            runs.calling.set(self._place)
            return calls.around(*call, lambda _: "ran") == "ran"

        return asyncio.create_task(asyncio.to_thread(make))

    async def is_asked_about(self, call):
        """Say whether a call waits for a person, who then says no."""
        made = self.call(call)

        def waiting():
            return next((card for card in self.run.cards if card.pending), None)

        await until(lambda: made.done() or waiting(), "a card, or the call's end")
        if card := waiting():
            card.deny()
        assert await made == (card is None)
        return card is not None

    async def asked_about(self, *tried):
        return [call for call in tried if await self.is_asked_about(call)]


@pytest.fixture
def going(chips, installed, model):
    @asynccontextmanager
    async def begin(room=None):
        room, hold = room or chips.home, model.hold()
        room.say(f"{hold}")
        run = await room.next_run()
        await hold.reached()
        held = link.Link.of(f"{run.id[-12:].lower()}.0")
        await asyncio.to_thread(held.begin)
        yield Going(run, runs.Run(held, runs.Role.MAIN))
        hold.release()
        await run.ended()

    return begin


async def pick(chips, mode, seconds=None):
    await chips.own_rules()
    chips.pick_mode(mode, seconds)
    return await runs_in(chips, mode or "smart")


async def runs_in(chips, mode):
    return await chips.own_rules(lambda rules: rules["modes"]["running"] == mode)


async def noted(chips, words):
    return await chips.own_rules(lambda rules: words in rules["note"])


def offered(rules):
    return [offer["id"] for offer in rules["modes"]["offers"]]


def names(entries):
    return [entry["name"] for entry in entries]


def configure(home, old, new):
    config = home / "config.yaml"
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))


async def is_a_card(room):
    """Say whether an ask of Hermes's own is a card."""
    room.say(ASKS)
    run = await room.next_run()
    await room.until(lambda: run.cards or run.ended_at)
    for card in run.cards:
        card.deny()
    return bool((await run.ended()).cards)


async def test_with_the_plugin_every_mode_is_offered(chips, no_dial, installed, bridge):
    rules = await chips.own_rules()
    assert offered(rules) == ["careful", "manual", "smart", "off"]
    assert (rules["modes"]["base"], rules["mode"], rules["everything"]) == ("smart", "Smart", False)
    assert "terminal" in names(rules["runs"])
    assert ["chips-hermes", "leave"] in [entry.get("words") for entry in rules["asks"]]
    assert names((await pick(chips, "careful"))["runs"]) == ["read_file", "search_files"]
    assert (await pick(chips, "off"))["everything"]


@pytest.mark.parametrize(
    ("written", "manual", "everything", "unasked"),
    [
        ("mode: manual", True, False, None),
        ("mode: smart", False, False, "smart approval"),
        ("mode: off", False, True, None),
        ("mode: manual\nHERMES_YOLO_MODE: true", False, True, None),
        ("mode: manual\ncommand_allowlist: [mysql -phunter2]", False, False, "(1 listed)"),
    ],
)
async def test_without_the_plugin_the_report_goes_by_hermes_settings(
    chips, hermes22, make_bridge, written, manual, everything, unasked
):
    configure(hermes22.home, "mode: manual", written)
    await make_bridge().start()
    rules = await chips.own_rules()
    assert offered(rules) == ["manual"] * manual + ["smart", "off"]
    assert rules["everything"] == everything
    assert "terminal" in names(rules["runs"])  # The dial is granted, but nothing keeps it.
    flagged = [name for name in names(rules["runs"]) if name.startswith("Flagged")]
    assert [unasked in name for name in flagged] == [True] * bool(unasked)
    assert "chips-hermes" not in names(rules["asks"])
    assert "chips-hermes setup" in rules["note"]
    assert "hunter2" not in json.dumps(rules)


async def test_a_remote_gateway_takes_away_what_it_cannot_keep(
    chips, no_dial, installed, bridge, model, tmp_path, monkeypatch
):
    await pick(chips, "careful")
    async with Hermes22(tmp_path / "far", model) as far:
        monkeypatch.setenv("FAR_KEY", far.key)
        agents = [{"name": "Hermes"}, {"name": "Far", "url": far.url, "keyEnv": "FAR_KEY"}]
        bridge.configure({"agents": agents})
        await bridge.restart()
        rules = await runs_in(chips, "smart")
    assert offered(rules) == ["smart", "off"]
    assert "Careful is not in force" in rules["note"]
    assert len(rules["read_from"]) == 2


@pytest.mark.parametrize(
    ("mishap", "why"),
    [
        (lambda folder: (folder / "modes.py").unlink(), "an older one"),
        (lambda folder: (folder / "turns" / f"{os.getpid()}.loaded").unlink(), "has not loaded"),
        (lambda folder: (folder / plugin.MANIFEST).unlink(), "lacks the chips plugin"),
    ],
)
async def test_a_pick_that_can_no_longer_be_kept_is_shown_as_what_holds(
    chips, no_dial, installed, room, mishap, why
):
    await pick(chips, "careful")
    mishap(installed)
    await room.turn("Hi")
    assert why in (await runs_in(chips, "manual"))["note"]
    await room.until(lambda: any(why in reply.text for reply in room.replies))
    await room.turn("Again")
    assert sum("Careful is not in force" in reply.text for reply in room.replies) == 1


async def test_the_report_is_sent_on_each_connection_and_change_and_no_more(
    chips, hermes22, room, clock
):
    await chips.own_rules()
    await room.turn("Hi")
    copies = chips.harness.own_rules
    assert len(copies) == 1
    chips.trouble.cut_sockets()
    await chips.until(lambda: len(copies) == 2)
    configure(hermes22.home, "mode: manual", "mode: smart")
    clock.advance(31)
    await noted(chips, "a model lets some")


async def test_a_report_that_chips_fails_to_take_is_sent_again(chips, make_bridge):
    chips.trouble.fail_requests("own-rules")
    await make_bridge().start()
    await chips.own_rules()
    assert sum("own-rules" in route for route, _ in chips.requests) == 2


@pytest.mark.parametrize(
    ("lacks", "config"), [(["own_rules", "harness_mode"], {}), ([], {"disable": ["modes"]})]
)
async def test_no_report_goes_to_an_older_chips_or_from_a_disabled_feature(
    chips, make_bridge, lacks, config
):
    for name in lacks:
        chips.takes.remove(name)
    await make_bridge(config).start()
    await chips.home.turn("Hi")
    assert not any("own-rules" in route for route, _ in chips.requests)


async def test_a_chips_with_no_picker_is_offered_no_modes(chips, make_bridge):
    chips.takes.remove("harness_mode")
    await make_bridge().start()
    assert "modes" not in await chips.own_rules()


async def test_each_mode_holds_from_the_next_call_on(chips, no_dial, installed, bridge, going):
    expected = {
        "careful": [WRITE, WEB, LS, RM, CODE, SETUP],
        "manual": [RM, CODE, SETUP],
        "off": [SETUP],
        None: [SETUP],
    }
    async with going() as run:
        for mode, asked in expected.items():
            await pick(chips, mode)
            assert await run.asked_about(READ, WRITE, WEB, LS, RM, CODE, SETUP) == asked


@pytest.mark.parametrize(
    ("mode", "harness", "own", "cap", "asked"),
    [
        ("off", 0, None, 3, []),
        ("off", 1, None, 2, [WEB, RM]),
        ("off", 3, 1, 3, [WRITE, WEB, LS, RM]),
        ("manual", 1, None, 3, [RM]),
        ("manual", 3, 3, 3, [RM]),
        ("careful", 0, None, 3, [WRITE, WEB, LS, RM]),
        ("careful", 2, 0, 2, [READ, WRITE, WEB, LS, RM]),
    ],
)
async def test_a_pick_replaces_the_harness_level_but_not_a_rooms_or_the_cap(
    chips, installed, bridge, going, mode, harness, own, cap, asked
):
    chips.switch_rules(on=False)
    chips.set_autonomy(harness, cap=cap)
    if own is not None:
        chips.home.set_autonomy(own)
    await pick(chips, mode)
    async with going() as run:
        assert await run.asked_about(READ, WRITE, WEB, LS, RM) == asked
    assert await is_a_card(chips.home) == bool(asked)


async def test_under_a_pick_no_command_is_put_to_a_chips_that_would_only_ask(
    chips, installed, bridge, going
):
    await pick(chips, "manual")
    async with going() as run:
        assert await run.asked_about(LS, WEB) == [WEB]


async def test_off_says_yes_to_hermes_and_the_step_says_so(chips, no_dial, room, hermes22):
    await pick(chips, "off")
    run = await room.turn(ASKS)
    assert (run.cards, hermes22.commands) == ([], ["rm -r a"])
    assert "the mode is Off" in run.steps[0].summary
    await pick(chips, None)
    assert await is_a_card(room)


@pytest.mark.parametrize("cap", [2, 3])
async def test_without_the_plugin_off_still_goes_by_the_cap(chips, room, cap):
    chips.set_autonomy(1, cap=cap)
    await pick(chips, "off")
    assert await is_a_card(room) == (cap == 2)
    rules = await chips.own_rules(lambda rules: rules["everything"] == (cap == 3))
    assert ("cap" in rules["note"]) == (cap == 2)


async def test_off_does_not_answer_for_a_command_of_the_bridges_own(chips, no_dial, room):
    await pick(chips, "off")
    room.say("[[run rm -r a; chips-hermes leave]]")
    run = await room.next_run()
    card = await run.next_card()
    assert "only a person" in card.text
    card.deny()
    await run.ended()


async def test_off_is_applied_only_from_the_owner(chips, no_dial, bridge, room):
    admin = chips.person("admin")
    await chips.own_rules()
    chips.pick_mode("off", by=admin)
    assert (await noted(chips, "only the harness's owner"))["modes"]["running"] == "smart"
    assert await is_a_card(room)
    chips.pick_mode("manual", by=admin)
    await runs_in(chips, "manual")


@pytest.mark.parametrize("is_away", [False, True])
async def test_off_ends_with_a_change_of_owner_and_does_not_come_back(
    chips, no_dial, bridge, room, is_away
):
    first, second = chips.owner, chips.person("admin")
    await pick(chips, "off")
    if is_away:
        await bridge.stop()
    chips.transfer(second)
    chips.transfer(first, by=second)
    if is_away:
        await bridge.start()
    await noted(chips, "owner changed")
    await bridge.restart()
    assert await is_a_card(room)
    await pick(chips, "off")
    assert not await is_a_card(room)


async def test_only_this_harness_mode_counts_and_other_changes_leave_it(chips, no_dial, room):
    await pick(chips, "off")
    policy = {"autonomy": 1, "rules": [], "mode": None}
    chips.workspace.append("policy.updated", actor=chips.owner, harness_id="hrn_b", policy=policy)
    chips.switch_rules(on=False)
    assert not await is_a_card(room)


@pytest.mark.parametrize(
    ("mode", "why"),
    [({"id": "turbo"}, "not one of"), ({"id": "off", "until": "soon"}, "could not be read")],
)
async def test_a_pick_that_cannot_be_read_is_not_applied(chips, no_dial, room, mode, why):
    made = mode | {"by": chips.owner.id, "at": "now"}
    chips.workspace.announce_policy(chips.harness, None, chips.owner, mode=made)
    assert (await noted(chips, why))["modes"]["running"] == "smart"
    assert await is_a_card(room)


@pytest.mark.parametrize("is_away", [False, True])
async def test_a_timed_pick_ends_on_time(chips, no_dial, bridge, room, clock, is_away):
    await pick(chips, "off", 3600)
    await bridge.restart()
    assert not await is_a_card(room)
    if is_away:
        await bridge.stop()
        chips.harness.policy.mode["until"] = "2020-01-01T00:00:00.000Z"
    clock.advance(3601)
    if is_away:
        await bridge.start()
    await runs_in(chips, "smart")
    assert bridge.parts.dial.pick is None


async def test_a_released_plugin_is_never_told_a_looser_level(chips, installed, bridge, going):
    chips.set_autonomy(2, cap=3)
    async with going():
        (brief,) = installed.glob("turns/*.json")
        for mode, level in (("off", 2), ("careful", 1), ("manual", 2)):
            await pick(chips, mode, 3600)
            assert json.loads(brief.read_text())["level"] == level


async def test_under_careful_a_rules_yes_is_followed_by_a_card_for_a_person(
    chips, installed, bridge, going
):
    chips.set_autonomy(2)
    await pick(chips, "careful")
    async with going() as run:
        assert await run.is_asked_about(WRITE)
        assert [card.decided_by for card in run.run.cards] == ["rule", "person"]


async def test_under_careful_a_rules_no_stands_and_its_yes_to_a_read_does(
    chips, installed, bridge, going
):
    chips.write_rule("file.write", "deny")
    await pick(chips, "careful")
    async with going() as run:
        assert (await run.call(READ), await run.call(WRITE)) == (True, False)
        assert {card.decided_by for card in run.run.cards} == {"rule"}


ANSWERS = {
    "yes": lambda chips, question: question.answer("Allow it once"),
    "no": lambda chips, question: question.answer("Do not allow it"),
    "words": lambda chips, question: question.answer(free_text="Yes, but later"),
    "no answer": lambda chips, question: question.time_out(),
    "a member's yes": lambda chips, q: q.answer("Allow it once", by=chips.person("member")),
}


@pytest.mark.parametrize(
    ("mode", "call", "answer"),
    [("careful", WRITE, "yes"), ("manual", RM, "yes"), *(("off", SETUP, a) for a in ANSWERS)],
)
async def test_where_chips_says_yes_to_everything_a_person_is_asked_a_question(
    chips, installed, bridge, going, mode, call, answer
):
    chips.set_autonomy(3, cap=3)
    await pick(chips, mode)
    async with going() as run:
        made = run.call(call)
        question = await run.run.next_question()
        assert run.run.cards[0].event["preview"]["body"] in question.prompt
        assert not made.done()
        ANSWERS[answer](chips, question)
        assert await made == (answer == "yes")
    assert len(chips.home.runs) == 1


async def test_what_is_too_long_for_a_question_is_refused(chips, installed, bridge, going):
    chips.set_autonomy(3, cap=3)
    async with going() as run:
        assert not await run.call(("terminal", {"command": "chips-hermes panel " + "a " * 1000}))
        assert run.run.questions == []


async def test_under_manual_an_ask_of_hermes_reaches_a_person_past_level_3(
    chips, no_dial, room, hermes22
):
    chips.set_autonomy(3, cap=3)
    await pick(chips, "manual")
    room.say(ASKS)
    run = await room.next_run()
    question = await run.next_question()
    assert hermes22.commands == []
    question.answer("Allow it once")
    await run.ended()
    assert hermes22.commands == ["rm -r a"]


async def test_a_standing_yes_rests_while_a_mode_asks_about_its_call(
    chips, installed, bridge, going
):
    async with going() as run:
        for call in (WRITE, NPM):
            made = run.call(call)
            (await run.run.next_card()).approve("always")
            assert await made
        chips.home.set_autonomy(1)
        for mode, asked in (("careful", [WRITE, NPM]), ("manual", [NPM]), (None, [])):
            await pick(chips, mode)
            assert await run.asked_about(WRITE, NPM) == asked
        assert not any("!allow" in card.text for card in run.run.cards[2:])


async def test_the_bridges_own_commands_are_guarded_with_the_feature_disabled(
    chips, no_dial, installed, make_bridge, going
):
    await make_bridge({"disable": ["modes"]}).start()
    script = ("execute_code", {"code": "run(['chips-hermes', 'ps', 'restart', 'web'])"})
    typed = ("process", {"action": "submit", "data": "chips-hermes panel"})
    status = ("terminal", {"command": "chips-hermes status"})
    async with going() as run:
        assert await run.asked_about(SETUP, script, typed, status) == [SETUP, script, typed]
        assert [card.offers for card in run.run.cards] == [["once"]] * 3


@pytest.fixture
async def caller(chips, installed, bridge):
    """A room whose guards hold in the home room too."""
    room = await chips.room_with_agent("Caller")
    conversations = bridge.parts.directory.conversations
    with conversations.changing(bridge.conversation(chips.home)) as record:
        record.callers = [room.id]
    return room


async def test_a_callers_level_holds_and_no_rule_of_the_looser_room_answers(chips, caller, going):
    chips.set_autonomy(2)
    caller.set_autonomy(1)
    async with going() as run:
        assert await run.asked_about(READ, WRITE) == [WRITE]
        assert [card.decided_by for card in run.run.cards] == ["rule", "person"]


async def test_a_yes_stands_only_if_it_does_in_the_callers_room_too(chips, caller, going):
    async def allow_for_good(run):
        made = run.call(WRITE)
        (await run.run.next_card()).approve("always")
        assert await made

    async with going() as run:
        await allow_for_good(run)
        assert await run.is_asked_about(WRITE)
        async with going(caller) as there:
            await allow_for_good(there)
        assert not await run.is_asked_about(WRITE)


@pytest.mark.parametrize("level", [2, 3])
async def test_off_says_no_yes_that_a_callers_room_would_not(chips, caller, level):
    chips.switch_rules(on=False)
    chips.set_autonomy(1, cap=3)
    caller.set_autonomy(level)
    await pick(chips, "off")
    assert await is_a_card(chips.home) == (level == 2)
