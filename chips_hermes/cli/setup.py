"""`setup`: shows what it would change in Hermes's own files, asks, and changes it."""

import asyncio
import hashlib
from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import Any

from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.cli import advice, consent, turns
from chips_hermes.cli.local_hermes import (
    agents_own_profiles,
    local_profiles,
    makes_profiles,
    one_for_each_gateway,
    read_config,
)
from chips_hermes.cli.observe import observe
from chips_hermes.config import Config
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.hermes import made_profiles
from chips_hermes.hermes.command import Command
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.settings import KEY, api_servers
from chips_hermes.hermes.setup.changes import Change
from chips_hermes.hermes.setup.journal import Journal
from chips_hermes.hermes.setup.observed import Observed
from chips_hermes.hermes.setup.plan import diff, plan
from chips_hermes.hermes.setup.plugin import PluginFile
from chips_hermes.startup import progress

_NOTHING_TO_DO = "Hermes is set up already. There is nothing to change."


def run(
    config_path: Path | None,
    *,
    yes: bool = False,
    undo: bool = False,
    json: bool = False,
    plan_id: str | None = None,
) -> None:
    paths = Paths.of(config_path)
    if sum([yes or undo, json, plan_id is not None]) > 1:
        raise BridgeError("setup takes --json or --plan only by itself.", "Leave out the others.")
    if undo:
        _undo(Journal(paths.state), yes=yes)
    elif json:
        print(dumps(_Proposal(paths).described(), indent=2))
    elif plan_id is not None:
        _carry_out_as_shown(_Proposal(paths), plan_id)
    else:
        _ask_and_carry_out(paths, yes=yes)


def _carry_out_as_shown(proposal: "_Proposal", plan_id: str) -> None:
    if proposal.described()["id"] != plan_id:
        raise BridgeError(
            "Nothing was changed, since what setup would do is no longer what was shown.",
            "Look at its changes again.",
        )
    if proposal.changes:
        proposal.carry_out()
    else:
        print(_NOTHING_TO_DO)


def _ask_and_carry_out(paths: Paths, *, yes: bool) -> None:
    proposal = _Proposal(paths)
    if not proposal.changes:
        print(_NOTHING_TO_DO)
    while proposal.changes:
        proposal.show()
        consent.require("Make these changes?", "chips-hermes setup --yes", yes=yes)
        proposal.carry_out()
        if not proposal.can_now_ask:
            break
        proposal = _Proposal(paths, asks_again=False)
    if names := ", ".join(sorted(proposal.seen.unasked)):
        verb = "restart" if proposal.seen.running else "start"
        proposal.say(
            "Hermes's gateway is not answering, so it could not say whether these profiles need a "
            f"key of their own: {names}. Run chips-hermes gateway {verb}, then setup again."
        )


def offer(config_path: Path) -> bool:
    """For `start` and `keep`. Says whether it changed anything, which it does only on a yes."""
    if not consent.at_terminal():
        return False
    try:
        proposal = _Proposal(Paths.of(config_path))
    except BridgeError:
        return False  # If this stands in the bridge's way, its own checks say so.
    if not proposal.changes:
        return False
    proposal.show()
    if not consent.agrees("Make these changes?"):
        return False
    proposal.carry_out()
    return True


def lacking(config_path: Path) -> list[str]:
    """The names of what `setup` would change. Empty too where it could change nothing."""
    try:
        paths = Paths.of(config_path)
        config = read_config(paths)
        changes = _plan(paths, config, local_profiles(config), Observed())
    except BridgeError:
        return []
    return list(dict.fromkeys(change.name for change in changes))


def _plan(paths: Paths, config: Config, local: list[Profile], seen: Observed) -> list[Change]:
    """Plan for the config's profiles, and for those that agents have or are to get."""
    main = local[0]
    root = main.gateway_home
    if root and root.parent.name != "profiles" and makes_profiles(paths, config):
        seen.multiplexing.add(root)
    return plan([*local, *agents_own_profiles(paths, main)], seen)


