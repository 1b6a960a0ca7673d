"""Words the report of our own rules. Of several profiles, it claims only what holds in all."""

from collections.abc import Iterator, Sequence
from typing import Any

from chips_hermes.bridge.inbound.guard import (
    ALL_BUT_READS,
    EVERYTHING,
    WHAT_MATTERS,
    Level,
    Mode,
)
from chips_hermes.chips.text import clip
from chips_hermes.features.modes.survey import Habits
from chips_hermes.hermes_plugin import reserved

Json = dict[str, Any]

_MOST_SOURCES = 8
_WORDS = {
    Mode.CAREFUL: "Every command and write is a card.",
    Mode.MANUAL: "Every command that Hermes flags is a card.",
    Mode.OFF: "The bridge says yes to Hermes's asks. Only the harness's owner can pick it.",
}
# Loosest first.
_HERMES_DOES = {
    "off": "it asks about no command.",
    "unknown": "what it runs unasked cannot be read from here.",
    "smart": "a model lets some flagged commands through, and the rest are cards.",
    "manual": "a command that it flags is a card.",
}
# What the dial lets through above each level.
_ABOVE_LEVEL = (
    (0, "read", "read_file"),
    (0, "read", "search_files"),
    (ALL_BUT_READS, "write", "write_file"),
    (ALL_BUT_READS, "write", "patch"),
    (ALL_BUT_READS, "command", "terminal"),
    (ALL_BUT_READS, "tool", "Hermes's other tools, and those of MCP servers"),
    (WHAT_MATTERS, "web", "Web search and the browser"),
    (WHAT_MATTERS, "tool", "Messages to other apps"),
)


def running(applied: Mode | None, profiles: Sequence[Habits]) -> Mode:
    """Name the strictest mode, up to the one that is applied, that every profile keeps."""
    if applied is None:
        return Mode.SMART
    modes = list(Mode)
    return next(mode for mode in modes[modes.index(applied) :] if _is_kept(mode, profiles))


def own_rules(
    profiles: Sequence[Habits], applied: Mode | None, dial: Level, refusal: str, *, offer: bool
) -> Json:
    """Make the whole report. `dial` is as it stands under the mode that is applied."""
    mode = running(applied, profiles)
    approvals = next(each for each in _HERMES_DOES if any(p.approvals == each for p in profiles))
    in_force = dial.level is not None and all(each.keeps_the_dial for each in profiles)
    level = EVERYTHING if dial.level is None or not in_force else dial.level
    is_capped = dial.has_rules or dial.level not in (None, EVERYTHING)
    cards_flagged = mode.asks_when_flagged or level < EVERYTHING
    says_yes = mode is Mode.OFF and not is_capped
    everything = says_yes or (approvals == "off" and not cards_flagged)

    runs = [_entry(kind, name) for above, kind, name in _ABOVE_LEVEL if level > above]
    asks = [_entry(kind, name) for above, kind, name in _ABOVE_LEVEL if level <= above]
    if cards_flagged or (approvals == "manual" and not says_yes):
        asks.append(_entry("tool", "Commands that Hermes flags"))
    if not (cards_flagged or everything):
        runs += _flagged_but_unasked(profiles, approvals)
    if not any(each.lacks for each in profiles):
        asks += [_entry("command", "chips-hermes", ["chips-hermes", *c]) for c in reserved.COMMANDS]

    notes = [refusal, *_notes(profiles, applied, mode, dial, in_force)]
    if not mode.asks_when_flagged and not says_yes:
        notes.append(_own_setting(profiles, approvals))
    report: Json = {
        "read_from": _sources(profiles),
        "note": clip(" ".join(filter(None, notes)) or _WORDS[mode], 400),
        "mode": mode.title(),
        "everything": everything,
        "runs": runs,
        "asks": asks,
        "refuses": _refusals(profiles),
    }
    if offer:
        offers = [_offer(each, profiles, approvals) for each in Mode if _is_kept(each, profiles)]
        report["modes"] = {"base": Mode.SMART, "running": mode, "offers": offers}
    return report


def _is_kept(mode: Mode, profiles: Sequence[Habits]) -> bool:
    return all(each.keeps(mode) for each in profiles)


def _offer(mode: Mode, profiles: Sequence[Habits], approvals: str) -> Json:
    words = _WORDS.get(mode) or _own_setting(profiles, approvals)
    everything = mode is Mode.OFF or (mode is Mode.SMART and approvals == "off")
    return {"id": mode, "name": mode.title(), "words": clip(words, 200), "everything": everything}


def _own_setting(profiles: Sequence[Habits], approvals: str) -> str:
    names = [each.name for each in profiles if each.approvals == approvals]
    where = "" if len(names) == len(profiles) else f" in the profile {names[0]}"
    has_allowlist = approvals == "manual" and any(each.allowlisted for each in profiles)
    but = " Those in its allowlist are not." if has_allowlist else ""
    return f"Hermes's own setting{where}: {_HERMES_DOES[approvals]}{but}"


def _notes(
    profiles: Sequence[Habits], applied: Mode | None, mode: Mode, dial: Level, in_force: bool
) -> Iterator[str]:
    wanted = applied if applied and applied is not mode else Mode.CAREFUL
    if lacking := next((each for each in profiles if not each.keeps(wanted)), None):
        state = "is not in force" if wanted is applied else "is not offered"
        yield f"{wanted.title()} {state}, because of the profile {lacking.name}: {lacking.lacks}."
    if mode is Mode.CAREFUL or dial.level is None:
        return
    if applied is None and in_force:
        yield f"The dial is at level {dial.level}, in rooms with no level of their own."
    elif dial.level < EVERYTHING and (in_force or mode is Mode.OFF):
        yield f"The workspace's cap, level {dial.level}, still holds, so what matters is a card."
    elif applied and dial.has_rules:
        yield "A rule in Chips asks for more, so calls are still put to Chips."


def _flagged_but_unasked(profiles: Sequence[Habits], approvals: str) -> Iterator[Json]:
    if any(each.approvals == "smart" for each in profiles):
        yield _entry("tool", "Flagged commands that Hermes's smart approval finds harmless")
    if approvals == "unknown":
        yield _entry("tool", "Flagged commands that a Hermes with unknown settings lets through")
    # Its entries are not given: a command may hold a password.
    if count := sum(each.allowlisted for each in profiles):
        yield _entry("tool", f"Flagged commands that match command_allowlist ({count} listed)")


def _refusals(profiles: Sequence[Habits]) -> list[Json]:
    if all(each.denied for each in profiles):
        return [_entry("tool", "Commands that match approvals.deny")]
    return []


def _sources(profiles: Sequence[Habits]) -> list[str]:
    named = (each.source or f"Not read: the files of the profile {each.name}" for each in profiles)
    sources = [clip(source, 300) for source in dict.fromkeys(named)]
    if len(sources) > _MOST_SOURCES:
        more = len(sources) - _MOST_SOURCES + 1
        sources[_MOST_SOURCES - 1 :] = [f"The files of {more} more profiles"]
    return sources


def _entry(kind: str, name: str, words: Sequence[str] = ()) -> Json:
    return {"kind": kind, "name": name} | ({"words": list(words)} if words else {})
