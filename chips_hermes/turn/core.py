"""Every change of a turn's phase, and the table of what moves it.

    PREPARING <-> ASKING -> RUNNING -> COLLECTING_FILES -> READING_USAGE -> OVER
        ^----------------------'--------------------------------'
                    (a false start)              (words wait for another run)

The rules of this package:
- It does no I/O and reads no clock. `advance` changes the turn that it is given, and returns
  the events and effects that go with the change. The caller stores all three together.
- Hermes is asked for a run only on the permit `SendRequest`, which is given a second time only if
  that is known to be harmless. A run that failed is asked for anew only if nothing of it ran.
- An ask is answered only on the permit `SendAnswer`.
- A paused turn stops its run, and then holds in PREPARING, or with an answer in COLLECTING_FILES.
- A turn sends exactly one ending, unless Chips has ended it first.
- An input that does not belong to the turn's phase is late, and is ignored.
"""

from collections.abc import Callable
from typing import Any

from chips_hermes.chips.outgoing import Post, RunCompleted, RunFailed, RunStarted
from chips_hermes.hermes import events as hermes
from chips_hermes.hermes import plugin_events as plugin
from chips_hermes.turn import (
    approvals,
    clarify,
    costs,
    effects,
    endings,
    inputs,
    liveness,
    pausing,
    prompt,
    replies,
    steering,
    steps,
    thinking,
    tool_gates,
)
from chips_hermes.turn.request import CHAT, Request
from chips_hermes.turn.state import Phase, Run, Turn
from chips_hermes.turn.terms import Terms
from chips_hermes.turn.transition import Transition

FRESH_START = "Started afresh. I no longer have this room's earlier turns in mind."
_WAS_STOPPED = (
    "Your last turn was stopped before it ended. Do not carry it on unless you are asked."
)
_INTERRUPTED = "[Your work was interrupted so that you read this first.]"
_REPEAT_EVERY = 1.0
_CONFLICT = 409
_KEY_IS_TAKEN = ("", "idempotency_key_conflict", "admission_conflict")
_AFTER_A_FALSE_START = (1.0, 2.0, 4.0)  # The pause before each further try.
_QUEUED = "Hermes has the message, and has not begun on it yet."
_NEVER_BEGUN = (
    "Hermes took this message and never began on it, as something earlier holds up this room's "
    "session. Send it again. If that waits too, send !new for a fresh start."
)
_ANSWER_REFUSED = "Hermes would not take the answer that was given here, so this turn was stopped."
_MISMATCH = "This bridge may be older than that Hermes. Update it, then run: chips-hermes doctor"


def begin(request: Request, entry: int, now: float, refusal: str = "") -> Transition:
    """Start a turn. With a `refusal`, fail it at once in those words."""
    turn = Turn(id=request.turn, entry=entry, origin=request.origin, session=request.session)
    if request.kind == "heartbeat":
        turn.is_heartbeat, turn.unannounced = True, request.goal
    turn.asker = request.message.sender.participant_id if request.message else request.asker
    turn.quiet = request.quiet
    transition = Transition(turn, now)
    goal_from = None if request.kind == "words" else "chips"
    transition.send(RunStarted, "started", goal=request.goal, goal_from=goal_from)
    if refusal:
        _finish(transition, refusal)
    elif request.kind == "fresh":
        transition.do(effects.ResetSession())
        endings.post_reply(transition, replies.compose(FRESH_START))
        _finish(transition)
    else:
        _prepare(transition)
        _show_status(transition)
    return transition


def advance(turn: Turn, given: inputs.Input, now: float, terms: Terms | None = None) -> Transition:
    """Apply one input to a turn."""
    transition = Transition(turn, now, terms or Terms())
    phases, handle = TABLE[type(given)]
    if turn.phase in phases:
        if isinstance(given, hermes.Event) and given.seq is not None:
            if turn.run.cursor is not None and given.seq <= turn.run.cursor:
                return transition
            turn.run.cursor = given.seq
        handle(transition, given)
    if turn.phase is Phase.RUNNING and turn.run.queued_until and now >= turn.run.queued_until:
        turn.run.queued_until = None
        steering.abort(transition, _NEVER_BEGUN)
    if turn.phase is Phase.RUNNING and not steering.proceed(transition):
        _ended(transition, hermes.Ended(status="cancelled"), unheeded=True)
    if turn.phase is Phase.RUNNING:
        approvals.proceed(transition)
        clarify.proceed(transition)
    _show_status(transition)
    return transition


