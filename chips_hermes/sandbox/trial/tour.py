"""Plays every scene as a person would, and fails if one does not end as it should."""

from chips_hermes.errors import BridgeError
from chips_hermes.sandbox.chips import Run
from chips_hermes.sandbox.trial.scenes import SCENES, Scene
from chips_hermes.sandbox.trial.screen import Screen, Transcript
from chips_hermes.sandbox.trial.seat import Seat


async def play(seat: Seat, screen: Screen, transcript: Transcript) -> None:
    async def type_(line: str) -> None:
        transcript.catch_up()
        screen.row("you", line)
        await seat.type(line)

    async def follow(scene: Scene, run: Run) -> None:
        if scene.answer:
            await seat.room.until(lambda: seat.ask or run.ended_at, wanted="a card or a question")
            if not seat.ask:
                raise _went_wrong(scene, run.error or "nothing was asked.")
            await type_(scene.answer)
        if scene.stop:
            await run.step_started()
            await type_("/stop")
        await run.ended()
        if run.state == "failed" or len(run.files) != scene.files:
            raise _went_wrong(scene, run.error or f"{len(run.files)} files came back.")

    for scene in SCENES:
        screen.note(f"\n== {scene.shows}")
        await type_(scene.line)
        if scene.script:
            await follow(scene, await seat.room.next_run())
        transcript.catch_up()
    screen.note("\nThat was the tour. Run this in a terminal to type for yourself.")


def _went_wrong(scene: Scene, how: str) -> BridgeError:
    return BridgeError(
        f'The tour went wrong at "{scene.line}": {how}',
        "If HERMES_BIN is set, unset it and try again. If not, report this with the lines above.",
    )
