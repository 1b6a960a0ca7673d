"""What becomes of agents and rooms: asked for, copied, archived and deleted.

Leaving a room puts its session away. A session is destroyed only where Chips told the harness's
owner that it would be. Nothing here ever touches a folder or a profile.
"""

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.features.lifecycle.claims import CLAIMS, Claims
from chips_hermes.features.lifecycle.cleanup import Cleanup
from chips_hermes.features.lifecycle.fork import COPIES, SessionCopies
from chips_hermes.features.lifecycle.register import NewAgents

TABLES = (CLAIMS, COPIES)


def setup(context: FeatureContext) -> None:
    runtime, directory, workplaces = context.runtime, context.directory, context.workplaces
    claims = Claims(runtime, context.chips, directory, context.router)
    copies = SessionCopies(runtime, directory, workplaces)
    cleanup = Cleanup(
        runtime,
        context.housekeeping,
        directory,
        workplaces,
        context.history,
        context.spool,
        context.turns,
        claims,
        copies,
    )
    cleanup.listen(context.router)
    NewAgents(runtime, context.chips, directory, copies).listen(context.router)
