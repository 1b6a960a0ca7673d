"""Every change of a turn's phase, and the table of what moves it.

    PREPARING <-> ASKING -> RUNNING -> GATHERING -> TALLYING -> OVER
        ^---------------------------------------------'   (words wait for another run)

The rules of this package:
- It does no I/O and reads no clock. `advance` changes the turn that it is given, and returns
  the events and effects that go with the change. The caller stores all three together.
- Hermes is asked for a run only in ASKING, and again only if that is known to be harmless.
- A turn sends exactly one ending, unless Chips has ended it first.
- A happening that does not belong to the turn's phase is late, and is ignored.
"""

from collections.abc import Callable
from typing import Any

from chips_hermes.chips.outgoing import Post, RunCompleted, RunFailed, RunStarted
from chips_hermes.hermes import events as hermes
from chips_hermes.hermes import plugin_events as plugin
from chips_hermes.turn import asks, costs, effects, endings, holds, media, steering, steps, thinking
from chips_hermes.turn import happenings as happened
from chips_hermes.turn.move import Move
from chips_hermes.turn.state import ACROSS_RUNS, Phase, Request, Turn

FRESH_START = "Started afresh. I no longer have this room's earlier turns in mind."
_WAS_STOPPED = (
    "Your last turn was stopped before it ended. Do not carry it on unless you are asked."
)
_INTERRUPTED = "[Your work was interrupted so that you read this first.]"


def begin(request: Request, entry: int, now: float, refusal: str = "") -> Move:
    turn = Turn(id=request.turn, entry=entry, beat=request.kind == "beat")
    turn.unannounced = request.goal if turn.beat else ""
    turn.asker = request.message.sender.participant_id if request.message else ""
    move = Move(turn, now)
    origin = None if request.kind == "words" else "chips"
    move.send(RunStarted, "started", goal=request.goal, goal_from=origin)
    if refusal:
        _finish(move, refusal)
    elif request.kind == "fresh":
        move.do(effects.Renew())
        endings.post_reply(move, FRESH_START, ())
        _finish(move)
    else:
        thinking.begin(move)
        _prepare(move)
    return move


def advance(turn: Turn, happening: happened.Anything, now: float) -> Move:
    move = Move(turn, now)
    phases, handle = _TABLE[type(happening)]
    if turn.phase in phases:
        if isinstance(happening, hermes.Event) and happening.seq is not None:
            if turn.cursor is not None and happening.seq <= turn.cursor:
                return move
            turn.cursor = happening.seq
        handle(move, happening)
    if turn.phase is Phase.RUNNING and not steering.proceed(move):
        _ended(move, hermes.Ended(status="cancelled"))
    if turn.phase is Phase.RUNNING:
        asks.proceed(move)
    if turn.phase in _BEFORE_THE_END:
        thinking.proceed(move)
    return move


def due(turn: Turn) -> float | None:
    """When the turn next needs a Tick."""
    times = [thinking.due(turn)] if turn.phase in _BEFORE_THE_END else []
    if turn.phase is Phase.PREPARING:
        times.append(turn.give_up_at)
    if turn.phase is Phase.RUNNING:
        times += [asks.due(turn), steering.due(turn)]
    return min((time for time in times if time is not None), default=None)


def _prepare(move: Move) -> None:
    move.turn.phase = Phase.PREPARING
    thinking.show(move, thinking.THINKING)
    move.do(effects.Start())


def _deferred(move: Move, deferred: happened.Deferred) -> None:
    turn = move.turn
    turn.phase, turn.waiting, turn.halting_since = Phase.PREPARING, deferred.reason, None
    turn.give_up_at = turn.give_up_at or deferred.until
    if turn.stopped:
        _finish(move)
    elif move.now >= turn.give_up_at:
        _tick(move, None)
    else:
        minutes = max(round((turn.give_up_at - move.now) / 60), 1)
        thinking.show(move, f"Waiting for up to {minutes} min. {deferred.reason}", "waiting")


def _tick(move: Move, _: object) -> None:
    turn = move.turn
    if turn.give_up_at and move.now >= turn.give_up_at:
        _finish(move, f"This message was not started. {turn.waiting} Then send it again.")


def _asking(move: Move, asking: happened.Asking) -> None:
    turn = move.turn
    turn.phase, turn.asked_at = Phase.ASKING, move.now
    turn.repeatable_until = asking.repeatable_for and move.now + asking.repeatable_for
    turn.steers, turn.notes_told = asking.steers, asking.notes
    turn.words, turn.next_words = turn.words + turn.next_words, []


