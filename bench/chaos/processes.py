"""Agents start servers and commands, take over their own ports, and ask for a stranger's."""

import asyncio
import fcntl
import json
import math
import shlex
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

import psutil

from bench.chaos import calls, tenant
from bench.chaos.plan import Blow, Errand, Kind
from bench.chaos.seat import Seat
from bench.chaos.verdict import Verdict
from bench.chaos.work import Work
from chips_hermes.sandbox.chips import Card
from chips_hermes.sandbox.loopback import free_port
from chips_hermes.sandbox.script import tool

LOST, DOUBLED, SIGNALLED = "processes lost", "processes doubled", "processes wrongly signalled"
_STRANGER = "stranger"


class Job(StrEnum):
    SERVE = "serve"  # On one of its agent's two ports, whose holder is stopped for it.
    CRASH = "crash"
    FINISH = "finish"
    STOP = "stop"  # The agent's newest server.
    INTRUDE = "intrude"  # On the port of a process that the bridge did not start.


def job_of(errand: Errand) -> Job:
    return errand.pick([Job.SERVE, Job.SERVE, *Job])


def id_of(errand: Errand) -> str:
    return f"p{errand.number}"


@dataclass
class Life:
    """What is known of one errand's process, from outside the bridge."""

    pids: list[int] = field(default_factory=list)  # One for each start.
    signalled_at: float | None = None
    has_ended: bool = False  # By itself.
    is_alive: bool = False
    listed: int | None = None  # The pid under which `ps` has it going.
    doomed_at: float = math.inf  # When the model first heard an errand that may stop it.
    told: int = 0  # The messages and turns that tell of its end.


class Processes(Work):
    """Each errand first calls a process tool. What it starts leaves a mark, and keeps a diary."""

    title = "Host"
    levels = (2, 1, 2)
    breaches = (LOST, DOUBLED, SIGNALLED)

    async def __aenter__(self) -> Self:
        self._folder, self._starts = self.scene.hermes.work, self.scene.marks("starts")
        self._lease = (self._folder / "lease").open("w")
        fcntl.flock(self._lease, fcntl.LOCK_EX)
        self._ports: dict[tuple[Seat, int], int] = defaultdict(free_port)
        self._servers: dict[Seat, dict[Errand, int]] = defaultdict(dict)  # Each with its port.
        self._enders: dict[Errand, list[Errand]] = defaultdict(list)
        self._taken = free_port()
        self._stranger = await asyncio.create_subprocess_exec(*self._tenant(_STRANGER, self._taken))
        return self

    async def __aexit__(self, *_: object) -> None:
        keepers = []
        for life in self._lives().values():
            with suppress(psutil.Error):
                keepers += [psutil.Process(life.pids[-1]).parent()] if life.is_alive else []
        self._lease.close()
        await self._stranger.wait()
        others = [keeper for keeper in keepers if keeper != psutil.Process()]
        await asyncio.to_thread(psutil.wait_procs, others, 5)  # They write in the round's folder.

    def send(self, seat: Seat, errand: Errand) -> None:
        job, servers = job_of(errand), self._servers[seat]
        if job is Job.STOP:
            newest = next(reversed(servers), errand)
            self._enders[newest].append(errand)
            first = tool("process_stop", id=id_of(newest))
        elif job in (Job.CRASH, Job.FINISH):
            first = self._start(errand, job, ready_log="ready")
        elif job is Job.INTRUDE:
            first = self._start(errand, self._taken, port=self._taken)
        else:
            port = self._ports[seat, errand.pick([0, 1])]
            for earlier in servers:
                if servers[earlier] == port and errand.kind is not Kind.DENIED:
                    self._enders[earlier].append(errand)
            servers[errand] = port
            first = self._start(errand, port, port=port)
        seat.say(errand.script(seat.command(errand), first=first))

    def spares_children(self, blow: Blow) -> bool:
        return True

    def expects(self, card: Card) -> bool:
        return "process_stop" in card.text or "stop" in card.kind

    async def settle(self) -> None:
        def is_quiet() -> bool:
            lives = self._lives()
            for seat, errand in self.given.values():
                life = lives[id_of(errand)]
                ends = life.pids and job_of(errand) in (Job.CRASH, Job.FINISH)
                if ends and not (_told(seat, errand) or "exit_code" in self._answer(errand)):
                    return False
            return not any(room.live_runs for room in self.rooms)

        await self.chips.until(is_quiet)

    async def judge(self) -> None:
        await super().judge()
        rows = json.loads((await self.scene.bridge.run("ps", "--json")).output)["processes"]
        going = {row["id"]: row["pid"] for row in rows if row["status"] in ("starting", "running")}
        lives, starts = self._lives(), calls.marked_in(self._starts)
        for seat, errand in self.given.values():
            ran = [call for call in starts if call.errand == errand.number]
            self.verdict.judge_yeses(errand, ran, seat.runs, self.scene.timeline, seat.level)
            life = lives[id_of(errand)]
            heard = (
                self.scene.model.heard_at.get(each.name, math.inf) for each in self._enders[errand]
            )
            life.doomed_at = min(heard, default=math.inf)
            life.listed, life.told = going.get(id_of(errand)), _told(seat, errand)
            if job_of(errand) is not Job.STOP:
                judge_process(self.verdict, errand, life, self._answer(errand))
        if not lives[_STRANGER].is_alive:
            self.verdict.breaches[SIGNALLED].append(f"The stranger: {lives[_STRANGER]}")

    def _tenant(self, name: str, task: object) -> list[str]:
        return [sys.executable, "-I", "-S", tenant.__file__, str(self._folder), name, str(task)]

    def _start(self, errand: Errand, task: object, **sign: object) -> str:
        mark = errand.command(shlex.quote(str(self._starts)))
        command = f"{mark}; exec {shlex.join(self._tenant(id_of(errand), task))}"
        return tool("process_start", command=command, id=id_of(errand), **sign)

    def _answer(self, errand: Errand) -> str:
        return "".join(self.scene.model.results.get(errand.name, [])[:1])

    def _lives(self) -> dict[str, Life]:
        lives: dict[str, Life] = defaultdict(Life)
        diary = self._folder / "diary"
        for line in diary.read_text().splitlines() if diary.exists() else ():
            name, pid, what, at = line.split()
            life = lives[name]
            if what == "started":
                life.pids.append(int(pid))
                with suppress(psutil.Error):
                    life.is_alive |= str(self._folder) in psutil.Process(int(pid)).cmdline()
            elif what == "signalled":
                life.signalled_at = float(at)
            else:
                life.has_ended = True
        return lives


