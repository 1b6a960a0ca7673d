"""Puts a command's result into words, for a terminal or for a room."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from chips_hermes.base.display import shown
from chips_hermes.features.workflows import engine
from chips_hermes.features.workflows.validation import Defect
from chips_hermes.features.workflows.wording import Voice, cost

Result = Mapping[str, Any]
Lines = Iterator[str]


def report(verb: str, result: Result, voice: Voice) -> str:
    return "\n".join(_REPORTS.get(verb, _run)(result, voice)).strip()


def waiting(result: Result, gate: Result, voice: Voice) -> Lines:
    """Say what a gate asks, and how to answer it."""
    yield f"It waits at {voice.code(gate['node_id'])}: {voice.plain(gate['question'])}"
    if gate["context"]:
        yield from ("", voice.block(gate["context"]), "")
    command = voice.command("approve", result["run_id"], gate["node_id"], gate["options"][0])
    until = f" until {_time(gate['deadline'], local=True)}" if gate["deadline"] else ""
    yield f"It takes {', '.join(map(voice.code, gate['options']))}{until}, as in: {command}"


def _time(stamp: str, *, local: bool = False) -> str:
    time = datetime.fromisoformat(stamp)
    return f"{time.astimezone():%a %d %b %H:%M %Z}" if local else f"{time:%a %d %b %Y, %H:%M}"


def _findings(result: Result, voice: Voice) -> Lines:
    for kind, found in (("Defect", result["defects"]), ("Warning", result.get("warnings", ()))):
        for each in found:
            yield f"- {kind}: {voice.plain(str(Defect(**each)))}"


def _schedule_line(about: Result, voice: Voice) -> str:
    if not (schedule := about["schedule"]):
        return ""
    when = f"{voice.code(schedule['schedule'])} in {voice.plain(schedule['timezone'])}"
    turn_on = voice.command("schedule", about["name"], "on")
    if not schedule["on"]:
        return f"Its schedule, {when}, is off. To turn it on: {turn_on}"
    line = f"Its schedule, {when}, is on, and next due {_time(schedule['next'][0])}."
    if schedule["outdated"]:
        line += f" It runs the version that was turned on. To use this one: {turn_on}"
    return line


def _list(result: Result, voice: Voice) -> Lines:
    for about in result["workflows"]:
        title = voice.plain(about["title"], 100) if about["valid"] else "Not valid"
        words = ". ".join(filter(None, [title.rstrip("."), _schedule_line(about, voice)]))
        yield f"- {voice.code(about['name'])}  {words}".rstrip()
    if not result["workflows"]:
        yield "There is no workflow yet."
    yield from ("", f"To make one: {voice.command('new', 'NAME', '--template', 'TEMPLATE')}")
    templates = ", ".join(voice.code(each["name"]) for each in result["templates"])
    yield f"The templates are {templates}."


def _where(result: Result, voice: Voice) -> Lines:
    path = voice.code(shown(Path(result["path"])))
    yield f"The workflow {voice.code(result['name'])} is in {path}."
    yield from _findings(result, voice)
    if line := _schedule_line(result, voice):
        yield from ("", line)


def _saved(result: Result, voice: Voice) -> Lines:
    if not result["valid"]:
        yield "It is not valid, so it was not saved."
        yield from _findings(result, voice)
        return
    yield from _where(result, voice)
    yield from ("", f"To run it: {voice.command('run', result['name'])}")


def _show(result: Result, voice: Voice) -> Lines:
    yield from _where(result, voice)
    if result["design"]:
        yield from ("", voice.as_json(result["design"]))


def _validated(result: Result, voice: Voice) -> Lines:
    yield "It is valid." if result["valid"] else "It is not valid."
    yield from _findings(result, voice)


def _imported(result: Result, voice: Voice) -> Lines:
    yield from (f"Imported {name}." for name in result["imported"])
    yield from (f"{name} is here already." for name in result["unchanged"])
    for skipped in result["skipped"]:
        yield f"Left out {voice.code(shown(Path(skipped['path'])))}:"
        yield from _findings(skipped, voice)
    if not (result["imported"] or result["unchanged"] or result["skipped"]):
        yield f"There is no design in {voice.code(shown(Path(result['from'])))}."
    for notice in result["notices"]:
        yield from ("", voice.plain(notice["says"]), voice.plain(notice["fix"]))


def _deleted(result: Result, voice: Voice) -> Lines:
    also = ", and turned its schedule off" if result["schedule_was_on"] else ""
    yield f"Deleted {voice.code(result['name'])}{also}."


def _scheduled(result: Result, voice: Voice) -> Lines:
    yield f"The schedule of {voice.code(result['name'])} is {'on' if result['on'] else 'off'}."
    if result["on"]:
        yield from ("", f"Its next times, in {voice.plain(result['timezone'])}:")
        yield from (f"- {_time(time)}" for time in result["next"])
        targets = ", ".join(map(voice.code, result["targets"])) or "no channel"
        yield from (
            "",
            f"It runs in the room {voice.code(result['room'])}, and sends to {targets}.",
        )
        if result["input"]:
            yield f"Its input is: {voice.plain(result['input'], 200)}"
        yield "It runs the design as it is now. After a change, turn it on again."


def _runs(result: Result, voice: Voice) -> Lines:
    for run in result["runs"]:
        began, status = _time(run["started_at"], local=True), run["status"].replace("_", " ")
        yield f"- {voice.code(run['run_id'])}  {began}  {voice.code(run['name'])}  {status}"
    if not result["runs"]:
        yield "There is no run yet."


def _run(result: Result, voice: Voice) -> Lines:
    run, status = voice.code(result["run_id"]), result["status"].replace("_", " ")
    spent = f" ({used})" if (used := cost(result["cost_usd"], result["tokens"])) else ""
    ending = voice.plain(result["ending"] or "")
    yield f"Run {run} of {voice.code(result['name'])}: {status}{spent}. {ending}".rstrip()
    for name, step in result["steps"].items():
        if step["type"] != "trigger":
            yield f"- {voice.code(name)}: {_state(name, step, result, voice)}"
    for sent in result["deliveries"]:
        if sent["target"] != engine.ROOM:
            yield f"- To {voice.code(sent['target'])}: {voice.plain(sent['detail'])}"
    for name, output in result["outputs"].items():
        if result["steps"][name]["type"] == "output" and output:
            yield from ("", voice.block(engine.text_of(output, fenced=False)))
    for gate in result["pending"]:
        yield from ("", *waiting(result, gate, voice))
    if error := result["error"]:
        why = voice.plain(f"{error['msg'].rstrip('.')}. {error.get('hint', '')}", 2000)
        yield from ("", f"It failed at {voice.code(error['node_id'])}: {why}")
        yield f"To go on from there: {voice.command('retry', result['run_id'])}"


def _state(name: str, step: Result, result: Result, voice: Voice) -> str:
    parts = [step["status"]]
    if step["type"] in ("approval", "condition") and name in result["outputs"]:
        parts.append(voice.plain(str(result["outputs"][name])))
    if step["type"] == "agent" and step["started_at"] and step["ended_at"]:
        began, ended = (datetime.fromisoformat(step[key]) for key in ("started_at", "ended_at"))
        parts.append(f"{(ended - began).total_seconds():.1f} s")
    return ", ".join(filter(None, [*parts, cost(step["cost_usd"], step["tokens"])]))


_REPORTS = {
    "list": _list,
    "new": _saved,
    "show": _show,
    "validate": _validated,
    "save": _saved,
    "import": _imported,
    "delete": _deleted,
    "schedule": _scheduled,
    "runs": _runs,
}
