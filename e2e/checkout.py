"""The checkout that the tests run from."""

import shutil
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def copy_source(to):
    """The checkout, less its hidden files and all that was built in it."""
    built = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "dist")
    return shutil.copytree(CHECKOUT, to, ignore=built)
