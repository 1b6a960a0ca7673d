"""The config file. Every field is optional, and so is the file."""

import difflib
import os
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from chips_hermes.base.display import quoted, shown
from chips_hermes.base.jsonfile import read_object
from chips_hermes.base.paths import default_config
from chips_hermes.errors import ConfigError

ROLES = ("owner", "admin", "member", "guest")
ALL_BUT_GUESTS = frozenset(ROLES) - {"guest"}
ASKER = "asker"
FEATURES = (
    "commands",
    "lanes",
    "lifecycle",
    "modes",
    "processes",
    "profiles",
    "projects",
    "record",
    "reminders",
    "settings",
    "workflows",
)
MOST_AGENTS = 200
LONGEST_NAME = 120  # Chips's limit, in UTF-16 units.


def base_url(text: str) -> str:
    """A server's address with no slash at the end. ValueError says what is wrong with it."""
    text = text.strip()
    if re.fullmatch(r"(localhost|127\.0\.0\.1|\[::1\]):\d+(/.*)?", text):
        text = f"http://{text}"
    wrong = ValueError("is not an address. Write it like http://127.0.0.1:8642")
    try:
        parts = urlsplit(text)
        host, port = (parts.hostname or "").encode("idna"), parts.port
    except ValueError:
        raise wrong from None
    if parts.scheme not in ("http", "https") or not host or port == 0:
        raise wrong
    if " " in text or not text.isprintable() or len(text) > 2000:
        raise wrong
    if parts.username is not None or parts.query or parts.fragment:
        raise ValueError("must not hold a user, a password, ? or #. Give only the address")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _gateway(text: str) -> str:
    # Hermes's docs give the address with /v1, for OpenAI clients.
    return base_url(text).removesuffix("/v1")


def _line(text: str) -> str:
    text = " ".join(text.split())
    if any(unicodedata.category(each) in ("Cc", "Cs") for each in text):
        raise ValueError("holds a control character. Remove it")
    return unicodedata.normalize("NFC", text)


def _name(text: str) -> str:
    text = _line(text)
    if len(text.encode("utf-16-le")) > 2 * LONGEST_NAME:
        raise ValueError(f"is longer than Chips's limit of {LONGEST_NAME} characters. Shorten it")
    return text


def _profile(text: str) -> str:
    text = text.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", text):
        raise ValueError("is not a profile's name. Use one from: hermes profile list")
    return text


def _variable(text: str) -> str:
    # The value is never echoed, and a run of hex is refused: it may be the key, put here in error.
    text = text.strip().removeprefix("$")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", text) or re.search("[0-9a-f]{16}", text):
        raise ValueError("must name the variable that holds the key, such as WORK_HERMES_KEY")
    return text


def _role(text: str) -> str:
    role = text.strip().lower()
    if role not in ROLES:
        raise ValueError(f"is {quoted(text)}, which is not a role. Use {', '.join(ROLES)}")
    return role


def _approver(text: str) -> str:
    approver, known = text.strip().lower(), (*ROLES[:-1], ASKER)
    if approver not in known:
        raise ValueError(f"is {quoted(text)}, who cannot answer cards. Use {', '.join(known)}")
    return approver


def _feature(text: str) -> str:
    feature = text.strip().lower()
    if feature not in FEATURES:
        raise ValueError(f"is {quoted(text)}, which is not a feature. Use {', '.join(FEATURES)}")
    return feature


def _path(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str):
        raise ValueError('must be a path in quotes, such as "~/agents"')
    _line(value)
    text = re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", value.strip())
    try:
        path = Path(text).expanduser()
    except RuntimeError:
        raise ValueError("starts with ~ and an unknown user. Write ~/ for your home") from None
    # A service has no working folder to speak of, so a relative path starts at the config.
    beside: Path = (info.context or {}).get("beside") or Path.cwd()
    return Path(os.path.normpath(beside / path))


def _count(value: object) -> int:
    if not (count := re.fullmatch(r"([1-9][0-9]{0,3})(\.0+)?", str(value).strip())):
        raise ValueError("must be a whole number from 1 to 9999, such as 10")
    return int(count[1])


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_name)]
Gateway = Annotated[str, AfterValidator(_gateway)]
Place = Annotated[Path, PlainValidator(_path)]
Roles = Annotated[frozenset[Annotated[str, AfterValidator(_role)]], BeforeValidator(_listed)]
Approvers = Annotated[
    frozenset[Annotated[str, AfterValidator(_approver)]], BeforeValidator(_listed)
]
Features = Annotated[frozenset[Annotated[str, AfterValidator(_feature)]], BeforeValidator(_listed)]


