"""Names the turns that a deed would end or interrupt, and refuses it until they are accepted."""

from collections.abc import Collection

from pydantic import BaseModel

from chips_hermes.base.display import quoted
from chips_hermes.base.paths import Paths
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.machine.bridge import Deed
from chips_hermes.service import installed
from chips_hermes.startup import going, running_bridge
from chips_hermes.startup.going import NamedTurn

_ALWAYS_ASKED = ("bridge.stop", "bridge.restart", "gateway.stop", "gateway.restart")
_UNNAMED = "unnamed"
_IN_AN_ERROR = 5


class Stakes(BaseModel):
    turns: list[NamedTurn]
    has_unnamed: bool  # There may be turns beside these.
    marks: list[str]  # Sent back as `accepted`, they say that a person has seen this.

    def require(self, accepted: Collection[str]) -> None:
        """Refuse unless all of this was accepted. A turn that has ended since is no obstacle."""
        if set(self.marks) <= set(accepted):
            return
        named = [f"{turn.agent}: {quoted(turn.goal)}" for turn in self.turns[:_IN_AN_ERROR]]
        raise Refusal(
            "unconfirmed",
            f"This needs a yes. Turns that are going: {', '.join(named) or 'none that is known'}.",
            'Show what GET /api/overview/stakes gives, and send its "marks" as "accepted".',
            409,
        )


def of(paths: Paths, deed: Deed, gateways: Collection[str] = ()) -> Stakes:
    """Find what is at stake. `gateways` are those that the deed stops, if it stops any."""
    on_gateways = deed in ("gateway.stop", "gateway.restart", "setup")
    if deed in ("bridge.start", "gateway.start") or (on_gateways and not gateways):
        return Stakes(turns=[], has_unnamed=False, marks=[])
    reports = [running_bridge.report(paths)]
    other = installed.kept_config()
    if deed in ("keep", "join") and other and other != paths.config:
        reports.append(running_bridge.report(Paths.of(other)))  # There is only one service.
    only = gateways if on_gateways else None
    turns = [turn for report in reports for turn in going.turns(report, only)]
    has_unnamed = any(report["state_error"] or going.unnamed(report) for report in reports)
    marks = [turn.id for turn in turns]
    if has_unnamed:
        marks.append(_UNNAMED)
    if deed in _ALWAYS_ASKED:
        marks.append(deed)
    return Stakes(turns=turns, has_unnamed=has_unnamed, marks=marks)
