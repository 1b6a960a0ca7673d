"""Each agent's model and effort, from those that its Hermes offers."""

import asyncio
import logging
import time
from dataclasses import dataclass
from functools import cached_property

from chips_hermes.chips.text import in_brief, units
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes import models
from chips_hermes.hermes.models import Model
from chips_hermes.managed.host import Line, Member
from chips_hermes.managed.setting import Json, Setting, editable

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


class Models(Setting):
    """Keeps, by agent: the `model`, its `effort`, and the `request` that names it to Hermes."""

    accepts, route = "models", "model"
    frames = ("model.change",)

    @cached_property
    def _offers(self) -> dict[Line, _Offer]:
        return {}

    @cached_property
    def _read(self) -> dict[Line, tuple[object, float]]:
        """What each offer was read for, and when it is next read anyway."""
        return {}

    def copy(self, owner: str) -> Json | None:
        member = self.host.members[owner]
        if (offer := self._offers.get(member.line)) is None:
            return None
        usual = _usual(member, offer)
        default = _named(usual, offer.effort, offer)
        own = self._choice(member)
        model = offer.models.get(own["model"], Model(own["model"], own["model"])) if own else usual
        listed = {each.id: each for each in (usual, model)} | offer.models
        choices = [_row(each, offer) for each in list(listed.values())[:MOST_CHOICES]]
        fixed = len(choices) == 1 and not choices[0]["efforts"]
        return {
            **(_named(model, own["effort"] or offer.effort, offer) if own else default),
            "own": bool(own),
            "default": {"label": "Hermes's default", **default},
            "choices": choices,
            **editable(_NO_CHOICE if fixed else ""),
        }

    async def change(self, owner: str, frame: Json) -> None:
        member, name, effort = self.host.members[owner], frame.get("model"), frame.get("effort")
        if name is None:
            self.keep(owner, None)
            return
        if (offer := self._offers.get(member.line)) is None:
            raise BridgeError("Hermes has not listed its models.", "Run: chips-hermes doctor")
        usual = _usual(member, offer)
        model = usual if name == usual.id else offer.models.get(str(name))
        if model is None:
            raise BridgeError("Hermes does not offer that model.", "Pick another.")
        if effort is not None and effort not in _efforts(model, offer):
            raise BridgeError(f"{model.label} does not take that effort.", "Pick another.")
        # Hermes's own model is named too, or the choice would follow a change of the default.
        request = dict(model.request) or {"model": model.id}
        self.keep(owner, {"model": model.id, "effort": effort, "request": request})

    async def look(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for line in self.host.lines:
                grounds = self._grounds(line)
                was, again_at = self._read.get(line, (None, 0))
                if line.health.usable and (grounds != was or time.monotonic() > again_at):
                    self._read[line] = (grounds, time.monotonic() + _READ_AFTER_A_FAULT)
                    tasks.create_task(self._read_offer(line, grounds))

    def request(self, member: Member) -> Json:
        """What a run's body says of the agent's own choice."""
        if not (own := self._choice(member)):
            return {}
        sent = own["effort"] and models.takes_options(member.line.health.features)
        return dict(own["request"]) | (models.effort_request(own["effort"]) if sent else {})

    def tuning(self, member: Member) -> Json:
        """What the plugin must set, for a Hermes whose runs take no effort."""
        own = self._choice(member)
        needed = own and own["effort"] and not models.takes_options(member.line.health.features)
        return {"effort": own["effort"]} if needed else {}

    def _choice(self, member: Member) -> Json:
        """Empty for none, or for a route that is gone, in whose place Hermes runs its own model."""
        own: Json = self.kept.get(member.id, {})
        if own and (offer := self._offers.get(member.line)) and own["model"] not in offer.models:
            return own if offer.takes_options else {}
        return own

    def _grounds(self, line: Line) -> object:
        effort = line.setting("agent", "reasoning_effort")
        return line.health.pid, _configured(line), effort, self.host.has_plugin(line)

    async def _read_offer(self, line: Line, grounds: object) -> None:
        features = line.health.features
        try:
            found = await models.offered(line.client, features, _configured(line))
        except HermesError as error:
            log.debug("The models could not be read: %s", error)
            return
        self._read[line] = (grounds, time.monotonic() + _READ_EVERY)
        offer = _Offer(
            {each.id: each for each in found if units(each.id) <= _LONGEST_ID},
            models.configured_effort(line.setting("agent", "reasoning_effort")),
            models.takes_options(features),
            models.takes_options(features) or self.host.has_plugin(line),
        )
        if offer.models and offer != self._offers.get(line):
            self._offers[line] = offer
            self.changed(self.on_line(line))


def _configured(line: Line) -> str:
    names = (
        line.setting("model", "default"),
        line.setting("model", "model"),
        line.setting("model"),
    )
    return next((name.strip() for name in names if isinstance(name, str)), "")


def _usual(member: Member, offer: _Offer) -> Model:
    """What it runs on with no choice of its own."""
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
