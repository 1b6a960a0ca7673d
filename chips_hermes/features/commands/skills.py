"""`!skills`, and `!<skill> words`: a message like any other, that brings the skill's text."""

import asyncio
from contextlib import suppress

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.commands import NEW, Call, RoomCommands
from chips_hermes.chips.text import code, plain
from chips_hermes.errors import HermesError
from chips_hermes.hermes import skills
from chips_hermes.hermes.skills import Skill
from chips_hermes.turn import invocation
from chips_hermes.turn.request import Request

_MOST_DESCRIBED = 40
_LIST_WITHIN = 10.0
_MANAGING = ("audit", "browse", "check", "inspect", "install", "search", "uninstall", "update")
_ELSEWHERE = "To find, install or remove skills, run `hermes skills` on Hermes's machine."
_UNLISTED = (
    "Hermes would not list its skills, and its files are on another machine. "
    "`!SKILL WORDS` still asks me to run one. To list them, run `hermes skills list` there."
)
_INVOKED = (
    'The message below that starts with !{command} runs your skill "{name}". Follow the skill. '
    "Any words after that are what it is to be used for."
)
_LOAD_IT = "First load it with skill_view."
_ITS_TEXT = (
    "Its text follows. Its relative paths start at {folder}. If it needs variables, settings or "
    "its other files, load it with skill_view too.\n<skill>\n{text}\n</skill>"
)
_PERHAPS = (
    'If you have a skill named "{command}", the message below runs it: load it with skill_view, '
    "and follow it. Otherwise it is an ordinary message."
)


class Skills:
    """Looks a profile's skills up when a message may name one, so a new skill works at once."""

    def __init__(
        self, conversations: Conversations, workplaces: Workplaces, commands: RoomCommands
    ) -> None:
        self._conversations, self._workplaces = conversations, workplaces
        self._commands = commands

    async def of(self, conversation: str) -> dict[str, Skill] | None:
        """Give those that can be run here, by command. None if Hermes does not say."""
        connection, table = self._workplaces.connection_in(conversation), self._commands.table
        with suppress(TimeoutError, HermesError):
            async with asyncio.timeout(_LIST_WITHIN):
                found = await skills.installed(connection.client, connection.setting("skills"))
            taken = {NEW, *(name for name, command in table.items() if command.does)}
            return {name: skill for name, skill in found.items() if name not in taken}
        return None

    async def list_them(self, call: Call) -> str:
        word = call.words.casefold()
        if word.partition(" ")[0] in _MANAGING and " " in word:
            return _ELSEWHERE
        if (found := await self.of(call.conversation)) is None:
            return _UNLISTED
        word = "" if word == "list" else word
        named = sorted(
            n for n, each in found.items() if word in f"{n} {each.description}".casefold()
        )
        if not named:
            return f"I have no skill{f' about {code(word)}' if word else 's'}. {_ELSEWHERE}"
        run_one = "To run one, send `!SKILL WORDS`."
        if len(named) > _MOST_DESCRIBED:
            names = ", ".join(code(f"!{name}") for name in named)
            search = "`!skills WORD` describes those about that word."
            return f"I have {len(named)} skills. {run_one} {search}\n\n{names}"
        lines = (f"- {code(f'!{name}')} {plain(found[name].description, 160)}" for name in named)
        return "\n".join([f"My skills. {run_one}", "", *lines])

    async def briefing(self, conversation: str, request: Request) -> list[str]:
        """Give the model each skill that a request's messages run."""
        # With words, the last message is the command that called for the others again.
        asked = request.earlier if request.words else request.messages
        names = dict.fromkeys(each.name for each in map(invocation.read, asked) if each)
        if not names:
            return []
        if (found := await self.of(conversation)) is None:
            return [_PERHAPS.format(command=name) for name in names]
        session = request.session or self._conversations[conversation].session
        return [_for_the_model(found[name], session) for name in names if name in found]


def _for_the_model(skill: Skill, session: str) -> str:
    how = _LOAD_IT
    if skill.path and (text := skills.text_of(skill, session)):
        how = _ITS_TEXT.format(folder=skill.path.parent, text=text)
    return f"{_INVOKED.format(command=skill.command, name=skill.name)} {how}"