def _accepted(move: Move, accepted: happened.Accepted) -> None:
    turn = move.turn
    turn.phase, turn.run, turn.words = Phase.RUNNING, accepted.run, []
    turn.waiting, turn.give_up_at = "", None
    thinking.show(move, thinking.THINKING)
    # Notes that may not have arrived are given again.
    move.do(effects.Reached(turn.notes_told if turn.run else 0))
    move.do(effects.Follow(fresh=True))


def _found(move: Move, found: happened.Found) -> None:
    move.turn.run, move.turn.halt_again_at = found.run, 0
    move.do(effects.Follow(fresh=True))


def _step_ended(move: Move, event: hermes.ToolCompleted) -> None:
    if not move.turn.plugged:
        asks.on_step_closed(move, steps.on_completed(move, event), event.error)
    steering.after_a_step(move)


def _plugged(move: Move, _: object) -> None:
    move.turn.plugged = True


def _model_called(move: Move, used: plugin.Used) -> None:
    thinking.show(move, used.reasoning)
    costs.on_used(move, used)


def _call_ended(move: Move, event: plugin.CallEnded) -> None:
    holds.on_call_ended(move, event)
    if step := steps.on_call_ended(move, event):
        asks.on_step_closed(move, step, bool(event.error))


def _stream_lost(move: Move, _: object) -> None:
    move.turn.watched, move.turn.unproven = False, ""
    if not move.turn.plugged:
        steps.close_all(move, "", steps.UNSEEN)
        asks.on_blind(move)
        thinking.show(move, "Working. Hermes's steps cannot be shown for now.")


def _unreachable(move: Move, event: happened.Unreachable) -> None:
    thinking.show(move, f"Waiting. {event.reason}", "waiting")


def _ended(move: Move, ended: hermes.Ended) -> None:
    turn, cut_short = move.turn, ended.status != "completed"
    interrupted = bool(turn.halting_since) and ended.status == "cancelled"
    turn.ended, turn.failure = ended, "" if interrupted else endings.failure(ended)
    steps.close_all(move, "It was cut short." if cut_short else "", steps.UNSEEN)
    asks.on_run_ended(move, cut_short)
    steering.on_run_ended(move, ended)
    if turn.stopped:
        move.do(effects.Note(_WAS_STOPPED))
    elif interrupted:
        turn.next_words.insert(0, _INTERRUPTED)
    if turn.stopped or ((cut_short or turn.failure) and not ended.is_partial):
        _tally(move)
    elif mentions := media.find(ended.output):
        turn.phase = Phase.GATHERING
        move.do(effects.Gather(mentions))
    else:
        _gathered(move, happened.Gathered(()))


def _gathered(move: Move, gathered: happened.Gathered) -> None:
    if move.turn.ended:
        endings.post_reply(move, move.turn.ended.output, gathered.found)
    _tally(move)


def _tally(move: Move) -> None:
    turn = move.turn
    turn.phase = Phase.TALLYING
    turn.ended = turn.ended and turn.ended.model_copy(update={"output": ""})
    move.do(effects.Tally())


def _tallied(move: Move, tallied: happened.Tallied) -> None:
    turn = move.turn
    costs.on_tallied(move, tallied)
    asks.on_resumed(move)
    steering.give_back(move)
    if turn.stopped or turn.failure or not turn.next_words:
        _finish(move, turn.failure)
        return
    for name, field in Turn.model_fields.items():
        if name not in ACROSS_RUNS:
            setattr(turn, name, field.get_default(call_default_factory=True))
    turn.leg += 1
    _prepare(move)


def _gave_up(move: Move, gave_up: happened.GaveUp) -> None:
    if move.turn.phase is Phase.TALLYING:
        _tallied(move, happened.Tallied())
        return
    if move.turn.phase is Phase.RUNNING and move.turn.run:
        move.do(effects.Halt(move.turn.run))
    steps.close_all(move, "It was cut short.", "")
    asks.on_run_ended(move, cut_short=True)
    asks.on_resumed(move)
    steering.give_back(move)
    _finish(move, gave_up.reason)


def _stopped(move: Move, _: object) -> None:
    move.turn.stopped = True
    steering.halt(move)
    if move.turn.phase is Phase.PREPARING:
        _finish(move)


