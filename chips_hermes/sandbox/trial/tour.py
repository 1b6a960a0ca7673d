"""Plays scenes as a person would, and fails if one does not end as it should."""

from collections.abc import Iterable

from chips_hermes.errors import BridgeError
from chips_hermes.features.projects import git
from chips_hermes.sandbox.chips import Message, Run
from chips_hermes.sandbox.trial.scenes import SCENES, Scene
from chips_hermes.sandbox.trial.screen import Screen, Transcript
from chips_hermes.sandbox.trial.seat import Seat


async def play(
    seat: Seat, screen: Screen, transcript: Transcript, scenes: Iterable[Scene] = SCENES
) -> None:
    async def type_(line: str) -> None:
        transcript.catch_up()
        screen.row("you", line)
        await seat.type(line)

    async def converse(scene: Scene) -> None:
        room = seat.room
        runs_before, posts_before = len(room.runs), len(room.replies)

        def is_over() -> bool:
            ended_badly = any(run.state != "done" for run in room.runs[runs_before:])
            return not room.live_runs and (ended_badly or len(room.replies) > posts_before)

        def asks() -> bool:
            # A workflow's run ends just after its gate's card, and that is drawn before the answer.
            return seat.ask is not None and (not scene.line.startswith("!") or not room.live_runs)

        await type_(scene.line)
        if scene.answer:
            await room.until(lambda: asks() or is_over(), wanted="a card or a question")
            if not seat.ask:
                errors = "".join(run.error for run in room.runs[runs_before:])
                raise _went_wrong(scene, errors or "nothing was asked.")
            await type_(scene.answer)
        if scene.stop:
            run = await room.until(lambda: room.runs[runs_before:], wanted="a turn")
            await run[0].step_started()
            await type_("/stop")
        await room.until(is_over, wanted="the scene to end")
        if fault := _fault(scene, room.runs[runs_before:], room.replies[posts_before:]):
            raise _went_wrong(scene, fault)

    for scene in scenes:
        screen.note(f"\n== {scene.shows}")
        try:
            if scene.pushes and (why := await git.why_unusable()):
                screen.note(f"This scene is left out. {why}")
            elif scene.line.startswith("/"):
                await type_(scene.line)
            else:
                await converse(scene)
        finally:
            transcript.catch_up()


def _fault(scene: Scene, runs: list[Run], posts: list[Message]) -> str:
    """Say how a scene's end differs from the one that it should have."""
    files = sum(len(post.files) for post in posts)
    if errors := "".join(run.error for run in runs):
        return errors
    if files != scene.files:
        return f"{files} files came back."
    if scene.pushes and not any(post.change for post in posts):
        return "nothing was pushed."
    if scene.says not in "\n".join(post.text for post in posts):
        return f'the answer lacks "{scene.says}".'
    return ""


def _went_wrong(scene: Scene, how: str) -> BridgeError:
    return BridgeError(
        f'The tour went wrong at "{scene.line}": {how}',
        "If HERMES_BIN is set, unset it and try again. If not, report this with the lines above.",
    )
