"""What the bridge does besides chat. No feature imports another, and any can be disabled.

Each is a folder with `setup(context)`, which registers all that it brings, and `TABLES`, the
schemas of the tables that it owns. `config.FEATURES` lists them.
"""
