"""Starts a room's project, for `!project` and for the model's `project_start`."""

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.commands import Call
from chips_hermes.bridge.plugin_host.tools import Answer, Arguments, ToolCall
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.errors import BridgeError
from chips_hermes.features.projects import remote, wording
from chips_hermes.features.projects.discovery import Discovery
from chips_hermes.features.projects.pulling import Puller
from chips_hermes.features.projects.records import Project
from chips_hermes.store.table import Table

_NONE = "This room has no project. Send `!project start`, and I keep its work in one."
_STARTED = "From my next turn on I work in this room's project, and push what I change there."


class Starter:
    """Gives an agent a clone of a project that is still empty. Its first push starts that."""

    def __init__(
        self,
        chips: ChipsLink,
        conversations: Conversations,
        projects: Table[Project],
        discovery: Discovery,
        puller: Puller,
    ) -> None:
        self._chips, self._conversations, self._projects = chips, conversations, projects
        self._discovery, self._puller = discovery, puller

    async def command(self, call: Call) -> str:
        if call.words not in ("", "start"):
            raise BridgeError("`!project` takes no such words.", "Send it alone, or with `start`.")
        await self._ask(call.conversation, start=bool(call.words))
        if call.words:
            return _STARTED
        project = self._projects[call.conversation]
        if not project.exists:
            return _NONE
        state = wording.listed(project.told) if project.told else ""
        return f"This room has a project, which I pull and push at each turn. {state}".strip()

    async def tool(self, call: ToolCall, _: Arguments) -> Answer:
        chat = self._conversations.room_of(call.conversation)
        await self._ask(chat, start=True)
        has_clone = self._projects[chat].clone
        news = [] if has_clone else await self._puller.briefing(call.conversation)
        about = self._puller.instructions(call.conversation)
        return {"ok": True, "about": "\n\n".join([about, *news])}

    async def _ask(self, conversation: str, *, start: bool) -> None:
        """Learn anew whether the room has one. Raises if the agent could not work on it."""
        await self._discovery.check_git()
        if obstacle := self._discovery.obstacle(conversation):
            raise obstacle
        if address := self._discovery.address(conversation):
            exists = await remote.has_commits(self._chips.api, address)
            self._discovery.note(conversation, exists=exists or start)