def due(turn: Turn) -> float | None:
    """Say when the turn next needs a Tick."""
    times = [thinking.due(turn), liveness.due(turn)] if _has_status(turn) else []
    if turn.phase is Phase.PREPARING:
        times.append(turn.run.give_up_at)
    if turn.phase is Phase.RUNNING:
        times += [approvals.due(turn), clarify.due(turn), steering.due(turn), turn.run.queued_until]
    return min((time for time in times if time is not None), default=None)


def _has_status(turn: Turn) -> bool:
    return turn.phase in _BEFORE_THE_END and not turn.paused


def _show_status(transition: Transition) -> None:
    if _has_status(transition.turn):
        thinking.proceed(transition)
        liveness.proceed(transition)


# Asking for the run


def _prepare(transition: Transition, pause: float = 0) -> None:
    transition.turn.phase = Phase.PREPARING
    thinking.show(transition, thinking.THINKING)
    transition.do(effects.Hold() if transition.turn.paused else effects.StartRun(pause))


def _deferred(transition: Transition, deferred: inputs.Deferred) -> None:
    turn, run = transition.turn, transition.run
    if run.in_doubt:  # That this request was not taken says nothing of the earlier one.
        _answer_lost(transition, inputs.AnswerLost(deferred.reason, deferred.until))
        return
    turn.phase = Phase.PREPARING
    run.waiting, run.sent, run.halting_since, run.paused = deferred.reason, False, None, False
    run.give_up_at = run.give_up_at or deferred.until
    if turn.stopped:
        _finish(transition)
    elif turn.paused:
        _hold_unasked(transition)
    elif transition.now >= run.give_up_at:
        _tick(transition, None)
    else:
        minutes = max(round((run.give_up_at - transition.now) / 60), 1)
        thinking.show(transition, f"Waiting for up to {minutes} min. {deferred.reason}", "waiting")


def _tick(transition: Transition, _: object) -> None:
    run = transition.run
    if run.give_up_at and transition.now >= run.give_up_at:
        again = "Send it again once Hermes is ready."
        _finish(transition, f"This message was not started. {run.waiting} {again}")


def _asking(transition: Transition, asking: inputs.Asking) -> None:
    turn, run = transition.turn, transition.run
    turn.phase, run.asked_at = Phase.ASKING, transition.now
    run.repeatable_until = transition.now + asking.repeatable_for if asking.repeatable_for else 0
    run.steers, run.notes_told, run.billed = asking.steers, asking.notes, asking.billed
    run.session_key, run.kept = asking.session_key, asking.kept
    run.words, turn.next_words = run.words + turn.next_words, []


def _about_to_send(transition: Transition, about: inputs.AboutToSend) -> None:
    """Decide whether Hermes may be asked for the run, for the first time or again."""
    turn, run = transition.turn, transition.run
    same_key = run.key_digest in ("", about.key_digest)
    repeatable = about.repeats_safely and same_key and transition.now < run.repeatable_until
    if turn.stopped and not run.sent:
        _finish(transition)
    elif turn.paused and not run.sent:
        _hold_unasked(transition)
    elif run.sent and not repeatable:
        _follow(transition, None)
    else:
        is_repeat, run.sent, run.key_digest = run.sent, True, about.key_digest
        key = f"{turn.id}:{run.index}" + (f":{run.false_starts}" if run.false_starts else "")
        idempotency_key = key if run.repeatable_until else None
        transition.do(effects.SendRequest(idempotency_key, run.session_key, is_repeat))


def _answer_lost(transition: Transition, lost: inputs.AnswerLost) -> None:
    run = transition.run
    run.repeat_until = run.repeat_until or lost.until
    if run.in_doubt:
        _waiting(transition, inputs.Waiting(lost.reason))
    if run.in_doubt and transition.now >= run.repeat_until:
        _follow(transition, None)
    else:
        _resolve_doubt(transition, _REPEAT_EVERY if run.in_doubt else 0)


