"""The stand-in Chips: a run's life, its cards, its files, and what is graded as a fault."""

import pytest

from chips_hermes.sandbox.chips import Refused
from chips_hermes.sandbox.chips.wire import new_id


async def test_rules_are_checked_before_the_key(chips, bare):
    run = await bare.start()
    post = {"run_id": run.id, "text": "Done"}
    await bare.send("message.post", "k", **post)
    assert (await bare.send("message.post", "k", **post))["duplicate"]
    await bare.send("run.completed", run_id=run.id, summary="Done")
    assert (await bare.send("message.post", "k", **post))["code"] == "invalid_event"
    assert (run.reply, chips.faults, len(chips.crossed)) == ("Done", [], 1)


async def test_a_stopped_run_takes_usage_and_no_more_words(chips, bare):
    chips.limits.crossing = 0
    run = await bare.start()
    run.stop()
    assert (await bare.hear("run.cancel"))["run_id"] == run.id
    assert (await bare.send("usage", run_id=run.id, scope="run", model="m"))["frame"] == "ack"
    assert (await bare.send("message.post", run_id=run.id, text="Late"))["frame"] == "error"
    assert len(chips.faults) == 1


@pytest.mark.parametrize(
    ("type_", "fields", "code"),
    [
        ("message.post", {"text": "😀" * 32_000}, None),
        ("message.post", {"text": "😀" * 32_001}, "invalid_event"),
        ("message.post", {"text": "Hi", "reply_to": None}, "invalid_event"),
        ("message.post", {"text": "Hi", "upload_ids": [new_id("att")]}, "invalid_event"),
        ("message.post", {"text": "Hi", "run_id": "run_1"}, "invalid_event"),
        ("message.post", {"text": "Hi", "run_id": new_id("run")}, "not_found"),
        ("message.post", {"text": "Hi", "actor": {"kind": "agent", "id": "agt_x"}}, "forbidden"),
        ("run.completed", {"summary": ""}, "invalid_event"),
        ("run.cancel", {}, "forbidden"),
    ],
)
async def test_an_event_is_held_to_its_schema_and_its_sender(bare, type_, fields, code):
    run = await bare.start()
    assert (await bare.send(type_, **{"run_id": run.id} | fields)).get("code") == code


async def test_each_thing_that_the_kit_grades_is_a_fault(chips, bare):
    run = await bare.start()
    await bare.send("step.log", run_id=run.id, step_id="1", status="started", colour="red")
    (await bare.ask(run)).approve()
    await bare.send("run.completed", run_id=run.id, summary="Done")
    await bare.send("run.status", run_id=run.id, phase="late", verb_phrase="Late")
    await bare.start()
    words = ["`colour`", "refused run.status", "still started", "approval.executed", "left open"]
    assert all(word in fault for word, fault in zip(words, chips.faults, strict=True))


async def test_no_reply_is_a_pass(bare):
    run = await bare.start()
    await bare.send("message.post", run_id=run.id, text="NO_REPLY")
    assert (run.passed, run.messages) == (True, [])


async def test_a_steer_and_a_correction_reach_the_harness(bare):
    run = await bare.start()
    await bare.send("message.post", run_id=run.id, text="Four")
    run.steer("Wait", "interrupt")
    run.messages[0].correct("Five")
    assert (await bare.hear("run.steer"))["mode"] == "interrupt"
    assert (await bare.hear("feedback"))["message_id"] == run.messages[0].id


async def say_status(bare, run, **fields):
    await bare.send("run.status", run_id=run.id, phase="work", verb_phrase="Working", **fields)


async def test_a_run_is_paused_only_once_it_said_so_and_while_it_waits_for_nobody(chips, bare):
    run = await bare.start()
    with pytest.raises(Refused, match="pausable"):
        run.pause()
    await say_status(bare, run, pausable=True)
    await say_status(bare, run, pausable=False)
    card = await bare.ask(run)
    with pytest.raises(Refused, match="waiting cannot be paused"):
        run.pause()
    card.deny()
    with pytest.raises(Refused, match="not paused"):
        run.resume()
    run.pause("Lunch")
    paused = await bare.hear("run.pause")
    assert (paused["by"], paused["reason"], paused["run_id"]) == (chips.owner.id, "Lunch", run.id)


