"""What every feature stands on. Each layer may use those that are listed before it.

runtime       the failure policy, durable tasks and timers, hooks
directory     agents, conversations, profiles and folders
outbox        ordered delivery to Chips, with files
turns         drives the core, carries out its effects, keeps outcomes, routes cards
inbound       Chips's events to their handlers; who may do what
plugin_host   the plugin's socket and briefs
control       the control socket, and how the bridge says it is
context       what a feature's `setup` is given
"""
