"""What is done on connecting: meeting the harness, registering its agents, and saying hello."""

import logging
from contextlib import suppress
from functools import partial

from chips_hermes.base.paths import write_private
from chips_hermes.bridge.hearing import placement, talk
from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.launch import ConfiguredAgent, Inheritance
from chips_hermes.chips import api, ids
from chips_hermes.chips.events import Hello, Message, Sender
from chips_hermes.chips.outgoing import Post
from chips_hermes.store.records import Room

log = logging.getLogger(__name__)

_HELLO = "Hello, I'm {name}, and I'm connected. Ask me anything, or send me a file."


def meet(hub: Hub, hello: Hello) -> bool:
    """Whether this state has not met the harness before. Sets where its stream starts."""
    store, credentials = hub.store, hub.launch.credentials
    ours = (each for each in hello.harnesses if each.harness_id == credentials.harness_id)
    harness = next(ours, hello.harnesses[0])
    first = hub.roster.harness != harness.harness_id
    if first:
        store.start_afresh()
    hub.roster.meet(harness.harness_id, harness.owner_id, hello.agents)
    if not first:
        return False
    # A state that was lost must not replay, and answer again, all that the harness ever heard.
    met = hub.launch.paths.state / "harness"
    known = met.exists() and met.read_text(errors="replace") == harness.harness_id
    inheritance = hub.launch.inheritance
    if credentials.joined_here and not known:
        store.facts.set("cursor", 0)
        store.facts.set("owes_hello", credentials.space_id)
    elif inheritance:
        _inherit(hub, inheritance)
        store.facts.set("cursor", None if known else inheritance.since)
    store.facts.set("missed_rooms", store.facts.get("cursor") is None or None)

    def remember() -> None:
        with suppress(OSError):
            write_private(met, harness.harness_id)

    store.once_committed(remember)
    return True


def forget_other_harness(hub: Hub) -> None:
    """After a new link, before anything stored for the old harness is carried on."""
    joined = hub.launch.credentials.harness_id
    if joined and hub.roster.harness not in ("", joined):
        hub.store.start_afresh()
        hub.roster.harness = ""


async def enrol(hub: Hub) -> None:
    for configured in hub.launch.agents if hub.roster.has_agents else ():
        try:
            await api.persist(partial(_register, hub, configured))
        except api.Refused as refusal:
            log.warning("Chips did not take the agent %s: %s", configured.name, refusal)
    with suppress(api.Refused, api.Away):
        limit = await api.persist(hub.api.file_limit, 3)
        hub.file_limit = limit or hub.file_limit
    _say_hello(hub)
    if hub.store.facts.get("missed_rooms"):
        with suppress(api.Refused):
            await api.persist(partial(_answer_unclaimed, hub))
        hub.store.facts.set("missed_rooms", None)


async def _register(hub: Hub, configured: ConfiguredAgent) -> None:
    roster = hub.roster
    known = roster.standing_for(configured)
    leads = configured is roster.main and not any(a.lead for a in hub.store.agents.all())
    # A new harness has a default agent under the harness's own id, which becomes Main.
    key = known.key if known else roster.harness if leads else configured.key
    fields = {"key": key, "name": configured.name} | ({"lead": True} if leads else {})
    listed = await hub.api.register(roster.harness, **fields)
    with hub.store.transaction():
        roster.learn(listed)


def _say_hello(hub: Hub) -> None:
    roster = hub.roster
    with hub.store.transaction():
        if space := hub.store.facts.get("owes_hello"):
            main = roster.standing_for(roster.main)
            room = roster.room((main and main.id) or roster.harness, space)
            words = _HELLO.format(name=main.name if main else roster.main.name)
            hub.courier.send(room.id, Post(idempotency_key=f"{roster.harness}:hello", text=words))
            hub.store.facts.set("owes_hello", None)


async def _answer_unclaimed(hub: Hub) -> None:
    """Rooms that were asked for from the + before the stream began."""
    for space in await hub.api.unclaimed(hub.roster.harness):
        context = await hub.api.context(space)
        said = [line for line in context.lines if line.message_id and line.sender.workspace_role]
        if not said:
            with hub.store.transaction():
                placement.claim(hub, space, keyed=True, untitled=True)
        else:
            last, who = said[-1], said[-1].sender
            sender = Sender(
                participant_id=who.id, display_name=who.name, workspace_role=who.workspace_role
            )
            message = {
                "type": "message.new",
                "id": ids.derive("evt", last.message_id),
                "ts": last.at,
                "space_id": space,
                "message_id": last.message_id,
                "text": last.text or last.transcript or "",
                "sender": sender,
                "context": {"lines": said[:-1], "files": context.files},
            }
            with hub.store.transaction():
                placement.claim(hub, space, keyed=True, untitled=True)
                talk.on_message(hub, Message.model_validate(message))


def _inherit(hub: Hub, inheritance: Inheritance) -> None:
    store, roster = hub.store, hub.roster
    for agent in store.agents.all():
        agent.folder = inheritance.folders.get(agent.id or "")
        if made := inheritance.made.get(agent.id or ""):
            agent.profile = made.name
        if (original := inheritance.profiles.get(agent.id or "")) is not None:
            source = store.agents.by_key(original)
            agent.copy, agent.origin = True, source.origin if source else original
            agent.profile = source.profile if source else None
        store.agents.save(agent)
    agents = store.agents.all()
    known = {agent.origin: agent for agent in agents if not agent.copy}
    known |= {agent.key: agent for agent in agents} | {agent.id: agent for agent in agents}
    for name, session in inheritance.sessions.items():
        who, _, space = name.rpartition("|")
        if (owner := known.get(who)) and owner.id and not roster.find(owner.id, space):
            room = Room(ids.derive("room", owner.id, space), owner.id, space, session)
            room.forked = True  # It may have been, which its first run finds out.
            store.rooms.save(room)
