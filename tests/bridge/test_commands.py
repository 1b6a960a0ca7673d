"""A room's commands: what is one, what each answers, and that each acts once."""

import asyncio

import pytest

from chips_hermes.bridge.inbound.commands import RoomCommand
from chips_hermes.errors import BridgeError
from chips_hermes.hermes import runs
from chips_hermes.hermes.client import NotTaken
from chips_hermes.sandbox.waiting import until


async def ask(room, words, **more):
    """Give the next thing that is posted, which for a command is its answer."""
    before = len(room.replies)
    room.say(words, **more)
    await room.until(lambda: len(room.replies) > before)
    return room.replies[before].text


async def busy(room, model):
    hold = model.hold()
    room.say(f"{hold} [[say First.]]")
    await hold.reached()
    return hold


async def heard_so_far(room):
    """Wait until the bridge has acted on all that was done in the room."""

    def helps():
        return sum("My commands" in text for text in said(room))

    before = helps()
    room.say("!help")
    await room.until(lambda: helps() > before)


async def settled(room):
    room.say("[[say Last.]]")
    await room.until(lambda: room.runs and room.runs[-1].reply == "Last.")
    await room.runs[-1].ended()


def said(room):
    return [reply.text for reply in room.replies]


def add_skill(home, name, text="Water the ferns.", front=""):
    folder = home / "skills" / "garden" / name
    folder.mkdir(parents=True)
    head = f"---\nname: {name}\ndescription: For {name}.\n{front}---\n"
    (folder / "SKILL.md").write_text(head + text)
    return folder


async def test_the_hello_mentions_help_which_lists_every_command(room, model):
    assert "`!help`" in room.replies[0].text
    listed = await ask(room, "!help")
    for name in ("help", "new", "retry", "compress", "model", "usage", "status", "skills"):
        assert f"`!{name}" in listed
    assert "!undo" not in listed
    assert not model.requests and not room.runs


@pytest.mark.parametrize("words", ["!HELP", "//help", " !Help me", "@{} /help", "@{}, !help"])
async def test_a_command_is_taken_in_any_case_with_a_slash_and_after_a_mention(room, words):
    assert "`!retry" in await ask(room, words.format(room.agent.name))


async def test_other_words_are_messages(room, model):
    texts = ["!important", "//usr/bin/env is missing", "!new ideas", "say !help", "!!help", "!"]
    for text in texts:
        assert (await room.turn(text)).reply == "Noted."
        assert model.requests[-1].message.endswith(text.replace("//", "/"))


async def test_an_agents_message_is_never_a_command(chips, room, model):
    await room.turn("old-words")
    other = await room.ask_for_agent("Other").joined()
    for words in ("!new", "!help"):
        room.say(words, by=other, to=[chips.main])
        request = await model.heard(f"(agent) says:\n{words}")
        assert "old-words" in request.text
    await room.until(lambda: len(room.runs) == 3)
    await room.runs[-1].ended()


async def test_someone_who_is_not_allowed_gets_no_command(chips, room):
    guest = chips.person("guest")
    assert "I take work only from" in await ask(room, "!status", by=guest)
    room.say("!model scripted-large", by=guest)
    assert "My model is `scripted`" in await ask(room, "!model")


async def test_those_that_only_read_do_not_wait_behind_a_turn(room, model):
    hold = await busy(room, model)
    room.say("[[say Second.]]")
    status = await ask(room, "!status")
    assert "working on a turn. 1 more message waits." in status and "`scripted`" in status
    assert "`scripted-large`" in await ask(room, "!model")
    assert "no tokens yet" in await ask(room, "!usage")
    assert "no skills" in await ask(room, "!skills")
    hold.release()
    await settled(room)
    assert len(model.requests) == 3
    assert "!status" not in model.requests[-1].text


async def test_usage_is_the_sessions_and_starts_again_with_it(room, hermes22):
    await room.turn("[[usage 1500 20]]")
    await room.turn("[[usage 2500 22]]")
    usage = await ask(room, "!usage")
    assert "Tokens read: 4,000" in usage and "Tokens written: 42" in usage
    assert "2,522 of 128,000" in usage
    await room.turn("!new")
    assert "no tokens yet" in await ask(room, "!usage")


