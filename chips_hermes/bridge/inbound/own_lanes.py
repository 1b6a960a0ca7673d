"""What Chips says of the lanes that the bridge works itself."""

from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.lanes import Lanes, own_lane
from chips_hermes.chips import events


class OwnLanes:
    """Gives each event of such a lane its local run id, before any handler sees it."""

    def __init__(self, lanes: Lanes, router: Router) -> None:
        self._lanes, self._router = lanes, router
        router.translate = self._translate
        router.on(events.RunRequested, self._on_requested)
        router.on(events.Cancel, self._on_cancel)

    def _translate(self, event: events.Event) -> events.Event:
        if not event.run_id or isinstance(event, events.RunRequested | events.Message):
            return event
        ask = getattr(event, "approval_id", None) or getattr(event, "ask_id", None)
        local = self._lanes.as_the_bridge_knows(event.run_id, ask)
        return event.model_copy(update={"run_id": local})

    def _on_requested(self, event: events.RunRequested) -> None:
        self._lanes.routed(event.lane_id, event.run_id, event.space_id)

    def _on_cancel(self, cancel: events.Cancel) -> None:
        """Send no more on a cancelled lane. Chips itself cancels those that it routed under it."""
        if lane := self._lanes.get(own_lane(cancel.run_id)):
            lane.cancelled = True
            self._lanes.put(lane.id, lane)
        for inner in self._lanes.where("lead", cancel.run_id):
            if inner.local and not (inner.run or inner.cancelled):
                self._router.route(cancel.model_copy(update={"run_id": inner.local}))
