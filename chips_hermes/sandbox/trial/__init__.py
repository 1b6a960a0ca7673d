"""`chips-hermes try`: a room in the terminal.

`stage` starts the stand-in Chips, a Hermes and the real bridge. `screen` draws what lands in
Chips, and `seat` acts on the person's lines, whether they come from `keyboard` or from `tour`.
`panel` serves the panel in their place. `tracked` stops the servers that an agent started.
"""
