"""The base of everything that is stored."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A stored value. It may gain a field that has a default; any other change is a migration.

    A field that this release does not know is kept, and written back as it was.
    """

    model_config = ConfigDict(extra="allow", defer_build=True)
