"""Starts a run, or has one go on after its end, once all that it needs is known to be there."""

import hashlib

from chips_hermes.base.display import quoted
from chips_hermes.base.textfile import LARGEST
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import text
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows.commands import MODEL
from chips_hermes.features.workflows.design import Design, Node
from chips_hermes.features.workflows.runs import Runs
from chips_hermes.features.workflows.state import Run
from chips_hermes.features.workflows.store import Store

_MOST_GOING, _MOST_GOING_FOR_A_MODEL = 2000, 20


def person_in(asker: str) -> str:
    """Give the person for whom an asker acts. Nobody is known for a door on this machine."""
    person = asker.removeprefix(MODEL)
    return person if person.startswith("usr_") else ""


def checked_input(words: str) -> str:
    if len(words) > LARGEST:
        raise BridgeError(
            f"The input is over {LARGEST:,} characters.", "Put it in a file, and name that."
        )
    return text.clean(words)


class Starter:
    """Finds a run's room, and decides whether a person must allow the run first."""

    def __init__(
        self,
        runtime: Runtime,
        config: RuntimeConfig,
        store: Store,
        runs: Runs,
        directory: Directory,
        workplaces: Workplaces,
    ) -> None:
        self._runtime, self._config, self._store, self._runs = runtime, config, store, runs
        self._directory, self._workplaces = directory, workplaces

    def room(self, conversation: str | None, space: str | None) -> Conversation:
        """Find the room that asks, or else the one that is named, or else Main's."""
        conversations, main = self._directory.conversations, self._config.main
        if conversation:
            return conversations[conversations.room_of(conversation)]
        lead = self._directory.standing_for(main)
        wanted = space or (lead.space if lead else None) or ""
        here = [each for each in conversations.in_space(wanted) if each.present]
        if found := sorted(here, key=lambda each: not (lead and each.agent == lead.id)):
            return found[0]
        if not space and lead and lead.id and lead.space and not conversations.of_agent(lead.id):
            return self._directory.enter(lead.id, lead.space)  # Nobody has written there yet.
        agents = self._directory.agents.all().values()
        rooms = [
            f"{each.space} ({each.name})" for each in agents if each.space not in (None, wanted)
        ]
        cause = f"No agent of this bridge is in the room {quoted(wanted)}."
        fix = f"Name another with --room: {', '.join(rooms[:20])}."
        raise BridgeError(
            cause if space else f"{main.name} is in no room.",
            fix if rooms else "Add an agent to a room in Chips.",
        )

    def start(self, design: Design, room: str, words: str, asker: str, cause: str) -> str:
        """Give the id of the run that has this cause, which is started unless it has been."""
        run_id = hashlib.sha256(f"{room} {cause}".encode(errors="replace")).hexdigest()[:12]
        if run_id not in self._store.runs:
            self._check(design, room, asker)
            begin = m.Begin(checked_input(words), self._consent(design, room, asker, words))
            run = Run(id=run_id, conversation=room, name=design.name, asker=person_in(asker))
            with self._runtime.db.transaction():
                self._runs.save(run, design)
                self._runs.feed(run_id, begin)
        return run_id

    def retry(self, run: Run, asker: str, again: tuple[Design, str] | None) -> None:
        """Go on from where it ended, or with `again` from a node of the design as it is now."""
        earlier = self._runs.design_of(run)
        design, node = again or (earlier, None)
        if not run.is_over:
            raise BridgeError(
                f"The run {run.id} has not ended.", "Wait for it, or cancel it first."
            )
        if node is None and run.status == "done":
            fix = "Name the step to run again from, with --from."
            raise BridgeError(f"The run {run.id} has no step that failed.", fix)
        if node is not None and node not in design.nodes:
            fix = f"Its steps are: {', '.join(design.nodes)[:500]}."
            raise BridgeError(f"The workflow {run.name} has no step {quoted(node)}.", fix)
        self._check(design, run.conversation, asker)
        moved = [name for name, now in design.nodes.items() if _moved(earlier.nodes.get(name), now)]
        with self._runtime.db.transaction():
            words = self._store.steps_of(run)[earlier.trigger.id].output or ""
            with self._store.changing_step(run, design.trigger.id) as trigger:
                trigger.output = words
            run.asker = person_in(asker)
            self._runs.save(run, design)
            consent = self._consent(design, run.conversation, asker, words)
            self._runs.feed(run.id, m.Retry((*moved, node) if node else (), consent))

    def check_profiles(self, design: Design) -> None:
        for node in design.nodes.values():
            if node.profile:
                self._workplaces.connection_to(node.profile)

    def _check(self, design: Design, room: str, asker: str) -> None:
        if self._directory.conversations.address(room) is None:
            raise BridgeError("The agent has left that run's room.", "Add it there again.")
        most = _MOST_GOING_FOR_A_MODEL if asker.startswith(MODEL) else _MOST_GOING
        if len(self._store.going(room)) >= most:
            raise BridgeError(f"This room has {most} runs going.", "Wait, or cancel some.")
        self.check_profiles(design)

    def _consent(self, design: Design, room: str, asker: str, words: str) -> str:
        """Say what a run that a model starts would do beyond its room, if anything."""
        if not asker.startswith(MODEL):
            return ""
        own = self._workplaces.connection_in(room).profile.name
        profiles = {node.profile for node in design.nodes.values()} - {"", own}
        lines = [f"It sends what its agents write to {target}." for target in design.targets]
        lines += [f"It gives work to the profile {name}." for name in sorted(profiles)]
        given = [f"Its input: {text.clean(words)}"] if words else []
        return "\n".join(["An agent wants to run this workflow.", *lines, *given]) if lines else ""


def _moved(was: Node | None, now: Node) -> bool:
    """Say whether a node has another place in the graph, so that its result cannot stand."""
    place = (now.type, now.needs, now.after, now.when, now.join)
    return was is None or (was.type, was.needs, was.after, was.when, was.join) != place