def _resolve_doubt(transition: Transition, pause: float) -> None:
    """Repeat the request if its key makes that harmless, and else look for the run's traces."""
    run = transition.run
    run.sent = run.in_doubt = True
    if transition.now < run.repeatable_until:
        transition.do(effects.RepeatRequest(pause))
    else:
        _follow(transition, None)


def _request_refused(transition: Transition, refused: inputs.RequestRefused) -> None:
    # A key that is taken, with other words, is this run's: the record of asking was lost.
    if transition.run.in_doubt or (refused.status == _CONFLICT and refused.code in _KEY_IS_TAKEN):
        _follow(transition, None)
    else:
        transition.run.sent = False
        _gave_up(transition, inputs.GaveUp(refused.reason))


def _accepted(transition: Transition, accepted: inputs.Accepted) -> None:
    _follow(transition, accepted.run)


def _postponed(transition: Transition, postponed: inputs.Postponed) -> None:
    """Look for the run and never repeat it, since Hermes may not have kept its key."""
    transition.run.postponed = True
    _follow(transition, None)
    _waiting(transition, inputs.Waiting(postponed.reason))


def _follow(transition: Transition, run_id: str | None) -> None:
    """Go on as if Hermes has the run. With no id, it is not known whether it does."""
    run = transition.run
    transition.turn.phase = Phase.RUNNING
    run.id, run.words, run.waiting, run.give_up_at = run_id, [], "", None
    thinking.show(transition, thinking.THINKING)
    # Notes that may not have arrived are given again.
    transition.do(effects.Reached(run.notes_told if run_id else 0))
    transition.do(effects.FollowRun(fresh=True))


def _found(transition: Transition, found: inputs.Found) -> None:
    transition.run.id, transition.run.halt_again_at = found.run, 0
    transition.do(effects.FollowRun(fresh=True))


# While it runs


def _step_ended(transition: Transition, event: hermes.ToolCompleted) -> None:
    if not transition.run.plugin_active:
        approvals.on_step_closed(transition, steps.on_completed(transition, event), event.error)
    steering.after_a_step(transition)


def _plugin_began(transition: Transition, _: object) -> None:
    transition.run.plugin_active = True


def _model_called(transition: Transition, used: plugin.Used) -> None:
    thinking.show(transition, used.reasoning)
    costs.on_used(transition, used)


def _call_ended(transition: Transition, event: plugin.CallEnded) -> None:
    tool_gates.on_call_ended(transition, event)
    if step := steps.on_call_ended(transition, event):
        approvals.on_step_closed(transition, step, bool(event.error))


def _stream_lost(transition: Transition, _: object) -> None:
    transition.run.watched, transition.run.unproven = False, ""
    if not transition.run.plugin_active:
        steps.close_all(transition, "", steps.UNSEEN)
        approvals.on_blind(transition)
        thinking.show(transition, "Working. Hermes's steps cannot be shown for now.")


def _waiting(transition: Transition, waiting: inputs.Waiting) -> None:
    thinking.show(transition, f"Waiting. {waiting.reason}", "waiting")


def _crowded(transition: Transition, crowded: inputs.Crowded) -> None:
    transition.run.give_up_at, transition.run.waiting = None, ""  # It waits for no outage now.
    thinking.show(transition, f"Waiting for {crowded.waits_for}", "waiting")


def _queued(transition: Transition, queued: hermes.Queued) -> None:
    if queued.waiting:
        transition.run.queued_until = transition.now + queued.patience
        _waiting(transition, inputs.Waiting(_QUEUED))
    else:
        transition.run.queued_until = None
        thinking.show(transition, thinking.THINKING)


def _answer_refused(transition: Transition, refused: inputs.AnswerRefused) -> None:
    """Say so and stop the run, whose ask still stands and could take a yes meant for another."""
    approvals.on_refused(transition, refused.ask)
    clarify.on_refused(transition, refused.ask)
    if transition.turn.phase is Phase.RUNNING:
        said = f"The answer did not reach the agent. {refused.reason.rstrip('.')}. {_MISMATCH}"
        _noticed(transition, inputs.Noticed(f"refused:{transition.run.index}", said))
        steering.abort(transition, _ANSWER_REFUSED)


