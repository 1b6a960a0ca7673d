"""The arguments of the model's tools, with what is wrong with them in words that it can act on."""

import ipaddress
import re
from contextlib import suppress
from typing import Annotated

import httpx
from pydantic import AfterValidator, BeforeValidator, Field

from chips_hermes.base import redact
from chips_hermes.bridge.plugin_host.tools import Arguments

LONGEST_WAIT = 300


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise ValueError("must be a plain name of up to 64 letters, digits, dots, - or _.")
    return name


def _port(given: object) -> int:
    digits = re.fullmatch(r"([0-9]{1,5})(\.0)?", str(given))
    if not (digits and 0 < int(digits[1]) < 65536):
        raise ValueError("must be a whole number from 1 to 65535.")
    return int(digits[1])


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("cannot hold a NUL.")
    if redact.strike(text) != text:
        raise ValueError("holds a key of Hermes's or the bridge's, which no process is given.")
    return text


def _not_blank(command: str) -> str:
    if not command.strip():
        raise ValueError("is empty.")
    return command


def _on_loopback(text: str) -> str:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text or "http://localhost")
        is_here = url.host == "localhost" or ipaddress.ip_address(url.host).is_loopback
        if is_here and url.scheme in ("http", "https") and (url.port is None or _port(url.port)):
            return text
    raise ValueError("must be on this machine, such as http://localhost:3000/health.")


Text = Annotated[str, Field(max_length=1000), AfterValidator(_storable)]
Port = Annotated[int, BeforeValidator(_port)]
Seconds = Annotated[float, Field(ge=0, le=LONGEST_WAIT)]


class Start(Arguments):
    command: Annotated[
        str, Field(max_length=30_000), AfterValidator(_storable), AfterValidator(_not_blank)
    ]
    id: Annotated[str, AfterValidator(_plain_name)] | None = None
    cwd: Text = ""
    port: Port | None = None
    ready_url: Annotated[Text, AfterValidator(_on_loopback)] = ""
    ready_log: Text = ""
    timeout: Seconds = 15


class Named(Arguments):
    id: Text


class Logs(Named):
    lines: Annotated[int, Field(ge=1)] = 50


class Wait(Arguments):
    id: Text = ""
    port: Port | None = None
    timeout: Seconds = 15
