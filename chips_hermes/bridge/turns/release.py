"""Ends the runs that turns have left behind, once Hermes answers.

Such a run would work on unseen, or keep a thread at an ask that nobody hears. A Hermes that keeps
runs past its restart also holds up the session for it.
"""

from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.hermes import runs

_LOOK_AGAIN = 3.0


class Release(Task):
    kind = "turns.release"
    work = "Clearing an unfinished turn out of Hermes"
    conversation: str
    run: str


def setup(runtime: Runtime, workplaces: Workplaces) -> None:
    async def release(task: Release) -> float | None:
        connection = workplaces.connection_in(task.conversation)
        async with connection.task_slots:
            over = await runs.release(connection.client, task.run)
        return None if over else runtime.clock.now() + _LOOK_AGAIN

    runtime.tasks.register(Release, release)