async def test_status_and_usage_answer_while_hermes_is_down(room, hermes22):
    await room.turn("[[usage 1500 20]]")
    await hermes22.stop()
    assert "not answering" in await ask(room, "!status")
    usage = await ask(room, "!usage")
    assert "not answering" in usage and "1,500" in usage


async def test_a_change_of_model_keeps_its_place_among_the_messages(chips, room, model):
    hold = await busy(room, model)
    for words in ("before-it", "!model Scripted-Large low", "after-it", "!model default", "back"):
        room.say(words)
    await heard_so_far(room)
    hold.release()
    await settled(room)
    used = [(await model.heard(words)).model for words in ("before-it", "after-it", "back")]
    assert used == ["scripted", "scripted-large", "scripted"]
    assert "My model is now `scripted-large`, with effort low." in said(room)


async def test_a_model_from_the_room_shows_on_the_page_and_an_unknown_one_is_refused(chips, room):
    await ask(room, "!model scripted-large")
    await chips.main.model.sent(lambda copy: copy["model"] == "scripted-large")
    refusal = await ask(room, "!model gpt-0")
    assert "does not offer" in refusal and "still `scripted-large`" in refusal


async def test_compress_says_that_it_needs_the_plugin(room, model):
    await room.turn("Hello")
    assert "chips-hermes setup" in await ask(room, "!compress")
    assert len(model.requests) == 1


async def test_model_and_compress_say_when_settings_are_off(chips, make_bridge):
    await make_bridge({"disable": ["settings"]}).start()
    for words in ("!model", "!compress"):
        assert '"disable"' in await ask(chips.home, words)
    assert "Model: `scripted`" in await ask(chips.home, "!status")


async def test_new_works_without_the_feature_and_the_rest_are_messages(chips, make_bridge, model):
    await make_bridge({"disable": ["commands"]}).start()
    room = chips.home
    assert "!help" not in room.replies[0].text
    for words in ("!new", "//new", "!NEW"):
        await room.turn("old-words")
        assert "Started afresh" in (await room.turn(words)).reply
        await room.turn("!help")
        assert "old-words" not in model.requests[-1].text


async def test_hermess_own_commands_are_told_where_they_are_done(room, model):
    assert "Press Stop" in await ask(room, "!stop")
    assert "`!new`" in await ask(room, "//reset")
    assert "`hermes tools`" in await ask(room, "!tools list")
    assert "`/rollback`" in await ask(room, "!rollback")
    assert not model.requests


async def test_retry_repeats_the_last_request_with_its_files_across_a_restart(bridge, room, model):
    assert "nothing to retry" in await ask(room, "!retry")
    await room.turn("the-question [[say Answer.]]", files={"notes.txt": "n"})
    await bridge.restart()
    for _ in range(2):
        assert (await room.turn("!retry be-brief")).reply == "Answer."
        again = model.requests[-1].message
        assert again.count("the-question") == again.count("be-brief") == 1
        assert "notes.txt" in again
    await room.turn("!new")
    assert "nothing to retry" in await ask(room, "!retry")


async def test_retry_repeats_what_hermes_never_got(room, model, hermes22):
    hermes22.faults.refuse("/v1/runs", 400)
    assert not (await room.turn("[[say At last.]]")).reply
    assert (await room.turn("!retry")).reply == "At last."


async def test_retry_takes_a_message_as_it_is_now(chips, room, model):
    sam = chips.person("member", "Sam")
    message = room.say("[[say One.]]", by=sam)
    await (await room.next_run()).ended()
    message.edit("[[say Two.]]")
    assert (await room.turn("!retry")).reply == "Two."
    chips.set_role(sam, "guest")
    assert "nothing to retry" in await ask(room, "!retry")
    message = room.say("[[say Three.]]")
    await (await room.next_run()).ended()
    message.delete()
    assert "nothing to retry" in await ask(room, "!retry")


