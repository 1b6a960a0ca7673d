"""Works out all that a run said, from its stream and, where that leaves doubt, its session."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from chips_hermes.hermes import asides, history, markers
from chips_hermes.hermes.events import Ended
from chips_hermes.hermes.sessions import Message

LONGEST_ANSWER = 8_000_000


class Speech:
    """What one run's model was seen to write. None of it is shown, since it may be the answer."""

    def __init__(self) -> None:
        self.saw_start = False
        self._has_gap = False
        self._deltas: list[str] = []  # Since the last tool call.
        self._length = 0
        self._message = slice(0, 0)  # The deltas of the newest message that is whole.
        self._asides: list[asides.Aside] = []
        self._saw_answer = False  # The run's last words were seen to be written to their end.

    def on_gap(self) -> None:
        self._has_gap = True

    def on_delta(self, delta: object) -> None:
        if isinstance(delta, str) and self._length < LONGEST_ANSWER:
            self._deltas.append(delta)
            self._length += len(delta)

    def on_whole_message(self) -> None:
        """Note that Hermes repeated a message's start, as it does for all but one that is cut."""
        self._message = slice(self._message.stop, len(self._deltas))

    def on_call(self, tool: str) -> None:
        words = "" if self._has_gap else "".join(self._deltas).strip()
        self._asides.append(asides.Aside(words, [tool]))
        self._deltas, self._length, self._message = [], 0, slice(0, 0)

    def last_words(self, ended: Ended) -> str:
        """Hold the output of the stream's last event against what the model wrote."""
        if self._has_gap or ended.status != "completed":
            return ended.output
        written = "".join(self._deltas[self._message]).strip()
        if written and self._message.stop == len(self._deltas):
            words, footer = markers.split_footer(ended.output)
            # Hermes takes out a call that is written as words, and leaves the claim that it ran.
            if markers.CALL_MARKUP.search(written):
                self._saw_answer = True
                return f"{written}\n\n{footer}".strip()
            self._saw_answer = words.strip() in written
        return ended.output if ended.output or ended.error else "".join(self._deltas).strip()

    async def complete(
        self, ended: Ended, read_session: Callable[[], Awaitable[Sequence[Message]]]
    ) -> Ended:
        """Add to an ending the answers that came earlier, and mend what Hermes calls complete."""
        tools = [tool for aside in self._asides for tool in aside.tools]
        may_have_made_files = not {*asides.MAKERS, asides.WRAPPER}.isdisjoint(tools)
        is_doubtful = ended.status == "completed" and not self._saw_answer
        seen_whole = self.saw_start and not self._has_gap
        if seen_whole and not (is_doubtful or may_have_made_files or await self._answers(ended)):
            return ended
        messages = await read_session() if ended.status != "unknown" else []
        if is_doubtful and history.ends_empty(messages):
            # The output is Hermes's own words for an empty answer, in the user's language.
            ended = ended.model_copy(update={"output": ""})
        elif ended.status == "completed" and history.ends_cut_off(messages):
            ended = ended.model_copy(update={"status": "failed"})
        earlier = await asyncio.to_thread(asides.before, messages, ended.output)
        if not earlier and len(history.tool_results(messages)) < len(tools):
            earlier = await self._answers(ended)  # The session was not read, or was compacted.
        last = (asides.in_session(messages) or self._asides)[-1:]
        is_empty = ended.status == "completed" and not ended.output.strip()
        if is_empty and earlier and last and earlier[-1] in last[0].words:
            # It answered beside its last call, and had nothing to add.
            ended = ended.model_copy(update={"output": earlier.pop(), "error": ""})
        return ended.model_copy(update={"earlier": tuple(earlier)})

    async def _answers(self, ended: Ended) -> list[str]:
        if not any(aside.words for aside in self._asides):
            return []
        return await asyncio.to_thread(asides.answers, self._asides, ended.output)
