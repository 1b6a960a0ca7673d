"""Draws the README's picture from a tour: ./run try </dev/null | python3 docs/picture.py"""

import re
import sys
from html import escape
from pathlib import Path

SCENES = 2
COLOURS = {"you": "#7ee787", "Hermes": "#79c0ff", "card": "#ffa657", "file": "#d2a8ff"}
DIM, TEXT, LABEL, LINE = "#8b949e", "#e6edf3", 10, 19

scenes = re.split(r"^== .*\n", sys.stdin.read(), flags=re.MULTILINE)[1 : SCENES + 1]
# Where the file was saved is a path of this machine's. The rest would only make the picture long.
LEFT_OUT = re.compile(r"saved|thinking +Thinking|step +(started|done: Plan)")
lines = [line for line in "".join(scenes).rstrip().splitlines() if not LEFT_OUT.match(line)]
rows = [
    f'<text y="{LINE * number + 14}"><tspan x="20" fill="{COLOURS.get(label, DIM)}">{label}</tspan>'
    f'<tspan x="110" fill="{DIM if label in ("thinking", "done") else TEXT}">'
    f"{escape(words)}</tspan></text>"
    for number, line in enumerate(lines, 1)
    for label, words in [(escape(line[:LABEL].strip()), line[LABEL:])]
]
Path(__file__).with_name("try.svg").write_text(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{LINE * len(lines) + 36}" '
    'font-family="ui-monospace, Menlo, Consolas, monospace" font-size="14">\n'
    '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>\n' + "\n".join(rows) + "\n</svg>\n",
    encoding="utf-8",
)