async def test_a_skill_runs_with_its_text_and_the_words(room, model, hermes22):
    folder = add_skill(hermes22.home, "Fern_Care", "Run ${HERMES_SKILL_DIR}/water.sh")
    add_skill(hermes22.home, "review", "Read it twice.")
    add_skill(hermes22.home, "on-windows", front="platforms: [windows]\n")
    listed = await ask(room, "!skills")
    assert "`!fern-care`" in listed and "on-windows" not in listed
    assert "fern" not in await ask(room, "!skills review")

    for words in ("!fern-care the big one", "//FERN_CARE the big one", "!retry"):
        await room.turn(words)
        told = model.requests[-1].message
        assert f"Run {folder}/water.sh" in told and "the big one" in told
    for words in ("!review this", "!retry"):  # The name of a command in one release of Hermes.
        await room.turn(words)
        assert "Read it twice." in model.requests[-1].message
    await room.turn("!on-windows")
    assert "ferns" not in model.requests[-1].message


async def test_the_skills_of_a_hermes_elsewhere_are_loaded_by_the_model(
    chips, make_bridge, hermes22, model, monkeypatch, tmp_path
):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "none"))
    monkeypatch.setenv("API_SERVER_KEY", hermes22.key)
    hermes22.settings.skills = [{"name": "ferns", "description": "For @all *ferns*."}]
    await make_bridge({"url": hermes22.url}).start()
    room = chips.home
    assert "`!ferns` For ＠all \\*ferns\\*." in await ask(room, "!skills")
    await room.turn("!ferns now")
    assert "First load it with skill_view" in model.requests[-1].message

    hermes22.faults.refuse("/v1/skills", 500, times=2)
    assert "would not list" in await ask(room, "!skills")
    await room.turn("!ferns now")
    assert 'If you have a skill named "ferns"' in model.requests[-1].message


@pytest.mark.parametrize(
    ("first", "then", "answer", "remembers"),
    [
        ("//new", "[[say Answered.]]", "Answered.", True),
        ("!model scripted-large", "[[say Answered.]]", "Answered.", True),
        ("[[say Unwanted.]]", "!new", "Started afresh", False),
        ("[[say Unwanted.]]", "!usage", "This conversation", True),
        ("!new", "!model default", "My model is now `scripted`", True),
        ("!model scripted-large", "!new", "Started afresh", False),
        ("!new", None, None, True),
        ("!model scripted-large", None, None, True),
    ],
)
async def test_what_waits_counts_as_it_is_edited(room, model, first, then, answer, remembers):
    hold = await busy(room, model)
    message = room.say(first)
    message.edit(then) if then else message.delete()
    await heard_so_far(room)
    hold.release()
    await settled(room)
    others = [text for text in said(room)[1:] if text not in ("First.", "Last.")]
    others = [text for text in others if "My commands" not in text]
    assert [answer in text for text in others] == ([True] if answer else [])
    last = model.requests[-1]
    assert ("[[say First.]]" in last.text, last.model) == (remembers, "scripted")


async def test_a_question_that_waits_for_hermes_can_become_a_command(room, model, hermes22):
    await room.turn("old-words")
    hermes22.settings.max_runs = 0
    message = room.say("unwanted")
    run = await room.next_run()
    await until(lambda: len(hermes22.posted("/v1/runs")) > 1, "Hermes to turn it away")
    await heard_so_far(room)
    message.edit("!new")
    await run.ended()
    assert "Started afresh" in (await (await room.next_run()).ended()).reply
    hermes22.settings.max_runs = 10
    await settled(room)
    assert len(model.requests) == 2 and "old-words" not in model.requests[-1].text


