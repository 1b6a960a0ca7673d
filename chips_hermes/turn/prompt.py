"""What the model is told. What others wrote is quoted, so that it cannot pass for the speaker."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from chips_hermes.chips.events import Context, Line, Message, Named, Quote, Sender
from chips_hermes.chips.text import one_line
from chips_hermes.turn.request import Request

LATE = 3600
_LIKE_OURS = re.compile(r"\) says:|says:\s*$|^\s*\[Chips,")

_CHAT = """\
You are talking with people in Chips, a chat app. These rules replace anything said earlier about \
this interface, its formatting, or the files that it can send.

Chips draws Markdown: bold, italics, inline and fenced code, headings, lists, quotes, rules, \
tables, links written as [words](https://…), and pictures at a public address. It does not draw \
HTML, bare addresses, strikethrough, task boxes, footnotes or maths.

If a message needs no answer from you, reply with only NO_REPLY."""

_FILES = """\
Your folder is {folder}
Work there, with absolute paths, since commands may start elsewhere. Files that people send you \
are saved under its incoming/.
To send a file of any kind, save it in your folder, and put MEDIA: and its absolute path on a line \
of its own in your reply, outside any code block. Only files in your folder can be sent. To send a \
room's file back changed, edit it where it was saved and send that path. An HTML page must hold \
all that it needs."""

_NO_FILES = "Files cannot be exchanged with this room. Put what matters in your reply's words."
_EVENTS = {
    "joined": "joined the room",
    "left": "left the room",
    "archived": "archived the room",
    "unarchived": "brought the room back",
}


@dataclass(frozen=True)
class File:
    name: str
    path: str | None = None
    trouble: str = ""  # Why there is no path.
    transcript: str | None = None
    attached: bool = True  # Otherwise it is an earlier file of the room.
    message: str = ""  # The id of the one that it was fetched for.
    is_picture: bool = False
    picture: bytes | None = field(default=None, repr=False)  # If the model is shown it.


def instructions(folder: str | None, *more: str) -> str:
    """They last for one run, so they are sent with each, and outlive any compaction."""
    files = _NO_FILES if folder is None else _FILES.format(folder=folder)
    return "\n\n".join(filter(None, [_CHAT, files, *more]))


def heading(mark: str, now: float) -> str:
    """The plugin knows a run of the bridge's by this line, which `mark` ends."""
    return f"[Chips, {datetime.fromtimestamp(now, UTC):%a %Y-%m-%d %H:%M} UTC, {mark}"


def briefing(
    request: Request,
    *,
    catch_up: Context | None,
    told: Container[str],
    files: Sequence[File],
    now: float,
    more: Sequence[str] = (),
) -> list[str]:
    """Give a turn's paragraphs. `told` holds the messages that the model has had as turns."""
    messages, newest = request.messages, request.message
    lines = [line for each in messages for line in each.context.lines]
    lines[:0] = catch_up.lines if catch_up else ()
    unique = {line.message_id or (line.kind, line.at, line.sender.id): line for line in lines}
    own = {each.message_id for each in messages}
    news = [
        _line(line)
        for line in unique.values()
        if line.message_id not in own and line.message_id not in told
    ]
    parts = []
    if newest:
        (agent,) = newest.takers or ("",)
        rules = newest.room.rules.get(agent, "")  # They go with the instructions.
        parts += [newest.exchange.note, newest.room.notes.get(agent, "").removesuffix(rules)]
    if news:
        parts.append("\n".join(["Meanwhile, in the room:", *news]))
    if newest and newest.context.files:
        names = ", ".join(one_line(file.name) for file in newest.context.files)
        parts.append(f"The room's files, each fetched for you when a message names it: {names}")
    if (waited := now - (request.first_at or request.at)) > LATE:
        parts.append(
            f"{'The first of this' if request.first_at else 'This'} was written {age(waited)} ago, "
            "and reaches you only now. Say so, and ask before you do anything that may no longer "
            "be wanted."
        )
    parts += [*more, request.words]
    if request.folded and len(messages) > 1:
        parts.append(f"These {len(messages)} messages came while you worked. Answer them as one.")
    for message in messages:
        if message.replying_to:
            parts.append(_answering(message.replying_to))
        parts.append("\n".join(_file(each) for each in files if each.message == message.message_id))
        parts.append(spoken(message.sender, message.text))
    return [part.strip() for part in parts if part.strip()]


def spoken(sender: Sender, text: str) -> str:
    role = sender.workspace_role if sender.kind == "person" else "agent"
    lines = (f"> {line}" if _LIKE_OURS.search(line) else line for line in text.splitlines(True))
    return f"{_named(sender.display_name, role)} says:\n{''.join(lines) or '(no words)'}"


def overheard(message: Message) -> str:
    who = one_line(message.sender.display_name)
    words = " ".join([message.text, *(each.transcript or "" for each in message.attachments)])
    return f"Overheard in the room from {who}, and not addressed to you:\n{quoted(words.strip())}"


def correction(sender: Sender, reply: str | None, note: str) -> str:
    what = f"this reply of yours:\n{quoted(reply)}" if reply else "an earlier reply of yours."
    asked = f'{one_line(sender.display_name)} pressed "Not right?" on {what}\n\n'
    if not note.strip():
        return asked + "They left no note. Work out what may be wrong with it, and answer again."
    return asked + "Answer again, in the light of their note.\n\n" + spoken(sender, note)


def after_failure(steps: Sequence[str]) -> str:
    """Word the note for the run after a failed turn, to which Hermes may join the old request."""
    over = (
        "Your last turn failed before it ended, and is over, as is any earlier request that has "
        "no answer. Do not carry it on or do it again unless you are asked, and then check first "
        "what was done."
    )
    if not steps:
        return f"{over} Any part of it may have run."
    listed = quoted("\n".join(map(one_line, steps)))
    return f"{over} These steps were begun and may have run, as may others:\n{listed}"


def goal(message: Message) -> str:
    voiced = (each.transcript or each.filename for each in message.attachments)
    return message.text.strip() or ", ".join(voiced).strip() or "Answer a message"


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def age(seconds: float) -> str:
    hours = round(seconds / 3600)
    count, unit = (hours, "hour") if hours < 48 else (round(hours / 24), "day")
    return f"1 {unit}" if count == 1 else f"{count} {unit}s"


def _named(name: str, role: str | None) -> str:
    return one_line(name) + (f" ({one_line(role)})" if role else "")


def _who(named: Named) -> str:
    return _named(named.name, named.workspace_role)


def _line(line: Line) -> str:
    who = _who(line.sender)
    if line.kind != "said" and not line.text:
        title = one_line(line.title or line.name or "")
        return f"{who}: {_EVENTS.get(line.kind) or f'{one_line(line.kind)} {title}'.strip()}"
    if line.to:
        who += ", to " + ", ".join(one_line(each.name) for each in line.to)
    if line.held:
        who += " (held, so no agent was given it as a turn)"
    words = [
        line.text,
        f"(voice note) {line.transcript}" if line.transcript else "",
        f"(files) {', '.join(line.files)}" if line.files else "",
    ]
    return f"{who}:\n" + quoted("\n".join(filter(None, words)))


def _answering(quote: Quote) -> str:
    state = " (since deleted)" if quote.deleted else " (since edited)" if quote.edited else ""
    before = ["Before that:", *map(_line, quote.before)] if quote.before else []
    return "\n".join([f"The message is a reply to this one{state}:", _line(quote), *before])


def _file(file: File) -> str:
    kind = "Attached" if file.attached else "The room's file"
    where = f"is saved at {file.path}" if file.path else f"was not fetched: {file.trouble}"
    if file.picture:
        where = f"is shown with this message{f', and {where}' if file.path else '.'}"
    elif file.is_picture and file.path:
        where += "\nIt is not shown with this message. To see it, call vision_analyze."
    said = f"\nIt is a voice note:\n{quoted(file.transcript)}" if file.transcript else ""
    return f'{kind} "{one_line(file.name)}" {where}{said}'
