"""Where Chips's dial stands, for the harness and for each room where it was turned."""

from chips_hermes.bridge.hub import Hub
from chips_hermes.chips.events import Hello, Policy, PolicyUpdated

_USUAL_CAP = 2  # The workspace's, until Chips says otherwise.


def on_hello(hub: Hub, hello: Hello) -> None:
    _keep(hub, "dial", hello.policy.model_copy(update={"autonomy": hello.autonomy}))
    _turned(hub)


def on_policy(hub: Hub, event: PolicyUpdated) -> None:
    if event.workspace_max_autonomy is not None:
        hub.store.facts.set("dial cap", event.workspace_max_autonomy)
    if event.policy and event.harness_id == hub.roster.harness:
        _keep(hub, f"dial:{event.space_id}" if event.space_id else "dial", event.policy)
    _turned(hub)


def chips_answers(hub: Hub) -> bool:
    """With its rules off, Chips makes a card of every ask, even of one that the dial allows."""
    return hub.store.facts.get("dial rules") is not False


def setting(hub: Hub, space: str) -> tuple[int | None, bool]:
    """The level in force, and whether a rule may be stricter. No level where the dial is off."""
    # Only the answer to joining says what was granted.
    if "autonomy" not in (hub.launch.credentials.capabilities or ()):
        return None, False
    facts = hub.store.facts
    everywhere = facts.get("dial") or {"level": 1, "strict": False}
    here, cap = facts.get(f"dial:{space}") or everywhere, facts.get("dial cap")
    level = min(here["level"], _USUAL_CAP if cap is None else cap)
    return level, (here["strict"] or everywhere["strict"]) and chips_answers(hub)


def _keep(hub: Hub, name: str, policy: Policy) -> None:
    strict = any(rule.decision != "allow" and not rule.off for rule in policy.rules)
    hub.store.facts.set(name, {"level": policy.autonomy, "strict": strict})
    if name == "dial" and policy.chips_rules is not None:
        hub.store.facts.set("dial rules", policy.chips_rules)


def _turned(hub: Hub) -> None:
    for hook in hub.hooks.dial_turned:
        hub.store.once_committed(hook)
