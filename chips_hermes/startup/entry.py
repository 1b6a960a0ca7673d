"""How this start gets into Chips: with a key that it has, by a link, or by a code."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from chips_hermes.base import redact
from chips_hermes.base.lock import unwritable
from chips_hermes.base.paths import Paths, write_private
from chips_hermes.chips import join, keys, local
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.join import Link
from chips_hermes.chips.keys import Kept
from chips_hermes.config import Config, base_url
from chips_hermes.errors import BridgeError, ConfigError, JoinError, StateError
from chips_hermes.hermes import plugin
from chips_hermes.hermes.profile import Profile
from chips_hermes.startup import node, progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    link: Link | None = None  # To be spent. `kept` stands in for it if it is dead.
    ask_at: str | None = None  # Where to ask by code.
    kept: Kept | None = None
    from_node: bool = False  # `kept` is not in our own file yet.
    from_environment: bool = False

    @property
    def joins(self) -> bool:
        return self.link is not None or self.ask_at is not None


def choose(paths: Paths, config: Config, link_text: str | None, *, may_join: bool = True) -> Entry:
    """Spends nothing and writes nothing."""
    link_text = (link_text or _variable("CHIPS_JOIN_LINK")) if may_join else None
    link = Link.parse(link_text) if link_text else None
    if link is None and (given := from_environment()):
        return Entry(kept=Kept(given), from_environment=True)
    url = link.url if link else _chips_url()

    try:
        ours = keys.load(paths.key)
    except StateError:
        if link is None:
            raise
        return Entry(link=link)
    kept = ours or node.key(paths, config, url)
    from_node = kept is not ours
    if link and kept and kept.link_digest == link.digest:
        return Entry(kept=kept, from_node=from_node)
    if kept and url and may_join and not kept.is_for(url):
        kept = None
    if link or kept:
        return Entry(link=link, kept=kept, from_node=from_node)
    if may_join and (url := url or local.server_url()):
        return Entry(ask_at=url)
    raise not_joined()


def is_link(link_text: str | None) -> bool:
    try:
        Link.parse(link_text or _variable("CHIPS_JOIN_LINK") or "")
    except JoinError:
        return False
    return True


@contextmanager
def before_spending(link_text: str | None) -> Iterator[None]:
    """An error in here says that the link, if there is one, is still good."""
    try:
        yield
    except BridgeError as error:
        if is_link(link_text) and not error.fix.endswith(join.STILL_GOOD):
            error.fix = f"{error.fix.rstrip('.')}. {join.STILL_GOOD}".removeprefix(". ")
        raise


def not_joined() -> JoinError:
    return JoinError(
        "This bridge has not joined Chips.",
        "Make a link in Chips, under Agents, Connect a harness, then run: "
        "chips-hermes keep LINK (or start LINK).",
    )


def from_environment() -> Credentials | None:
    token = _variable("CHIPS_HARNESS_TOKEN")
    if token is None:
        return None
    redact.remember(token)
    if not re.fullmatch("[!-~]+", token):
        raise ConfigError("CHIPS_HARNESS_TOKEN is not a key.", "Copy it from Chips again.")
    url = _chips_url()
    if url is None:
        raise ConfigError(
            "CHIPS_HARNESS_TOKEN is set, but CHIPS_URL is not.", "Set CHIPS_URL to Chips's address."
        )
    return Credentials(url, token, _variable("CHIPS_HARNESS_ID"), _variable("CHIPS_SPACE_ID"))


def check_room_for_key(paths: Paths) -> None:
    """Chips hands a key over once, so find out beforehand that it can be kept."""
    trial = paths.key.with_suffix(".trial")
    try:
        write_private(trial, " " * 4096)
        trial.unlink()
    except OSError as error:
        raise unwritable(paths.state, error) from None


async def join_chips(entry: Entry, config: Config, main: Profile) -> Kept | None:
    """The new key. None if the link is dead and the kept key stands."""
    if entry.link is not None:
        try:
            credentials = await join.by_link(entry.link, config.name)
        except join.DeadLink as error:
            if entry.kept is None:
                raise
            log.warning("%s Going on with the key from before.", error.cause)
            return None
        return Kept(credentials, entry.link.url, entry.link.digest)
    if entry.ask_at is None:
        return None

    def show(code: str) -> None:
        words = f"Allow {config.name} in Chips at {entry.ask_at}. Its code is {code}."
        progress.erase()
        print(words, flush=True)

    # Chips draws the dial for a harness that asks for it, and only the plugin can obey it.
    plugged = main.home and os.access(plugin.folder(main.home) / plugin.MANIFEST, os.F_OK)
    wants = (*join.CAPABILITIES, *(["autonomy"] if plugged else []))
    return Kept(await join.by_code(entry.ask_at, config.name, wants, show), entry.ask_at)


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _chips_url() -> str | None:
    text = _variable("CHIPS_URL")
    if text is None:
        return None
    if "/j/" in text:
        raise ConfigError("CHIPS_URL holds a join link.", "Give it in CHIPS_JOIN_LINK instead.")
    try:
        return local.steady(base_url(text))
    except ValueError:
        raise ConfigError(
            "CHIPS_URL is not an address.", "Write it like http://127.0.0.1:4431."
        ) from None
