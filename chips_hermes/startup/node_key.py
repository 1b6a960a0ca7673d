"""Reads the Chips key that the Node bridge kept. Leaves it where it is."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable

from chips_hermes.base import redact
from chips_hermes.base.jsonfile import read_object
from chips_hermes.chips import local
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.keys import Kept
from chips_hermes.config import base_url
from chips_hermes.errors import ConfigError

_SERVICE = "chips"
_PROMPT_WITHIN = 60  # A keyring may ask the person first.


def find(name: str, *, at: str | None, likely: Iterable[str], keyring: bool) -> Kept | None:
    """The key of the harness `name` at the Chips `at`, or, with no `at`, wherever it joined.

    A keyring cannot be listed, so it is asked only about `at` or the `likely` addresses.
    """
    prefix = f"harness:{name}@"
    damage = None
    try:
        filed = read_object(local.config_home() / "harness-keys.json") or {}
    except ConfigError as error:
        filed, damage = {}, error
    in_file = [each.removeprefix(prefix) for each in filed if each.startswith(prefix)]

    for wanted in dict.fromkeys([at] if at else likely):
        for url in (wanted, *(each for each in in_file if local.steady(each) == wanted)):
            record = _from_keyring(prefix + url) if keyring else None
            if kept := _parse(record, url) or _parse(filed.get(prefix + url), url):
                return kept
    if at:
        return None
    if damage and keyring:
        raise ConfigError(
            f"The Node bridge's key cannot be taken over: {damage.cause}",
            "Repair that file, or join with a new link.",
        )
    found = [kept for url in in_file if (kept := _parse(filed[prefix + url], url))]
    if len(found) > 1:
        raise ConfigError(
            f"The Node bridge has keys for more than one Chips: {', '.join(in_file)}.",
            "Set CHIPS_URL to the one to go on with.",
        )
    return found[0] if found else None


def _from_keyring(account: str) -> str | None:
    if os.environ.get("CHIPS_NO_KEYCHAIN") == "true":
        return None
    if sys.platform == "darwin":
        security = shutil.which("security") or "/usr/bin/security"
        command = [security, "find-generic-password", "-a", account, "-s", _SERVICE, "-w"]
    else:
        command = ["secret-tool", "lookup", "service", _SERVICE, "account", account]
    try:
        said = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROMPT_WITHIN,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return said.stdout.decode(errors="replace")


def _parse(record: object, filed_under: str) -> Kept | None:
    if not isinstance(record, str):
        return None
    try:
        fields = json.loads(record)
        token, space, link = fields["token"], fields.get("spaceId"), fields.get("from")
        if not (token and token.isascii() and token.isprintable()):
            return None
        granted = fields.get("capabilities")
        credentials = Credentials(
            url=local.steady(base_url(fields["url"])),
            token=token,
            harness_id=str(fields["harnessId"]),
            space_id=space if isinstance(space, str) else None,
            capabilities=None if granted is None else tuple(map(str, granted)),
            joined_here=False,
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    redact.remember(token)
    return Kept(credentials, local.steady(filed_under), link if isinstance(link, str) else None)
