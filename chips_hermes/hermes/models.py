"""The models that a gateway offers, and how a run asks for one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from chips_hermes.base.wire import Tolerant
from chips_hermes.hermes.client import Client

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Model:
    id: str
    label: str
    request: Mapping[str, str] = field(default_factory=dict)  # What a run's body names it by.
    efforts: tuple[str, ...] = EFFORTS


class _Listed(Tolerant):
    id: str = ""
    root: str = ""
    parent: str | None = None


class _Listing(Tolerant):
    data: tuple[_Listed, ...] = ()


class _Abilities(Tolerant):
    reasoning: bool = True
    can_disable_reasoning: bool = True

    @property
    def efforts(self) -> tuple[str, ...]:
        return EFFORTS[0 if self.can_disable_reasoning else 1 :] if self.reasoning else ()


class _Provider(Tolerant):
    slug: str = ""
    name: str = ""
    is_current: bool = False
    authenticated: bool = True
    models: tuple[str, ...] = ()
    featured_models: tuple[str, ...] = ()
    capabilities: Mapping[str, _Abilities] = {}


class _Options(Tolerant):
    model: str = ""
    providers: tuple[_Provider, ...] = ()


def takes_options(features: Mapping[str, object]) -> bool:
    """Whether a run may name any model and an effort. Otherwise it may name only a route."""
    return bool(features.get("model_options"))


def effort_request(effort: str) -> dict[str, Any]:
    return {"model_options": {"reasoning_effort": effort}}


def configured_effort(value: object) -> str | None:
    """`agent.reasoning_effort`, where YAML reads `off` as false."""
    word = "none" if value is False else str(value or "").strip().lower()
    return word if word in EFFORTS else None


async def offered(client: Client, features: Mapping[str, object], configured: str) -> list[Model]:
    """The gateway's own model, its routes, then those of each provider that it is signed in to.

    `configured` is the name of its own in config.yaml, if that can be read. Raises HermesError.
    """
    listed = _Listing.model_validate(await client.call("GET", "/v1/models")).data
    options = _Options()
    if takes_options(features):
        options = _Options.model_validate(await client.call("GET", "/api/model/options"))
    name = options.model or configured
    others = list(_of_providers(options))
    efforts = next((each.efforts for each in others if each.id == name), EFFORTS)
    own = Model(name or "hermes-agent", name or "Hermes's own model", efforts=efforts)
    found = {own.id: own}
    for route in (each for each in listed if each.parent and each.id):
        label = route.id if route.root in ("", route.id) else f"{route.id} ({route.root})"
        found.setdefault(route.id, Model(route.id, label, {"model": route.id}))
    for model in others:
        found.setdefault(model.id, model)
    return list(found.values())


def _of_providers(options: _Options) -> Iterator[Model]:
    """The current provider's first. Of one that has hundreds, those it features come first."""
    usable = [each for each in options.providers if each.authenticated and each.slug]
    usable.sort(key=lambda each: not each.is_current)
    short = [(each, each.featured_models or each.models) for each in usable]
    for provider, names in [*short, *((each, each.models) for each in usable)]:
        for name in filter(None, names):
            efforts = provider.capabilities.get(name, _Abilities()).efforts
            if provider.is_current:
                yield Model(name, name, {"model": name}, efforts)
            else:
                label = f"{name} ({provider.name or provider.slug})"
                request = {"model": name, "provider": provider.slug}
                yield Model(f"{provider.slug}:{name}", label, request, efforts)
