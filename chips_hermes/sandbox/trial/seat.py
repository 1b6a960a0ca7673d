"""The person's place in the stand-in Chips: turns each typed line into what they would press."""

import re
from collections.abc import Iterator
from contextlib import suppress

from chips_hermes.sandbox.chips import Card, Chips, Question, Refused, Run
from chips_hermes.sandbox.chips.wire import Json
from chips_hermes.sandbox.trial.screen import Screen, harmless

HELP = """\
/stop          stop the turn
/steer WORDS   redirect the turn
/mode [NAME]   list the modes, or pick one
/agent NAME    a new agent, in a room of its own
/fork          a copy of this room's agent, in a room of its own
/room [N]      list the rooms, or go to one
!help          the bridge's own commands, such as !new and !ps
/help          show this again
/quit          leave; so do Ctrl-C and Ctrl-D"""
_LONGEST_NAME = 60
_GATE = "workflow.gate"
_TIME_TO_PICK = 15


class Seat:
    def __init__(self, chips: Chips, screen: Screen) -> None:
        self._chips = chips
        self._screen = screen
        self._rooms = [chips.home]
        self.room = chips.home

    @property
    def run(self) -> Run | None:
        """The newest turn that is going here, or else the newest lane."""
        runs = list(self.room.live_runs)
        turns = [run for run in runs if run.lane is None]
        return next(reversed(turns or runs), None)

    @property
    def ask(self) -> Card | Question | None:
        """What waits for the person's answer: here, in a lane led from here, or at a gate."""
        asks = [ask for run in self.room.live_runs for ask in _asks_of(run)]
        # A workflow has no run open while it waits at a gate.
        ended = (run for run in self.room.runs if run.state == "done")
        asks += [card for run in ended for card in run.cards if card.kind == _GATE]
        return next((each for each in asks if each.pending), None)

    @property
    def prompt(self) -> str:
        if isinstance(self.ask, Card):
            return "Allow it? y or n > "
        if self.ask:
            return "Your answer > "
        return f"to {harmless(self.room.agent.name)} > "

    async def type(self, line: str) -> None:
        try:
            await self._obey(line.strip())
        except Refused as refusal:
            self._screen.note(refusal.message)

    async def _obey(self, line: str) -> None:
        command, _, rest = line.partition(" ")
        rest = rest.strip()
        match command.lower():
            case "":
                pass
            case "/stop" | "/steer" if not self.run:
                self._screen.note("No turn is going in this room.")
            case "/stop" if self.run:
                self.run.stop()
            case "/steer" if self.run and rest:
                self.run.steer(rest)
            case "/mode":
                await self._pick_mode(rest.lower())
            case "/agent":
                await self._add_agent(rest[:_LONGEST_NAME] or "Scout")
            case "/fork":
                await self._fork()
            case "/room":
                self._go_to(rest)
            case word if word != "/new" and re.fullmatch("/[a-z]+", word):
                self._screen.note(f"These are the commands:\n{HELP}")
            case _:
                self._say(line)

    def _say(self, words: str) -> None:
        ask = self.ask
        first, _, rest = words.partition(" ")
        if ask is None or words.startswith("!"):
            # Chips's composer keeps back a line that starts with one slash, and sends two as one.
            self.room.say(re.sub("^/(?!/)", "//", words))
        elif isinstance(ask, Question):
            self._answer(ask, words)
        elif words.lower() in ("y", "yes"):
            ask.approve()
        elif words.lower() in ("n", "no"):
            ask.deny()
        elif first.lower() == "n":
            ask.deny(rest.strip())
        elif ask.kind == _GATE:  # It holds up no chat.
            self.room.say(words)
        else:
            self._screen.note("The card is waiting. Type y, n, n and a reason, or /stop.")

    def _answer(self, ask: Question, words: str) -> None:
        picks = words.replace(",", " ").split()
        options = [
            {str(number): option["value"] for number, option in enumerate(each["options"], 1)}
            for each in ask.questions
        ]
        values = [offered.get(pick, "") for offered, pick in zip(options, picks, strict=False)]
        if len(picks) == len(options) and all(values):
            ask.answer(*values)
        elif all(each["allow_free_text"] for each in ask.questions):
            ask.answer(free_text=words)
        else:
            self._screen.note("Type an option's number for each question, or /stop.")

    async def _pick_mode(self, wanted: str) -> None:
        reports = self._chips.harness.own_rules
        modes = reports[-1].get("modes") if reports else None
        if modes is None:
            self._screen.note("The bridge offers no modes now. To see why, send !status")
            return
        offers = [offer for offer in modes["offers"] if offer["id"] == wanted]
        if offers:
            self._chips.pick_mode(wanted)
            with suppress(TimeoutError):
                await self._chips.own_rules(lambda rules: _mode_in(rules) == wanted, _TIME_TO_PICK)
        running = _mode_in(self._chips.harness.own_rules[-1])
        for offer in offers or modes["offers"]:
            state = " (in force)" if offer["id"] == running else ""
            self._screen.row("mode", f"{offer['id']}{state}: {offer.get('words', '')}")

    async def _add_agent(self, name: str) -> None:
        room = self._chips.open_room(name)
        agent = await room.ask_for_agent(name).joined()
        self._rooms.append(room)
        self.room = room
        self._screen.row("joined", f"{agent.name}, in room {len(self._rooms)}. You are there now.")

    async def _fork(self) -> None:
        original = self.room.agent
        if original.lead:
            self._screen.note("Chips never forks the Main agent. Make another first: /agent NAME")
            return
        room = self._chips.open_room(f"A copy of {original.name}")
        copy = await room.ask_for_fork(original).joined()
        self._rooms.append(room)
        self.room = room
        where = f"in room {len(self._rooms)}. You are there now."
        self._screen.row("joined", f"{copy.name}, a copy of {original.name}, {where}")

    def _go_to(self, number: str) -> None:
        rooms = {str(each): room for each, room in enumerate(self._rooms, 1)}
        self.room = rooms.get(number, self.room)
        for each, room in rooms.items():
            here = "  (you are here)" if room is self.room else ""
            self._screen.row(f"room {each}", room.agent.name + here)


def _asks_of(run: Run) -> Iterator[Card | Question]:
    if run.ended_at is None:
        yield from run.cards
        yield from run.questions
    for lane in run.lanes:
        yield from _asks_of(lane.run)


def _mode_in(rules: Json) -> str:
    return str(rules.get("modes", {}).get("running", ""))
