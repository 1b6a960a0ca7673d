"""A strict stand-in for Chips, on loopback and in memory. A test plays the person.

    async with Chips() as chips:              # Or Chips(Limits(ping=0.1, wait=60)).
        start_a_harness(chips.link())         # Or with the environment chips.harness_env().
        await chips.connected()
        room = chips.home
        room.say("Tidy up", files={"notes.txt": b"..."})
        run = await room.next_run()
        card = await run.next_card()
        card.approve()
        await run.ended()
        assert (run.state, run.reply, card.outcome) == ("done", "Done.", "executed")
        assert chips.faults == []

A person's act is a plain call, which raises `Refused` where Chips would refuse the person. A wait
is a coroutine with a `timeout`, which raises TimeoutError saying what was seen instead. Each
`next_...` gives each thing once, in order, so nothing is missed by asking late.

Chips
    Joining     url, link(capabilities), join_of(link), next_join_request(), harness_env(),
                grant(capabilities), revoke()
    Harness     harness, home, main, agents, agent(name), connected(), disconnected(),
                status("ok" | "trouble"), restart(), set_autonomy(level), switch_rules(on=),
                rules_on, write_rule(kind, decision), stop_asking(seconds, matters=), ask_again(),
                transfer(person), offers_update(); all of the newest harness
    Modes       own_rules(predicate) waits for a copy, and harness.own_rules has each;
                pick_mode(id, seconds, by=), where None goes back to the base
    Server      takes, the list in hello: take names out to be an older Chips; without_git()
    Others      on `others`, for agents made by other_agent(name): delegate(lead, to, goal,
                on_behalf_of=, within=, **task) gives a Lane; take(lane), step(lane, title),
                finish(lane, answer, cost=, files=), fail(lane, error)
    People      owner, person(role), set_role(person, role), remove_person(person)
    Rooms       other_agent(name), open_room(title, *members),
                room_with_agent(title), ask_for_room(text, title=, beside=), rooms
    Watching    until(predicate), subscribe(listener), log, requests, and sent: each event as the
                harness sent it, refused and repeated ones too, with its monotonic time in sent_at
    Grade       faults, crossed, rows; conformance(message) plays Chips's kit and gives a Report:
                passed, rows, levels, outcomes, errors, warnings, notes
    Trouble     go_away(), come_back(), and on `trouble`: cut_sockets(), half_open(),
                too_far_behind(), lose_acks(), swallow(), refuse(), send(), fail_requests(),
                lose_answers(), expire_uploads(), restore(seq)
Room
    say(text, by=, files=, transcript=, to=, reply_to=, age=), turn(text), next_run(),
    next_reply(), until(predicate), claimed(), ask_for_agent(name).joined(),
    ask_for_fork(agent).joined(), add(), remove(), rename(), archive(), unarchive(), erase(),
    pause_agents(), carry_on(), set_autonomy(), write_rule(); title, agents, messages, replies,
    runs, lanes, files, project, events
Run
    ended(), next_card(), next_question(), next_lane(), step_started(), stop(), pause(), resume(),
    steer(text, mode); state, pausable, working, goal, agent, room, reply, messages, files, steps,
    plan, thinking, usage, cost, context, cards, questions, lanes, lane, passed, summary, error,
    retryable, events, started_at, ended_at
Lane
    run, which is its work: `await lane.run.ended()`, `lane.run.stop()`; id, task, label, lead,
    lead_run, person, trail, taken, state, and updates: each `lane.updated`
Project
    await commit({path: content or None}, message, links=, by=), which also starts one;
    await files(); url, head, changes, log (id, author, email, subject; newest first), and
    pushing, a lock that keeps pushes waiting while a test holds it
Step
    id, status ("planned", "started", "done", "failed"), title, summary, error, tool, kind,
    duration_ms, planned
Card
    approve(scope, by=, everywhere=), let_it_work(minutes), deny(reason), edit(), expire(),
    decided(), executed(); command, kind, text, risk, matters, lasts, offers, approvers, pending,
    decision, decided_by ("person", "rule", "clock", "harness"), reason, answer_event, outcome
Question
    answer(label), answer(free_text=), time_out(); prompt, options, pending
Message
    correct(text), react(emoji), edit(text), delete(); id, by, text, files, change, held, heard_by,
    at
Agent
    rename(), move_to(room), archive(), unarchive(), delete(); id, key, name, lead, room
Settings
    Each has `copy`, the harness's newest, and sent(predicate) to wait for one. A person's change
    gives a Change: answered(); state, message, frame.
    agent.context_files     edit(name, text), make_own(name, text); files
    harness.shared_files    edit(name, text); files
    agent.model             change(model, effort)
    agent.heartbeat         change(on, every)
    agent.context_window    change(at), compact()
    harness.jobs            change(job_id, on, every); jobs, runs[job_id][run_id]

`faults` has a sentence for each refused event or body, undeclared field, step left started, yes
with no `approval.executed`, ask whose id was used before, and run still open. A refusal that no
harness could have avoided is in `crossed` instead: an applied event sent again, a `stale_file`, or
an event that crossed a person's act, such as a Stop, by less than `Limits.crossing`.

The composer trims what a person says and refuses a text that starts with one slash, even a path.
`//new` sends `/new`, and `@Name /new` is sent as it is.

Chips's own rules are off for a new harness: every ask waits for a person, and an `always` comes
with `keeps: "harness"`. Until `switch_rules` is called, they come on unannounced with any rule,
level above 1 or Stop asking. Off or on, `session` and `always` are refused for an ask that matters
and for a command that Chips answers once, such as `bash -c`, `cp` or one with a `$` or a `>`. With
them on, a `session` answer holds for the rest of that one run.

A run can be paused once a status has said `pausable`, and not while it waits for an answer. A
paused run takes every event and stays paused, but a second `run.started` sets it going, with no
steps and no cost. A plan drops each step that has not ended. A run stops `working` after
`Limits.quiet_turn` without an event.

No event comes when a picked mode's time is up, and hello goes on naming the pick.

A lane is running from the moment it is routed, and its lead hears nothing when it is taken. Its
run is in `room.lanes` and `room.live_runs`, but not in `room.runs` or `next_run()`. With no
`home` it is in the room that its agent is in. A task that cannot be routed is no fault: it is a
done step of the lead's run, titled "Kept in this run: ...". Only a Stop ends a run's lanes with it.

`GET /v1/search` covers every room of the harness unless it is given `space_id`. It finds steps
and a run's summary too, so a reply that the summary repeats is found twice.

Every room has a project, empty until somebody pushes, and served by real git from then on. A file's
cap is `Limits.attachment_bytes`, and a project's `Limits.project_bytes`. A post's `change` that is
not its agent's commit on main is dropped with no error and no fault: `message.change` is None.

As in Chips, an agent is in one room at a time, and Main is never moved, forked, archived or
deleted: use `room_with_agent` for an agent that can be. A socket that is sent more than
`Limits.frames_behind` frames without a word back is closed, so pace a burst or raise the limit.

Left out: threads, handing a card on, a project's Undo, pricing a `usage` that has no cost, sniffing
a file's type, noticing agents going in circles, and handing a quiet room to its lead.
"""

from .asks import Card, Question
from .files import Attachment
from .grade import REQUIRED_ROWS
from .lanes import Lane
from .message import Message
from .participants import ALL_BUT_THE_DIAL, CAPABILITIES
from .project import Project
from .room import Room
from .run import Run
from .server import Chips
from .wire import Refused
from .workspace import Limits

__all__ = [
    "ALL_BUT_THE_DIAL",
    "CAPABILITIES",
    "REQUIRED_ROWS",
    "Attachment",
    "Card",
    "Chips",
    "Lane",
    "Limits",
    "Message",
    "Project",
    "Question",
    "Refused",
    "Room",
    "Run",
]