def _noticed(transition: Transition, noticed: inputs.Noticed) -> None:
    transition.send(Post, f"notice:{noticed.tag}", text=noticed.text)


# Pausing


def _paused(transition: Transition, _: object) -> None:
    turn = transition.turn
    if turn.stopped:
        return
    turn.paused = True
    if turn.phase is Phase.PREPARING:
        _hold_unasked(transition)
    elif turn.phase in _MAYBE_RUNNING:
        turn.run.paused = True
        steering.halt(transition)
    elif turn.phase is Phase.COLLECTING_FILES:
        transition.do(effects.Hold())


def _hold_unasked(transition: Transition) -> None:
    run = transition.run
    run.give_up_at, run.halting_since, run.paused = None, None, False
    _prepare(transition)


def _unpaused(transition: Transition, _: object) -> None:
    turn = transition.turn
    if turn.paused:
        turn.paused, turn.last_thought = False, ""
        if turn.phase is Phase.PREPARING:
            _prepare(transition)
        elif turn.phase is Phase.COLLECTING_FILES:
            _collect_files(transition)


def _session_read(transition: Transition, read: inputs.SessionRead) -> None:
    run = transition.run
    run.unheard = run.was_cut_off and not (read.has_request or run.calls or run.thwarted)
    steps.on_session_read(transition, read)


# Ending


def _ended(transition: Transition, ended: hermes.Ended, *, unheeded: bool = False) -> None:
    """End the run. With `unheeded`, Hermes was told to stop it and has not said that it did."""
    turn, run = transition.turn, transition.run
    if held := pausing.cut_short(run, ended):
        ended = ended.model_copy(update={"status": "cancelled", "output": ""})
    cut_short = ended.status != "completed"
    if _may_start_over(turn, ended):
        _start_over(transition)
        return
    halted = bool(run.halting_since) and ended.status == "cancelled"
    interrupted = halted and not run.halted_for
    run.ended, run.failure = ended, run.halted_for if halted else endings.failure(ended)
    transition.do(effects.CloseRun(completed=not (cut_short or run.failure or run.halting_since)))
    if cut_short and (run.kept or unheeded or ended.status == "unknown"):
        _release(transition)
    steps.close_all(transition, "It was cut short." if cut_short else "", steps.UNSEEN)
    clarify.on_run_ended(transition, cut_short)
    approvals.on_run_ended(transition, cut_short)
    steering.on_run_ended(transition, ended)
    if turn.stopped:
        transition.do(effects.Note(_WAS_STOPPED))
    elif held:
        turn.next_words.insert(0, pausing.carry_on(turn))
    elif interrupted:
        turn.next_words.insert(0, _INTERRUPTED)
    if turn.stopped or not endings.said(turn):
        _read_usage(transition)
    else:
        _collect_files(transition)


def _collect_files(transition: Transition) -> None:
    turn = transition.turn
    turn.phase, said = Phase.COLLECTING_FILES, endings.said(turn)
    if turn.paused:
        transition.do(effects.Hold())
    elif replies.is_plain(said) and not transition.terms.needs_finishing():
        _files_collected(transition, inputs.FilesCollected(replies.compose(said)))
    else:
        transition.do(effects.CollectFiles())


def _may_start_over(turn: Turn, ended: hermes.Ended) -> bool:
    """Say whether the run failed with certainly nothing done, and has a try left."""
    run = turn.run
    stirred = run.plugin_active or run.steps or run.approvals or run.gates
    wanted = not (turn.stopped or run.halting_since)
    has_a_try = run.false_starts < len(_AFTER_A_FALSE_START)
    return ended.is_false_start and not stirred and wanted and has_a_try


def _start_over(transition: Transition) -> None:
    turn, failed = transition.turn, transition.run
    transition.do(effects.CloseRun(completed=False))
    steering.give_back(transition)
    turn.run = Run(index=failed.index, false_starts=failed.false_starts + 1)
    _prepare(transition, _AFTER_A_FALSE_START[failed.false_starts])


def _release(transition: Transition) -> None:
    if transition.run.id:
        transition.do(effects.ReleaseRun(transition.run.id))


