"""Two agents in each room write in its project at once: their own files, and a shared one."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.chaos import calls
from bench.chaos.plan import Blow, Errand
from bench.chaos.seat import Seat
from bench.chaos.verdict import Verdict
from bench.chaos.work import Work
from chips_hermes.sandbox.chips import Card, Run
from chips_hermes.sandbox.model import Request

SHARED = "shared.txt"
UNPUSHED, TWICE = "work missing from its project", "committed twice"
STRAY, UNSHOWN = "pushed, and not that room's work", "answered without its change, or a word of why"
_TOLD = ("not in the project yet", "not pushed to the project")


def file_of(errand: Errand) -> str:
    return errand.pick([SHARED, f"{errand.number}.txt", f"{errand.number}.txt"])


class Projects(Work):
    """Each errand adds its number to a file in its agent's clone, and then leaves its mark."""

    title = "Project"
    levels = (2, 1)
    breaches = (UNPUSHED, TWICE, STRAY, UNSHOWN)

    async def open(self) -> None:
        await super().open()
        for seat in list(self.seats):
            second = await seat.room.ask_for_agent(f"{seat.agent.name}b").joined()
            self.add_seat(seat.room, second, seat.level)
            await seat.room.project.commit({SHARED: ""})
        self.scene.model.improvisers.append(self._merge_when_asked)

    def send(self, seat: Seat, errand: Errand) -> None:
        write = f"echo {errand.number} | tee -a {self._in_clone(seat, file_of(errand))}"
        seat.say(errand.script(f"{write} && {{ {seat.command(errand)}; }}"))

    def spares_children(self, blow: Blow) -> bool:
        return blow.pause < 0.5  # So git is cut short by some kills, and works on after others.

    def expects(self, card: Card) -> bool:
        return SHARED in card.text

    async def settle(self) -> None:
        """Give each agent a last turn, which pushes what a failure or a conflict kept back."""
        for seat in self.seats:
            before = len(seat.room.runs)
            seat.say(f"Tidy up. {self._merging(seat)}")
            await self.chips.until(lambda seat=seat, before=before: seat.room.runs[before:])
            await seat.room.runs[before].ended()

    async def judge(self) -> None:
        await super().judge()
        for room in self.rooms:
            seats = [seat for seat in self.seats if seat.room is room]
            errands = [errand for seat in seats for errand in seat.errands]
            marked = {call.errand for seat in seats for call in calls.marked_in(seat.marks)}
            files = {name: data.decode() for name, data in (await room.project.files()).items()}
            judge_files(self.verdict, errands, marked, files)
            for seat in seats:
                for errand in seat.errands:
                    runs = seat.runs_of(errand) if errand.number in marked else []
                    judge_commits(self.verdict, errand, runs, room.project.changes)

    def _clone(self, seat: Seat) -> Path:
        return self.scene.bridge.folder(seat.agent.name) / "room"

    def _in_clone(self, seat: Seat, name: str) -> str:
        return shlex.quote(str(self._clone(seat) / name))

    def _merging(self, seat: Seat) -> str:
        shared = self._in_clone(seat, SHARED)
        command = f"kept=$(grep -v '^[<=>]' {shared}) && echo \"$kept\" > {shared}"
        return f"[[run {command}]] [[say Merged.]]"

    def _merge_when_asked(self, request: Request) -> str:
        for seat in self.seats if "Merge them now" in request.message else ():
            if f"{self._clone(seat)}:" in request.message:
                self.verdict.seen["conflicts handed to an agent"] += not request.step
                return self._merging(seat)
        return ""


def judge_files(
    verdict: Verdict, errands: Sequence[Errand], marked: set[int], files: Mapping[str, str]
) -> None:
    """Hold a project's last files against the errands of its room."""
    lines = Counter((name, line) for name, text in files.items() for line in text.splitlines())
    for errand in errands:
        count = lines.pop((file_of(errand), str(errand.number)), 0)
        story = f"{errand.name} {file_of(errand)} has it {count} times"
        if count > 1:
            verdict.breaches[TWICE].append(story)
        elif count:
            verdict.seen["changes in a project"] += 1
        elif errand.number in marked:
            verdict.breaches[UNPUSHED].append(story)
    for name, line in lines:
        verdict.breaches[STRAY].append(f"{name} has the line {line!r}")


def judge_commits(
    verdict: Verdict, errand: Errand, runs: Sequence[Run], changes: Sequence[Mapping[str, Any]]
) -> None:
    """Hold a project's pushes against one errand. `runs` are its own, if it left its mark."""
    pushes = [change for change in changes if change["message"].startswith(errand.name)]
    # The run in which a conflict is merged makes one more commit, of that file alone.
    paths = ([file["path"] for file in push["files"]] for push in pushes)
    if sum(each != [SHARED] for each in paths) > 1 or sum(p["commits"] for p in pushes) > 2:
        verdict.breaches[TWICE].append(f"{errand.name} {len(pushes)} pushes")
    for run in runs:
        shown = {message.change for message in run.messages}
        is_shown = any(push["after"] in shown for push in pushes)
        if run.state == "done" and not (is_shown or any(words in run.reply for words in _TOLD)):
            verdict.breaches[UNSHOWN].append(f"{errand.name} {len(pushes)} pushes, {run}")