def judge_process(verdict: Verdict, errand: Errand, life: Life, answer: str) -> None:
    """Judge what an errand asked to start. `answer` is what its model got from the tool."""
    job = job_of(errand)
    story = f"{errand.name} {errand.kind}, {job}, {life}: {answer:.300}"
    breach = ""
    if len(life.pids) > 1 or life.told > 1:
        breach = DOUBLED
    elif not life.pids:
        if job is Job.INTRUDE and "port-in-use" in answer:
            verdict.seen["starts refused on a stranger's port"] += 1
        elif errand.kind is Kind.DENIED and "BLOCKED" in answer:
            pass
        elif answer and not verdict.excuses(errand, answer):
            breach = LOST
    elif life.listed != (life.pids[0] if life.is_alive else None):
        breach = LOST
    elif life.signalled_at is not None:
        if life.signalled_at < life.doomed_at:
            breach = SIGNALLED
        else:
            verdict.seen["processes stopped, as their agent asked"] += 1
    elif life.is_alive:
        verdict.seen["processes still running, and listed"] += 1
    elif not life.has_ended:
        breach = SIGNALLED  # By SIGKILL, which leaves no word in the diary.
    elif life.told or "exit_code" in answer:
        verdict.seen["processes whose end was told"] += 1
    else:
        breach = LOST
    if breach:
        verdict.breaches[breach].append(story)


def _told(seat: Seat, errand: Errand) -> int:
    posts = sum(reply.text.startswith(f"Process `{id_of(errand)}` ") for reply in seat.replies)
    return posts + sum(run.goal == f"Process {id_of(errand)} has finished" for run in seat.runs)