def _files_collected(transition: Transition, collected: inputs.FilesCollected) -> None:
    turn = transition.turn
    endings.post_reply(transition, collected.reply, collected.change)
    if turn.origin != CHAT:
        turn.reply = endings.said(turn, with_last_words=not collected.reply.held_a_call)
    _read_usage(transition)


def _read_usage(transition: Transition) -> None:
    run = transition.run
    transition.turn.phase = Phase.READING_USAGE
    if run.ended:
        run.ended = run.ended.model_copy(update={"output": "", "earlier": ()})
    transition.do(effects.ReadUsage())


def _usage_read(transition: Transition, usage: inputs.UsageRead) -> None:
    turn = transition.turn
    costs.on_usage_read(transition, usage)
    approvals.on_resumed(transition)
    steering.give_back(transition)
    if turn.stopped or turn.run.failure or not turn.next_words:
        _finish(transition, turn.run.failure)
    elif turn.run.unheard:  # It is asked for anew, in the same words.
        turn.next_words = _people_said(turn.next_words)
        turn.run = Run(index=turn.run.index, false_starts=turn.run.false_starts + 1)
        _prepare(transition)
    else:
        turn.run = Run(index=turn.run.index + 1)
        _prepare(transition)


def _gave_up(transition: Transition, gave_up: inputs.GaveUp) -> None:
    turn = transition.turn
    if turn.phase is Phase.READING_USAGE:
        _usage_read(transition, inputs.UsageRead())
        return
    if turn.phase is Phase.RUNNING and turn.run.id:
        transition.do(effects.StopRun(turn.run.id))
        _release(transition)
    steps.close_all(transition, "It was cut short.", "")
    clarify.on_run_ended(transition, cut_short=True)
    approvals.on_run_ended(transition, cut_short=True)
    approvals.on_resumed(transition)
    steering.give_back(transition)
    _finish(transition, gave_up.reason)


def _stopped(transition: Transition, _: object) -> None:
    turn = transition.turn
    was_paused, turn.stopped, turn.paused = turn.paused, True, False
    steering.halt(transition)
    if any(map(pausing.is_carry_on, turn.run.words + turn.next_words)):
        transition.do(effects.Note(_WAS_STOPPED))
    if turn.phase is Phase.PREPARING:
        _finish(transition)
    elif was_paused and turn.phase is Phase.COLLECTING_FILES:
        transition.do(effects.Note(_WAS_STOPPED))
        _read_usage(transition)


def _resumed(transition: Transition, _: object) -> None:
    turn, run = transition.turn, transition.run
    turn.resumed, run.halt_again_at = True, 0
    if turn.phase is Phase.RUNNING:
        run.watched, run.queued_until = False, None
    clarify.on_resumed(transition)
    if run.plugin_active:  # What it said while the bridge was away is lost.
        approvals.on_blind(transition)
    approvals.on_resumed(transition)
    steering.give_back(transition)
    match turn.phase:
        case Phase.PREPARING:
            run.give_up_at = None  # Hermes may well be back.
            transition.do(effects.Hold() if turn.paused else effects.StartRun())
        case Phase.ASKING:
            run.repeat_until = None
            _resolve_doubt(transition, 0)
        case Phase.RUNNING:
            transition.do(effects.FollowRun(fresh=False))
        case Phase.COLLECTING_FILES if run.ended:
            _collect_files(transition)
        case Phase.COLLECTING_FILES | Phase.READING_USAGE:
            _read_usage(transition)


def _finish(transition: Transition, failure: str = "") -> None:
    turn = transition.turn
    turn.phase, turn.run.failure = Phase.OVER, failure
    if failure:
        transition.send(RunFailed, "end", error=failure, retryable=True)
    else:
        transition.send(RunCompleted, "end", summary=turn.summary or "Done.")
    # A run that starts over has used up the notes, of which one may have said the same.
    had_it = turn.run.sent or turn.run.id or turn.run.ended or turn.run.false_starts
    failed = failure and not turn.stopped and (had_it or turn.run.index)
    if failed or (turn.stopped and turn.run.false_starts and not turn.run.ended):
        transition.do(effects.Note(prompt.after_failure(turn.begun)))
    if unread := "\n\n".join(_people_said(turn.run.words + turn.next_words)):
        unheard = f"Said during a turn that was then stopped:\n{unread}"
        transition.do(effects.Note(unheard) if turn.stopped else effects.Requeue(unread))