async def test_only_a_resume_or_a_second_start_sets_a_paused_run_going(bare):
    run = await bare.start()
    await say_status(bare, run, pausable=True)
    run.pause()
    (await bare.ask(run)).deny()
    await bare.send("message.post", run_id=run.id, text="Still here")
    assert (run.state, run.reply) == ("paused", "Still here")
    run.resume()
    assert (await bare.hear("run.resume"))["actor"]["kind"] == "person"
    assert run.state == "running"
    run.pause()
    await bare.send("run.started", run_id=run.id, space_id=run.room.id, goal="Again")
    assert run.state == "running"


async def test_a_paused_run_is_open_until_it_is_stopped(chips, bare):
    run = await bare.start()
    await say_status(bare, run, pausable=True)
    run.pause()
    assert "left open" in chips.faults[0]
    run.stop()
    with pytest.raises(Refused, match="cancelled is not paused"):
        run.resume()
    assert chips.faults == []


async def test_a_plan_replaces_each_step_that_has_not_ended(bare):
    def plan(*names):
        return [{"step_id": name, "title": name.upper()} for name in names]

    run = await bare.start(plan=plan("a", "b", "c"))
    await bare.send("step.log", run_id=run.id, step_id="b", status="done", summary="3 lines")
    await bare.send("step.log", run_id=run.id, step_id="tool", status="started")
    assert (await run.step_started()).title == "B"
    assert [step.id for step in run.plan] == ["a", "b", "c"]
    await bare.send("run.plan", run_id=run.id, plan=plan("d", "b"))
    rows = [(step.id, step.status, step.summary) for step in run.steps]
    assert rows == [("b", "done", "3 lines"), ("d", "planned", "")]
    await bare.send("run.started", run_id=run.id, space_id=run.room.id, goal="Again")
    assert run.steps == []


async def test_a_quiet_run_stays_open_but_works_only_when_it_speaks_again(chips, bare):
    run = await bare.start()
    assert run.working
    chips.limits.quiet_turn = 0.2
    await chips.until(lambda: not run.working)
    worked = []
    chips.subscribe(lambda _: worked.append(run.working))
    await say_status(bare, run)
    assert (run.state, worked) == ("running", [True])


@pytest.mark.parametrize("typed", ["/new", " /NEW ideas", "/usr/bin/env is missing", "/", "/stop"])
async def test_the_composer_keeps_back_whatever_starts_with_one_slash(chips, bare, typed):
    with pytest.raises(Refused, match="keeps back"):
        chips.home.say(typed)
    assert chips.home.messages == []


@pytest.mark.parametrize(
    ("typed", "sent"),
    [(" //new\n", "/new"), ("///x", "//x"), ("@Hermes /new", "@Hermes /new"), ("!new", "!new")],
)
async def test_the_composer_sends_a_slash_that_is_doubled_or_not_first(chips, bare, typed, sent):
    chips.home.say(typed)
    assert (await bare.hear("message.new"))["text"] == sent


@pytest.mark.parametrize(
    ("risk", "answer", "code"),
    [
        ([], {"decision": "denied"}, None),
        ([], {"decision": "expired"}, "invalid_event"),
        ([], {"decision": "approved", "scope": "always"}, "invalid_event"),
        (["destructive"], {"decision": "denied"}, "forbidden"),
    ],
)
async def test_a_harness_settles_only_an_ask_that_does_not_matter(bare, risk, answer, code):
    run = await bare.start()
    card = await bare.ask(run, risk=risk)
    settled = await bare.send("approval.resolved", run_id=run.id, approval_id=card.id, **answer)
    assert (settled.get("code"), card.pending) == (code, code is not None)


