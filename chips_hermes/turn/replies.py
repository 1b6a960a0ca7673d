"""Makes messages of what a model said, for a turn's reply and for a reminder alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from chips_hermes.chips import text
from chips_hermes.chips.outgoing import FILES_IN_A_POST, Parcel
from chips_hermes.turn import media, splitting, unrun

_ROOM_FOR_NOTICES = 16_000  # A file that fails later is named in its post's words.
_REFUSALS_TOLD = 20

# For each mention: its file, why that is refused, or None if it named none.
Found = Sequence[Parcel | str | None]


@dataclass(frozen=True)
class Reply:
    """What is ready to be posted."""

    parts: tuple[str, ...] = ()
    parcels: tuple[Parcel, ...] = ()
    refusals: tuple[str, ...] = ()  # They are among the words too.
    held_a_call: bool = False  # The run's last words are left out, as `unrun` explains.

    def messages(self) -> list[tuple[str, tuple[Parcel, ...] | None]]:
        """Give each message's words and files. Files follow the last of the words."""
        starts = range(0, len(self.parcels), FILES_IN_A_POST)
        batches = [self.parcels[start : start + FILES_IN_A_POST] for start in starts]
        is_full = text.units("".join(self.parts[-1:])) > text.MESSAGE_LIMIT - _ROOM_FOR_NOTICES
        without_files = len(self.parts) if is_full else max(len(self.parts) - 1, 0)
        files = [*[None] * without_files, *batches]
        return [(part or "", batch) for part, batch in zip_longest(self.parts, files)]


def is_plain(said: str) -> bool:
    """Say whether `compose` takes these words as they are, at once and with no parser."""
    fits = text.units(said[: text.MESSAGE_LIMIT + 1]) <= text.MESSAGE_LIMIT
    return fits and not (media.may_name_files(said) or unrun.may_hold_a_call(said))


def compose(said: str, mentions: Sequence[media.Mention] = (), found: Found = ()) -> Reply:
    """Put files in place of their mentions, and split the words. A long text needs a thread."""
    pairs = zip(mentions, found, strict=True)
    words = media.without(said, [each for each, file in pairs if file or not each.paths])
    parcels = {each.source: each for each in found if isinstance(each, Parcel)}
    refusals = dict.fromkeys(each for each in found if isinstance(each, str))
    if text.is_pass(words) and (parcels or refusals):
        words = ""
    words = text.clean("\n\n".join(filter(None, [words.strip("\n"), *refusals])))
    parts = splitting.split(words, text.MESSAGE_LIMIT)
    return Reply(tuple(parts), tuple(parcels.values()), tuple(refusals))


def refusal(name: str, why: str) -> str:
    return f"{text.file_name(name)} was not sent: {why}"


def note_on(refusals: Sequence[str]) -> str:
    """Word, for the model, what the room was told of its files."""
    lines = ["The room did not get every file that you named, and was told:"]
    lines += [f"> {text.one_line(each)}" for each in refusals[:_REFUSALS_TOLD]]
    if more := len(refusals[_REFUSALS_TOLD:]):
        lines.append(f"It was told the same of {more} more.")
    return "\n".join(lines)
