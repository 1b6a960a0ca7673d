"""`!help`, drawn from the table of commands, and how an answer shows anyone's text."""

import re

from chips_hermes.bridge.inbound.commands import Call, RoomCommands
from chips_hermes.chips.text import in_brief

_NEW = "- `!new` Start afresh, without this room's earlier turns in mind."
_SKILL = "- `!SKILL WORDS` Run one of my skills on those words."
_FOOT = "Among several agents, name one first. Anything else that you write is a message."


async def show_help(commands: RoomCommands, _: Call) -> str:
    listed = (command for command in commands.table.values() if command.does)
    lines = (f"- `{f'!{each.name} {each.takes}'.strip()}` {each.does}" for each in listed)
    return "\n".join(["My commands:", "", _NEW, *lines, _SKILL, "", _FOOT])


def code(text: object) -> str:
    """Show a name or a path as it is. It addresses nobody."""
    shown = in_brief(str(text), 300).replace("`", "'").replace("@", "＠")
    return f"`{shown}`"


def plain(text: str, limit: int) -> str:
    """Show a line of anyone's prose, in which nothing is Markdown or a mention."""
    return re.sub(r"[\\`*_\[\]<>]", r"\\\g<0>", in_brief(text, limit)).replace("@", "＠")
