"""The commands of Hermes's own chats that a room does not have, and where each is done."""

from chips_hermes.bridge.inbound.commands import Call
from chips_hermes.features.commands.skills import Skills
from chips_hermes.turn.request import Request

_IN_A_TERMINAL = "Run `hermes` in a terminal on Hermes's machine, and type `/{name}` there."
_ITS_OWN_COMMAND = "Run `hermes {name}` on Hermes's machine."
# The names of 0.19 and 0.22, with their aliases.
_PLACES = {
    "reset clear": "Send `!new` to start afresh.",
    "compact": "Send `!compress`.",
    "commands start palette": "Send `!help` for my commands, and `!skills` for my skills.",
    "context ctx": "Send `!usage` to see how full my context window is.",
    "version v profile whoami agents tasks": "Send `!status` to see what I run on and am doing.",
    "reasoning": "Send `!model NAME EFFORT`, or pick the effort on my page in Chips.",
    "stop": "Press Stop on the turn, or send Chips's own `/stop`.",
    "pause": "Press Pause on the turn, or send Chips's own `/pause`.",
    "steer s": "Send Chips's own `/steer WORDS` while I work.",
    "queue q": "Just send the message. It waits until I have finished.",
    "approve deny": "Answer the card in this room.",
    "yolo approvals": "Run `hermes config edit` on Hermes's machine, and set `approvals.mode`.",
    "title": "Send Chips's own `/title WORDS` to name this room.",
    "branch fork": "Fork me in Chips, which makes a copy that has this conversation.",
    "background bg btw": "Open another room in Chips for work on the side.",
    "undo": "A turn cannot be taken back here. Send `!retry` for another try, or `!new`.",
    "personality": "Edit SOUL.md on my page in Chips.",
    "memory": "My notes are on my page in Chips.",
    "heartbeat hb": "Set my heartbeat on my page in Chips.",
    "cron loop proactive": "Ask me for a reminder or a repeating job in your own words.",
    "image paste": "Attach the picture to a message.",
    "restart": "Run `chips-hermes gateway restart` on Hermes's machine.",
    "reload-skills": "A new skill can be run here at once. Send `!skills` to list them.",
    "sethome set-home topic platform": "It is for Hermes's other chat apps, and has no use here.",
    "config tools plugins sessions insights kanban curator bundles update debug": (
        _ITS_OWN_COMMAND
    ),
    "battery blueprint bp browser busy codex-runtime compose copy diff egress exit export fast "
    "focus footer gateway generate-pet goal handoff hatch history import indicator init journey "
    "learn learning login memory-graph moa pet plan platforms prompt quit redraw refine reload "
    "reload-mcp resume review rollback save sb skin snap snapshot statusbar subgoal subscription "
    "suggest suggestions timestamps toolsets topup ts upgrade verbose voice wake worktree": (
        _IN_A_TERMINAL
    ),
}
ADVICE = {name: advice for names, advice in _PLACES.items() for name in names.split()}


async def tell(skills: Skills, call: Call) -> str | Request:
    """Say where it is done. A skill of that name runs, since not every release has each command."""
    if call.name in (await skills.of(call.conversation) or ()):
        return call.request
    advice = ADVICE[call.name].format(name=call.name)
    as_words = " If you meant it as a message, send it without the first character."
    return f"`/{call.name}` is a command of Hermes's own, which I do not run here. {advice}" + (
        as_words if call.words else ""
    )
