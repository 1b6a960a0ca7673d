"""The copies of its settings that a harness sends, field by field."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .shapes import ABSENT, Count, Name, Positive, Shape, Time, id_of, items, length, matching

FILE_BYTES = 65_536


def _demand(holds: object, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


def _ascending(choices: list[int]) -> list[int]:
    _demand(choices == sorted(set(choices)), "the choices rise, with no repeat")
    return choices


def _distinct(field: str) -> AfterValidator:
    def check(entries: Sequence[Shape]) -> Sequence[Shape]:
        _demand(len({getattr(e, field) for e in entries}) == len(entries), f"{field} is repeated")
        return entries

    return AfterValidator(check)


_RISING = AfterValidator(_ascending)
Label = Annotated[str, length(1, 80)]
Sentence = Annotated[str, length(1, 300)]
Word = Annotated[str, length(1, 64)]
ModelId = Annotated[str, length(1, 200)]
AgentId = Annotated[str, id_of("agt")]
JobId = Annotated[str, matching("[A-Za-z0-9][A-Za-z0-9._:-]{0,79}", "a job id")]
BeatMinutes = Annotated[int, Field(ge=1, le=10_080)]
JobMinutes = Annotated[int, Field(ge=1, le=525_600)]
Percent = Annotated[int, Field(ge=1, le=99)]


class _Refusal(Shape):
    change_id: Annotated[str, id_of("chg")]
    message: Sentence = ABSENT


class _Answering(Shape):
    answers: Annotated[str, id_of("chg")] = ABSENT
    refuses: _Refusal = ABSENT


class _Editable(Shape):
    editable: bool
    why_read_only: Name = ABSENT

    @model_validator(mode="after")
    def _reason_needs_read_only(self) -> Self:
        _demand(not (self.editable and self.why_read_only), "why_read_only needs editable: false")
        return self


class _File(Shape):
    name: Annotated[str, length(1, 255), matching(r"(?!\.\.?\Z)[^/\\\x00]+", "one path segment")]
    title: Label
    about: Annotated[str, length(0, 200)] = ABSENT
    role: Literal["identity", "instructions", "about_you", "memory", "other"] = ABSENT
    text: str = ABSENT
    hash: Annotated[str, length(1, 128)] = ABSENT
    editable: bool
    why_read_only: Annotated[str, length(0, 120)] = ABSENT
    shared: Word = ABSENT
    replaceable: bool = ABSENT

    @model_validator(mode="after")
    def _has_text_that_fits(self) -> Self:
        _demand(self.model_fields_set & {"text", "shared"}, "a file needs text or shared")
        size = len((self.text or "").encode(errors="surrogatepass"))
        _demand(size <= FILE_BYTES, "a text over 64 KB belongs in not_shown")
        return self


class _SharedFile(_File):
    id: Word
    text: str
    used_by: Count = ABSENT
    for_new_agents: bool = ABSENT


class _NotShown(Shape):
    name: Annotated[str, length(1, 255)]
    title: Label = ABSENT
    reason: Literal["count", "too_large"]


class _EditRefusal(Shape):
    edit_id: Annotated[str, id_of("edt")]
    reason: Literal["changed", "failed"]
    message: Sentence = ABSENT


class _FileSet(Shape):
    not_shown: Annotated[list[_NotShown], items(0, 64)] = ABSENT
    answers: Annotated[str, id_of("edt")] = ABSENT
    refuses: _EditRefusal = ABSENT


class AgentFiles(_FileSet):
    files: Annotated[list[_File], items(0, 8), _distinct("name")]
    read_note: Sentence = ABSENT


class HarnessFiles(_FileSet):
    shared: Annotated[list[_SharedFile], items(0, 8), _distinct("name"), _distinct("id")]
    new_agents_note: Sentence = ABSENT


class _Effort(Shape):
    id: Word
    label: Annotated[str, length(1, 40)]


class _Choice(Shape):
    id: ModelId
    label: Label
    efforts: Annotated[list[_Effort], items(0, 8), _distinct("id")]
    effort_default: Word = ABSENT


class _Default(Shape):
    label: Label
    model: ModelId
    effort: Word = ABSENT


class Model(_Answering):
    model: ModelId
    effort: Word = ABSENT
    own: bool
    default: _Default = ABSENT
    choices: Annotated[list[_Choice], items(1, 40), _distinct("id")]
    editable: bool
    why_read_only: Name = ABSENT
    followed_by: Count = ABSENT

    @model_validator(mode="after")
    def _names_only_what_it_offers(self) -> Self:
        offered = {c.id: {None, *(effort.id for effort in c.efforts)} for c in self.choices}
        named = [(self.model, self.effort), *((c.id, c.effort_default) for c in self.choices)]
        if self.default:
            named.append((self.default.model, self.default.effort))
        for model, effort in named:
            _demand(effort in offered.get(model, ()), f"choices has no {model} at effort {effort}")
        return self


class Heartbeat(_Answering, _Editable):
    on: bool
    every: BeatMinutes
    choices: Annotated[list[BeatMinutes], items(1, 12), _RISING]

    @model_validator(mode="after")
    def _beats_at_a_choice(self) -> Self:
        _demand(self.every in self.choices, "every is not among choices")
        return self


class _Compaction(Shape):
    at: Time
    before: Count = Field(alias="from")
    to: Count
    by: Literal["asked", "itself"]


class _LongTurn(Shape):
    at: Time
    peak: Count
    folds: Annotated[int, Field(ge=0, le=1000)]


class _Limit(Shape):
    at: Percent | None
    choices: Annotated[list[Percent], items(1, 12), _RISING]
    default: Percent | None = None
    may_turn_off: bool

    @model_validator(mode="after")
    def _is_a_choice(self) -> Self:
        _demand({self.at, self.default} <= {None, *self.choices}, "a limit is not among choices")
        _demand(self.at or self.may_turn_off, "a null at needs may_turn_off")
        return self


class Window(_Answering, _Editable):
    used: Count
    window: Positive
    model: Name = ABSENT
    as_of: Time
    compacting: Literal["queued", "running"] = ABSENT
    last: _Compaction = ABSENT
    long_turn: _LongTurn = ABSENT
    compacts: bool
    why_not: Name = ABSENT
    limit: _Limit = ABSENT

    @model_validator(mode="after")
    def _reason_needs_no_compacting(self) -> Self:
        _demand(not (self.compacts and self.why_not), "why_not needs compacts: false")
        return self


class _Job(_Editable):
    job_id: JobId
    name: Annotated[str, length(1, 40)]
    about: Annotated[str, length(1, 240)]
    kind: Literal["heartbeat", "memory", "skills", "other"]
    every: JobMinutes = ABSENT
    when: Annotated[str, length(1, 60)] = ABSENT
    next_at: Time = ABSENT
    running_since: Time = ABSENT
    for_agents: Annotated[list[AgentId], items(0, 200)] = ABSENT
    on: bool
    choices: Annotated[list[JobMinutes], items(1, 12), _RISING] = ABSENT

    @model_validator(mode="after")
    def _says_how_often(self) -> Self:
        _demand(self.every or self.when, "a job needs every or when")
        _demand(not self.choices or self.every in self.choices, "every is not among choices")
        return self


class Jobs(_Answering):
    jobs: Annotated[list[_Job], items(0, 24), _distinct("job_id")]


class _JobRun(Shape):
    job_id: JobId
    run_id: Annotated[str, length(1, 160)]
    started_at: Time
    ended_at: Time
    outcome: Literal["done", "failed", "stopped"]
    quiet: bool = ABSENT
    waited: bool = ABSENT
    error: Annotated[str, length(1, 200)] = ABSENT
    agent_id: AgentId = ABSENT
    cost_usd: Annotated[float, Field(ge=0, le=10_000)] = ABSENT
    tokens: Count = ABSENT
    model: Label = ABSENT

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        started, ended = map(datetime.fromisoformat, (self.started_at, self.ended_at))
        _demand(started <= ended, "ended_at is before started_at")
        return self


class JobRuns(Shape):
    runs: Annotated[list[_JobRun], items(1, 200)]
