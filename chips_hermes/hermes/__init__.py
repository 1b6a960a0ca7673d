"""Hermes's wire, its files and its process. Knows nothing of Chips.

The wire      profile, client, health; models; cron/
  A run       runs, stream, follow, events, plugin_events
  A session   sessions, history, background
Its files     home, context, compression, plugin, setup/
Its process   command, gateway/
"""
