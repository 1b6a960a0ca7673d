"""A stand-in for the gateway of Hermes 0.22, which has no official release on PyPI.

It has the interface of `ScratchHermes`, and asks the same `ScriptedModel`, so markers, holds and
the model's records work alike on both. It serves from a thread of its own.

    async with Hermes22(folder, model, {"approvals": {"timeout": 2}}, ["research"]) as hermes:
        hermes.received, hermes.posted("/v1/runs")    # requests, each with its monotonic time
        hermes.commands                               # each command that it ran
        hermes.settings.execute = True                # really run them; see `Settings`
        hermes.faults.refuse("/v1/runs", 429, times=2)     # see `Faults`
        await hermes.drop_streams()      # or stall_streams(), sweep_streams(), inject(text)
        await hermes.kill(); await hermes.start()     # stop() sends run.interrupted first

With `Settings(next_api=True)` it serves the runs API that comes after 0.22 (see `next_run`), as
read in upstream's source. No real gateway has been compared with that mode.

As a process of its own: python -m chips_hermes.sandbox.hermes22 --help

It has no plugins, cron or compression. It asks only about a recursive `rm` and `consent.TOOLS`.
"""

from chips_hermes.sandbox.hermes22.gateway import Hermes22
from chips_hermes.sandbox.hermes22.state import Faults, Received, Settings

__all__ = ["Faults", "Hermes22", "Received", "Settings"]
