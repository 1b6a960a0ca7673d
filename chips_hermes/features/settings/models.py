"""Each agent's model and effort, from those that its Hermes offers."""

import asyncio
import logging
from dataclasses import dataclass

from chips_hermes.base.record import Record
from chips_hermes.bridge.control.server import Command, Result
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.text import in_brief, units
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.features.settings.members import Member, Members
from chips_hermes.features.settings.setting import TRY_AGAIN, Json, Sender, Setting, editable
from chips_hermes.hermes import models
from chips_hermes.hermes.models import Model
from chips_hermes.store.table import Schema, Table

log = logging.getLogger(__name__)

MOST_CHOICES = 40
_LONGEST_ID = 200
_READ_EVERY, _READ_AFTER_A_FAULT = 600.0, 30.0
_LABELS = {"none": "Off", "xhigh": "Extra high"}
_NO_CHOICE = (
    "This Hermes offers one model. Add model_routes to its config; "
    "for effort, run: chips-hermes setup"
)


@dataclass(frozen=True)
class _Offer:
    models: dict[str, Model]  # Hermes's own is the first.
    effort: str | None  # Hermes's own, where it is known.
    takes_options: bool
    takes_effort: bool


class Choice(Record):
    """The model that a person picked for an agent."""

    model: str
    effort: str | None = None
    request: dict[str, str]  # What names it to Hermes, in a run's body.


CHOICES = Schema("settings_models", Choice)


class ModelCommand(Command):
    """Describes the model of a conversation's agent, after changing it if `model` is given."""

    name = "model"
    conversation: str
    model: str = ""  # An id, in any letter case, or "default" to drop the agent's own choice.
    effort: str | None = None


