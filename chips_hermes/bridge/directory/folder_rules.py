"""The project's instructions that an agent is given from its folder."""

import os
from pathlib import Path

from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.hermes import project_rules
from chips_hermes.hermes.project_rules import Rules


def limit(connection: ProfileConnection) -> int:
    return project_rules.limit(connection.setting("context_file_max_chars"), connection.window)


def find(connection: ProfileConnection, folder: Path) -> list[Rules]:
    """List none where the agent cannot see the folder, or where Hermes reads them by itself."""
    found = project_rules.find(folder, limit(connection)) if connection.sees_folders else []
    if found and (own := connection.working_folder):
        return [] if os.path.realpath(own) == os.path.realpath(folder) else found
    return found


def instructions(connection: ProfileConnection, folder: Path) -> str:
    found = find(connection, folder)
    return project_rules.as_instructions(found, limit(connection)) if found else ""
