"""The command that runs this very `chips-hermes`, whatever PATH and the working folder hold."""

import sys

OWN_COMMAND = (sys.executable, "-P", "-c", "from chips_hermes.cli import main; main()")