def _people_said(waiting: list[str]) -> list[str]:
    return [words for words in waiting if words != _INTERRUPTED and not pausing.is_carry_on(words)]


_ASKING = {Phase.ASKING}
_STARTING = {Phase.PREPARING, Phase.ASKING}
_RUNNING = {Phase.RUNNING}
_MAYBE_RUNNING = {Phase.ASKING, Phase.RUNNING}
_BEFORE_THE_END = _STARTING | _RUNNING
_ANY = set(Phase) - {Phase.OVER}

# For each input: the phases in which it counts, and what it does there.
TABLE: dict[type, tuple[set[Phase], Callable[[Transition, Any], None]]] = {
    inputs.Tick: ({Phase.PREPARING}, _tick),
    inputs.Resumed: (_ANY, _resumed),
    inputs.Stopped: (_ANY, _stopped),
    inputs.Paused: (_ANY, _paused),
    inputs.Unpaused: (_ANY, _unpaused),
    inputs.Steered: (_ANY, steering.on_steered),
    inputs.Decided: (set(Phase), approvals.on_decided),
    inputs.Replied: (_ANY, tool_gates.on_replied),
    inputs.Noticed: (_ANY, _noticed),
    inputs.Waiting: (_BEFORE_THE_END, _waiting),
    inputs.Crowded: (_BEFORE_THE_END, _crowded),
    inputs.GaveUp: (_ANY, _gave_up),
    inputs.Deferred: (_STARTING, _deferred),
    inputs.Asking: ({Phase.PREPARING}, _asking),
    inputs.AboutToSend: (_ASKING, _about_to_send),
    inputs.AnswerLost: (_ASKING, _answer_lost),
    inputs.RequestRefused: (_ASKING, _request_refused),
    inputs.Accepted: (_ASKING, _accepted),
    inputs.Postponed: (_ASKING, _postponed),
    inputs.Found: (_RUNNING, _found),
    inputs.SteerTaken: (_ANY, steering.on_steer_taken),
    inputs.AboutToAnswer: (_ANY, approvals.on_about_to_answer),
    inputs.Answered: (_ANY, approvals.on_answered),
    inputs.Clarified: (_RUNNING, clarify.on_clarified),
    inputs.AnswerRefused: (_ANY, _answer_refused),
    hermes.Queued: (_RUNNING, _queued),
    hermes.ClarifyAsked: (_RUNNING, clarify.on_asked),
    hermes.ClarifySettled: (_RUNNING, clarify.on_settled),
    hermes.Words: (_RUNNING, thinking.on_words),
    hermes.Writing: (_RUNNING, thinking.on_writing),
    hermes.ToolStarted: (_RUNNING, steps.on_started),
    hermes.ToolCompleted: (_RUNNING, _step_ended),
    hermes.SubagentStarted: (_RUNNING, steps.on_subagent_started),
    hermes.SubagentDone: (_RUNNING, steps.on_subagent_done),
    hermes.Asked: (_RUNNING, approvals.on_asked),
    hermes.Responded: (_RUNNING, approvals.on_responded),
    hermes.StreamLost: (_RUNNING, _stream_lost),
    hermes.Ended: (_RUNNING, _ended),
    plugin.Began: (_MAYBE_RUNNING, _plugin_began),
    plugin.CallStarted: (_MAYBE_RUNNING, steps.on_call_started),
    plugin.CallEnded: (_MAYBE_RUNNING, _call_ended),
    plugin.Gated: (_MAYBE_RUNNING, tool_gates.on_gated),
    plugin.Questioned: (_MAYBE_RUNNING, tool_gates.on_questioned),
    plugin.Took: (_MAYBE_RUNNING, steering.on_took),
    plugin.Used: (_MAYBE_RUNNING, _model_called),
    inputs.FilesCollected: ({Phase.COLLECTING_FILES}, _files_collected),
    inputs.SubagentsBilled: ({Phase.COLLECTING_FILES}, costs.on_subagents_billed),
    inputs.SessionRead: ({Phase.READING_USAGE}, _session_read),
    inputs.UsageRead: ({Phase.READING_USAGE}, _usage_read),
}