class _Proposal:
    """The changes that Hermes's files need now, and the gateways that must restart for them."""

    def __init__(self, paths: Paths, *, asks_again: bool = True) -> None:
        config = read_config(paths)
        self._paths = paths
        self._profiles = local_profiles(config)
        self._manages = config.manage_gateway
        with progress.waiting("Asking Hermes how it is set up"):
            self.seen = asyncio.run(observe(config, self._profiles, paths.state))
        self.changes = _plan(paths, config, self._profiles, self.seen)
        self._stale = [
            home
            for home in self.seen.running
            if any(self._reaches(change, home) for change in self.changes)
        ]
        # A gateway whose API server these changes turn on can then be asked about its profiles.
        self.can_now_ask = asks_again and bool(self.seen.unasked and self._stale and self._manages)

    def _reaches(self, change: Change, gateway_home: Path | None) -> bool:
        served = [each.home for each in self._profiles if each.gateway_home == gateway_home]
        homes = filter(None, (gateway_home, *served))
        return change.needs_restart and any(map(change.path.is_relative_to, homes))

    def _restarted(self) -> list[str]:
        """List the addresses of the gateways that `carry_out` restarts."""
        stale = (each.gateway for each in self._profiles if each.gateway_home in self._stale)
        return list(dict.fromkeys(stale)) if self._manages else []

    def described(self) -> dict[str, Any]:
        """Give the fields of `setup --json`. `id` is a digest of the others, and so of no key."""
        fields = {
            "diff": diff(self.changes),
            "restarts": self._restarted(),
            "restart_yourself": bool(self._stale) and not self._manages,
            "keyed_elsewhere": sorted(map(shown, self.seen.keyed_elsewhere)),
        }
        return {"id": hashlib.sha256(dumps(fields).encode()).hexdigest()[:16]} | fields

    def show(self) -> None:
        print(f"Setup would change these of Hermes's files:\n\n{diff(self.changes)}\n")
        for home in self.seen.keyed_elsewhere:
            print(
                f"The running gateway has a key that is not in {shown(home)}, and a fresh one "
                f"would lock out whatever uses it. To keep it, give it in the variable {KEY}."
            )
        if stale := self._restarted():
            print("Hermes's gateway would then be restarted.")
            turns.say_ended_by("That", self._paths, stale)

    def say(self, words: str) -> None:
        print(advice.for_config(words, self._paths.config), flush=True)

    def carry_out(self) -> None:
        homes = [home for each in self._profiles for home in (each.gateway_home, each.home)]
        checks = [Command(home) for home in dict.fromkeys(homes) if home]
        with progress.waiting("Having Hermes check the changes"):
            backups = Journal(self._paths.state).apply(self.changes, checks)
        kept = f" The files as they were are in {shown(backups[0].parent)}." if backups else ""
        print(f"Done, and `hermes config check` passes.{kept}")
        self.say("To reverse it: chips-hermes setup --undo")
        if self._stale and not self._manages:
            self.say("Hermes's gateway reads this as it starts. Run: chips-hermes gateway restart")
        elif self._stale:
            self._restart()

    def _restart(self) -> None:
        print("Restarting Hermes's gateway.", flush=True)
        profiles = local_profiles(read_config(self._paths))  # The port may be new.
        for profile in one_for_each_gateway(profiles):
            if profile.gateway_home in self._stale:
                with progress.waiting("Waiting for the gateway"):
                    asyncio.run(LocalGateway(profile, self._paths.state).restart())
                print(f"It is running, at {profile.gateway}.")


def _undo(journal: Journal, *, yes: bool) -> None:
    preview = journal.preview_undo()
    if not (preview.undone or preview.kept):
        print("Setup has changed nothing, so there is nothing to undo.")
        return
    places = (
        (each.name, each.path.parent if isinstance(each, PluginFile) else each.path)
        for each in preview.undone
    )
    for name, place in dict.fromkeys(places):
        print(f"To be put back as it was: {name} in {shown(place)}")
    for change in preview.kept:
        print(
            f"To be left, since it was changed after setup: {change.name} in {shown(change.path)}"
        )
    for change in preview.undone:
        if change.name.endswith("multiplex_profiles") and made_profiles.in_home(change.path.parent):
            print("Agents' own profiles stay, but the gateway may then no longer serve them.")
    consent.require("Undo the setup?", "chips-hermes setup --undo --yes", yes=yes)
    undone = journal.undo().undone
    print("Undone.")
    if any(change.needs_restart for change in undone):
        print("A gateway that is running keeps its settings until: hermes gateway restart")
    for home in dict.fromkeys(change.path.parent for change in preview.kept if change.name == KEY):
        _say_if_still_on(home)


def _say_if_still_on(home: Path) -> None:
    with suppress(ConfigError):
        if (server := api_servers(home)[0]).serves and server.key:
            print(
                f"Hermes's API server stays on for {shown(home)}, since the key in "
                f"{server.key.source} is enough to turn it on. To turn it off, take {KEY} out of "
                "that file, then run: hermes gateway restart"
            )
