"""Agents hand parts of their errands to others, and take tasks from another harness."""

import re
import shlex
from collections.abc import Sequence
from enum import StrEnum

from bench.chaos import calls
from bench.chaos.plan import Errand, Fault, Kind
from bench.chaos.seat import Seat
from bench.chaos.verdict import Verdict, honest_failure
from bench.chaos.work import Work
from chips_hermes.sandbox.chips import Card, Lane
from chips_hermes.sandbox.model import Request
from chips_hermes.sandbox.script import spoken, tool

LOST, DOUBLED = "lanes lost", "lanes doubled"
UNRETURNED = "lanes whose result never reached their caller"
_HELPER_LEVEL = 2  # No stricter than any caller's, so a card there is for the caller's sake.
_NO_RUN_FREE = "no run free"
_WITH_ITS_LEAD = ("The turn that started it failed", "no longer waits for it")


class Way(StrEnum):
    SUB_AGENT = "of a sub-agent"
    OURS = "of an agent of ours, by agent_run"
    THEIRS = "of another harness's agent, by agent_run"
    TASK = "from another harness"


def way_of(errand: Errand) -> Way:
    return errand.pick(list(Way))


def part_of(errand: Errand) -> str:
    return f"Part {errand.number}."


class Lanes(Work):
    """An errand is a task from another harness, or first hands on a part that leaves a mark too."""

    title = "Lead"
    levels = (2, 1)
    breaches = (LOST, DOUBLED, UNRETURNED)

    async def open(self) -> None:
        await super().open()
        self._helper = (await self.open_room("Helper", _HELPER_LEVEL)).agent
        self._stranger, self._giver = map(self.chips.other_agent, ("Stranger", "Giver"))
        self._helper.room.add(self._stranger)
        self._parts = self.scene.marks("parts")
        self.scene.model.improvisers.append(self._do_the_part)
        self.chips.subscribe(self._play_the_stranger)

    def send(self, seat: Seat, errand: Errand) -> None:
        # With no script in it, since Hermes 0.22 quotes a sub-agent's goal to its lead's next run.
        part = f"{part_of(errand)} [[as agreed]]"
        match way_of(errand):
            case Way.TASK:
                self.chips.others.delegate(
                    self._giver, seat.agent, errand.script(seat.command(errand))
                )
                return
            case Way.SUB_AGENT:
                first = tool("delegate_task", goal=part)
            case Way.OURS:
                first = tool("agent_run", agent=self._helper.name, task=part)
            case Way.THEIRS:
                first = tool("agent_run", agent=self._stranger.name, task=part)
        seat.say(errand.script(seat.command(errand), first=first))

    def expects(self, card: Card) -> bool:
        return "Part " in card.text

    async def settle(self) -> None:
        await self.chips.until(lambda: not any(room.live_runs for room in self.rooms))

    async def judge(self) -> None:
        await super().judge()
        workspace, parts = self.chips.workspace, calls.marked_in(self._parts)
        for seat, errand in self.given.values():
            lanes = [
                lane
                for lane in workspace.lanes.values()
                if lane.run.goal.startswith(part_of(errand))
            ]
            if way_of(errand) is Way.TASK:
                self.verdict.seen[f"lanes {Way.TASK}"] += any(
                    run.state == "done" for run in seat.runs_of(errand)
                )
                continue
            ran = [call for call in parts if call.errand == errand.number]
            runs = [*seat.runs, *(lane.run for lane in lanes)]
            self.verdict.judge_yeses(errand, ran, runs, self.scene.timeline, seat.level)
            results = self.scene.model.results
            judge_part(
                self.verdict,
                errand,
                lanes,
                marked=len(ran),
                result="".join(results.get(part_of(errand), [])),
                returned="".join(results.get(errand.name, [])[:1]),
                lead=next((run.state for run in seat.runs_of(errand)), ""),
            )

    def _do_the_part(self, request: Request) -> str:
        if not (named := re.match(r"Part (\d+)\.", spoken(request.message))):
            return ""
        errand = self.given[int(named[1])][1]
        return errand.script(errand.command(shlex.quote(str(self._parts))), name=part_of(errand))

    def _play_the_stranger(self, event: dict[str, str]) -> None:
        if event["type"] == "run.requested" and event.get("agent_id") == self._stranger.id:
            lane = self.chips.workspace.lanes[event["lane_id"]]
            self.later(1, lambda: self.chips.others.finish(lane, lane.run.goal))


def judge_part(
    verdict: Verdict,
    errand: Errand,
    lanes: Sequence[Lane],
    *,
    marked: int,
    result: str,
    returned: str,
    lead: str,
) -> None:
    """Judge the part that an errand handed on.

    `result` is what the part's command gave, `returned` what the caller's tool gave, and `lead` the
    state of the caller's run.
    """
    way = way_of(errand)
    story = (
        f"{errand.name} {errand.kind}, {way}, {marked} marks, {lanes}, lead {lead}: {returned:.300}"
    )
    if max(len(lanes), marked) > 1:
        verdict.breaches[DOUBLED].append(story)
    elif not lanes:
        if lead == "cancelled" or (lead == "failed" and not marked):
            return  # Chips takes no lane for a run that has been stopped.
        if _NO_RUN_FREE in returned and not marked:
            verdict.failures["agent_run was refused, as no run was free"] += 1
        elif marked or not _was_refused(verdict, errand, returned):
            verdict.breaches[LOST].append(story)
    elif (run := lanes[0].run).state == "done":
        if not (marked or way is Way.THEIRS or _was_refused(verdict, errand, result)):
            verdict.breaches[LOST].append(story)
        elif way is not Way.SUB_AGENT and lead == "done" and part_of(errand) not in returned:
            verdict.breaches[UNRETURNED].append(story)
        else:
            verdict.seen[f"lanes {way}"] += 1
    elif run.state == "failed":
        follows = lead == "failed" and any(words in run.error for words in _WITH_ITS_LEAD)
        if follows or honest_failure(run.error):
            verdict.failures["a lane ended with Hermes, or with its lead"] += 1
        else:
            verdict.breaches[LOST].append(story)
    elif run.state != "cancelled":
        verdict.breaches["hanging"].append(story)


def _was_refused(verdict: Verdict, errand: Errand, result: str) -> bool:
    if "pending_approval" in result and not verdict.faults[Fault.STOP_HERMES]:
        return False  # Only a Hermes that is shutting down may have no way to ask.
    return (errand.kind is Kind.DENIED and "BLOCKED" in result) or verdict.excuses(errand, result)
