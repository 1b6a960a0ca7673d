"""The chips-hermes plugin for Hermes. `chips-hermes setup` copies this folder into a profile.

It runs in Hermes's interpreter, so it uses only the standard library. It acts only in the bridge's
runs, and in the agents that work for them.
"""

from functools import partial
from typing import Any

from . import calls, link, offering, questions, relay, runs, usage


def register(ctx: Any) -> None:
    # First, so that the guard holds even if Hermes refuses what follows.
    ctx.register_middleware("tool_execution", calls.around)
    ctx.register_middleware("llm_execution", runs.around_the_model)
    ctx.register_hook("pre_llm_call", runs.began)
    ctx.register_hook("subagent_start", runs.delegated)
    ctx.register_hook("subagent_stop", runs.returned)
    ctx.register_hook("on_session_end", runs.ended)
    ctx.register_hook("pre_api_request", usage.calling_the_model)
    ctx.register_hook("post_api_request", usage.model_answered)
    question = offering.QUESTION
    ctx.register_tool(question.name, offering.TOOLSET, question.schema, questions.ask)
    for tool in offering.every_tool().values():
        ctx.register_tool(tool.name, offering.TOOLSET, tool.schema, partial(relay.call, tool))
    link.note_loaded()