class Models(Setting):
    """Shows what each profile offers, and has each run ask for its agent's choice."""

    accepts, route = "models", "model"
    frames = ("model.change",)

    def __init__(self, runtime: Runtime, members: Members, sender: Sender) -> None:
        super().__init__(runtime, members, sender)
        self._choices = self.by_agent = Table(runtime.db, CHOICES)
        self._offers: dict[ProfileConnection, _Offer] = {}
        # What each offer was read for, and when it is next read anyway.
        self._read: dict[ProfileConnection, tuple[object, float]] = {}
        runtime.hooks.before_run.append(self._before_run)
        runtime.hooks.tuning.append(self._tuning)

    def copy(self, owner: str) -> Json | None:
        member = self.members.by_id[owner]
        offer = self._offers.get(member.connection)
        return self._describe(member, offer) if offer else None

    async def change(self, owner: str, frame: Json) -> None:
        member = self.members.by_id[owner]
        self._choose(member, await self._offer(member), frame.get("model"), frame.get("effort"))

    async def command(self, command: ModelCommand, _: str) -> Result:
        member = self.members.addressed_in(command.conversation)
        offer = await self._offer(member)
        if wanted := command.model:
            known = {each.casefold(): each for each in (_usual(member, offer).id, *offer.models)}
            name = wanted if wanted in offer.models else known.get(wanted.casefold(), wanted)
            drops = name.casefold() == "default" and name not in offer.models
            self._choose(member, offer, None if drops else name, command.effort)
            self.changed([member.id])
        return self._describe(member, offer)

    def _describe(self, member: Member, offer: _Offer) -> Json:
        usual = _usual(member, offer)
        default = _named(usual, offer.effort, offer)
        own = self._choice(member)
        model = offer.models.get(own.model, Model(own.model, own.model)) if own else usual
        listed = {each.id: each for each in (usual, model)} | offer.models
        choices = [_row(each, offer) for each in list(listed.values())[:MOST_CHOICES]]
        fixed = len(choices) == 1 and not choices[0]["efforts"]
        return {
            **(_named(model, own.effort or offer.effort, offer) if own else default),
            "own": bool(own),
            "default": {"label": "Hermes's default", **default},
            "choices": choices,
            **editable(_NO_CHOICE if fixed else ""),
        }

    async def _offer(self, member: Member) -> _Offer:
        if member.connection not in self._offers:  # Just after a start. The answer needs a copy.
            await member.connection.abilities()
            await self._read_offer(member.connection, self._grounds(member.connection))
        if (offer := self._offers.get(member.connection)) is None:
            raise BridgeError("Hermes has not listed its models.", TRY_AGAIN)
        return offer

    def _choose(self, member: Member, offer: _Offer, name: object, effort: str | None) -> None:
        if name is None:
            self._choices.remove(member.id)
            return
        usual = _usual(member, offer)
        model = usual if name == usual.id else offer.models.get(str(name))
        if model is None:
            raise BridgeError("Hermes does not offer that model.", "Pick another.")
        if effort is not None and effort not in _efforts(model, offer):
            raise BridgeError(f"{model.label} does not take that effort.", "Pick another.")
        # Hermes's own model is named too, or the choice would follow a change of the default.
        request = dict(model.request) or {"model": model.id}
        self._choices.put(member.id, Choice(model=model.id, effort=effort, request=request))

    async def look(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for connection in self.members.connections:
                grounds = self._grounds(connection)
                was, again_at = self._read.get(connection, (None, 0))
                if connection.health.usable and (
                    grounds != was or self.clock.monotonic() > again_at
                ):
                    self._read[connection] = (grounds, self.clock.monotonic() + _READ_AFTER_A_FAULT)
                    tasks.create_task(self._read_offer(connection, grounds))

    def request(self, member: Member) -> Json:
        """Give what a run's body says of the agent's own choice."""
        if not (own := self._choice(member)):
            return {}
        if own.effort and models.takes_options(member.connection.health.features):
            return own.request | models.effort_request(own.effort)
        return dict(own.request)

    async def _before_run(self, conversation: str) -> Json:
        member = self.members.speaking_in(conversation, or_beside=True)
        return self.request(member) if member else {}

    def _tuning(self, conversation: str) -> Json:
        """Give what the plugin must set, for a Hermes whose runs take no effort."""
        member = self.members.speaking_in(conversation, or_beside=True)
        if member is None or models.takes_options(member.connection.health.features):
            return {}
        own = self._choice(member)
        return {"effort": own.effort} if own and own.effort else {}

    def _choice(self, member: Member) -> Choice | None:
        """Give the agent's choice, unless it is a route that is gone: Hermes then runs its own."""
        own, offer = self._choices.get(member.id), self._offers.get(member.connection)
        if own and offer and own.model not in offer.models and not offer.takes_options:
            return None
        return own

    def _grounds(self, connection: ProfileConnection) -> object:
        effort = connection.setting("agent", "reasoning_effort")
        return (
            connection.health.pid,
            connection.model,
            effort,
            self.members.has_plugin(connection),
        )

    async def _read_offer(self, connection: ProfileConnection, grounds: object) -> None:
        features = connection.health.features
        try:
            found = await models.offered(connection.client, features, connection.model)
        except HermesError as error:
            log.debug("The models could not be read: %s", error)
            return
        self._read[connection] = (grounds, self.clock.monotonic() + _READ_EVERY)
        offer = _Offer(
            {each.id: each for each in found if units(each.id) <= _LONGEST_ID},
            models.configured_effort(connection.setting("agent", "reasoning_effort")),
            models.takes_options(features),
            models.takes_options(features) or self.members.has_plugin(connection),
        )
        if offer.models and offer != self._offers.get(connection):
            self._offers[connection] = offer
            self.changed(self.members.on(connection))


def _usual(member: Member, offer: _Offer) -> Model:
    """Give the model that an agent runs on with no choice of its own."""
    if member.model in offer.models:
        return offer.models[member.model]
    if member.model and offer.takes_options:
        return Model(member.model, member.model, {"model": member.model})
    return next(iter(offer.models.values()))


def _efforts(model: Model, offer: _Offer) -> tuple[str, ...]:
    return model.efforts if offer.takes_effort else ()


def _named(model: Model, effort: str | None, offer: _Offer) -> Json:
    return {"model": model.id} | ({"effort": effort} if effort in _efforts(model, offer) else {})


def _row(model: Model, offer: _Offer) -> Json:
    efforts = _efforts(model, offer)
    return {
        "id": model.id,
        "label": in_brief(model.label, 80) or "Unnamed",
        "efforts": [{"id": each, "label": _LABELS.get(each, each.title())} for each in efforts],
    } | ({"effort_default": offer.effort} if offer.effort in efforts else {})
