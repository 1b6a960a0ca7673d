"""Each setting that has a copy, and what a person can change in it. The dial is in `policy`."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from . import copies
from .setting import Change, Setting, must_be_editable, must_be_offered
from .wire import Json, Refused, given

if TYPE_CHECKING:
    from .participants import Agent, Harness
    from .shapes import Shape
    from .workspace import Workspace


class ContextFiles(Setting):
    capability, accepts = "context_files", "context"
    id_field, id_prefix = "edit_id", "edt"
    shape: type[Shape] = copies.AgentFiles
    _listed_in = "files"

    @property
    def files(self) -> dict[str, Json]:
        return {file["name"]: file for file in self.copy.get(self._listed_in, [])}

    def edit(self, name: str, text: str, base_hash: str | None = None) -> Change:
        """Save a file. `base_hash` is the version that was opened: the copy's, unless given."""
        file = self._file(name)
        must_be_editable(file)
        if len(text.encode()) > copies.FILE_BYTES:
            raise Refused("invalid_event", "That text is over 64 KB.")
        if "hash" not in file or base_hash not in (None, file["hash"]):
            raise Refused("stale_context", f"{name} is not the version that was opened.")
        return self._ask("context.edit", None, name=name, text=text, base_hash=file["hash"])

    def make_own(self, name: str, text: str) -> Change:
        """Give the agent its own file in place of a shared one."""
        file = self._file(name)
        must_be_offered("shared" in file and file.get("replaceable"), f"its own {name}")
        return self._ask("context.edit", None, name=name, text=text, base_hash=None)

    def ask_unchanged(self) -> Change | None:
        for name, file in self.files.items():
            if file["editable"] and "text" in file:
                base = file.get("hash", "unknown")
                return self._ask("context.edit", None, name=name, text=file["text"], base_hash=base)
        return None

    def _file(self, name: str) -> Json:
        self._shown()
        if name not in self.files:
            raise Refused("not_found", f"{name} is not one of {list(self.files)}.")
        return self.files[name]


class SharedFiles(ContextFiles):
    shape = copies.HarnessFiles
    _listed_in = "shared"


class Model(Setting):
    capability = accepts = "models"
    shape = copies.Model

    def change(self, model: str | None, effort: str | None = None) -> Change:
        """A model with efforts needs one of them. None for both is back to the default."""
        copy = self._shown()
        must_be_editable(copy)
        offered = {c["id"]: [e["id"] for e in c["efforts"]] or [None] for c in copy["choices"]}
        if "default" in copy:
            offered[None] = [None]
        must_be_offered(effort in offered.get(model, ()), f"{model} at effort {effort}")
        return self._ask("model.change", "model", model=model, effort=effort)

    def ask_unchanged(self) -> Change:
        model, effort = self.copy["model"], self.copy.get("effort")
        return self._ask("model.change", "model", model=model, effort=effort)


class Heartbeat(Setting):
    capability = accepts = "heartbeats"
    shape = copies.Heartbeat

    def change(self, on: bool, every: int | None = None) -> Change:
        copy = self._shown()
        must_be_editable(copy)
        must_be_offered(every in (None, *copy["choices"]), f"every {every} minutes")
        return self._ask("heartbeat.change", "beat", on=on, every=every or copy["every"])

    def ask_unchanged(self) -> Change:
        return self._ask("heartbeat.change", "beat", on=self.copy["on"], every=self.copy["every"])


class ContextWindow(Setting):
    capability = accepts = "context_windows"
    shape = copies.Window

    def change(self, at: int | None) -> Change:
        """The percent at which it compacts itself; None for only when asked."""
        copy = self._shown()
        must_be_editable(copy)
        limit = copy.get("limit", {})
        offered = limit.get("may_turn_off") if at is None else at in limit.get("choices", ())
        must_be_offered(offered, f"the limit {at}")
        return self._ask("context_window.change", "limit", at=at)

    def compact(self) -> Change:
        copy = self._shown()
        must_be_offered(copy["compacts"], f"Compact now: {copy.get('why_not')}")
        if "compacting" in copy:
            raise Refused("invalid_event", "A compaction is going.", refusal="change_waiting")
        return self._ask("context_window.compact", "compaction")

    def ask_unchanged(self) -> Change:
        return self._ask("context_window.change", "limit", at=self.copy.get("limit", {}).get("at"))

    def _taken(self, before: Json) -> None:
        asked = self._changes.get("compaction")
        if asked and asked.answer in ("saved", "taken"):
            asked.answer = "taken" if "compacting" in self.copy else "done"
        agent, last = cast("Agent", self._owner), self.copy.get("last")
        if not (before and last and agent.room) or last["to"] >= last["from"]:
            return
        key = f"context.compacted:{agent.id}:{last['at']}"
        told = (agent.harness, key) in self._workspace.keys
        if before.get("last", {}).get("at") != last["at"] and not told:
            self._workspace.append(
                "context.compacted",
                actor=agent,
                room=agent.room,
                idempotency_key=key,
                window=self.copy["window"],
                **{name: last[name] for name in ("from", "to", "by")},
            )


class Jobs(Setting):
    capability = accepts = "jobs"
    shape = copies.Jobs

    def __init__(self, workspace: Workspace, owner: Harness) -> None:
        super().__init__(workspace, owner)
        self.runs: dict[str, dict[str, Json]] = {}  # By job id, then by run id.

    @property
    def jobs(self) -> dict[str, Json]:
        return {job["job_id"]: job for job in self.copy.get("jobs", [])}

    def change(self, job_id: str, on: bool, every: int | None = None) -> Change:
        self._shown()
        job = self.jobs.get(job_id)
        if job is None:
            raise Refused("not_found", f"{job_id} is not one of {list(self.jobs)}.")
        must_be_editable(job)
        must_be_offered(every in (None, *job.get("choices", ())), f"every {every} minutes")
        every = (every or job["every"]) if "choices" in job else None
        return self._ask("job.change", job_id, job_id=job_id, on=on, **given(every=every))

    def ask_unchanged(self) -> Change | None:
        job = next((job for job in self.jobs.values() if job["editable"]), None)
        return self.change(job["job_id"], job["on"]) if job else None

    def take_runs(self, runs: list[Json]) -> None:
        """A run that is posted again keeps whatever the new post leaves out."""
        if strays := {run["job_id"] for run in runs} - self.runs.keys():
            raise Refused("invalid_event", f"The copy of the jobs has no {min(strays)}.")
        for run in runs:
            self.runs[run["job_id"]].setdefault(run["run_id"], {}).update(run)
        self._watched.changed()

    def _taken(self, before: Json) -> None:
        self.runs = {job_id: self.runs.get(job_id, {}) for job_id in self.jobs}
        self._changes = {id_: change for id_, change in self._changes.items() if id_ in self.runs}