class _Fields(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks_and_notes(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            name: value
            for name, value in given.items()
            if value is not None
            and not (isinstance(value, str) and not value.strip())
            and not name.startswith(("//", "_", "$"))
        }


class Agent(_Fields):
    name: Name | None = None
    profile: Annotated[str, AfterValidator(_profile)] = "default"
    url: Gateway | None = None
    key_env: Annotated[str, AfterValidator(_variable)] | None = None
    folder: Place | None = None
    model: Annotated[str, AfterValidator(_line)] | None = None
    runs_at_once: Annotated[int, PlainValidator(_count)] | None = None

    @property
    def called(self) -> str:
        return self.name or ("Hermes" if self.profile == "default" else self.profile)


class Config(_Fields):
    name: Name = "Hermes"
    url: Gateway | None = None
    folders: Place | None = None
    folder: Place | None = None
    allow: Roles = ALL_BUT_GUESTS
    approvers: Approvers = frozenset({"owner"})
    fold_messages: bool = False
    own_profiles: bool | None = None  # Unset, it is on after a Node bridge that made profiles.
    manage_gateway: bool = True
    disable: Features = frozenset()
    hermes_home: Place | None = None
    hermes_bin: Place | None = None
    hook_port: Any = None  # The Node bridge's, and of no use here.
    agents: tuple[Agent, ...] = Field(default=(Agent(),), max_length=MOST_AGENTS)

    @field_validator("allow")
    @classmethod
    def _somebody(cls, roles: frozenset[str]) -> frozenset[str]:
        if not roles:
            raise ValueError('lets nobody give a turn. List a role, such as ["owner"]')
        return roles

    @field_validator("agents")
    @classmethod
    def _distinct(cls, agents: tuple[Agent, ...]) -> tuple[Agent, ...]:
        seen = set()
        for agent in agents:
            if (name := agent.called.casefold()) in seen:
                raise ValueError(f'has two called {quoted(agent.called)}. Give each its own "name"')
            seen.add(name)
        return agents or (Agent(),)


def later_node_folder() -> Path:
    """Where the Node bridge has kept its config since its release 1.0.17."""
    return Path.home() / "Chips" / ".bridges" / "hermes"


def locate(path: Path | None = None) -> Path:
    """The file that is read for `path`. The default gives way to the Node bridge's later one."""
    path = path or default_config()
    moved = later_node_folder() / "config.json"
    return moved if is_default(path) and not os.path.lexists(path) and moved.exists() else path


def is_default(path: Path) -> bool:
    return path.expanduser().resolve() == default_config().resolve()


def load(path: Path | None = None) -> Config:
    """Also puts `hermesBin` in HERMES_BIN, so that all that runs Hermes finds the same one."""
    path = locate(path)
    fields = read_object(path)
    if fields is None and not is_default(path):
        raise ConfigError(f"There is no config at {shown(path)}.", "Check the path after --config.")
    try:
        config = validate(fields or {}, path)
    except ValidationError as error:
        cause, fix = explain(error.errors()[0])
        raise ConfigError(f"{shown(path)}: {cause}.", f"{fix}.") from None
    _name_hermes(config.hermes_bin)
    return config


def validate(fields: dict[str, Any], path: Path) -> Config:
    """Read fields as those of the file at `path`. Raises ValidationError."""
    return Config.model_validate(fields, context={"beside": path.absolute().parent})


_displaced: dict[str, str | None] = {}  # What HERMES_BIN was, by the `hermesBin` that is in it.


def _name_hermes(command: Path | None) -> None:
    """Set HERMES_BIN, or put it back as it was once `hermesBin` has left the config."""
    now = os.environ.get("HERMES_BIN")
    original = _displaced.pop(now or "", now)
    if command:
        _displaced[str(command)] = original
        os.environ["HERMES_BIN"] = str(command)
    elif original is None:
        os.environ.pop("HERMES_BIN", None)
    else:
        os.environ["HERMES_BIN"] = original


def explain(mistake: ErrorDetails) -> tuple[str, str]:
    """Give a mistake's cause, which begins with its field in quotes, and its fix."""
    kind, place = mistake["type"], mistake["loc"]
    if not place:
        return "a field's name is not valid text", "Remove that field"
    field = quoted(
        "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    )
    if kind == "extra_forbidden":
        return f"{field} is not a field", _nearest(str(place[-1]), in_agent=len(place) > 1)
    if kind == "value_error":
        cause, _, fix = str(mistake["ctx"]["error"]).rpartition(". ")
        return (f"{field} {cause}", fix) if cause else (f"{field} {fix}", "Correct it")
    if kind == "too_long":
        return f"{field} is past the limit of {MOST_AGENTS}", "Split it over several configs"
    wanted = {
        "string": 'text in quotes, like "this"',
        "bool": "true or false",
        "tuple": 'a list, like [{"name": "Hermes"}]',
        "frozen": 'a list, like ["owner", "admin"]',
        "model": 'an object, like {"name": "Hermes"}',
    }.get(kind.split("_")[0], "docs/reference/config.md shows")
    if place == ("disable",):
        wanted = 'a list, like ["reminders"]'
    return f"{field} is the wrong kind of value", f"Write it as {wanted}"


def _nearest(given: str, *, in_agent: bool) -> str:
    here, there = (Agent, Config) if in_agent else (Config, Agent)
    names = {name.replace("_", ""): to_camel(name) for name in here.model_fields}
    plain = re.sub(r"[\s_-]", "", given[:100].lower())
    if plain not in names and given in map(to_camel, there.model_fields):
        return "Move it to the top level" if in_agent else 'Move it into an entry of "agents"'
    if close := difflib.get_close_matches(plain, names, n=1):
        return f'Write "{names[close[0]]}" if you meant that'
    return f"The fields are {', '.join(name for name in names.values() if name != 'hookPort')}"