@pytest.mark.parametrize("change", ["edit", "delete", "demotion"])
async def test_a_change_while_hermes_is_asked_counts_if_it_turns_the_message_away(
    chips, room, model, monkeypatch, change
):
    asked, answer, start = asyncio.Event(), asyncio.Event(), runs.start

    async def turn_away_once(*given, **named):
        if asked.is_set():
            return await start(*given, **named)
        asked.set()
        await answer.wait()
        raise NotTaken("Hermes is busy.", busy=True)

    monkeypatch.setattr(runs, "start", turn_away_once)
    sam = chips.person("member", "Sam")
    message = room.say("unwanted", by=sam)
    await asked.wait()
    {
        "edit": lambda: (message.edit("unwanted too"), message.edit("changed")),
        "delete": message.delete,
        "demotion": lambda: chips.set_role(sam, "guest"),
    }[change]()
    await heard_so_far(room)
    answer.set()
    await settled(room)
    assert not model.find("says:\nunwanted")
    assert len(model.find("says:\nchanged")) == (change == "edit")


async def test_a_room_that_is_deleted_leaves_nothing_to_retry(chips, bridge):
    room = await chips.room_with_agent("Other")
    await room.turn("Hello")
    assert bridge.sql("SELECT * FROM commands_last_requests")
    room.erase()
    await until(lambda: not bridge.sql("SELECT * FROM commands_last_requests"), "it to be erased")


async def test_a_waiting_command_of_someone_who_is_demoted_is_dropped(chips, room, model):
    sam = chips.person("member", "Sam")
    hold = await busy(room, model)
    room.say("!model scripted-large", by=sam)
    chips.set_role(sam, "guest")
    await heard_so_far(room)
    hold.release()
    await settled(room)
    assert model.requests[-1].model == "scripted"


@pytest.mark.parametrize("waits", [False, True])
async def test_a_features_command_is_answered_once_across_a_crash_and_a_replay(
    chips, make_bridge, waits
):
    calls, go = [], asyncio.Event()

    async def handle(call):
        calls.append(call)
        await go.wait()
        return f"{call.sender.display_name} sent {call.message.attachments[0].filename}."

    command = RoomCommand("take", handle, "Take a file.", "FILE", lambda _: waits)
    bridge = make_bridge()
    bridge.setups.append(lambda parts: parts.commands.add(command))
    await bridge.start()
    room = chips.home
    assert "- `!take FILE` Take a file." in await ask(room, "!help")
    room.say("!take it now", files={"a.yaml": "a"})
    await until(lambda: calls, "the handler")
    await bridge.restart()
    go.set()
    await room.until(lambda: "a.yaml" in room.replies[-1].text)
    with bridge.parts.runtime.db.transaction():
        bridge.parts.router.route(calls[0].message)
    await heard_so_far(room)
    await settled(room)
    assert [(call.id, call.words) for call in calls] == [(calls[0].id, "it now")] * 2
    assert sum("a.yaml" in text for text in said(room)) == 1


@pytest.mark.parametrize(
    ("error", "answer"), [(BridgeError("No.", "Ask later."), "No. Ask later."), (KeyError, "fault")]
)
async def test_a_command_that_fails_says_so_and_holds_up_nothing(bridge, room, error, answer):
    async def handle(call):
        raise error

    bridge.parts.commands.add(RoomCommand("break", handle, waits=lambda _: True))
    assert answer in await ask(room, "!break")
    await settled(room)


@pytest.mark.parametrize(
    ("approvers", "may"),
    [
        (["owner"], {"owner"}),
        (["admin"], {"owner", "admin"}),
        (["asker", "owner"], {"owner", "asker"}),
    ],
)
async def test_a_command_can_need_someone_who_may_answer_cards(chips, make_bridge, approvers, may):
    people = {
        "owner": None,
        "admin": chips.person("admin", "Ann"),
        "asker": chips.person("member", "Sam"),
        "member": chips.person("member", "Kim"),
    }

    async def handle(call):
        call.require_approver(people["asker"].id)
        return "Done."

    bridge = make_bridge({"approvers": approvers})
    await bridge.start()
    bridge.parts.commands.add(RoomCommand("approve", handle, "Say yes."))
    answers = {who: await ask(chips.home, "!approve", by=person) for who, person in people.items()}
    assert {who for who, answer in answers.items() if answer == "Done."} == may
    assert '"approvers"' in answers["member"]
