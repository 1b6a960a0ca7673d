"""Every error that a person may see. Each says its cause and its fix; `cli` prints them.

BridgeError
├── ConfigError      a file or variable that a person wrote is wrong
├── StateError       the state is damaged, unwritable or from a newer release
├── AlreadyRunning   another bridge holds this state
├── ChipsError       Chips could not be reached, or refused
│   ├── JoinError
│   └── Revoked      Chips no longer takes the key
├── HermesError      Hermes could not be found, reached or changed
└── ServiceError     the login service could not be installed or removed
"""


class BridgeError(Exception):
    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}".strip()


class ConfigError(BridgeError):
    pass


class StateError(BridgeError):
    pass


class AlreadyRunning(BridgeError):
    pass


class ChipsError(BridgeError):
    pass


class JoinError(ChipsError):
    pass


class Revoked(ChipsError):
    def __init__(self, url: str) -> None:
        super().__init__(
            f"Chips at {url} no longer takes this bridge's key: it was revoked.",
            "Get a new link in Chips, then run: chips-hermes keep LINK (or start LINK).",
        )


class HermesError(BridgeError):
    pass


class ServiceError(BridgeError):
    pass


def foremost(errors: ExceptionGroup[Exception]) -> Exception:
    """The one to report of those that ended a TaskGroup: a BridgeError, if there is any."""
    first: Exception = errors.subgroup(BridgeError) or errors
    while isinstance(first, ExceptionGroup):
        first = first.exceptions[0]
    return first
