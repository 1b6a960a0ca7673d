"""A `hermes` command of the shape that Hermes's installer writes."""

import shlex

SCRIPT = """import os, re, sys
os.environ.pop('PYTHONHOME', None)
os.environ.pop('PYTHONPATH', None)
sys.path.insert(0, {root!r})
from hermes_cli.main import main
sys.argv[0] = re.sub(r'(-script\\.pyw|\\.exe)?$', '', sys.argv[0])
sys.exit(main())
"""


def write(path, python, script):
    path.write_text(f'#!/bin/sh\nexec {shlex.join([str(python), "-I", "-c", script])} "$@"\n')
    path.chmod(0o700)
    return path