def _resumed(move: Move, _: object) -> None:
    turn = move.turn
    turn.resumed, turn.halt_again_at = True, 0
    turn.watched &= turn.phase is not Phase.RUNNING
    if turn.plugged:  # What it said while the bridge was away is lost.
        asks.on_blind(move)
    asks.on_resumed(move)
    steering.give_back(move)
    match turn.phase:
        case Phase.PREPARING:
            turn.give_up_at = None  # Hermes may well be back.
            move.do(effects.Start())
        case Phase.ASKING if move.now < turn.repeatable_until:
            move.do(effects.Start())
        case Phase.ASKING:
            _accepted(move, happened.Accepted(None))
        case Phase.RUNNING:
            move.do(effects.Follow(fresh=False))
        case Phase.GATHERING if turn.ended:
            move.do(effects.Gather(media.find(turn.ended.output)))
        case Phase.TALLYING:
            move.do(effects.Tally())


def _noticed(move: Move, noticed: happened.Noticed) -> None:
    move.send(Post, f"notice:{noticed.tag}", text=noticed.text)


def _finish(move: Move, failure: str = "") -> None:
    turn = move.turn
    turn.phase = Phase.OVER
    if failure:
        move.send(RunFailed, "end", error=failure, retryable=True)
    else:
        move.send(RunCompleted, "end", summary=turn.summary or "Done.")
    if unread := "\n\n".join(each for each in turn.words + turn.next_words if each != _INTERRUPTED):
        unheard = f"Said during a turn that was then stopped:\n{unread}"
        move.do(effects.Note(unheard) if turn.stopped else effects.Requeue(unread))


_STARTING = {Phase.PREPARING, Phase.ASKING}
_RUNNING = {Phase.RUNNING}
_MAYBE_RUNNING = {Phase.ASKING, Phase.RUNNING}
_BEFORE_THE_END = _STARTING | _RUNNING
_ANY = set(Phase) - {Phase.OVER}

_TABLE: dict[type, tuple[set[Phase], Callable[[Move, Any], None]]] = {
    happened.Tick: ({Phase.PREPARING}, _tick),
    happened.Resumed: (_ANY, _resumed),
    happened.Stopped: (_ANY, _stopped),
    happened.Steered: (_ANY, steering.on_steered),
    happened.Decided: (set(Phase), asks.on_decided),
    happened.Replied: (_ANY, holds.on_replied),
    happened.Noticed: (_ANY, _noticed),
    happened.GaveUp: (_ANY, _gave_up),
    happened.Deferred: (_STARTING, _deferred),
    happened.Asking: ({Phase.PREPARING}, _asking),
    happened.Accepted: ({Phase.ASKING}, _accepted),
    happened.Found: (_RUNNING, _found),
    happened.Unreachable: (_MAYBE_RUNNING, _unreachable),
    happened.Handed: (_ANY, steering.on_handed),
    happened.Answered: (_ANY, asks.on_answered),
    hermes.Words: (_RUNNING, thinking.on_words),
    hermes.Writing: (_RUNNING, thinking.on_writing),
    hermes.ToolStarted: (_RUNNING, steps.on_started),
    hermes.ToolCompleted: (_RUNNING, _step_ended),
    hermes.SubagentStarted: (_RUNNING, steps.on_subagent_started),
    hermes.SubagentDone: (_RUNNING, steps.on_subagent_done),
    hermes.Asked: (_RUNNING, asks.on_asked),
    hermes.Responded: (_RUNNING, asks.on_responded),
    hermes.StreamLost: (_RUNNING, _stream_lost),
    hermes.Ended: (_RUNNING, _ended),
    plugin.Began: (_MAYBE_RUNNING, _plugged),
    plugin.CallStarted: (_MAYBE_RUNNING, steps.on_call_started),
    plugin.CallEnded: (_MAYBE_RUNNING, _call_ended),
    plugin.Gated: (_MAYBE_RUNNING, holds.on_gated),
    plugin.Questioned: (_MAYBE_RUNNING, holds.on_questioned),
    plugin.Took: (_MAYBE_RUNNING, steering.on_took),
    plugin.Used: (_MAYBE_RUNNING, _model_called),
    happened.Gathered: ({Phase.GATHERING}, _gathered),
    happened.Tallied: ({Phase.TALLYING}, _tallied),
}
