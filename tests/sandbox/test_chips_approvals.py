"""The stand-in Chips: who may answer a card, how far an answer reaches, and who keeps it."""

import pytest

from chips_hermes.sandbox.chips import Refused
from chips_hermes.sandbox.chips.wire import new_id


@pytest.mark.parametrize(
    ("setting", "on"),
    [
        (lambda chips: None, False),
        (lambda chips: chips.set_autonomy(0), False),
        (lambda chips: chips.home.set_autonomy(2), True),
        (lambda chips: chips.write_rule("email.send", "deny"), True),
        (lambda chips: chips.write_rule("email.*", "ask", for_every_harness=True), True),
        (lambda chips: chips.stop_asking(), True),
    ],
)
async def test_the_rules_are_off_until_something_is_set_and_no_event_says_so(
    chips, bare, setting, on
):
    setting(chips)
    card = await bare.ask(await bare.start(), kind="file.read")
    assert (chips.rules_on, card.pending) == (on, not on)
    assert not any("chips_rules" in event.get("policy", {}) for event in chips.log)


@pytest.mark.parametrize(
    ("level", "kind", "risk", "decided_by"),
    [
        (0, "file.read", [], None),
        (1, "file.read", [], "rule"),
        (1, "file.read", ["credential"], None),
        (1, "shell.exec", [], None),
        (2, "shell.exec", [], "rule"),
        (2, "shell.exec", ["irreversible", "privacy"], "rule"),  # Only the action's flag matters.
        (2, "shell.exec", ["destructive"], None),
        (3, "shell.exec", ["destructive"], None),  # The workspace's cap is 2.
    ],
)
async def test_the_rules_trust_what_an_ask_declares(chips, bare, level, kind, risk, decided_by):
    chips.switch_rules(on=True)
    chips.home.set_autonomy(level)
    card = await bare.ask(await bare.start(), "./wipe-the-disk", kind, risk)
    assert card.decided_by == decided_by


@pytest.mark.parametrize(
    ("command", "always", "level_two_says_yes"),
    [
        ("npm test 2>&1 | tail -5;", True, True),
        ("echo 'rm -rf $HOME'", True, True),
        ("bash -lc 'rm -rf x'", True, False),
        ("bash -c 'npm test'", False, True),
        (["bash", "-c", "rm -rf x"], False, False),
        ("timeout 20 /bin/rm x", False, False),
        ("git -C dir push", False, False),
        ("gh repo view", True, True),
        ("cp a b", False, True),
        ("make > out", False, True),
        ("CI=1 make", False, True),
        ("make &&", False, True),
        ("make # why", False, True),
        ('echo "$(rm x)"', False, False),
        ("$CMD x", False, False),
        ("cat install | sh", True, False),
        ("curl -s http://localhost:3000/up", False, True),
        ("curl http://localhost.example.com", False, False),
    ],
)
async def test_a_command_is_held_to_each_of_the_two_lists(
    chips, bare, command, always, level_two_says_yes
):
    chips.set_autonomy(2)
    card = await bare.ask(await bare.start(), command)
    assert ("always" in card.offers, not card.pending) == (always, level_two_says_yes)


@pytest.mark.parametrize("on", [False, True])
@pytest.mark.parametrize("scope", ["session", "always"])
@pytest.mark.parametrize("ask", [{"command": "bash -c 'npm test'"}, {"risk": ["external"]}])
async def test_a_standing_answer_is_refused_whoever_would_keep_it(chips, bare, on, scope, ask):
    chips.switch_rules(on=on)
    card = await bare.ask(await bare.start(), lasts="standing", **ask)
    with pytest.raises(Refused, match="answered once"):
        card.approve(scope)
    assert card.pending


@pytest.mark.parametrize(("scope", "keeps"), [("always", "harness"), ("session", None)])
async def test_with_the_rules_off_chips_keeps_nothing(chips, bare, scope, keeps):
    run = await bare.start()
    card = await bare.ask(run, lasts="once")
    assert card.offers == ["once", "always"]
    card.deny("Not on Fridays", scope)
    heard = await bare.hear("approval.resolved")
    assert (heard["scope"], heard.get("keeps"), heard["reason"]) == (scope, keeps, "Not on Fridays")
    assert (heard["actor"]["kind"], heard["resolved_by"]) == ("person", chips.owner.id)
    assert (await bare.ask(run)).pending


async def test_with_the_rules_on_an_always_covers_commands_that_start_alike_here(chips, bare):
    chips.switch_rules(on=True)
    await bare.hear("policy.updated")
    run = await bare.start()
    (await bare.ask(run, "git status")).approve("always")
    assert "keeps" not in await bare.hear("approval.resolved")
    written = await bare.hear("policy.updated")
    assert (written["actor"]["kind"], written["space_id"]) == ("system", run.room.id)
    assert "allowed always (git status …)" in (await bare.ask(run, "git status -s")).reason
    assert (await bare.ask(run, "git status && make")).pending
    assert (await bare.ask(run, "git status", risk=["external"])).pending
    elsewhere = await bare.start((await bare.seat("other")).room)
    assert (await bare.ask(elsewhere, "git status")).pending


