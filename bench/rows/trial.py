"""How long a newcomer waits for `./run try`, against the first release."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from bench.figure import Figure
from chips_hermes.sandbox.waiting import until
from e2e.checkout import CHECKOUT, copy_source
from e2e.terminal import start_at_terminal

_RELEASE = "37202af"
_PROMPT = b"to Hermes >"
_PATIENCE = 900
# Each would give it a Hermes, a cache or bytecode habits that a newcomer does not have.
_NOT_INHERITED = ("HERMES_", "XDG_", "PYTHON", "PIP_CACHE_DIR", "UV_CACHE_DIR", "VIRTUAL_ENV")


async def first_prompt(folder: Path) -> list[Figure]:
    """`./run try` from a clean copy on a bare HOME, to its first prompt."""
    before = await _to_the_prompt(_release(folder / "release"), folder / "release's home")
    now = await _to_the_prompt(copy_source(folder / "checkout"), folder / "checkout's home")
    return [
        Figure("`./run try` on a bare HOME, against the first release", now / before, "×", 0.5),
        Figure("To its first prompt", now, "s"),
        Figure("The first release", before, "s"),
    ]


def _release(to: Path) -> Path:
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", _RELEASE], capture_output=True)
    if archive.returncode:
        raise RuntimeError(f"It needs commit {_RELEASE}, which a shallow clone lacks.")
    to.mkdir()
    subprocess.run(["tar", "-xf", "-", "-C", to], input=archive.stdout, check=True)
    return to


async def _to_the_prompt(source: Path, home: Path) -> float:
    home.mkdir()
    env = {name: text for name, text in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    env |= {"HOME": str(home), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    shown, began = bytearray(), time.monotonic()
    process, terminal = start_at_terminal([str(source / "run"), "try"], env, (50, 200))

    def read_and_see_if_ended() -> bool:
        ended = process.poll() is not None
        with suppress(OSError):
            while more := os.read(terminal, 65536):
                shown.extend(more)
        return ended

    try:
        await until(
            lambda: read_and_see_if_ended() or _PROMPT in shown, "the first prompt", _PATIENCE
        )
        if _PROMPT not in shown:
            raise RuntimeError(f"try ended. It said: {shown[-600:].decode(errors='replace')}")
        return time.monotonic() - began
    finally:
        os.close(terminal)  # As closing its window does, this ends it and all that it started.
        process.wait()
