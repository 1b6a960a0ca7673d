"""The tool `room_search`. Unless it is held to one room, Chips searches all the harness's."""

from typing import Annotated, Any
from urllib.parse import urlencode

from pydantic import Field, StringConstraints

from chips_hermes.base.wire import Tolerant
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.plugin_host.tools import Answer, Arguments, ToolCall
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError

_MOST = 25
_MARKS = str.maketrans({"\ue000": "**", "\ue001": "**"})


class Search(Arguments):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class _Hit(Tolerant):
    kind: str = ""
    space_id: str = ""
    at: str = ""
    snippet: str = ""
    author_id: str = ""


class _Page(Tolerant):
    hits: tuple[_Hit, ...] = Field(default=())
    next_cursor: str | None = None


async def search(chips: ChipsLink, directory: Directory, call: ToolCall, asked: Search) -> Answer:
    conversation = directory.conversations[call.conversation]
    if conversation.callers:
        raise BridgeError(
            "This task came from another room, which must not read this one.",
            "Work from the task's own words.",
        )
    query = urlencode({"q": asked.query, "space_id": conversation.space, "limit": _MOST})
    page = _Page.model_validate(await chips.api.call("GET", f"/v1/search?{query}"))
    names = {member.participant_id: member.name for member in conversation.members}
    found: dict[tuple[str, str], dict[str, Any]] = {}  # A reply is found again as its summary.
    for hit in page.hits:
        if hit.space_id == conversation.space:
            words = in_brief(hit.snippet.translate(_MARKS), 500)
            who = "a step" if hit.kind == "receipt" else names.get(hit.author_id, "someone")
            found.setdefault((who, words), {"at": hit.at, "from": who, "text": words})
    return {"ok": True, "hits": list(found.values()), "more": page.next_cursor is not None}
