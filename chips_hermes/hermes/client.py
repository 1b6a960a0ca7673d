"""Requests to one profile's routes, and what each failure means."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx

from chips_hermes.base.net import http_client, retry_after
from chips_hermes.base.wire import read_object
from chips_hermes.errors import HermesError
from chips_hermes.hermes import advice
from chips_hermes.hermes.profile import Profile

# The largest answer is a session's messages, all of them at once on 0.19.
LARGEST_ANSWER = 64 * 1024 * 1024
ANSWER_WITHIN = 120.0
_QUOTED = 500


class Away(HermesError):
    """Hermes did not answer sensibly. Worth a retry, if the request is safe to repeat."""


class NotTaken(Away):
    """Hermes certainly did not act on the request, so any request is safe to repeat."""

    def __init__(self, cause: str, fix: str = "", *, busy: bool = False, wait: float = 0) -> None:
        super().__init__(cause, fix)
        self.busy = busy
        self.wait = wait


class Postponed(Away):
    """Hermes has taken the run, unnamed, for its next gateway. A repeat could run it twice."""


class Refused(HermesError):
    """Hermes said no, which is final. `code` is its own word for why, where it gives one."""

    def __init__(self, status: int, cause: str, fix: str = "", *, code: str = "") -> None:
        super().__init__(cause, fix)
        self.status = status
        self.code = code


class Client:
    """Sends requests to one profile, each once, over connections that it keeps."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.http = http_client(profile.url, profile.key)
        self.name = f"Hermes at {urlsplit(profile.gateway).netloc}"
        self.clock_lead = 0.0  # How far its clock is ahead of this machine's.
        self.streams = 0  # How many runs' streams are being read.

    def use(self, profile: Profile) -> None:
        """Send the profile's new key from now on. Requests and streams under way go on."""
        if profile.url != self.profile.url:
            raise ValueError("A client keeps its address. Make a new one for another.")
        self.profile = profile
        self.http.headers.pop("Authorization", None)
        if profile.key:
            self.http.headers["Authorization"] = f"Bearer {profile.key}"

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout):
            raise NotTaken(f"{self.name} is not answering.") from None
        except (httpx.TimeoutException, TimeoutError):
            raise Away(f"{self.name} stopped answering (it took too long).") from None
        except httpx.HTTPError:
            raise Away(f"{self.name} stopped answering (the connection broke).") from None

    async def call(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        """One try. Raises Away, NotTaken or Refused."""
        content = bytearray()
        with self.reaching():
            async with (
                asyncio.timeout(ANSWER_WITHIN),
                self.http.stream(method, path, **request) as response,
            ):
                self.note_clock(response)
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > LARGEST_ANSWER:
                        raise self._too_large(method)
        return self._read(response, bytes(content))

    def note_clock(self, response: httpx.Response) -> None:
        """`Date` is in whole seconds, so a small lead cannot be told from none."""
        with suppress(KeyError, ValueError, OverflowError):
            lead = parsedate_to_datetime(response.headers["Date"]).timestamp() + 1 - time.time()
            self.clock_lead = lead if abs(lead) > 2 else 0

    def _too_large(self, method: str) -> HermesError:
        cause = f"{self.name} gave an answer of more than {LARGEST_ANSWER >> 20} MB."
        # Reading again would give the same, but a request that changes something may have done so.
        if method == "GET":
            return Refused(413, cause, "Send !new for a fresh start.")
        return Away(cause)

    def _read(self, response: httpx.Response, content: bytes) -> dict[str, Any]:
        status = response.status_code
        body = None
        with suppress(ValueError):
            body = read_object(content)
        if response.is_success and body is not None:
            return body
        error = (body or {}).get("error")
        said = str(error.get("message", "") if isinstance(error, dict) else error or "")[:_QUOTED]
        code = str(error.get("code") or "") if isinstance(error, dict) else ""
        if status == 429:
            cause = f"{self.name} is running all that it takes at once."
            raise NotTaken(cause, busy=True, wait=retry_after(response))
        if status == 503 and code == "admission_queued":
            raise Postponed(f"{self.name} is restarting, and will go on afterwards.")
        if status == 503 and code == "idempotency_key_in_flight":
            raise Away(f"{self.name} is still taking in an earlier try.")
        if status == 503 and error:  # Its own word. A proxy's 503 proves nothing.
            raise NotTaken(f"{self.name} is restarting.", wait=retry_after(response))
        if status in (401, 403):
            raise Refused(
                status,
                f"{self.name} refused the key from {self.profile.key_source}.",
                advice.when_key_refused(self.profile),
            )
        if response.is_client_error:
            cause = f"{self.name} refused the request ({status}). {said}".strip()
            raise Refused(status, cause, code=code)
        raise Away(f"{self.name} gave an answer that cannot be used ({status}). {said}".strip())
