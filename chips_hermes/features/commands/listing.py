"""`!help`, drawn from the table of commands."""

from chips_hermes.bridge.inbound.commands import Call, RoomCommands

_NEW = "- `!new` Start afresh, without this room's earlier turns in mind."
_SKILL = "- `!SKILL WORDS` Run one of my skills on those words."
_FOOT = "Among several agents, name one first. Anything else that you write is a message."


async def show_help(commands: RoomCommands, _: Call) -> str:
    listed = (command for command in commands.table.values() if command.does)
    lines = (f"- `{f'!{each.name} {each.takes}'.strip()}` {each.does}" for each in listed)
    return "\n".join(["My commands:", "", _NEW, *lines, _SKILL, "", _FOOT])
