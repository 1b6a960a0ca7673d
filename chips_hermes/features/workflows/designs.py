"""The commands on designs. The CLI also runs them by itself, when no bridge is running."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from chips_hermes.features.workflows import commands, importing, library, validation
from chips_hermes.features.workflows.design import Design
from chips_hermes.features.workflows.library import Library
from chips_hermes.features.workflows.validation import Verdict

Result = dict[str, Any]
# Given a name and the design that it has now: the state of its schedule, if that can be known.
ScheduleOf = Callable[[str, Design | None], Result | None]


class Designs:
    """Answers each command on designs with its `--json` fields. Reading them blocks."""

    def __init__(self, designs: Library, hermes_home: Path, schedule_of: ScheduleOf) -> None:
        self._library, self._hermes_home, self._schedule_of = designs, hermes_home, schedule_of

    def run(self, command: commands.WorkflowCommand, scheduled: tuple[str, ...] = ()) -> Result:
        """`scheduled` names those with a schedule on, which are listed even with no file."""
        match command:
            case commands.New():
                self._library.create(command.workflow, command.template)
                return self._show(command.workflow)
            case commands.Show():
                return self._show(command.workflow)
            case commands.Validate():
                return self._check_and_save(command)
            case commands.Import():
                return importing.bring_in(self._library, self._hermes_home)
        return self._list(scheduled)

    def _check_and_save(self, command: commands.Validate) -> Result:
        verdict = validation.check_text(
            command.text, command.source, name=command.workflow, rename=command.rename
        )
        if verdict.design is None or not isinstance(command, commands.Save):
            return verdict.as_json()
        self._library.save(verdict.design)
        return verdict.as_json() | self._about(verdict.design.name, verdict)

    def _list(self, scheduled: tuple[str, ...]) -> Result:
        saved = {name: self._library.check(name) for name in self._library.names()}
        verdicts = {name: Verdict() for name in scheduled} | saved
        known = library.templates()
        return {
            "workflows": [self._about(name, verdicts[name]) for name in sorted(verdicts)],
            "templates": [{"name": name, "title": known[name]["title"]} for name in known],
        }

    def _show(self, name: str) -> Result:
        verdict = self._library.check(name)
        document = verdict.design.document if verdict.design else None
        return verdict.as_json() | self._about(name, verdict) | {"design": document}

    def _about(self, name: str, verdict: Verdict) -> Result:
        design = verdict.design
        return {
            "name": name,
            "title": design.title if design else "",
            "description": design.description if design else "",
            "path": str(self._library.path(name)),
            "valid": design is not None,
            "targets": design.targets if design else [],
            "schedule": self._schedule_of(name, design),
        }