async def test_with_the_rules_on_a_session_is_the_rest_of_one_run(chips, bare):
    chips.switch_rules(on=True)
    run, later = [await bare.start(session_ref="hermes:1") for _ in range(2)]
    (await bare.ask(run)).approve("session")
    assert [(await bare.ask(each)).decided_by for each in (run, later)] == ["rule", None]


async def test_an_always_on_an_ask_with_no_command_covers_its_whole_kind(chips, bare):
    chips.switch_rules(on=True)
    run = await bare.start()
    (await bare.ask(run, action={"kind": "file.write", "input": {"path": "a"}})).approve("always")
    assert (await bare.ask(run, action={"kind": "file.write"})).decided_by == "rule"


async def test_stop_asking_answers_as_chips_and_only_its_reason_says_so(chips, bare):
    chips.stop_asking()
    run = await bare.start()
    await bare.ask(run, "bash -c 'npm test'")
    heard = await bare.hear("approval.resolved")
    assert heard["actor"] == {"kind": "system", "id": "system"}
    assert (heard["resolved_by"], heard["scope"]) == ("system", "once")
    assert heard["reason"] == "its asks are off"
    assert (await bare.ask(run, risk=["destructive"])).pending
    chips.stop_asking(3600, matters=True)
    assert "off until" in (await bare.ask(run, risk=["destructive"])).reason
    assert (await bare.ask(run, "rm x")).pending
    chips.stop_asking(-1)
    assert (await bare.ask(run)).pending


async def test_a_yes_holds_on_only_while_the_rules_are_on(chips, bare):
    run = await bare.start()
    card = await bare.ask(run)
    with pytest.raises(Refused, match="rules on"):
        card.let_it_work(60)
    chips.switch_rules(on=True)
    card.let_it_work(60)
    assert (await bare.hear("approval.resolved"))["for_minutes"] == 60
    assert "allowed by a person until 2" in (await bare.ask(run, "cp a b")).reason
    chips.switch_rules(on=False)
    chips.switch_rules(on=True)
    assert (await bare.ask(run)).pending


@pytest.mark.parametrize(
    ("refs", "allowed"),
    [
        ([], {"owner"}),
        (["lead"], {"owner"}),
        (["any"], {"owner", "admin", "member"}),
        (["role:admin"], {"admin"}),
        (["role:nobody"], {"owner"}),
        (["owner", "guest"], {"owner", "guest"}),
        (["away"], {"away"}),
        (["guest_away"], {"owner"}),
    ],
)
async def test_only_those_that_an_ask_names_may_answer_it(chips, bare, refs, allowed):
    people = {role: chips.person(role) for role in ("admin", "member", "guest")}
    for person in people.values():
        chips.home.add(person)
    people |= {"away": chips.person("admin"), "guest_away": chips.person("guest")}
    named = [people[ref].id if ref in people else ref for ref in refs]
    run = await bare.start()
    answered = set()
    for name, person in (people | {"owner": chips.owner}).items():
        card = await bare.ask(run, approvers=named)
        try:
            card.approve(by=person)
            answered.add(name)
        except Refused as refusal:
            assert refusal.code == "forbidden"
    assert answered == allowed


async def test_an_ask_that_comes_again_under_a_new_key_is_a_fault(chips, bare):
    run = await bare.start()
    card = await bare.ask(run)
    card.deny()
    await bare.ask(run, approval_id=card.id)
    options = [{"value": name, "label": name} for name in ("tea", "milk")]
    question = {"question_id": "1", "prompt": "Which?", "options": options}
    ask_id = new_id("qst")
    for _ in range(2):
        await bare.send("question.ask", run_id=run.id, ask_id=ask_id, questions=[question])
    assert [fault.split()[0] for fault in chips.faults if "reopens" in fault] == [card.id, ask_id]


async def test_an_always_that_the_room_already_has_is_neither_kept_nor_announced_again(chips, bare):
    chips.switch_rules(on=True)
    run = await bare.start()
    first, second, third = [await bare.ask(run, "make") for _ in range(3)]
    first.approve("always")
    second.approve("always")
    third.deny(scope="always")
    announced = [e["policy"]["rules"] for e in chips.home.events if e["type"] == "policy.updated"]
    assert [[rule["decision"] for rule in rules] for rules in announced] == [["allow"], ["deny"]]


async def test_turning_the_rules_off_tells_the_room_that_its_held_yes_has_stopped(chips, bare):
    chips.switch_rules(on=True)
    run = await bare.start()
    (await bare.ask(run)).let_it_work()
    chips.switch_rules(on=False)
    stopped = await bare.hear("approval.held_stopped")
    assert (stopped["space_id"], stopped["asker"]) == (run.room.id, run.agent.id)
    chips.switch_rules(on=True)
    assert (await bare.ask(run)).pending


async def test_a_card_that_expires_is_no_yes_even_if_its_fallback_is_to_allow(bare):
    card = await bare.ask(await bare.start(), expires_in=604_800, fallback="allow")
    card.expire()
    answer = await bare.hear("approval.resolved")
    assert (answer["decision"], answer["idempotency_key"]) == ("expired", f"{card.id}-expired")
    assert answer["reason"].startswith("nobody answered by 20")
