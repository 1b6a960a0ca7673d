"""Draws a room's events. Whatever a model or a tool wrote stays text, right of the labels."""

import os
import shutil
import sys
import textwrap
import unicodedata
from functools import partial
from pathlib import Path

from chips_hermes.sandbox.chips import Attachment, Card, Chips, Message, Question, Run
from chips_hermes.sandbox.chips.wire import Json

_LABELS = 10
_PREVIEW_BYTES, _PREVIEW_LINES = 2000, 8
_BOLD, _DIM, _RED, _GREEN, _YELLOW = "1", "2", "31", "32", "33"
# Controls, halves of a surrogate pair, line separators, and what reverses the order of text.
_UNSAFE_KINDS = {"Cc", "Cs", "Zl", "Zp"}
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def harmless(line: str) -> str:
    """One line, with all that a terminal would obey spelt out, as in \\x1b."""
    return "".join(
        each.encode("unicode_escape").decode()
        if unicodedata.category(each) in _UNSAFE_KINDS
        or unicodedata.bidirectional(each) in _UNSAFE_DIRECTIONS
        else each
        for each in line
    )


class Screen:
    def __init__(self) -> None:
        self._terminal = sys.stdout.isatty()
        self._colour = (
            self._terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )

    def note(self, text: str) -> None:
        """Words of `try` itself."""
        print("\n".join(self._lines(text, 0)), flush=True)

    def row(self, label: str, text: str, style: str = _BOLD, *, wrap: bool = True) -> None:
        label = f"{harmless(label)[: _LABELS - 1]:<{_LABELS}}"
        if self._colour:
            label = f"\x1b[{style}m{label}\x1b[0m"
        lines = self._lines(text, _LABELS) if wrap else [harmless(text)]
        print(label + f"\n{'':{_LABELS}}".join(lines), flush=True)

    def _lines(self, text: str, indent: int) -> list[str]:
        lines = [harmless(each.expandtabs(4)) for each in text.replace("\r\n", "\n").split("\n")]
        if not self._terminal:
            return lines
        width = max(shutil.get_terminal_size().columns - indent - 1, 20)
        wrapper = textwrap.TextWrapper(width, break_on_hyphens=False)
        return [part for line in lines for part in wrapper.wrap(line) or [""]]


class Transcript:
    """Follows `chips`. Each file that an agent sends is saved under `received`."""

    def __init__(self, screen: Screen, chips: Chips, received: Path) -> None:
        self._screen = screen
        self._workspace = chips.workspace
        self._received = received
        self._drawn = 0

    def catch_up(self) -> None:
        while self._drawn < len(self._workspace.log):
            self._drawn += 1
            self._draw(self._workspace.log[self._drawn - 1])

    def _draw(self, event: Json) -> None:
        workspace = self._workspace
        if event["type"] == "message.post":
            message = workspace.messages["msg" + event["id"].removeprefix("evt")]
            if message.by.kind != "person":
                self._message(message)
        elif event["type"] == "project.changed":
            files = "".join(f"\n{_changed(file)}" for file in event["files"])
            self._screen.row("project", f"Commit {event['after'][:7]}: {event['message']}{files}")
        elif run := workspace.runs.get(event.get("run_id", "")):
            self._of_run(run, event)

    def _of_run(self, run: Run, event: Json) -> None:
        row = partial(self._row_of, run)
        match event["type"]:
            case "run.requested":
                name = event.get("label") or run.agent.name
                self._screen.row("lane", f"{name}: {event['goal']}")
            case "run.plan":
                row("plan", "\n".join(f"[ ] {item['title']}" for item in event["plan"]), _DIM)
            case "run.status":
                row("thinking", event["verb_phrase"], _DIM)
            case "step.log":
                self._step(run, event)
            case "approval.request":
                self._card(self._workspace.cards[event["approval_id"]])
            case "approval.resolved":
                row("card", event["decision"].capitalize() + ".", _YELLOW)
            case "question.ask":
                self._question(self._workspace.questions[event["ask_id"]])
            case "question.answered":
                row("question", "Time ran out." if event["timed_out"] else "Answered.", _YELLOW)
            case "run.completed":
                row("done", _outcome(run), _GREEN)
            case "run.failed":
                row("failed", run.error, _RED)
            case "run.cancel":
                row("stopped", "The turn was stopped.", _RED)

    def _step(self, run: Run, event: Json) -> None:
        step = next(each for each in run.steps if each.id == event["step_id"])
        title, summary = step.title or step.tool, event.get("summary")
        words = f"{title} ({summary})" if summary else title
        error = f"\n{event['error']}" if event.get("error") else ""
        if step.planned and event["status"] == "done":
            self._row_of(run, "plan", f"[x] {words}", _DIM)
        else:
            style = _RED if event["status"] == "failed" else _DIM
            self._row_of(run, "step", f"{event['status']}: {words}{error}", style)

    def _row_of(self, run: Run, label: str, text: str, style: str) -> None:
        """Draw a row of a run. A lane's are set in, apart from those of its lead."""
        self._screen.row(f"|{label}" if run.lane else label, text, style)

    def _card(self, card: Card) -> None:
        command = [card.command] if card.command and card.command not in card.text else []
        risk = [f"Risk: {', '.join(card.risk)}"] if card.risk else []
        self._screen.row("card", "\n".join([card.text, *command, *risk]), _YELLOW)

    def _question(self, ask: Question) -> None:
        for question in ask.questions:
            lines = [question["prompt"]]
            for number, option in enumerate(question["options"], 1):
                about = f": {option['description']}" if option.get("description") else ""
                lines.append(f"  {number}  {option['label']}{about}")
            self._screen.row("question", "\n".join(lines), _YELLOW)

    def _message(self, message: Message) -> None:
        if message.text:
            self._screen.row(message.by.name, message.text)
        for file in message.files:
            self._screen.row("file", f"{file.filename}, {file.byte_size:,} bytes{_preview(file)}")
            try:
                self._screen.row("saved", str(self._save(file)), _DIM, wrap=False)
            except OSError as error:
                self._screen.row("not saved", f"{self._received}: {error.strerror}", _RED)

    def _save(self, file: Attachment) -> Path:
        number = 1
        while (folder := self._received / str(number)).exists():
            number += 1
        folder.mkdir(parents=True)
        return Path(shutil.copyfile(file.path, folder / Path(harmless(file.filename)).name))


def _changed(file: Json) -> str:
    lines = "" if file["added"] is None else f"  +{file['added']} -{file['removed']}"
    return f"{file['path']}{lines}"


def _preview(file: Attachment) -> str:
    with file.path.open("rb") as content:
        start = content.read(_PREVIEW_BYTES)
    lines = [] if b"\0" in start else start.decode(errors="replace").splitlines()
    return "".join(f"\n| {line[:200]}" for line in lines[:_PREVIEW_LINES])


def _outcome(run: Run) -> str:
    """Say what a run cost. Its summary stands in if it has posted nothing, or cost nothing."""
    spent = _spent(run)
    if run.passed:
        return f"It passed. {spent}"
    if run.messages:
        return spent or run.summary
    return f"{run.summary}\n{spent}".strip()


def _spent(run: Run) -> str:
    # A report for the run is its total so far; those for steps add up.
    reports = [each for each in run.usage if each["scope"] == "run"][-1:] or run.usage
    if not reports:
        return ""
    read, written = (
        sum(each.get(name, 0) for each in reports) for name in ("input_tokens", "output_tokens")
    )
    cost = f", about ${run.cost:.4f}" if run.cost else ""
    return f"{read:,} tokens in, {written:,} out, on {reports[-1]['model']}{cost}"
