"""Reads the JSON that one of our own commands prints."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from chips_hermes.errors import BridgeError
from chips_hermes.panel.context import Panel

_Model = TypeVar("_Model", bound=BaseModel)


async def read_json(panel: Panel, command: str, model: type[_Model]) -> _Model:
    """Run `chips-hermes COMMAND --json`. If it prints none, raise the error that it ended with."""
    done = await panel.jobs.read([command, "--json"])
    try:
        return model.model_validate_json(done.stdout)
    except ValidationError:
        said = done.stderr.strip().rpartition("\n")[2]
        raise BridgeError(said or f"{command} ended with exit code {done.returncode}.") from None