async def test_a_card_expires_and_acting_on_it_then_is_a_fault(chips, bare):
    run = await bare.start()
    card = await bare.ask(run, expires_in=1)
    assert (await bare.hear("approval.resolved"))["decision"] == "expired"
    with pytest.raises(Refused, match="first answer wins"):
        card.approve()
    await bare.send("approval.executed", run_id=run.id, approval_id=card.id, outcome="executed")
    assert "no yes" in chips.faults[0]


async def test_a_question_needs_two_options_and_brings_an_answer_or_a_timeout(bare):
    run = await bare.start()

    async def ask(*labels):
        options = [{"value": label.lower(), "label": label} for label in labels]
        questions = [{"question_id": "q", "prompt": "Which?", "options": options}]
        ids = {"run_id": run.id, "ask_id": new_id("qst")}
        return await bare.send("question.ask", **ids, questions=questions)

    assert (await ask("Tea"))["code"] == "invalid_event"
    await ask("Tea", "Coffee")
    (await run.next_question()).answer("Coffee")
    assert (await bare.hear("question.answered"))["answers"][0]["values"] == ["coffee"]
    await ask("Tea", "Coffee")
    (await run.next_question()).time_out()
    assert (await bare.hear("question.answered"))["timed_out"]


async def test_a_signed_url_expires_and_the_plain_route_does_not_count_agents(chips, bare):
    chips.limits.signed_url = -1
    chips.home.say("", files={"a.txt": b"abc"})
    (file,) = (await bare.hear("message.new"))["attachments"]
    assert (await bare.call("GET", file["url"].removeprefix(chips.url)))[0] == 403
    assert (await bare.call("GET", f"/v1/attachments/{file['attachment_id']}"))[0] == 403


async def test_an_upload_arrives_in_pieces_and_in_order(chips, bare):
    _, slot = await bare.call("POST", "/v1/uploads", {"filename": "a.txt", "byte_size": 4})
    url = slot["upload_url"]
    await bare.call("PUT", f"{url}?offset=0", data=b"ab")
    assert (await bare.call("PUT", f"{url}?offset=3", data=b"d"))[0] == 422
    assert (await bare.call("GET", url))[1]["received_bytes"] == 2
    assert (await bare.call("PUT", f"{url}?offset=2", data=b"cd"))[0] == 201
    ids = [slot["attachment_id"]]
    await bare.send("message.post", space_id=chips.home.id, text="", upload_ids=ids)
    assert chips.home.files["a.txt"].file.read() == b"abcd"


async def test_an_empty_a_large_and_a_late_upload_are_refused(chips, bare):
    chips.limits.attachment_bytes = 3
    assert (await bare.call("POST", "/v1/uploads", {"filename": "a", "byte_size": 4}))[0] == 422
    _, slot = await bare.call("POST", "/v1/uploads", {"filename": "a"})
    assert (await bare.call("PUT", slot["upload_url"], data=b""))[0] == 422
    assert (await bare.call("PUT", slot["upload_url"], data=b"abcd"))[0] == 422
    chips.trouble.expire_uploads()
    assert (await bare.call("PUT", slot["upload_url"], data=b"abc"))[0] == 422


async def test_a_post_that_replaces_an_old_version_is_refused_whole(chips, bare):
    room = chips.home
    first, second = (room.say("", files={"a.md": text}).files[0] for text in ("1", "2"))
    mine = await bare.upload("a.md", b"3")
    post = {"space_id": room.id, "text": "Mine", "upload_ids": [mine]}
    stale = await bare.send("message.post", **post, replaces={mine: first.id})
    assert (stale["code"], room.replies, chips.faults) == ("stale_file", [], [])
    await bare.send("message.post", **post, replaces={mine: second.id})
    _, context = await bare.call("GET", f"/v1/spaces/{room.id}/context?limit=1")
    assert [(file["name"], file["version"]) for file in context["files"]] == [("a.md", 3)]
    assert [line["text"] for line in context["lines"]] == ["Mine"]
