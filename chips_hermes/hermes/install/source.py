"""Reads the git URL or checkout that a person names, and keeps its password apart."""

import base64
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chips_hermes.base import redact
from chips_hermes.base.net import is_loopback
from chips_hermes.errors import ConfigError

VARIABLE = "CHIPS_HERMES_SOURCE"
LONGEST = 2000
_SSH_SHORTHAND = re.compile(r"\w[\w.-]*@\w[\w.-]*:[\w~/.][^@\s]*")
_FORMS = (
    "Give a URL such as https://HOST/hermes-agent.git or git@HOST:hermes-agent.git, "
    "or the folder of a checkout."
)


class BadSource(ConfigError):
    """The source cannot be used. This never repeats a URL, which may hold a password."""


@dataclass(frozen=True)
class Source:
    address: str  # Safe to show and to store, and never taken for an option.
    login: str = field(default="", repr=False)  # As HTTP's basic authentication spells it.

    @property
    def variables(self) -> dict[str, str]:
        """Give git the login for this address alone, in no file and on no command line."""
        if not self.login:
            return {}
        return {
            "GIT_CONFIG_COUNT": "2",
            "GIT_CONFIG_KEY_0": f"http.{self.address}.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {self.login}",
            # git would send that header on to wherever it was redirected.
            "GIT_CONFIG_KEY_1": f"http.{self.address}.followRedirects",
            "GIT_CONFIG_VALUE_1": "false",
        }


def read(text: str) -> Source:
    text = text.strip()
    if not text or len(text) > LONGEST or not text.isprintable():
        raise BadSource(f"The source is not one line of at most {LONGEST} characters.", _FORMS)
    if "://" in text:
        try:
            return _read_url(text.removeprefix("git+"))
        except ValueError:
            raise BadSource(
                "The source is not a usable git URL.",
                f"{_FORMS} In a password, write / as %2F, ? as %3F and # as %23.",
            ) from None
    if _SSH_SHORTHAND.fullmatch(text):
        return Source(text)
    return _read_folder(text)


def _read_url(text: str) -> Source:
    url = urlsplit(text)
    if url.scheme == "file":
        return _read_folder(unquote(url.path))
    if url.port == 0 or url.query or url.fragment or "@" in url.path or " " in text:
        raise ValueError
    if not url.hostname or url.hostname.startswith("-"):
        raise ValueError
    if url.scheme == "ssh" and url.password is None and not url.netloc.startswith("-"):
        return Source(url.geturl())
    if url.scheme not in ("http", "https"):
        raise ValueError
    if url.scheme == "http" and not is_loopback(text):
        raise BadSource("Over http://, anyone on the way could change the code.", "Use https://.")
    login, _, host = url.netloc.rpartition("@")  # A token may stand in the user's place.
    if login:
        pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        login = base64.b64encode(pair.encode()).decode()
        redact.remember(login, unquote(url.password or url.username or ""))
    return Source(url._replace(netloc=host).geturl(), login)


def _read_folder(text: str) -> Source:
    folder = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (never raises)
    if any(os.path.lexists(folder / name) for name in (".git", "HEAD")):
        return Source(str(folder))
    named = "The source" if "@" in text or ":" in text else str(folder)
    raise BadSource(f"{named} is neither a git URL nor the folder of a git checkout.", _FORMS)
