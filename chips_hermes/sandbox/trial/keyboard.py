"""Reads the person's lines. What arrives meanwhile is drawn above the line being typed."""

from collections.abc import Sequence
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.patch_stdout import patch_stdout

from chips_hermes.sandbox.trial.scenes import Scene
from chips_hermes.sandbox.trial.screen import Screen
from chips_hermes.sandbox.trial.seat import HELP, Seat


async def converse(seat: Seat, screen: Screen, scenes: Sequence[Scene]) -> None:
    """Returns when the person leaves. A scene's number stands for its line."""
    numbered = {str(number): scene for number, scene in enumerate(scenes, 1)}
    menu = "".join(f"{n:>2}  {scene.line:<26}{scene.shows}\n" for n, scene in numbered.items())
    opening = f"Type a number, or anything else:\n{menu}" if menu else "Type anything, or:"
    help_ = f"\n{opening}\n{HELP}\n"
    session: PromptSession[str] = PromptSession(
        lambda: seat.prompt,
        refresh_interval=0.2,
        erase_when_done=True,
        interrupt_exception=EOFError,
    )
    screen.note(help_)
    with patch_stdout(raw=True), suppress(EOFError):
        while True:
            typed = await session.prompt_async(handle_sigint=False, set_exception_handler=False)
            line = typed.strip()
            if line.lower() in ("/quit", "/exit"):
                return
            if line.lower() == "/help":
                screen.note(help_)
            elif line:
                if line in numbered and not seat.ask:
                    line = numbered[line].line
                screen.row("you", line)
                await seat.type(line)
